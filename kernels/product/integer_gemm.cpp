#include "kernels/product/integer_gemm.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/conv/integer_winograd.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/product/format_quads.hpp"
#include "kernels/product/tiling.hpp"

// With a and b the bytes that the kernels multiply, and za and zb their zero points,
//   sum (a - za)(b - zb) = sum ab - za * sum (b - zb) - zb * sum a.

namespace isonnx::kernels {
namespace {

using std::int32_t;

// The sums of so many rows take a third of the first-level cache. It is a multiple of every kernel's rows.
constexpr int64_t most_summed_rows = 60;

Segments segments_of(const PackedWeights& b) {
  const int64_t size = segment_size(b.shape());
  const bool has_spare_lanes = b.columns() % b.format().vector_columns != 0;
  return {b.shape().taps_per_segment, size, has_a_channel_per_column(b.shape()) ? has_spare_lanes : size % 4 != 0,
          b.shape().has_shorts};
}

Requantization moved_to(int64_t row, int64_t column, Requantization target) {
  target.factors += column;
  target.offsets += column;
  target.y += row * target.row_stride + column;
  return target;
}

// A block of rows as `CenteredRows`.
class CenteredBlock {
 public:
  // In cycles for a row: the copy takes about 5 for each vector, and saves 1.4 for each quad and vector of columns.
  static bool is_worth_making(const PackedWeights& b) {
    constexpr int64_t most_quads = 1 << 20;
    const WeightShape& shape = b.shape();
    if (!shape.has_unsigned_quads || quad_count(shape) > most_quads) return false;
    const int64_t lanes = b.format().vector_columns;
    const int64_t cost = 10 + shape.taps / shape.taps_per_segment * (3 + 5 * divide_up(segment_size(shape), 4 * lanes));
    return 7 * quad_count(shape) * divide_up(shape.columns, lanes) > 5 * cost;
  }

  // A block's copy should stay in the second-level cache.
  static int64_t most_rows(const WeightShape& shape) {
    const int64_t rows = (160 << 10) / (4 * quad_count(shape) + 1);
    return rows >= 24 ? rows / 24 * 24 : std::max<int64_t>(rows, 4);
  }

  CenteredBlock(int64_t rows, int64_t row_quads)
      : row_quads_(row_quads),
        bytes_(4 * rows * row_quads + 64),
        numbers_(2 * rows + 1),
        outliers_(most_outliers(rows)) {}

  /// Nothing where widening is faster.
  std::optional<CenteredRows> fill(const IntegerProductKernels& kernels, const ByteRows& rows, int64_t count,
                                   std::uint8_t center) const {
    const CenteredRows copy = {bytes_.data(),           numbers_.data(), outliers_.data(),
                               numbers_.data() + count, row_quads_,      most_outliers(count)};
    return kernels.center(rows, count, center, copy) ? std::optional(copy) : std::nullopt;
  }

 private:
  int64_t most_outliers(int64_t rows) const { return rows * row_quads_ / 3; }

  int64_t row_quads_;
  Scratch<std::uint8_t> bytes_;
  Scratch<int32_t> numbers_;
  Scratch<CenteredRows::Outlier> outliers_;
};

class IntegerProduct {
 public:
  /// `target`, unless it is null, is all that the sink does.
  IntegerProduct(const Device& device, Allocate allocate, const ByteImage& a, const PackedWeights& b,
                 const int32_t* bias, SumSink sink, const Requantization* target)
      : kernels_(device.kernels<IntegerProductKernels>()),
        multiply_(has_a_channel_per_column(b.shape()) ? device.kernels<IntegerDepthwiseKernels>().multiply
                  : b.shape().has_shorts              ? kernels_.multiply_shorts
                                                      : kernels_.multiply),
        a_(a),
        b_(b),
        bias_(bias),
        sink_(sink),
        channels_(b.shape().depth / b.shape().taps),
        patches_(device, allocate, a.image, a.window, segments_of(b), zero_point(0)),
        centers_(CenteredBlock::is_worth_making(b)),
        center_(std::clamp<std::uint8_t>(zero_point(0), 63, 192)),
        tiling_(device.threads(), patches_.rows(), b, b.panel_count(), false,
                centers_ ? CenteredBlock::most_rows(b.shape()) : patches_.rows()) {
    if (!b.is_symmetric() && channels_ > 0) sum_rows(device, allocate);
    if (kernels_.requantizes && multiply_ == kernels_.multiply && channels_ > 0 && !row_sums_ &&
        !has_zero_point_per_row())
      target_ = target;
  }

  int64_t task_count() const { return tiling_.task_count(); }
  int64_t task_cost() const { return tiling_.block_rows() * (b_.column_bytes() + 32) / 2; }

  void run(Tasks& tasks) const {
    const Scratch<int32_t> memory(b_.format().panel_columns * (most_summed_rows + 1));
    const Scratch<int64_t> offsets(tiling_.block_rows());
    const CenteredBlock block(centers_ ? tiling_.block_rows() : 0, quad_count(b_.shape()));
    ByteRows all_groups = {};
    std::optional<CenteredRows> centered;
    for (int64_t located = -1, centered_group = -1; tasks.remain();) {
      ProductTiling::Task task = tiling_.take(tasks);
      if (task.rows == 0) continue;
      if (std::exchange(located, task.row) != task.row) {
        all_groups = patches_.locate(task.row, task.rows, offsets.data());
        centered_group = -1;
      }
      for (; task.panels > 0; --task.panels, ++task.first_panel) {
        const Panel panel = b_.panel(task.first_panel);
        ByteRows rows = all_groups;
        rows.data += has_a_channel_per_column(b_.shape()) ? panel.first_column : panel.group * channels_;
        if (centers_ && std::exchange(centered_group, panel.group) != panel.group)
          centered = block.fill(kernels_, rows, task.rows, center_);
        run_panel(task, panel, rows, centered, memory.data());
      }
    }
  }

 private:
  std::uint8_t zero_point(int64_t row) const {
    const Tensor* all = a_.zero_points;
    return (all ? all->data<std::uint8_t>()[(a_.first_zero_point + row) % all->count()] : 0) ^
           unsigned_flip(a_.image.type());
  }
  bool has_zero_point_per_row() const { return a_.zero_points && a_.zero_points->count() > 1; }

  // As [group][row].
  void sum_rows(const Device& device, Allocate allocate) {
    const int64_t groups = b_.shape().groups;
    row_sums_ = allocate(DataType::int32, {groups, patches_.rows()});
    device.parallel_for(patches_.rows(), groups * (20 + b_.column_bytes() / 16), [&](int64_t begin, int64_t end) {
      int64_t offsets[most_summed_rows];
      for (int64_t row = begin; row < end; row += most_summed_rows) {
        const int64_t count = std::min(most_summed_rows, end - row);
        ByteRows rows = patches_.locate(row, count, offsets);
        for (int64_t group = 0; group < groups; ++group, rows.data += channels_)
          kernels_.sum_rows(rows, count, row_sums_.mutable_data<int32_t>() + group * patches_.rows() + row);
      }
    });
  }

  void run_panel(const ProductTiling::Task& task, const Panel& panel, ByteRows rows,
                 const std::optional<CenteredRows>& centered, int32_t* memory) const {
    const int64_t stride = b_.format().panel_columns;
    const int32_t* const column_sums = static_cast<const int32_t*>(panel.data) + quad_count(b_.shape()) * panel.stride;
    int32_t* const starts = memory + stride * most_summed_rows;
    const std::uint32_t common_zero_point = has_zero_point_per_row() ? 0 : zero_point(0);
    // Centered rows leave out the centre times the packed weights.
    const std::uint32_t center = centered ? center_ : 0;
    const auto depth = static_cast<std::uint32_t>(b_.shape().depth);
    std::fill_n(starts, stride, 0);
    if (bias_) std::copy_n(bias_ + panel.first_column, panel.columns, starts);
    const auto add = [&](std::uint32_t factor, const int32_t* values) {
      if (factor != 0)
        for (int64_t i = 0; i < panel.columns; ++i) starts[i] = static_cast<int32_t>(starts[i] + factor * values[i]);
    };
    add(center - common_zero_point, column_sums);
    add(b_.is_symmetric() ? 0 : center * depth, column_sums + panel.stride);

    // Each piece of the rows fetches its share of the next panel.
    const int64_t pieces = divide_up(task.rows, most_summed_rows);
    const int64_t piece_rows = divide_up(divide_up(task.rows, pieces), 12) * 12;
    const bool fetches = (tiling_.streams_weights() || task.row == 0) && task.first_panel + 2 < b_.panel_count();
    const int64_t share = fetches ? b_.panel_bytes() / pieces : 0;
    const auto* upcoming = static_cast<const std::byte*>(panel.data) + (fetches ? panel.stride * b_.column_bytes() : 0);

    for (int64_t done = 0; done < task.rows; done += piece_rows, rows.row_offsets += piece_rows, upcoming += share) {
      const int64_t row = task.row + done;
      rows.lines.windows_before = row;
      const SumTile sums = {memory, stride, std::min(piece_rows, task.rows - done), panel.columns};
      if (target_) {
        const Requantization bytes = moved_to(row, panel.first_column, *target_);
        multiply_(rows, {panel.data, starts, upcoming, share, &bytes}, sums);
        continue;
      }
      if (centered) {
        kernels_.multiply_pairs(*centered, done, {panel.data, starts, upcoming, share}, sums);
      } else if (channels_ > 0) {
        multiply_(rows, {panel.data, starts, upcoming, share}, sums);
      } else {
        for (int64_t i = 0; i < sums.rows; ++i) std::copy_n(starts, stride, sums.data + i * stride);
      }
      if (row_sums_)
        kernels_.subtract_outer_product(row_sums_.data<int32_t>() + panel.group * patches_.rows() + row,
                                        column_sums + panel.stride, sums);
      if (has_zero_point_per_row()) {
        int32_t factors[most_summed_rows];
        for (int64_t i = 0; i < sums.rows; ++i) factors[i] = zero_point(row + i);
        kernels_.subtract_outer_product(factors, column_sums, sums);
      }
      sink_(row, panel.first_column, sums);
    }
  }

  const IntegerProductKernels& kernels_;
  IntegerProductKernels::Multiply multiply_;
  const ByteImage& a_;
  const PackedWeights& b_;
  const int32_t* bias_;
  SumSink sink_;
  /// Set where the kernel's sums are final, and it does the sink's work.
  const Requantization* target_ = nullptr;
  int64_t channels_;
  Patches patches_;
  bool centers_;
  /// The zero point, moved so that two bytes at the nearer end of the range are no outliers.
  std::uint8_t center_;
  ProductTiling tiling_;
  Tensor row_sums_;
};

void multiply_into(const Device& device, Allocate allocate, const ByteImage& a, const PackedWeights& b,
                   const int32_t* bias, SumSink sink, const Requantization* target) {
  if (b.shape().takes_winograd) return convolve_by_integer_winograd(device, a, b, bias, sink);
  const IntegerProduct product(device, allocate, a, b, bias, sink, target);
  device.share_out(product.task_count(), product.task_cost(), [&](Tasks& tasks) { product.run(tasks); });
}

}  // namespace

void integer_gemm(const Device& device, Allocate allocate, const ByteImage& a, const PackedWeights& b,
                  const int32_t* bias, SumSink sink) {
  multiply_into(device, allocate, a, b, bias, sink, nullptr);
}

void integer_gemm(const Device& device, Allocate allocate, const ByteImage& a, const PackedWeights& b,
                  const Requantization& target) {
  const auto requantize = device.kernels<QuantizationKernels>().requantize;
  const auto sink = [&](int64_t row, int64_t column, const SumTile& sums) {
    requantize(sums, moved_to(row, column, target));
  };
  multiply_into(device, allocate, a, b, nullptr, sink, &target);
}

}  // namespace isonnx::kernels
