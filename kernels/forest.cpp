#include "kernels/forest.hpp"

#include <cmath>

#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {
namespace {

using std::uint32_t;

constexpr int walks = 8;
// Asking whether all walks have arrived pays only below this depth.
constexpr uint32_t blind_steps = 8;
constexpr int64_t cycles_per_walk_step = 2;
// A block of rows passes through one tree after the other, with its keys in the second-level cache.
constexpr int64_t block_key_bytes = 256 << 10;
constexpr int64_t most_block_cycles = 100'000'000;

template <class T>
class ForestWalk {
  using Key = typename Forest<T>::Key;
  using Node = typename Forest<T>::Node;
  using Tree = typename Forest<T>::Tree;

 public:
  ForestWalk(const Forest<T>& forest, int64_t features, int64_t targets)
      : forest_(forest), columns_(std::ssize(forest.columns) + 1), features_(features), targets_(targets) {}

  int64_t key_bytes() const { return columns_ * static_cast<int64_t>(sizeof(Key)); }

  // The keys of eight rows lie side by side, column by column. The last row stands in for those that a group lacks.
  void tally_block(const T* rows, int64_t count, double* totals) const {
    const Scratch<Key> keys(divide_up(count, walks) * walks * columns_);
    for (int64_t row = 0; row < divide_up(count, walks) * walks; ++row)
      write_keys<walks>(rows + std::min(row, count - 1) * features_,
                        &keys[row / walks * walks * columns_ + row % walks]);
    for (const Tree& tree : forest_.trees) {
      for (int64_t first = 0; first < count; first += walks) {
        uint32_t at[walks];
        std::ranges::fill(at, tree.root);
        descend<true>(&keys[first * columns_], tree.depth, at);
        const int64_t present = std::min<int64_t>(walks, count - first);
        for (int64_t i = 0; i < present; ++i) cast(first_vote(at[i]), totals + (first + i) * targets_);
      }
    }
  }

  // Threads may find the leaves, but one counts their votes.
  void tally_row(const Device& device, const T* row, double* totals) const {
    const int64_t count = std::ssize(forest_.trees);
    const int64_t groups = divide_up(count, walks);
    const Scratch<Key> keys(columns_);
    const Scratch<const Vote*> votes(groups * walks);
    write_keys<1>(row, keys.data());
    device.parallel_for(groups, forest_.work / groups / 4, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * walks; first < end * walks; first += walks) {
        uint32_t at[walks];
        uint32_t depth = 0;
        for (int i = 0; i < walks; ++i) {
          const Tree& tree = forest_.trees.data()[std::min(first + i, count - 1)];
          at[i] = tree.root;
          depth = std::max(depth, tree.depth);
        }
        descend<false>(keys.data(), depth, at);
        for (int i = 0; i < walks; ++i) votes[first + i] = first_vote(at[i]);
      }
    });
    if (targets_ > 1 || forest_.tally != Tally::sum) {
      for (int64_t i = 0; i < count; ++i) cast(votes[i], totals);
      return;
    }
    double total = *totals;  // in a register
    for (int64_t i = 0; i < count; ++i) for_each_vote(votes[i], [&](const Vote& vote) { total += vote.weight; });
    *totals = total;
  }

 private:
  template <int stride>
  void write_keys(const T* row, Key* keys) const {
    *keys = 0;
    for (const auto& column : forest_.columns) {
      const T x = row[column.feature];
      *(keys += stride) = std::isnan(x) ? column.missing : ordered_key(x);
    }
  }

  template <bool is_row_each>
  void descend(const Key* keys, uint32_t depth, uint32_t (&places)[walks]) const {
    const Node* const nodes = forest_.nodes.data();
    // Spelled out, so that each walk keeps a register.
    [&]<int... i>(std::integer_sequence<int, i...> /*walks*/) {
      std::size_t at[] = {places[i]...};
      const auto after = [&](std::size_t place, int walk) -> std::size_t {
        const Node& node = nodes[place];
        const Key key = is_row_each ? keys[std::size_t{node.column} * walks + walk] : keys[node.column];
        return node.next + (key > node.bound ? 1U : 0U);
      };
      for (uint32_t step = 0; step < depth; ++step) {
        if (step >= blind_steps && step % 2 == 0 && (nodes[at[i]].column | ...) == 0) break;
        ((at[i] = after(at[i], i)), ...);
      }
      ((places[i] = static_cast<uint32_t>(at[i])), ...);
    }(std::make_integer_sequence<int, walks>());
  }

  const Vote* first_vote(uint32_t leaf) const { return &forest_.votes[forest_.nodes[leaf].bound]; }

  template <class Visit>
  static void for_each_vote(const Vote* vote, const Visit& visit) {
    for (visit(*vote); !vote->is_last;) visit(*++vote);
  }

  void cast(const Vote* first, double* totals) const {
    if (forest_.tally == Tally::sum)
      return for_each_vote(first, [&](const Vote& vote) { totals[vote.target] += vote.weight; });
    for_each_vote(first, [&](const Vote& vote) {
      double& total = totals[vote.target];
      if (std::isnan(total) || (forest_.tally == Tally::least ? vote.weight < total : vote.weight > total))
        total = vote.weight;
    });
  }

  const Forest<T>& forest_;
  int64_t columns_;
  int64_t features_;
  int64_t targets_;
};

}  // namespace

template <class T>
void tally_votes(const Device& device, const Forest<T>& forest, const T* rows, int64_t count, int64_t features,
                 double* totals, int64_t targets) {
  if (forest.trees.empty()) return;
  const ForestWalk<T> walk(forest, features, targets);
  const int64_t row_cycles = cycles_per_walk_step * (forest.work + std::ssize(forest.columns));
  if (count < walks || row_cycles > most_block_cycles / walks) {
    device.parallel_for(count, row_cycles, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) walk.tally_row(device, rows + row * features, totals + row * targets);
    });
    return;
  }
  const int64_t most_rows = std::max<int64_t>(
      walks, std::min(block_key_bytes / walk.key_bytes(), most_block_cycles / row_cycles) / walks * walks);
  const int64_t shares = divide_up(divide_up(count, most_rows), device.threads()) * device.threads();
  const int64_t block = divide_up(divide_up(count, shares), walks) * walks;
  device.parallel_for(divide_up(count, block), block * row_cycles, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin * block; row < end * block; row += block)
      walk.tally_block(rows + row * features, std::min(block, count - row), totals + row * targets);
  });
}

template void tally_votes(const Device&, const Forest<float>&, const float*, int64_t, int64_t, double*, int64_t);
template void tally_votes(const Device&, const Forest<double>&, const double*, int64_t, int64_t, double*, int64_t);

}  // namespace isonnx::kernels
