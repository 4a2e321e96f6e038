#include "kernels/product/tiling.hpp"

namespace isonnx::kernels {

ProductTiling::ProductTiling(int64_t threads, int64_t rows, const PackedWeights& weights, int64_t panels,
                             bool whole_rows, int64_t most_rows)
    : rows_(rows), columns_(std::min(weights.columns(), panels * weights.format().panel_columns)) {
  // A whole number of register tiles of any height.
  constexpr int64_t row_unit = 24;
  const int64_t bytes = weights.column_bytes() * columns_;
  // Narrow weights are widened for each block, which costs as much as fetching them.
  streams_weights_ = bytes > cached_weight_bytes || weights.needs_widening();
  panels_per_strip_ = whole_rows ? panels : 1;
  strips_ = panels / panels_per_strip_;

  // Threads take ranges of tasks. Each keeps to its share of the rows, which it also wrote in the step before, unless
  // that is too few rows to be worth reading all the weights for.
  const int64_t least_share = bytes > 4 * cached_weight_bytes ? 2 * row_unit : row_unit / 2;
  is_strip_major_ = threads > 1 && rows < threads * least_share && strips_ > 1;
  const int64_t wanted_shares = is_strip_major_ && strips_ % threads == 0 ? 1
                                : is_strip_major_                         ? divide_up(3 * threads, strips_)
                                                                          : threads;
  share_rows_ = std::min(rows, std::max(divide_up(rows, wanted_shares), row_unit / 2));

  // Weights that come from memory are spread over many rows; cached ones over few, which keeps A and C cached too.
  // Short rows take more, to repay the setting up of each panel.
  const int64_t units = streams_weights_ || bytes <= 512                   ? 11
                        : weights.column_bytes() <= 160 && columns_ <= 256 ? 5
                                                                           : 2;
  const int64_t blocks = divide_up(share_rows_, std::clamp<int64_t>(most_rows, 1, units * row_unit));
  block_rows_ = std::min(share_rows_, divide_up(divide_up(share_rows_, blocks), row_unit) * row_unit);
  block_rows_ = std::clamp<int64_t>(most_rows, 1, block_rows_);
  blocks_per_share_ = divide_up(share_rows_, block_rows_);
  blocks_ = divide_up(rows, share_rows_) * blocks_per_share_;
}

}  // namespace isonnx::kernels
