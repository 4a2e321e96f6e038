#include "kernels/gemm.hpp"

#include "kernels/scratch.hpp"

namespace isonnx::kernels {
namespace {

// A whole number of tiles of any height.
constexpr int64_t row_unit = 24;
// Weights up to this many floats stay in the second-level cache from one block of rows to the next.
constexpr int64_t cached_weights = 96 << 10;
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

// A product cut into tasks: a block of rows by a panel, or by all panels.
class Product {
 public:
  Product(const Device& device, const RowSource& a, const PackedMatrix& b, const Tile& c, const Epilogue& epilogue)
      : multiply_(device.kernels<GemmKernels>().multiply), a_(a), b_(b), c_(c), epilogue_(epilogue) {
    const int64_t weights = b.shape().depth * c.columns;
    streams_weights_ = weights > cached_weights;
    panels_per_task_ = epilogue.needs_whole_rows() ? b.panel_count() : 1;
    strips_ = b.panel_count() / panels_per_task_;

    // Threads take ranges of tasks. Each keeps to its share of the rows, which it also wrote in the step before, unless
    // that is too few rows to be worth reading all the weights for.
    const int64_t threads = device.threads();
    const int64_t least_share = weights > 4 * cached_weights ? 2 * row_unit : row_unit / 2;
    is_strip_major_ = threads > 1 && a.rows < threads * least_share && strips_ > 1;
    const int64_t wanted_shares = is_strip_major_ && strips_ % threads == 0 ? 1
                                  : is_strip_major_                         ? divide_up(3 * threads, strips_)
                                                                            : threads;
    share_rows_ = std::min(a.rows, std::max(divide_up(a.rows, wanted_shares), row_unit / 2));

    // Weights that come from memory are spread over many rows; cached ones over few, which keeps A and C cached too.
    const int64_t blocks = divide_up(share_rows_, streams_weights_ ? 11 * row_unit : 2 * row_unit);
    block_rows_ = std::min(share_rows_, divide_up(divide_up(share_rows_, blocks), row_unit) * row_unit);
    block_rows_ = std::clamp<int64_t>(most_scratch / (a.spare_per_row + 2 * a.taps), 1, block_rows_);
    blocks_per_share_ = divide_up(share_rows_, block_rows_);
    blocks_ = divide_up(a.rows, share_rows_) * blocks_per_share_;
  }

  int64_t task_count() const { return blocks_ * strips_; }
  int64_t task_cost() const {
    return (block_rows_ + 8) * (b_.shape().depth + 16) * divide_up(c_.columns, strips_) / 32;
  }

  void run(int64_t begin, int64_t end) const {
    const Scratch<const float*> starts(a_.taps * block_rows_);
    const Scratch<float> spare(a_.spare_per_row * block_rows_);
    int64_t located = -1;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t block = is_strip_major_ ? task % blocks_ : task / strips_;
      const int64_t strip = is_strip_major_ ? task / blocks_ : task % strips_;
      const int64_t in_share = block % blocks_per_share_ * block_rows_;
      const int64_t row = block / blocks_per_share_ * share_rows_ + in_share;
      const int64_t rows = std::min({block_rows_, share_rows_ - in_share, a_.rows - row});
      if (rows <= 0) continue;
      if (std::exchange(located, block) != block) a_.locate(row, rows, starts.data(), spare.data());

      const int64_t first_column = b_.panel(strip * panels_per_task_).first_column;
      int64_t columns = 0;
      for (int64_t i = 0; i < panels_per_task_; ++i)
        columns += run_panel(b_.panel(strip * panels_per_task_ + i), starts.data(), row, rows);
      epilogue_.finish(row, first_column, {c_.data + row * c_.row_stride + first_column, c_.row_stride, rows, columns});
    }
  }

 private:
  int64_t run_panel(const PackedMatrix::Panel& panel, const float* const* starts, int64_t row, int64_t rows) const {
    const RegisterEpilogue registers = epilogue_.registers_at(row, panel.first_column);
    PanelProduct chunk = {};
    chunk.taps = starts;
    chunk.tap_stride = rows;
    chunk.tap_length = a_.tap_length;
    chunk.shift = panel.group * a_.tap_length;
    chunk.b = panel.data;
    chunk.b_stride = panel.stride;
    chunk.c = c_.data + row * c_.row_stride + panel.first_column;
    chunk.c_stride = c_.row_stride;
    chunk.rows = rows;
    chunk.columns = panel.columns;
    const bool prefetches = b_.end() && (streams_weights_ || row == 0);
    for (int64_t left = b_.shape().depth;; left -= product_chunk) {
      chunk.depth = std::min(left, product_chunk);
      chunk.epilogue = left <= product_chunk ? &registers : nullptr;
      if (prefetches) {  // packed chunks follow each other
        const float* next = chunk.b + chunk.depth * panel.stride;
        const int64_t next_depth = std::min(product_chunk, chunk.epilogue ? b_.shape().depth : left - product_chunk);
        chunk.upcoming = next;
        chunk.upcoming_size = std::min(next_depth * panel.stride, b_.end() - next) * int64_t{sizeof(float)};
      }
      multiply_(chunk);
      if (chunk.epilogue) return panel.columns;
      chunk.accumulates = true;
      chunk.b += product_chunk * panel.stride;
      for (chunk.first_offset += product_chunk; chunk.first_offset >= a_.tap_length; chunk.taps += rows)
        chunk.first_offset -= a_.tap_length;
    }
  }

  void (*multiply_)(const PanelProduct&);
  const RowSource& a_;
  const PackedMatrix& b_;
  Tile c_;
  const Epilogue& epilogue_;
  bool streams_weights_;
  bool is_strip_major_;
  int64_t panels_per_task_;
  int64_t strips_;
  int64_t share_rows_;
  int64_t block_rows_;
  int64_t blocks_per_share_;
  int64_t blocks_;
};

}  // namespace

void gemm(const Device& device, const RowSource& a, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue) {
  if (a.rows == 0 || b.panel_count() == 0) return;
  const Product product(device, a, b, {c, c_stride, a.rows, b.shape().groups * b.shape().columns}, epilogue);
  device.parallel_for(product.task_count(), product.task_cost(),
                      [&](int64_t begin, int64_t end) { product.run(begin, end); });
}

void gemm(const Device& device, int64_t rows, Matrix a, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue) {
  gemm(device, MatrixRows(a, rows, b.shape().depth), b, c, c_stride, epilogue);
}

}  // namespace isonnx::kernels
