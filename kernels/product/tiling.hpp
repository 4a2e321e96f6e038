#pragma once

#include "kernels/product/packed_weights.hpp"

namespace isonnx::kernels {

/// A product, of floats or of integers, cut into tasks: a block of rows by a strip of panels.
class ProductTiling {
 public:
  /// A strip is one of `panels` panels, or with `whole_rows` all. A block has `most_rows` rows at most.
  ProductTiling(int64_t threads, int64_t rows, const PackedWeights& weights, int64_t panels, bool whole_rows,
                int64_t most_rows);

  struct Task {
    int64_t row;
    /// May be none.
    int64_t rows;
    int64_t first_panel;
    int64_t panels;
  };
  int64_t task_count() const { return blocks_ * strips_; }
  /// The next task in hand, joined with those that continue its strip.
  Task take(Tasks& tasks) const;

  /// The most rows and columns of a task.
  int64_t block_rows() const { return block_rows_; }
  int64_t strip_columns() const { return divide_up(columns_, strips_); }
  /// Whether the weights come from memory for each block of rows.
  bool streams_weights() const { return streams_weights_; }

 private:
  int64_t rows_;
  int64_t columns_;
  bool streams_weights_;
  bool is_strip_major_;
  int64_t panels_per_strip_;
  int64_t strips_;
  int64_t share_rows_;
  int64_t block_rows_;
  int64_t blocks_per_share_;
  int64_t blocks_;
};

inline ProductTiling::Task ProductTiling::take(Tasks& tasks) const {
  const int64_t index = tasks.begin;
  const int64_t block = is_strip_major_ ? index % blocks_ : index / strips_;
  const int64_t strip = is_strip_major_ ? index / blocks_ : index % strips_;
  const int64_t in_share = block % blocks_per_share_ * block_rows_;
  const int64_t row = block / blocks_per_share_ * share_rows_ + in_share;
  const int64_t count = is_strip_major_ && blocks_ > 1 ? 1 : std::min(tasks.end - index, strips_ - strip);
  tasks.begin += count;
  return {row, std::max<int64_t>(0, std::min({block_rows_, share_rows_ - in_share, rows_ - row})),
          strip * panels_per_strip_, count * panels_per_strip_};
}

}  // namespace isonnx::kernels
