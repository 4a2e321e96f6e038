#include "lib/ops/product/constant_weights.hpp"

#include "kernels/memory/own_pages.hpp"

namespace isonnx::ops {

kernels::StoredWeights ConstantWeights::stored() const {
  kernels::StoredWeights source = stored_as(elements_, view_);
  source.scales = levels_.scales.data<float>();
  source.zero_points = levels_.zero_points.data<std::uint8_t>();
  source.parameters = levels_.strides;
  if (levels_.code_type != DataType::undefined) {
    source.type = levels_.code_type;
    source.column_stride = elements_.count() / view_.shape.columns * 8 / bit_width(source.type);
    source.shares_bytes = true;
  }
  return source;
}

bool ConstantWeights::scale_sums() {
  using kernels::product_chunk;
  kernels::WeightShape& shape = view_.shape;
  if (!levels_.scales || shape.takes_bytes || shape.code_book ||
      !kernels::outgrow_the_cache(shape.depth * shape.columns))
    return false;
  if (shape.block >= shape.depth || shape.block % product_chunk == 0) {
    shape.scaled_run = product_chunk;
  } else if (shape.block % 16 == 0 && shape.block < product_chunk) {
    shape.scaled_run = shape.block;
  }
  return shape.scaled_run > 0;
}

const kernels::PackedWeights& ConstantWeights::packed(const kernels::Device& device) {
  if (packed_) return packed_;
  const int64_t per_column = elements_.count() / (view_.shape.groups * view_.shape.columns);
  // A table that makes up much of a model must not be in memory twice, even for a moment.
  packed_ = {device, stored(), view_.shape, [&](int64_t columns) {
               if (view_.is_column_major) kernels::discard_first(elements_, columns * per_column);
             }};
  elements_ = {};
  levels_ = {};
  return packed_;
}

}  // namespace isonnx::ops
