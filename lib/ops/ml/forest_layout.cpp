// Every kind of test cuts the keys of a feature into stretches that go to its two sides by turns. The forest finds the
// stretch by comparisons: one for an ordinary split, and a balanced search for a set.

#include <cmath>
#include <isonnx/detail/hash_tables.hpp>

#include "lib/ops/ml/trees.hpp"

namespace isonnx::ops {
namespace {

template <class T>
class ForestLayout {
  using Forest = kernels::Forest<T>;
  using Key = typename Forest::Key;
  using Test = Trees::Test;

 public:
  ForestLayout(const Trees& trees, kernels::Tally tally) : trees_(trees), laid_(trees.branches.size()) {
    forest_.tally = tally;
    copy_votes();
    const std::vector<bool> is_absorbed = find_absorbed();
    for (const std::uint32_t branch : trees.bottom_up)
      if (!is_absorbed[branch]) laid_[branch] = lay(trees.branches[branch], is_absorbed);
    for (const Trees::Link root : trees.roots) {
      const Part tree = part_at(root);
      forest_.trees.push_back({place(tree), tree.depth});
      forest_.work += tree.depth + int64_t{tree.most_votes};
    }
  }

  Forest take() { return std::move(forest_); }

 private:
  // A subtree whose top node has no place yet. Each parent gets a copy of that node.
  struct Part {
    typename Forest::Node top{};
    std::uint32_t depth = 0;
    std::uint32_t most_votes = 0;
  };

  // A sum starts at +0, so a zero adds nothing to it. Most of a random forest's votes are zeros.
  void copy_votes() {
    const bool sums = forest_.tally == kernels::Tally::sum;
    forest_.votes = {{.weight = sums ? 0 : std::numeric_limits<double>::quiet_NaN()}};
    leaves_.resize(trees_.votes.size());
    for (size_t first = 0, next = 0; first < trees_.votes.size(); first = next) {
      const size_t start = forest_.votes.size();
      for (bool is_last = false; !is_last; ++next) {
        const kernels::Vote& vote = trees_.votes[next];
        if (!sums || vote.weight != 0) forest_.votes.push_back({vote.weight, vote.target, false});
        is_last = vote.is_last;
      }
      forest_.votes.back().is_last = true;
      const auto count = static_cast<std::uint32_t>(forest_.votes.size() - start);
      leaves_[first] = {count == 0 ? 0 : static_cast<std::uint32_t>(start), count};
    }
  }

  // Converters write a set of categories as a chain of equality tests. All but the first are absorbed by that one.
  std::vector<bool> find_absorbed() const {
    std::vector<std::uint32_t> parents(trees_.branches.size());
    const auto count = [&](Trees::Link link) {
      if (!link.is_leaf) ++parents[link.position];
    };
    std::ranges::for_each(trees_.roots, count);
    for (const Trees::Branch& branch : trees_.branches) {
      count(branch.if_true);
      count(branch.if_false);
    }
    std::vector<bool> is_absorbed(parents.size());
    for (const Trees::Branch& branch : trees_.branches) {
      if (branch.test != Test::equal || branch.if_false.is_leaf || parents[branch.if_false.position] > 1) continue;
      const Trees::Branch& next = trees_.branches[branch.if_false.position];
      is_absorbed[branch.if_false.position] =
          next.test == Test::equal && next.feature == branch.feature && next.if_true == branch.if_true;
    }
    return is_absorbed;
  }

  // The least key of a value that is at least `threshold`, or that is above it.
  static Key first_key(double threshold, bool is_above) {
    constexpr double largest = std::numeric_limits<T>::max();
    const T near = static_cast<T>(std::isinf(threshold) ? threshold : std::clamp(threshold, -largest, largest));
    return kernels::ordered_key(near) + (near < threshold || (is_above && near == threshold) ? 1 : 0);
  }

  Part lay(Trees::Branch branch, const std::vector<bool>& is_absorbed) {
    values_.assign(1, branch.threshold);
    if (branch.test == Test::member) values_ = trees_.sets[branch.set];
    while (!branch.if_false.is_leaf && is_absorbed[branch.if_false.position]) {
      const Trees::Branch& next = trees_.branches[branch.if_false.position];
      values_.push_back(next.threshold);
      branch.is_true_if_missing |= next.is_true_if_missing;
      branch.if_false = next.if_false;
    }
    std::erase_if(values_, [](double value) { return std::isnan(value); });
    std::ranges::sort(values_);
    values_.erase(std::ranges::unique(values_).begin(), values_.end());

    cuts_.clear();
    for (const double value : values_) {
      if (branch.test != Test::at_most && branch.test != Test::above) cuts_.push_back(first_key(value, false));
      if (branch.test != Test::below && branch.test != Test::at_least) cuts_.push_back(first_key(value, true));
    }
    bool starts_true = branch.test == Test::unequal || (branch.test <= Test::below && !cuts_.empty());
    // A NaN counts as the lowest key or the highest, whichever goes its way. If neither does, it gets its own stretch.
    if (branch.is_true_if_missing != starts_true && cuts_.size() % 2 == 0) {
      cuts_.insert(cuts_.begin(), 1);
      starts_true = !starts_true;
    }
    const Part sides[] = {part_at(starts_true ? branch.if_true : branch.if_false),
                          part_at(starts_true ? branch.if_false : branch.if_true)};
    return search(column_of(branch.feature, branch.is_true_if_missing != starts_true), sides, 0, cuts_.size());
  }

  // Tells the stretches from `first` to `last` apart. Stretch i ends before `cuts_[i]`.
  Part search(std::uint32_t column, const Part (&sides)[2], size_t first, size_t last) {
    if (first == last) return sides[first % 2];
    const size_t middle = (first + last) / 2;
    const Part low = search(column, sides, first, middle);
    const Part high = search(column, sides, middle + 1, last);
    const std::uint32_t pair = place(low);
    place(high);
    return {{static_cast<Key>(cuts_[middle] - 1), column, pair},
            1 + std::max(low.depth, high.depth),
            std::max(low.most_votes, high.most_votes)};
  }

  Part part_at(Trees::Link link) const {
    if (!link.is_leaf) return laid_[link.position];
    const auto [first, count] = link == Trees::silent_leaf ? std::pair(0U, 0U) : leaves_[link.position];
    return {.top = {first, 0, 0}, .most_votes = std::max(count, 1U)};
  }

  std::uint32_t place(const Part& part) {
    if (forest_.nodes.size() == UINT32_MAX) fail(ErrorCode::limit_exceeded, "the trees have too many tests");
    const auto position = static_cast<std::uint32_t>(forest_.nodes.size());
    forest_.nodes.push_back(part.top);
    if (part.depth == 0) forest_.nodes.back().next = position;
    return position;
  }

  std::uint32_t column_of(int64_t feature, bool is_missing_high) {
    const auto [entry, is_new] = columns_.try_emplace(2 * feature + (is_missing_high ? 1 : 0),
                                                      static_cast<std::uint32_t>(forest_.columns.size() + 1));
    if (is_new) forest_.columns.push_back({feature, is_missing_high ? std::numeric_limits<Key>::max() : 0});
    return entry->second;
  }

  const Trees& trees_;
  Forest forest_;
  std::vector<Part> laid_;
  // By a leaf's position in `trees_`, the position and the number of its votes in the forest.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> leaves_;
  detail::HashMap<int64_t, std::uint32_t> columns_;
  std::vector<double> values_;
  std::vector<Key> cuts_;
};

}  // namespace

template <class T>
kernels::Forest<T> make_forest(const Trees& trees, kernels::Tally tally) {
  return ForestLayout<T>(trees, tally).take();
}

template kernels::Forest<float> make_forest(const Trees&, kernels::Tally);
template kernels::Forest<double> make_forest(const Trees&, kernels::Tally);

}  // namespace isonnx::ops
