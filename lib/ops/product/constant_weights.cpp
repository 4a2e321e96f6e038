#include "lib/ops/product/constant_weights.hpp"

#include "kernels/memory/own_pages.hpp"

namespace isonnx::ops {

const kernels::PackedWeights& ConstantWeights::packed(const kernels::Device& device) {
  if (packed_) return packed_;
  const kernels::WeightShape& shape = view_.shape;
  kernels::StoredWeights source = stored_as(elements_, view_);
  source.scales = levels_.scales.data<float>();
  source.zero_points = levels_.zero_points.data<std::uint8_t>();
  source.parameters = levels_.strides;
  // A table that makes up much of a model must not be in memory twice, even for a moment.
  packed_ = {device, source, shape, [&](int64_t columns) {
               if (view_.is_column_major) kernels::discard_first(elements_, columns * shape.depth);
             }};
  elements_ = {};
  levels_ = {};
  return packed_;
}

}  // namespace isonnx::ops
