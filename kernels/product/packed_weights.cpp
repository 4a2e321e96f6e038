#include "kernels/product/packed_weights.hpp"

#include <atomic>
#include <bit>
#include <cassert>
#include <cmath>

#include "kernels/conv/integer_winograd.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/memory/weight_memory.hpp"
#include "kernels/product/format_quads.hpp"
#include "kernels/product/integer_kernels.hpp"
#include "kernels/product/weight_store.hpp"

namespace isonnx::kernels {
namespace {

bool multiplies_as_integers(const StoredWeights& source) { return is_integer(source.type) && !source.scales; }

bool are_bfloat16(const float* values, int64_t count) {
  constexpr int64_t at_a_time = 256;
  for (int64_t first = 0; first < count; first += at_a_time) {
    std::uint32_t bits = 0;
    for (int64_t i = first; i < std::min(count, first + at_a_time); ++i)
      bits |= std::bit_cast<std::uint32_t>(values[i]);
    if ((bits & 0xffff) != 0) return false;
  }
  return true;
}

// Adding one to an exponent of all ones carries into the sign's place.
bool are_finite(const void* data, int64_t bytes, DataType type) {
  const std::uint32_t exponents = type == DataType::float32   ? 0x7f800000
                                  : type == DataType::float16 ? 0x7c007c00
                                                              : 0x7f807f80;
  const std::uint32_t ones = exponents & ~(exponents << 1);
  std::uint32_t sums = 0;
  for (int64_t i = 0; i < bytes / 4; ++i) {
    std::uint32_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(data) + 4 * i, sizeof word);
    sums |= (word & exponents) + ones;
  }
  return (sums & ~exponents) == 0;
}

int64_t span_of(int64_t rows, int64_t columns, MatrixStrides strides) {
  return (rows - 1) * strides.row_stride + (columns - 1) * strides.column_stride + 1;
}

bool are_centered(const StoredWeights& source, const WeightShape& shape) {
  const int64_t count = span_of(divide_up(shape.depth, shape.block), shape.groups * shape.columns, source.parameters);
  const int middle = is_signed_integer(source.type) ? 0 : 1 << (bit_width(source.type) - 1);
  bool fit = source.zero_points || source.shares_bytes || middle == 0;
  for (int64_t i = 0; i < count; ++i) {
    const float size = std::abs(source.scales[i]);
    fit &=
        (size == 0 || size > 0x1p-100F) && size < 0x1p100F && (!source.zero_points || source.zero_points[i] == middle);
  }
  return fit;
}

// Many float32 models were trained in bfloat16. Their large matrices are read as the upper halves of their elements.
StoredWeights narrowest_form(StoredWeights source, const WeightShape& shape) {
  const int64_t count = Shape{shape.groups, shape.depth, shape.columns}.count();
  if (source.type != DataType::float32 || !outgrow_the_cache(count) ||
      span_of(shape.depth, shape.groups * shape.columns, {source.row_stride, source.column_stride}) != count ||
      !are_bfloat16(static_cast<const float*>(source.data), count))
    return source;
  return {DataType::bfloat16, static_cast<const std::uint16_t*>(source.data) + 1, 2 * source.row_stride,
          2 * source.column_stride};
}

WeightFormat format_of(const Device& device, const StoredWeights& source, const WeightShape& shape) {
  if (multiplies_as_integers(source))
    return shape.takes_winograd ? integer_winograd_format(device) : quad_format(device);
  if (source.type == DataType::float32) return device.kernels<Float32Format>().float32;
  if (source.type == DataType::float16) return device.kernels<HalfFormats>().float16;
  if (source.type == DataType::bfloat16) return device.kernels<HalfFormats>().bfloat16;
  const auto by_width = [bits = bit_width(source.type)](const auto& formats) {
    return bits == 2 ? formats.two_bits : bits == 4 ? formats.four_bits : formats.eight_bits;
  };
  if (shape.takes_bytes) return by_width(device.kernels<ByteBlockFormats>());
  if (shape.scaled_run > 0) return by_width(device.kernels<ScaledRunFormats>());
  return shape.code_book ? device.kernels<BlockFormats>().code_book : by_width(device.kernels<BlockFormats>());
}

}  // namespace

PackedWeights::PackedWeights(const Device& device, const StoredWeights& source, const WeightShape& shape,
                             Unfilled /*tag*/)
    : format_(format_of(device, source, shape)), type_(source.type), shape_(shape) {
  const bool is_quads = multiplies_as_integers(source);
  if (shape.takes_bytes) {
    shape_.has_short_scales =
        are_bfloat16(source.scales, span_of(divide_up(shape.depth, shape.block), shape.columns, source.parameters));
    shape_.has_zero_points = source.zero_points != nullptr;
  } else if (!is_quads && shape.scaled_run == 0 &&
             !outgrow_the_cache(Shape{shape.groups, shape.depth, shape.columns}.count())) {
    format_ = device.kernels<Float32Format>().float32;
    type_ = DataType::float32;
  } else if (source.scales) {
    shape_.is_centered = are_centered(source, shape);
  }
  const bool joins_groups = is_quads && has_a_channel_per_column(shape);
  groups_ = joins_groups ? 1 : shape.groups;
  columns_per_group_ = joins_groups ? shape.groups : shape.columns;
  stored_per_group_ = divide_up(columns_per_group_, format_.vector_columns) * format_.vector_columns;
  panels_per_group_ = divide_up(columns_per_group_, format_.panel_columns);
  if (is_quads && !joins_groups) {
    const bool prefers_pairs = device.kernels<IntegerProductKernels>().prefers_pairs;
    // Windows of so few channels take longer to centre than to multiply.
    shape_.has_shorts =
        prefers_pairs && shape.taps_per_segment > 1 && shape.depth < 8 * shape.taps && shape.depth < 1024;
    shape_.has_unsigned_quads = prefers_pairs && !shape_.has_shorts;
    is_symmetric_ = shape_.has_shorts || kernels::is_symmetric(source, shape);
  }
  column_bytes_ = format_.column_bytes(shape_);
}

PackedWeights::PackedWeights(const Device& device, const StoredWeights& stored, const WeightShape& shape,
                             Consumed consumed) {
  const StoredWeights source = narrowest_form(stored, shape);
  WeightShape chosen = shape;
  chosen.takes_winograd = shape.takes_winograd && suits_integer_winograd(device, source, shape);
  *this = PackedWeights(device, source, chosen, Unfilled());
  const WeightKey key = weight_key(device.isa(), source, shape_);
  for (const std::shared_ptr<const PanelStorage>& candidate : stored_panels(key)) {
    if (!would_pack_to(device, source, *candidate)) continue;
    storage_ = candidate;
    data_ = storage_->memory.bytes();
    return;
  }
  const auto storage = std::make_shared<PanelStorage>();
  storage->memory = allocate_weights(DataType::uint8, storage_bytes());
  storage_ = storage;
  data_ = storage->memory.bytes();
  std::atomic<bool> is_finite = is_floating(type_);
  constexpr int64_t bytes_at_a_time = 4 << 20;
  const int64_t panels_at_a_time = divide_up(bytes_at_a_time, std::max<int64_t>(1, panel_bytes()));
  for (int64_t first = 0; first < panel_count(); first += panels_at_a_time) {
    const int64_t count = std::min(panels_at_a_time, panel_count() - first);
    device.parallel_for(count, packing_cost(), [&](int64_t begin, int64_t end) {
      for (int64_t index = first + begin; index < first + end; ++index) {
        pack(device, source, index, const_cast<void*>(panel(index).data));
        if (is_finite && !are_finite(panel(index).data, panel(index).stride * column_bytes_, type_)) is_finite = false;
      }
    });
    const Panel last = panel(first + count - 1);
    consumed(last.first_column + last.columns);
  }
  storage->is_finite = is_finite;
  store_panels(key, storage_);
}

PackedWeights::PackedWeights(const Device& device, const StoredWeights& source, const WeightShape& shape, void* storage)
    : PackedWeights(device, source, shape, Unfilled()) {
  data_ = static_cast<const std::byte*>(storage);
  if (column_bytes_ == 0) return;
  device.parallel_for(panel_count(), packing_cost(), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) pack(device, source, index, const_cast<void*>(panel(index).data));
  });
}

int64_t PackedWeights::storage_bytes(const Device& device, const StoredWeights& source, const WeightShape& shape) {
  return PackedWeights(device, source, shape, Unfilled()).storage_bytes();
}

int64_t PackedWeights::storage_bytes() const { return Shape{groups_, stored_per_group_, column_bytes_}.count(); }

PackedWeights PackedWeights::view(const Device& device, const StoredWeights& source, const WeightShape& shape,
                                  void* storage) {
  assert(source.column_stride == 1 && source.row_stride > 0 && shape.groups == 1);
  PackedWeights weights(device, source, shape, Unfilled());
  weights.data_ = static_cast<const std::byte*>(source.data);
  weights.view_stride_ = source.row_stride;
  if (weights.stored_per_group_ == shape.columns) return weights;
  weights.last_of_view_ = storage;
  const int64_t first =
      std::max<int64_t>(0, shape.depth - weights.format_.vector_columns) / product_chunk * product_chunk;
  weights.first_packed_row_ = first;
  weights.format_.pack(
      {source.type, static_cast<const float*>(source.data) + first * source.row_stride, source.row_stride},
      {shape.depth - first, shape.columns}, weights.chunk_of(weights.panel(weights.panel_count() - 1), first), storage);
  return weights;
}

Panel PackedWeights::panel(int64_t index) const {
  const int64_t group = groups_ == 1 ? 0 : index / panels_per_group_;
  const int64_t column = (index - group * panels_per_group_) * format_.panel_columns;
  const int64_t first_column = group * columns_per_group_ + column;
  const int64_t columns = std::min(format_.panel_columns, columns_per_group_ - column);
  const PanelPlace place = {group, first_column, columns, std::min(format_.panel_columns, stored_per_group_ - column)};
  if (!is_view()) return {place, data_ + (group * stored_per_group_ + column) * column_bytes_};
  return {{group, first_column, columns, view_stride_}, data_ + first_column * sizeof(float)};
}

void PackedWeights::copy_column(int64_t column, DataType type, std::byte* target) const {
  const Panel from =
      panel(column / columns_per_group_ * panels_per_group_ + column % columns_per_group_ / format_.panel_columns);
  const auto copy = [&]<class Element>(const void* rows, int64_t count, Element* to) {
    const Element* element = static_cast<const Element*>(rows) + (column - from.first_column);
    for (int64_t k = 0; k < count; ++k) to[k] = element[k * from.stride];
  };
  if (is_half(type)) return copy(from.data, shape_.depth, reinterpret_cast<std::uint16_t*>(target));
  if (!needs_widening()) return copy(from.data, shape_.depth, reinterpret_cast<float*>(target));
  const Scratch<float> widened((shape_.chain_length() + 1) * from.stride);
  for (int64_t k = 0; k < shape_.depth; k += shape_.chain_length()) {
    const int64_t count = std::min(shape_.chain_length(), shape_.depth - k);
    float* const values = reinterpret_cast<float*>(target) + k;
    format_.widen(from, shape_, k, count, widened.data());
    copy(widened.data(), count, values);
    for (int64_t i = 0; shape_.scaled_run > 0 && i < count; ++i)
      values[i] *= widened[count * from.stride + column - from.first_column];
  }
}

void PackedWeights::pack(const Device& device, const StoredWeights& source, int64_t index, void* target) const {
  Panel place = panel(index);
  if (type_ == source.type) {
    format_.pack(source, shape_, place, target);
  } else {
    const WeightFormat narrow = format_of(device, source, shape_);
    const Scratch<std::byte> packed(narrow.column_bytes(shape_) * place.stride);
    narrow.pack(source, shape_, place, packed.data());
    place.data = packed.data();
    narrow.widen(place, shape_, 0, shape_.depth, static_cast<float*>(target));
  }
}

// Only the bytes decide. Each panel is packed aside, so that weights which are held already take no new memory.
bool PackedWeights::would_pack_to(const Device& device, const StoredWeights& source, const PanelStorage& held) const {
  PackedWeights theirs = *this;
  theirs.data_ = held.memory.bytes();
  std::atomic<bool> is_equal = true;
  device.parallel_for(panel_count(), packing_cost(), [&](int64_t begin, int64_t end) {
    const Scratch<std::byte> ours(panel_bytes());
    for (int64_t index = begin; index < end && is_equal; ++index) {
      theirs.pack(device, source, index, ours.data());
      const Panel other = theirs.panel(index);
      if (std::memcmp(ours.data(), other.data, other.stride * column_bytes_) != 0) is_equal = false;
    }
  });
  return is_equal;
}

}  // namespace isonnx::kernels
