#include "kernels/product/sparse_product.hpp"

#include <bit>

#include "kernels/memory/scratch.hpp"
#include "kernels/product/sparse_kernels.hpp"

namespace isonnx::kernels {
namespace {

// A block reads all the weights once, and carries its partial sums through the cache for each piece.
constexpr int64_t most_sparse_rows = 192;

// Calls `visit(k, tap, offset, terms)` for each piece, in order.
template <class Visit>
void for_each_piece(const RowSource& a, int64_t most_terms, Visit visit) {
  for (int64_t tap = 0, k = 0; tap < a.taps; ++tap) {
    for (int64_t offset = 0, terms = 0; offset < a.tap_length; offset += terms, k += terms) {
      terms = std::min({most_terms, a.tap_length - offset, product_chunk - k % product_chunk});
      visit(k, tap, offset, terms);
    }
  }
}

int64_t most_pieces(const RowSource& a, int64_t most_terms) {
  return a.taps * divide_up(a.tap_length, most_terms) + a.taps * a.tap_length / product_chunk;
}

int64_t strip_count(const SparseKernels& kernels, const PackedWeights& b) {
  return divide_up(b.whole_panels(), kernels.piece_panels);
}

// What one row costs, in the time of one vector's `fma`.
struct RowCosts {
  RowCosts(const Device& device, const PackedWeights& b) {
    const auto& kernels = device.kernels<SparseKernels>();
    const int64_t strips = strip_count(kernels, b);
    const int64_t vectors = b.whole_panels() * b.format().panel_columns / b.format().vector_columns;
    dense = b.shape().depth * vectors * 11 * kernels.speed / 1000;
    per_term = std::max(vectors, 4 * strips) + strips * (vectors < 8 * strips ? 2 : 1);
    per_piece = 50 * strips + 3 * vectors + 3 * kernels.piece_terms / b.format().vector_columns;
  }

  int64_t dense;
  int64_t per_term;
  int64_t per_piece;
};

// Tasks are blocks of rows by strips of panels.
class SparseProduct {
 public:
  SparseProduct(const Device& device, const RowSource& a, const PackedWeights& b, const Tile& c,
                const Epilogue& epilogue)
      : kernels_(device.kernels<SparseKernels>()),
        a_(a),
        b_(b),
        c_(c),
        epilogue_(epilogue),
        strips_(strip_count(kernels_, b)),
        blocks_(divide_up(a.rows, std::min(most_sparse_rows, most_block_rows(a)))) {
    const int64_t shares = shares_for(device.threads());
    blocks_ = std::min(a.rows, divide_up(blocks_, shares) * shares);
    block_rows_ = divide_up(a.rows, blocks_);
  }

  int64_t task_count() const { return blocks_ * strips_; }
  int64_t task_cost() const { return (block_rows_ + 8) * (b_.shape().depth + 16) * b_.columns() / strips_ / 32; }

  void run(Tasks& tasks) const {
    const int64_t strip_columns = kernels_.piece_panels * b_.format().panel_columns;
    const Scratch<const float*> starts(a_.taps * block_rows_);
    const Scratch<float> spare(a_.spare_per_row * block_rows_);
    const Scratch<std::uint64_t> masks(most_pieces(a_, kernels_.piece_terms) * block_rows_);
    const Scratch<float> partial(block_rows_ * strip_columns);
    const Scratch<float> widened(b_.needs_widening() ? kernels_.piece_terms * strip_columns : 0);
    for (int64_t located = -1; tasks.remain(); ++tasks.begin) {
      const int64_t block = tasks.begin / strips_;
      const int64_t strip = tasks.begin % strips_;
      const int64_t row = block * a_.rows / blocks_;
      SparsePiece piece = {};
      piece.row_count = (block + 1) * a_.rows / blocks_ - row;
      piece.partial = partial.data();
      const bool is_new_block = std::exchange(located, block) != block;
      if (is_new_block) a_.locate(row, piece.row_count, starts.data(), spare.data());
      run_strip(strip, row, piece, {starts.data(), masks.data(), widened.data(), is_new_block});
    }
  }

 private:
  struct Block {
    const float* const* starts;
    std::uint64_t* masks;
    float* widened;
    bool lacks_masks;
  };

  // Threads share out the rows, unless those are too few to be worth reading all the weights for. Then it is the number
  // of blocks with which the slowest thread ends first.
  int64_t shares_for(int64_t threads) const {
    if (a_.rows >= threads * 48) return threads;
    const auto span = [&](int64_t blocks) {
      return divide_up(blocks * strips_, threads) * (divide_up(a_.rows, blocks) + 8);
    };
    int64_t best = blocks_;
    for (int64_t blocks = blocks_ + 1; blocks < blocks_ + threads; ++blocks)
      best = span(blocks) < span(best) ? blocks : best;
    return best;
  }

  int64_t first_panel(int64_t strip) const { return strip * b_.whole_panels() / strips_; }

  void run_strip(int64_t strip, int64_t row, SparsePiece piece, Block block) const {
    const Panel panel = b_.panel(first_panel(strip));
    const int64_t depth = b_.shape().depth;
    const int64_t row_bytes = b_.panel_bytes() / depth;
    const RegisterEpilogue registers = epilogue_.registers_at(row, panel.first_column);
    piece.panels = first_panel(strip + 1) - first_panel(strip);
    piece.panel_gap = (b_.needs_widening() ? kernels_.piece_terms : depth) * panel.stride;
    piece.upcoming_gap = b_.panel_bytes();
    piece.c = c_.data + row * c_.row_stride + panel.first_column;
    piece.c_stride = c_.row_stride;
    const bool prefetches = row == 0 || b_.columns() * b_.column_bytes() > cached_weight_bytes;
    for_each_piece(a_, kernels_.piece_terms, [&](int64_t k, int64_t tap, int64_t offset, int64_t terms) {
      const bool is_last = k + terms == depth;
      piece.rows = block.starts + tap * piece.row_count;
      piece.shift = offset;
      if (block.lacks_masks) kernels_.find_terms(piece.rows, piece.row_count, offset, terms, block.masks);
      piece.masks = std::exchange(block.masks, block.masks + piece.row_count);
      piece.b = b_.needs_widening() ? block.widened : static_cast<const float*>(panel.data) + k * panel.stride;
      for (int64_t p = 0; b_.needs_widening() && p < piece.panels; ++p)
        b_.format().widen(b_.panel(first_panel(strip) + p), b_.shape(), k, terms, block.widened + p * piece.panel_gap);
      const bool has_more = !is_last || first_panel(strip + 1) + piece.panels <= b_.whole_panels();
      piece.upcoming = static_cast<const std::byte*>(panel.data) +
                       (is_last ? piece.panels * b_.panel_bytes() : (k + terms) * row_bytes);
      piece.upcoming_size =
          prefetches && has_more ? std::min(kernels_.piece_terms, is_last ? depth : depth - k - terms) * row_bytes : 0;
      piece.starts_chunk = k % product_chunk == 0;
      piece.ends_chunk = is_last || (k + terms) % product_chunk == 0;
      piece.accumulates = k >= product_chunk;
      piece.epilogue = is_last ? &registers : nullptr;
      kernels_.multiply(piece);
    });
    epilogue_.finish(row, panel.first_column, {piece.c, piece.c_stride, piece.row_count, piece.panels * panel.stride});
  }

  const SparseKernels& kernels_;
  const RowSource& a_;
  const PackedWeights& b_;
  Tile c_;
  const Epilogue& epilogue_;
  int64_t strips_;
  int64_t blocks_;
  int64_t block_rows_;
};

}  // namespace

bool gains_from_skipping_zeros(const Device& device, const RowSource& a, const PackedWeights& b) {
  constexpr int64_t samples = 6;
  if (!b.is_finite() || b.shape().groups > 1 || b.whole_panels() == 0 || a.rows < 2 * samples || a.tap_length < 16)
    return false;
  const auto& kernels = device.kernels<SparseKernels>();
  const RowCosts costs(device, b);
  const Scratch<const float*> starts(a.taps);
  const Scratch<float> spare(a.spare_per_row);
  int64_t sparse = 0;
  for (int64_t i = 1; i <= samples; ++i) {
    // By the golden ratio, so that the samples do not line up with an image's edge.
    a.locate(i * 618 % 1000 * a.rows / 1000, 1, starts.data(), spare.data());
    for_each_piece(a, kernels.piece_terms, [&](int64_t /*k*/, int64_t tap, int64_t offset, int64_t terms) {
      std::uint64_t mask = 0;
      kernels.find_terms(&starts[tap], 1, offset, terms, &mask);
      sparse += std::popcount(mask) * costs.per_term + costs.per_piece;
    });
    if (sparse > costs.dense * i + costs.dense * (samples - i) / 10) return false;
  }
  return true;
}

void multiply_skipping_zeros(const Device& device, const RowSource& a, const PackedWeights& b, const Tile& c,
                             const Epilogue& epilogue) {
  const SparseProduct product(device, a, b, c, epilogue);
  device.share_out(product.task_count(), product.task_cost(), [&](Tasks& tasks) { product.run(tasks); });
}

}  // namespace isonnx::kernels
