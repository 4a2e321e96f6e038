#include "kernels/product/gemm.hpp"

#include "kernels/memory/scratch.hpp"
#include "kernels/movement/transposition.hpp"
#include "kernels/product/byte_block_product.hpp"
#include "kernels/product/sparse_product.hpp"
#include "kernels/product/tiling.hpp"

namespace isonnx::kernels {
namespace {

// The floats that a thread may take to locate a block of rows, unless one row needs more.
constexpr int64_t most_scratch = 1 << 20;

class MatrixRows : public RowSource {
 public:
  MatrixRows(const Device& device, Matrix matrix, int64_t row_count, int64_t depth) : device_(device), matrix_(matrix) {
    rows = row_count;
    tap_length = depth;
    spare_per_row = matrix.column_stride == 1 || depth <= 1 ? 0 : depth;
  }

  void locate(int64_t first_row, int64_t count, const float** starts, float* spare) const override {
    const Matrix matrix = matrix_;
    _Pragma("GCC unroll 4") for (int64_t row = 0; row < count; ++row) starts[row] =
        matrix.data + (first_row + row) * matrix.row_stride;
    if (spare_per_row == 0) return;
    if (matrix.row_stride == 1) {
      device_.kernels<TranspositionKernels>().transpose(starts[0], matrix.column_stride, spare, tap_length, count,
                                                        tap_length);
    } else {
      for (int64_t k = 0; k < tap_length; ++k)
        for (int64_t row = 0; row < count; ++row) spare[row * tap_length + k] = starts[row][k * matrix.column_stride];
    }
    for (int64_t row = 0; row < count; ++row) starts[row] = spare + row * tap_length;
  }

 private:
  const Device& device_;
  Matrix matrix_;
};

// The panels from `first_panel` on.
class FloatProduct {
 public:
  FloatProduct(const Device& device, const RowSource& a, const PackedWeights& b, int64_t first_panel, const Tile& c,
               const Epilogue& epilogue)
      : kernels_(device.kernels<GemmKernels>()),
        a_(a),
        b_(b),
        c_(c),
        epilogue_(epilogue),
        first_panel_(first_panel),
        joined_panel_(joined_panel()),
        tiling_(device.threads(), a.rows, b, b.panel_count() - first_panel - (joined_panel_ >= 0),
                epilogue.needs_whole_rows(), most_block_rows(a)),
        row_bytes_(b.shape().depth > 0 ? b.panel_bytes() / b.shape().depth : 0) {}

  int64_t task_count() const { return tiling_.task_count(); }
  int64_t task_cost() const {
    return (tiling_.block_rows() + 8) * (b_.shape().depth + 16) * tiling_.strip_columns() / 32;
  }

  void run(Tasks& tasks) const {
    const Scratch<const float*> starts(a_.taps * tiling_.block_rows());
    const Scratch<float> spare(a_.spare_per_row * tiling_.block_rows());
    const Scratch<float> widened(b_.needs_widening() ? (product_chunk + product_chunk / 16) * b_.format().panel_columns
                                                     : 0);
    for (int64_t located = -1; tasks.remain();) {
      const auto [row, rows, first_panel, panels] = tiling_.take(tasks);
      if (rows == 0) continue;
      if (std::exchange(located, row) != row) a_.locate(row, rows, starts.data(), spare.data());
      float* const c = c_.data + row * c_.row_stride;
      int64_t unfinished = 0;
      for (int64_t i = first_panel_ + first_panel, last = i + panels - 1; i <= last; ++i) {
        Panel panel = b_.panel(i);
        if (i == joined_panel_) panel.columns = c_.columns - panel.first_column;
        run_panel(panel, starts.data(), row, {c + panel.first_column, c_.row_stride, rows, panel.columns},
                  widened.data());
        unfinished += panel.columns;
        const bool waits = unfinished < finished_columns || rows * unfinished < finished_floats;
        if (i < last && (waits || epilogue_.needs_whole_rows())) continue;
        const int64_t column = panel.first_column + panel.columns - unfinished;
        epilogue_.finish(row, column, {c + column, c_.row_stride, rows, std::exchange(unfinished, 0)});
      }
    }
  }

 private:
  // A formula finishes at least so much at a time. The CPU fetches its operands ahead only along a row.
  static constexpr int64_t finished_floats = 2048;
  static constexpr int64_t finished_columns = 192;

  // The panel that takes in the last one, or -1.
  int64_t joined_panel() const {
    const bool can_join = kernels_.joins_last_vector && b_.shape().groups == 1 && a_.rows > 1 && !b_.is_view() &&
                          !b_.needs_widening() && b_.panel_count() - first_panel_ > 1;
    return can_join && b_.panel(b_.panel_count() - 1).stride == b_.format().vector_columns ? b_.panel_count() - 2 : -1;
  }

  void run_panel(const Panel& panel, const float* const* starts, int64_t row, const Tile& c, float* widened) const {
    const RegisterEpilogue registers = epilogue_.registers_at(row, panel.first_column);
    const WeightShape& shape = b_.shape();
    PanelProduct chunk = {};
    chunk.taps = starts;
    chunk.tap_stride = c.rows;
    chunk.tap_length = a_.tap_length;
    chunk.shift = panel.group * a_.tap_length;
    chunk.c = c.data;
    chunk.c_stride = c.row_stride;
    chunk.rows = c.rows;
    chunk.columns = c.columns;
    const bool prefetches = !b_.is_view() && (tiling_.streams_weights() || row == 0);
    const int64_t row_bytes = row_bytes_ * panel.stride / b_.format().panel_columns;
    const int64_t run = shape.chain_length();
    const int64_t length = shape.scaled_run > 0 ? product_chunk / run * run : product_chunk;
    chunk.scaled_run = shape.scaled_run;
    for (int64_t k = 0;; k += length) {
      const int64_t left = shape.depth - k;
      chunk.depth = std::min(left, length);
      chunk.epilogue = left <= length ? &registers : nullptr;
      const Panel rows = b_.needs_widening() ? Panel{panel, widened} : b_.chunk_of(panel, k);
      chunk.b = static_cast<const float*>(rows.data);
      chunk.b_stride = rows.stride;
      if (panel.columns > b_.format().panel_columns)
        chunk.b_rest =
            static_cast<const float*>(panel.data) + shape.depth * panel.stride + k * b_.format().vector_columns;
      for (int64_t i = 0; b_.needs_widening() && i * run < chunk.depth; ++i)
        b_.format().widen(panel, shape, k + i * run, std::min(run, chunk.depth - i * run),
                          widened + i * (run + 1) * panel.stride);
      if (prefetches) {  // packed chunks follow each other
        const std::byte* next = static_cast<const std::byte*>(panel.data) + (k + chunk.depth) * row_bytes;
        const int64_t next_depth = std::min(length, chunk.epilogue ? shape.depth : left - length);
        chunk.upcoming = next;
        chunk.upcoming_size = std::min(next_depth * row_bytes, b_.end() - next);
      }
      kernels_.multiply(chunk);
      if (chunk.epilogue) return;
      chunk.accumulates = true;
      for (chunk.first_offset += length; chunk.first_offset >= a_.tap_length; chunk.taps += c.rows)
        chunk.first_offset -= a_.tap_length;
    }
  }

  const GemmKernels& kernels_;
  const RowSource& a_;
  const PackedWeights& b_;
  Tile c_;
  const Epilogue& epilogue_;
  int64_t first_panel_;
  int64_t joined_panel_;
  ProductTiling tiling_;
  /// What a row of a full panel takes, on average.
  int64_t row_bytes_;
};

void multiply_panels(const Device& device, const RowSource& a, const PackedWeights& b, int64_t first_panel,
                     const Tile& c, const Epilogue& epilogue) {
  const FloatProduct product(device, a, b, first_panel, c, epilogue);
  device.share_out(product.task_count(), product.task_cost(), [&](Tasks& tasks) { product.run(tasks); });
}

}  // namespace

// Each panel reads a block of rows again, so that should stay in the second-level cache.
int64_t most_block_rows(const RowSource& a) {
  const int64_t cached = std::max<int64_t>(2, (80 << 10) / 24 / (a.tap_length + 1)) * 24;
  return std::clamp<int64_t>(most_scratch / (a.spare_per_row + 2 * a.taps), 1, cached);
}

void gemm(const Device& device, const RowSource& a, const PackedWeights& b, float* c, int64_t c_stride,
          const Epilogue& epilogue) {
  if (a.rows == 0 || b.panel_count() == 0) return;
  const Tile result = {c, c_stride, a.rows, b.columns()};
  if (epilogue.needs_whole_rows() || !gains_from_skipping_zeros(device, a, b))
    return multiply_panels(device, a, b, 0, result, epilogue);
  multiply_skipping_zeros(device, a, b, result, epilogue);
  if (b.whole_panels() < b.panel_count()) multiply_panels(device, a, b, b.whole_panels(), result, epilogue);
}

void gemm(const Device& device, int64_t rows, Matrix a, const PackedWeights& b, float* c, int64_t c_stride,
          const Epilogue& epilogue) {
  if (b.shape().takes_bytes && rows > 0) return multiply_by_byte_blocks(device, rows, a, b, c, c_stride, epilogue);
  if (rows == 1 && a.column_stride == 1) return multiply_row(device, a.data, b, c, epilogue);
  gemm(device, MatrixRows(device, a, rows, b.shape().depth), b, c, c_stride, epilogue);
}

void multiply_row(const Device& device, const float* a, const PackedWeights& b, float* c, const Epilogue& epilogue,
                  bool starts_at_end) {
  const int64_t panels = b.is_view() || epilogue.needs_whole_rows() ? 0 : b.whole_panels();
  const int64_t width = b.format().panel_columns;
  device.parallel_for(panels, (b.shape().depth + 16) * width / 4, [&](int64_t begin, int64_t end) {
    // Memory is fetched ahead, so it goes forward inside a stretch.
    const int64_t stretch = starts_at_end ? divide_up(cached_weight_bytes * 2 / 3, b.panel_bytes() + 1) : end - begin;
    for (int64_t last = end; last > begin; last -= stretch) {
      for (int64_t i = std::max(begin, last - stretch); i < last; ++i) {
        const Panel panel = b.panel(i);
        b.format().multiply_row(panel, b.shape(), a + panel.group * b.shape().depth,
                                epilogue.registers_at(0, i * width), c + i * width);
      }
    }
    epilogue.finish(0, begin * width, {c + begin * width, 0, 1, (end - begin) * width});
  });
  if (panels < b.panel_count())
    multiply_panels(device, MatrixRows(device, {a, 0}, 1, b.shape().depth), b, panels, {c, 0, 1, b.columns()},
                    epilogue);
}

}  // namespace isonnx::kernels
