#include "kernels/product/gemm.hpp"

#include "kernels/memory/scratch.hpp"
#include "kernels/product/byte_block_product.hpp"
#include "kernels/product/tiling.hpp"

namespace isonnx::kernels {
namespace {

// The floats that a thread may take to locate a block of rows, unless one row needs more.
constexpr int64_t most_scratch = 1 << 20;

class MatrixRows : public RowSource {
 public:
  MatrixRows(Matrix matrix, int64_t row_count, int64_t depth) : matrix_(matrix) {
    rows = row_count;
    tap_length = depth;
    spare_per_row = matrix.column_stride == 1 || depth <= 1 ? 0 : depth;
  }

  void locate(int64_t first_row, int64_t count, const float** starts, float* spare) const override {
    for (int64_t row = 0; row < count; ++row) starts[row] = matrix_.data + (first_row + row) * matrix_.row_stride;
    if (spare_per_row == 0) return;
    for (int64_t k = 0; k < tap_length; ++k)
      for (int64_t row = 0; row < count; ++row) spare[row * tap_length + k] = starts[row][k * matrix_.column_stride];
    for (int64_t row = 0; row < count; ++row) starts[row] = spare + row * tap_length;
  }

 private:
  Matrix matrix_;
};

// Each panel reads a block of rows again, so that should stay in the second-level cache.
int64_t most_rows_of(const RowSource& a) {
  const int64_t cached = std::max<int64_t>(2, (80 << 10) / 24 / (a.tap_length + 1)) * 24;
  return std::min(cached, most_scratch / (a.spare_per_row + 2 * a.taps));
}

class FloatProduct {
 public:
  FloatProduct(const Device& device, const RowSource& a, const PackedWeights& b, const Tile& c,
               const Epilogue& epilogue)
      : multiply_(device.kernels<GemmKernels>().multiply),
        a_(a),
        b_(b),
        c_(c),
        epilogue_(epilogue),
        tiling_(device.threads(), a.rows, b, epilogue.needs_whole_rows(), most_rows_of(a)),
        row_bytes_(b.shape().depth > 0 ? b.panel_bytes() / b.shape().depth : 0) {}

  int64_t task_count() const { return tiling_.task_count(); }
  int64_t task_cost() const {
    return (tiling_.block_rows() + 8) * (b_.shape().depth + 16) * tiling_.strip_columns() / 32;
  }

  void run(int64_t begin, int64_t end) const {
    const Scratch<const float*> starts(a_.taps * tiling_.block_rows());
    const Scratch<float> spare(a_.spare_per_row * tiling_.block_rows());
    const Scratch<float> widened(b_.needs_widening() ? product_chunk * b_.format().panel_columns : 0);
    for (int64_t index = begin, located = -1; index < end; ++index) {
      const auto [row, rows, first_panel, panels] = tiling_.task(index);
      if (rows == 0) continue;
      if (std::exchange(located, row) != row) a_.locate(row, rows, starts.data(), spare.data());
      float* const c = c_.data + row * c_.row_stride;
      int64_t end_column = 0;
      int64_t columns = 0;
      for (int64_t i = 0; i < panels; ++i) {
        const Panel panel = b_.panel(first_panel + i);
        run_panel(panel, starts.data(), row, {c + panel.first_column, c_.row_stride, rows, panel.columns},
                  widened.data());
        end_column = panel.first_column + panel.columns;
        columns += panel.columns;
      }
      epilogue_.finish(row, end_column - columns, {c + end_column - columns, c_.row_stride, rows, columns});
    }
  }

 private:
  void run_panel(const Panel& panel, const float* const* starts, int64_t row, const Tile& c, float* widened) const {
    const RegisterEpilogue registers = epilogue_.registers_at(row, panel.first_column);
    const WeightShape& shape = b_.shape();
    if (c.rows == 1 && a_.taps == 1 && panel.columns == b_.format().panel_columns && !b_.is_view())
      return b_.format().multiply_row(panel, shape, starts[0] + panel.group * a_.tap_length, registers, c.data);

    PanelProduct chunk = {};
    chunk.taps = starts;
    chunk.tap_stride = c.rows;
    chunk.tap_length = a_.tap_length;
    chunk.shift = panel.group * a_.tap_length;
    chunk.b_stride = panel.stride;
    chunk.c = c.data;
    chunk.c_stride = c.row_stride;
    chunk.rows = c.rows;
    chunk.columns = c.columns;
    const bool prefetches = !b_.is_view() && (tiling_.streams_weights() || row == 0);
    const int64_t row_bytes = row_bytes_ * panel.stride / b_.format().panel_columns;
    for (int64_t k = 0;; k += product_chunk) {
      const int64_t left = shape.depth - k;
      chunk.depth = std::min(left, product_chunk);
      chunk.epilogue = left <= product_chunk ? &registers : nullptr;
      chunk.b = b_.needs_widening() ? widened : static_cast<const float*>(panel.data) + k * panel.stride;
      if (b_.needs_widening()) b_.format().widen(panel, shape, k, chunk.depth, widened);
      if (prefetches) {  // packed chunks follow each other
        const std::byte* next = static_cast<const std::byte*>(panel.data) + (k + chunk.depth) * row_bytes;
        const int64_t next_depth = std::min(product_chunk, chunk.epilogue ? shape.depth : left - product_chunk);
        chunk.upcoming = next;
        chunk.upcoming_size = std::min(next_depth * row_bytes, b_.end() - next);
      }
      multiply_(chunk);
      if (chunk.epilogue) return;
      chunk.accumulates = true;
      for (chunk.first_offset += product_chunk; chunk.first_offset >= a_.tap_length; chunk.taps += c.rows)
        chunk.first_offset -= a_.tap_length;
    }
  }

  void (*multiply_)(const PanelProduct&);
  const RowSource& a_;
  const PackedWeights& b_;
  Tile c_;
  const Epilogue& epilogue_;
  ProductTiling tiling_;
  /// What a row of a full panel takes, on average.
  int64_t row_bytes_;
};

}  // namespace

void gemm(const Device& device, const RowSource& a, const PackedWeights& b, float* c, int64_t c_stride,
          const Epilogue& epilogue) {
  if (a.rows == 0 || b.panel_count() == 0) return;
  const FloatProduct product(device, a, b, {c, c_stride, a.rows, b.columns()}, epilogue);
  device.parallel_for(product.task_count(), product.task_cost(),
                      [&](int64_t begin, int64_t end) { product.run(begin, end); });
}

void gemm(const Device& device, int64_t rows, Matrix a, const PackedWeights& b, float* c, int64_t c_stride,
          const Epilogue& epilogue) {
  if (b.shape().takes_bytes && rows > 0) return multiply_by_byte_blocks(device, rows, a, b, c, c_stride, epilogue);
  gemm(device, MatrixRows(a, rows, b.shape().depth), b, c, c_stride, epilogue);
}

}  // namespace isonnx::kernels
