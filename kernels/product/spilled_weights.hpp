#pragma once

// Without VNNI, x86's fastest product of bytes adds two neighbouring products in 16 bits, and saturates. That cannot
// happen while the two weights add up to at most 128 either way, as nearly all trained ones do. Of each other pair,
// one weight is spilled: it is set to zero in its panel, and multiplied apart.

#include <optional>
#include <span>
#include <vector>

#include "kernels/product/integer_kernels.hpp"

namespace isonnx::kernels {

/// The weights that were taken out of one panel.
class SpilledWeights {
 public:
  /// Takes them out of `quads`, a `IntegerPanel`'s weights that are `vectors` vectors wide. Returns nothing, and leaves
  /// the panel as it is, if they are so many that widening is faster.
  static std::optional<SpilledWeights> take_from(std::span<std::int32_t> quads, int64_t vectors, int64_t vector_columns,
                                                 int64_t quads_per_segment);

  Spills view() const { return {bounds_.data(), places_.data(), quads_.data()}; }
  bool operator==(const SpilledWeights&) const = default;

 private:
  std::vector<int64_t> bounds_;
  std::vector<Spills::Place> places_;
  std::vector<std::int32_t> quads_;
};

}  // namespace isonnx::kernels
