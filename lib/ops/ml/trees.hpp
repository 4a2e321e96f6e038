#pragma once

// Decision trees as a node's attributes give them, in either of ONNX's two encodings.

#include "kernels/forest.hpp"
#include "lib/ops/ml/lists.hpp"

namespace isonnx::ops {

/// Checked trees: every link is in range, and no path returns. Branches may share what lies below them.
struct Trees {
  /// In the order of TreeEnsemble's numbers for them.
  enum class Test : std::uint8_t { at_most, below, at_least, above, equal, unequal, member };

  /// A branch by its position, or a leaf by that of its first vote.
  struct Link {
    std::uint32_t position = 0;
    bool is_leaf = false;

    bool operator==(const Link&) const = default;
  };

  struct Branch {
    double threshold = 0;
    int64_t feature = 0;
    Link if_true;
    Link if_false;
    /// For `Test::member`, which of `sets` it looks in.
    std::uint32_t set = 0;
    Test test = Test::at_most;
    bool is_true_if_missing = false;
  };

  /// Stands for a leaf without votes.
  static constexpr Link silent_leaf = {UINT32_MAX, true};

  std::vector<Branch> branches;
  std::vector<std::vector<double>> sets;
  std::vector<kernels::Vote> votes;
  /// In the order in which the trees' votes are counted.
  std::vector<Link> roots;
  /// The positions of all branches, each after those below it.
  std::vector<std::uint32_t> bottom_up;
  /// The features that a row needs, and the targets that the votes name.
  int64_t features = 0;
  int64_t targets = 0;
};

/// The encoding of TreeEnsembleClassifier and TreeEnsembleRegressor, whose votes' attributes start with `prefix`.
Trees read_trees_by_id(const Node& node, const std::string& prefix);

/// The encoding of TreeEnsemble.
Trees read_trees_by_position(const Node& node);

/// The list of floats `name`, or from opset 3 on the tensor that may take its place.
std::vector<double> read_reals(const Node& node, const std::string& name);

/// The trees laid out for features of type `T`, with the same result for each of its values.
template <class T>
kernels::Forest<T> make_forest(const Trees& trees, kernels::Tally tally);

}  // namespace isonnx::ops
