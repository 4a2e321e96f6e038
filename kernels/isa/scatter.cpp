#include "kernels/movement/scatter.hpp"

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// How many updates ahead a place is fetched. The hardware cannot guess it.
constexpr int64_t lookahead = 4;
constexpr int64_t floats_per_line = 16;
constexpr int64_t most_prefetched = 8 * floats_per_line;

template <class Combine>
void apply_slices(const UpdateBatch& batch, Combine combine) {
  auto* const target = static_cast<float*>(batch.target);
  const auto* const updates = static_cast<const float*>(batch.updates);
  const int64_t slice = batch.slice;
  const int64_t length = batch.length;
  const int64_t count = batch.count;
  for (int64_t i = 0; i < count; ++i) {
    const float* later = target + batch.places[lesser(i + lookahead, count - 1)] * slice;
    for (int64_t j = 0; j < lesser(length, most_prefetched); j += floats_per_line) __builtin_prefetch(later + j, 1);
    float* to = target + batch.places[i] * slice;
    const float* from = updates + batch.sources[i] * slice;
    int64_t j = 0;
    for (; j + width <= length; j += width) store(to + j, combine(load(to + j), load(from + j)));
    if (const int rest = static_cast<int>(length - j); rest > 0)
      store_first(to + j, combine(load_first(to + j, rest), load_first(from + j, rest)), rest);
  }
}

void apply_updates(Reduction reduction, const UpdateBatch& batch) {
  switch (reduction) {
    case Reduction::none: return apply_slices(batch, [](Floats /*old*/, Floats update) { return update; });
    case Reduction::add: return apply_slices(batch, [](Floats old, Floats update) { return old + update; });
    case Reduction::mul: return apply_slices(batch, [](Floats old, Floats update) { return old * update; });
    case Reduction::max: return apply_slices(batch, [](Floats old, Floats update) { return maximum(old, update); });
    case Reduction::min: return apply_slices(batch, [](Floats old, Floats update) { return minimum(old, update); });
  }
}

}  // namespace
}  // namespace simd

template <>
const ScatterKernels& kernel_table<ScatterKernels, simd::isa>() {
  static constexpr ScatterKernels table = {simd::apply_updates};
  return table;
}

}  // namespace isonnx::kernels
