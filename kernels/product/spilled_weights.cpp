#include "kernels/product/spilled_weights.hpp"

namespace isonnx::kernels {
namespace {

// The bytes of `quad` that must be spilled, as a mask: the second of each pair that could saturate.
std::int32_t spilled_bytes(std::int32_t quad) {
  const auto weight = [&](int byte) { return quad << (24 - 8 * byte) >> 24; };
  const auto could_saturate = [](std::int32_t sum) { return static_cast<std::uint32_t>(sum + 128) > 256; };
  return (could_saturate(weight(0) + weight(1)) ? 0xff << 8 : 0) |
         (could_saturate(weight(2) + weight(3)) ? 0xff << 24 : 0);
}

bool must_spill(std::span<const std::int32_t> vector) {
  std::int32_t any = 0;
  for (const std::int32_t quad : vector) any |= spilled_bytes(quad);
  return any != 0;
}

}  // namespace

std::optional<SpilledWeights> SpilledWeights::take_from(std::span<std::int32_t> quads, int64_t vectors,
                                                        int64_t vector_columns, int64_t quads_per_segment) {
  const int64_t steps = std::ssize(quads) / (vectors * vector_columns);
  const auto vector_at = [&](int64_t step, int64_t vector) {
    return quads.subspan((step * vectors + vector) * vector_columns, vector_columns);
  };
  SpilledWeights spilled;
  spilled.bounds_.push_back(0);
  for (int64_t vector = 0; vector < vectors; ++vector) {
    for (int64_t step = 0; step < steps; ++step)
      if (must_spill(vector_at(step, vector)))
        spilled.places_.push_back({step / quads_per_segment, step % quads_per_segment * 4});
    spilled.bounds_.push_back(std::ssize(spilled.places_));
  }
  // A spilled vector doubles the three instructions of a step, and widening takes about five.
  if (3 * std::ssize(spilled.places_) > 2 * steps * vectors) return std::nullopt;

  spilled.places_.shrink_to_fit();
  spilled.quads_.resize(spilled.places_.size() * vector_columns);
  std::int32_t* target = spilled.quads_.data();
  for (int64_t vector = 0; vector < vectors; ++vector) {
    for (int64_t i = spilled.bounds_[vector]; i < spilled.bounds_[vector + 1]; ++i) {
      const Spills::Place place = spilled.places_[i];
      for (std::int32_t& quad : vector_at(place.segment * quads_per_segment + place.byte / 4, vector)) {
        *target = quad & spilled_bytes(quad);
        quad ^= *target++;
      }
    }
  }
  return spilled;
}

}  // namespace isonnx::kernels
