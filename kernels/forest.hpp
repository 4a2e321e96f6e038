#pragma once

// Walks decision trees without a branch for each node. Eight walks go on side by side, so that the loads of one fill
// the waits of the others: eight rows in one tree, or for a few rows, eight trees.

#include <bit>
#include <limits>
#include <type_traits>
#include <vector>

#include "kernels/device.hpp"

namespace isonnx::kernels {

/// An integer for each float32 or float64 that is no NaN, in the same order, and the same for both zeros. It is never 0
/// or the largest of its type.
template <class T>
auto ordered_key(T x) {
  using Key = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr int sign = 8 * sizeof(T) - 1;
  const Key bits = std::bit_cast<Key>(x + T{0});
  return static_cast<Key>(bits ^ ((Key{0} - (bits >> sign)) | Key{1} << sign));
}

/// What a leaf gives to one target.
struct Vote {
  double weight = 0;
  std::uint32_t target = 0;
  /// Whether the leaf has no more votes after this one.
  bool is_last = true;
};

/// How the votes for a target combine. `least` and `greatest` pass over NaNs.
enum class Tally { sum, least, greatest };

/// Trees over features of type `T`, in which each test is one comparison of keys.
template <class T>
struct Forest {
  using Key = decltype(ordered_key(T()));

  /// A feature as the tests see it: its key, or `missing` if it is NaN. Column 0 is always 0, and `columns[i]` is
  /// column i + 1.
  struct Column {
    int64_t feature;
    Key missing;
  };

  /// Leads to node `next`, or to the one after that if the column exceeds `bound`. A leaf tests column 0 and leads to
  /// itself; its `bound` is the position of its first vote.
  struct Node {
    Key bound;
    std::uint32_t column;
    std::uint32_t next;
  };

  struct Tree {
    std::uint32_t root;
    /// The most steps from the root to a leaf.
    std::uint32_t depth;
  };

  std::vector<Column> columns;
  std::vector<Node> nodes;
  std::vector<Tree> trees;
  std::vector<Vote> votes;
  Tally tally = Tally::sum;
  /// The most steps and votes that one row can take.
  int64_t work = 0;
};

/// Combines each row's votes into its row of `totals`, tree by tree in order.
template <class T>
void tally_votes(const Device& device, const Forest<T>& forest, const T* rows, int64_t count, int64_t features,
                 double* totals, int64_t targets);

}  // namespace isonnx::kernels
