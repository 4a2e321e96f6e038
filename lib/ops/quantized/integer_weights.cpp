#include "lib/ops/quantized/integer_weights.hpp"

#include <algorithm>
#include <utility>

#include "kernels/scratch.hpp"
#include "kernels/weight_memory.hpp"

// With a and b the bytes that the kernels multiply, and za and zb their zero points,
//   sum (a - za)(b - zb) = sum ab - za * sum (b - zb) - zb * sum a.

namespace isonnx::ops {
namespace {

using kernels::divide_up;
using std::int32_t;
using std::int64_t;
using std::uint8_t;

// A block's sums take a third of the first-level cache. Its rows are a multiple of every kernel's.
constexpr int64_t block_row_multiple = 12;
constexpr int64_t most_block_rows = 60;

int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace

WeightLayout WeightLayout::of_matrix(int64_t depth, int64_t columns, bool is_transposed) {
  return {.columns = columns,
          .channels = depth,
          .column_stride = is_transposed ? depth : 1,
          .channel_stride = is_transposed ? 1 : columns};
}

std::optional<WeightLayout> WeightLayout::of_filters(const Shape& filters, const ConvParams& params) {
  if (filters.size() < 3 || filters[0] % params.groups != 0) return std::nullopt;
  const Shape& dilations = params.window.dilations;
  const bool taps_adjoin = params.groups == 1 && (dilations.empty() || dilations.back() == 1);
  const int64_t taps = filters.count(2, filters.size());
  return WeightLayout{.groups = params.groups,
                      .columns = filters[0] / params.groups,
                      .channels = filters[1],
                      .taps = taps,
                      .taps_per_segment = taps_adjoin ? filters.back() : 1,
                      .column_stride = filters[1] * taps,
                      .channel_stride = taps};
}

IntegerWeights::IntegerWeights(const kernels::Device& device, const Tensor& weights, const WeightLayout& layout,
                               const ZeroPoints& zero_points, Host* host)
    : kernels_(&device.kernels<kernels::IntegerProductKernels>()),
      is_depthwise_(layout.groups > 1 && layout.columns == 1 && layout.channels == 1),
      groups_(is_depthwise_ ? 1 : layout.groups),
      columns_(is_depthwise_ ? layout.groups : layout.columns),
      channels_(layout.channels),
      stored_per_group_(round_up(columns_, kernels_->vector_columns)),
      panels_per_group_(divide_up(columns_, kernels_->panel_columns)) {
  const int64_t size = layout.taps_per_segment * layout.channels;
  segments_ = {layout.taps_per_segment, size, is_depthwise_ ? stored_per_group_ != columns_ : size % 4 != 0};
  column_bytes_ = layout.taps / layout.taps_per_segment * round_up(size, 4);

  const auto allocate = [&](DataType type, int64_t count) {
    return host ? host->allocate(type, {count}) : kernels::allocate_weights(type, count);
  };
  packed_ = allocate(DataType::int32, Shape{stored_columns(), column_bytes_ / 4}.count());
  column_sums_ = allocate(DataType::int32, stored_columns());
  bool is_symmetric = true;
  for (int64_t column = 0; column < groups_ * columns_; ++column) is_symmetric &= zero_points[column] == 128;
  if (!is_symmetric && !is_depthwise_) zero_points_ = allocate(DataType::int32, stored_columns());
  // Weights that last for one step would not repay the spilling.
  if (kernels_->prefers_pairs && !host && !is_depthwise_ && channels_ > 0) spilled_.resize(panel_count());
  device.parallel_for(panel_count(), 2 * kernels_->panel_columns * column_bytes_, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      pack(panel(index), weights, layout, zero_points);
      if (!spilled_.empty()) spilled_[index] = spill(panel(index));
    }
  });
}

IntegerWeights::Panel IntegerWeights::panel(int64_t index) const {
  const int64_t group = index / panels_per_group_;
  const int64_t first = index % panels_per_group_ * kernels_->panel_columns;
  return {group, group * columns_ + first, std::min(kernels_->panel_columns, columns_ - first),
          group * stored_per_group_ + first};
}

// A packed weight is its unsigned byte less 128; depthwise, less its zero point.
void IntegerWeights::pack(const Panel& panel, const Tensor& weights, const WeightLayout& layout,
                          const ZeroPoints& zero_points) {
  const int64_t width = round_up(panel.columns, kernels_->vector_columns);
  int32_t* quads = packed_.mutable_data<int32_t>() + panel.stored_column * column_bytes_ / 4;
  int32_t* sums = column_sums_.mutable_data<int32_t>() + panel.stored_column;
  std::fill_n(sums, width, 0);
  const int64_t columns = panel.columns;
  const int64_t column_stride = layout.column_stride;
  const uint8_t* first = weights.data<uint8_t>() + (channels_ > 0 ? panel.column * column_stride : 0);
  const uint8_t flip = unsigned_flip(weights.type());

  for (int64_t segment_tap = 0; channels_ > 0 && segment_tap < layout.taps; segment_tap += segments_.taps) {
    for (int64_t k = 0; k < segments_.size; k += 4, quads += width) {
      // The bytes that pad a segment's last quad are read from its first, and then masked.
      const uint8_t* bytes[4];
      std::uint32_t mask = 0;
      for (int i = 0; i < 4; ++i) {
        const int64_t at = k + i < segments_.size ? k + i : k;
        bytes[i] = first + segment_tap + at / channels_ + at % channels_ * layout.channel_stride;
        if (at == k + i) mask |= 0xffU << 8 * i;
      }
      for (int64_t column = 0, at = 0; column < columns; ++column, at += column_stride) {
        const std::uint32_t raw = bytes[0][at] | bytes[1][at] << 8 | bytes[2][at] << 16 | unsigned{bytes[3][at]} << 24;
        const std::uint32_t quad = (raw ^ flip * 0x01010101U) & mask;
        const std::uint32_t pairs = (quad & 0x00ff00ff) + (quad >> 8 & 0x00ff00ff);
        sums[column] = static_cast<int32_t>(static_cast<std::uint32_t>(sums[column]) + (pairs * 0x10001 >> 16));
        quads[column] = static_cast<int32_t>(is_depthwise_ ? quad - zero_points[panel.column + column]
                                                           : quad ^ (0x80808080 & mask));
      }
      std::fill(quads + columns, quads + width, 0);
    }
  }
  for (int64_t column = 0; column < width; ++column) {
    const int64_t zero_point = column < columns ? zero_points[panel.column + column] : 0;
    sums[column] = static_cast<int32_t>(sums[column] - zero_point * (layout.taps * channels_));
    if (zero_points_)
      zero_points_.mutable_data<int32_t>()[panel.stored_column + column] = static_cast<int32_t>(zero_point - 128);
  }
}

std::optional<kernels::SpilledWeights> IntegerWeights::spill(const Panel& panel) {
  const int64_t vectors = divide_up(panel.columns, kernels_->vector_columns);
  const std::span quads(packed_.mutable_data<int32_t>() + panel.stored_column * column_bytes_ / 4,
                        vectors * kernels_->vector_columns * column_bytes_ / 4);
  return kernels::SpilledWeights::take_from(quads, vectors, kernels_->vector_columns, divide_up(segments_.size, 4));
}

// As [group][row].
Tensor IntegerWeights::sum_rows(Host& host, const Patches& patches) const {
  Tensor sums = host.allocate(DataType::int32, {groups_, patches.rows()});
  host.device().parallel_for(patches.rows(), groups_ * (20 + column_bytes_ / 16), [&](int64_t begin, int64_t end) {
    int64_t offsets[most_block_rows];
    for (int64_t row = begin; row < end; row += most_block_rows) {
      const int64_t count = std::min(most_block_rows, end - row);
      kernels::ByteRows rows = patches.locate(row, count, offsets);
      for (int64_t group = 0; group < groups_; ++group, rows.data += channels_)
        kernels_->sum_rows(rows, count, sums.mutable_data<int32_t>() + group * patches.rows() + row);
    }
  });
  return sums;
}

void IntegerWeights::multiply(Host& host, const Tensor& image, const kernels::Window& window,
                              const ZeroPoints& zero_points, const int32_t* bias, Sink sink) const {
  const Patches patches(host, image, window, segments_, zero_points[0]);
  const Tensor row_sums = zero_points_ && channels_ > 0 ? sum_rows(host, patches) : Tensor();
  const int64_t rows = patches.rows();
  const int64_t block_rows = round_up(divide_up(rows, divide_up(rows, most_block_rows)), block_row_multiple);
  const int64_t blocks = divide_up(rows, block_rows);
  const int64_t panels = panel_count();
  const int64_t stride = kernels_->panel_columns;
  const int64_t panel_bytes = stride * column_bytes_;
  const auto kernel = is_depthwise_ ? kernels_->multiply_depthwise : kernels_->multiply;
  const int64_t common_zero_point = zero_points.is_uniform() ? zero_points[0] : 0;
  // The larger operand is walked once, and the smaller stays in cache.
  const bool rows_are_outer = rows > groups_ * columns_;

  const int64_t cost = std::min(rows, block_rows) * (column_bytes_ + 32) / 2;
  host.device().parallel_for(blocks * panels, cost, [&](int64_t begin, int64_t end) {
    const kernels::Scratch<int32_t> memory(stride * (block_rows + 1));
    int32_t* starts = memory.data() + stride * block_rows;
    int64_t offsets[most_block_rows];
    kernels::ByteRows located = {};
    int64_t last_block = -1;
    int64_t last_index = -1;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = rows_are_outer ? task / panels : task % blocks;
      const int64_t index = rows_are_outer ? task % panels : task / blocks;
      const Panel at = panel(index);
      const int64_t row = block * block_rows;
      const kernels::SumTile sums = {memory.data(), stride, std::min(block_rows, rows - row), at.columns};
      const int32_t* column_sums = column_sums_.data<int32_t>() + at.stored_column;
      if (std::exchange(last_block, block) != block) located = patches.locate(row, sums.rows, offsets);
      if (std::exchange(last_index, index) != index)
        for (int64_t i = 0; i < at.columns; ++i)
          starts[i] = static_cast<int32_t>((bias ? bias[at.column + i] : 0) - common_zero_point * column_sums[i]);
      std::fill(starts + at.columns, starts + stride, 0);

      if (channels_ == 0) {
        for (int64_t i = 0; i < sums.rows; ++i) std::copy_n(starts, stride, sums.data + i * stride);
      } else {
        // Each block of a panel fetches its share of the next panel.
        const std::byte* weights = packed_.bytes() + at.stored_column * column_bytes_;
        const bool fetches = !rows_are_outer && (at.stored_column + 2 * stride) <= stored_columns();
        const int64_t share = fetches ? panel_bytes / blocks : 0;
        kernels::ByteRows left = located;
        left.data += is_depthwise_ ? at.column : at.group * channels_;
        kernels::WeightPanel right = {weights, starts, fetches ? weights + panel_bytes + block * share : weights,
                                      share};
        const bool is_spilled = !spilled_.empty() && spilled_[index];
        if (is_spilled) right.spills = spilled_[index]->view();
        (is_spilled ? kernels_->multiply_pairs : kernel)(left, right, sums);
      }
      if (row_sums)
        kernels_->subtract_outer_product(row_sums.data<int32_t>() + at.group * rows + row,
                                         zero_points_.data<int32_t>() + at.stored_column, sums);
      if (!zero_points.is_uniform()) {
        int32_t factors[most_block_rows];
        for (int64_t i = 0; i < sums.rows; ++i) factors[i] = zero_points[row + i];
        kernels_->subtract_outer_product(factors, column_sums, sums);
      }
      sink(row, at.column, sums);
    }
  });
}

}  // namespace isonnx::ops
