#include <cmath>
#include <numeric>
#include <random>

#include "tests/ops/ml/nodes.hpp"

namespace isonnx::test {
namespace {

// x <= 0 leads to node 1, and all else to node 2.
Attributes stump() {
  return {{"nodes_treeids", {0, 0, 0}},      {"nodes_nodeids", {0, 1, 2}},
          {"nodes_featureids", {0, 0, 0}},   {"nodes_modes", {"BRANCH_LEQ", "LEAF", "LEAF"}},
          {"nodes_values", {0.0, 0.0, 0.0}}, {"nodes_truenodeids", {1, 0, 0}},
          {"nodes_falsenodeids", {2, 0, 0}}, {"nodes_hitrates", {1.0, 1.0, 1.0}}};
}

Attributes regressor() {
  return stump() + Attributes{{"n_targets", 1},
                              {"target_treeids", {0, 0}},
                              {"target_nodeids", {1, 2}},
                              {"target_ids", {0, 0}},
                              {"target_weights", {10.0, 20.0}}};
}

std::vector<Tensor> classify(const Attributes& changes) {
  const Attributes votes = {
      {"class_treeids", {0, 0}}, {"class_nodeids", {1, 2}}, {"class_ids", {0, 0}}, {"classlabels_int64s", {5, 7}}};
  return run_ml("TreeEnsembleClassifier", {floats({-1, 1}, {2, 1})}, stump() + votes + changes);
}

// Random trees in TreeEnsemble's encoding, with every kind of test, shared subtrees, and chains of equality tests.
class RandomTrees {
 public:
  static constexpr int64_t features = 3;
  static constexpr double landmarks[] = {-INFINITY, -1e300, -1, -0.1, -1e-300, -0.0,  0,
                                         0.1F,      0.1,    1,  2,    3,       1e300, INFINITY};

  RandomTrees(unsigned seed, int trees, int64_t targets) : draws_(seed), targets_(targets) {
    for (int i = 0; i < trees; ++i) roots_.push_back(branch(static_cast<int>(draws_() % 14)));
  }

  template <class T>
  Tensor rows(int64_t count) {
    std::vector<T> values;
    for (int64_t i = 0; i < count * features; ++i) {
      const double exact = landmark();
      const T near =
          std::abs(exact) == 1e300 ? std::numeric_limits<T>::max() * (exact < 0 ? -1 : 1) : static_cast<T>(exact);
      values.push_back(draws_() % 4 > 0 ? near : std::nextafter(near, static_cast<T>(landmark())));
    }
    return Tensor::of(values, {count, features});
  }

  Attributes attributes() const {
    std::vector<double> members;
    for (std::size_t i = 0; i < modes_.size(); ++i) {
      if (modes_[i] != 6) continue;
      members.insert(members.end(), sets_[i].begin(), sets_[i].end());
      members.push_back(NAN);
    }
    return {{"n_targets", targets_},
            {"tree_roots", roots_},
            {"nodes_modes", Tensor::of(modes_)},
            {"nodes_splits", Tensor::of(splits_)},
            {"nodes_featureids", features_},
            {"nodes_missing_value_tracks_true", tracks_},
            {"nodes_truenodeids", next_[1]},
            {"nodes_falsenodeids", next_[0]},
            {"nodes_trueleafs", is_leaf_[1]},
            {"nodes_falseleafs", is_leaf_[0]},
            {"membership_values", Tensor::of(members)},
            {"leaf_targetids", leaf_targets_},
            {"leaf_weights", Tensor::of(weights_)}};
  }

  template <class T>
  Tensor naive(const Tensor& x, int aggregate) const {
    std::vector<T> scores;
    for (int64_t row = 0; row < x.shape()[0]; ++row) {
      std::vector<std::vector<double>> votes(targets_);
      for (const int64_t root : roots_) {
        const int64_t leaf = leaf_for(x.data<T>() + row * features, root);
        votes[leaf_targets_[leaf]].push_back(weights_[leaf]);
      }
      for (const std::vector<double>& each : votes) {
        const double sum = std::accumulate(each.begin(), each.end(), 0.0);
        const double extreme = each.empty() ? 0 : aggregate == 2 ? std::ranges::min(each) : std::ranges::max(each);
        scores.push_back(static_cast<T>(aggregate == 0   ? sum / static_cast<double>(roots_.size())
                                        : aggregate == 1 ? sum
                                                         : extreme));
      }
    }
    return Tensor::of(scores, {x.shape()[0], targets_});
  }

 private:
  double landmark() { return draws_() % 12 == 0 ? NAN : landmarks[draws_() % std::size(landmarks)]; }

  template <class T>
  int64_t leaf_for(const T* row, int64_t at) const {
    const double x = row[features_[at]];
    const double t = splits_[at];
    const bool tests[] = {x <= t, x<t, x >= t, x> t, x == t, x != t, std::ranges::count(sets_[at], x) > 0};
    const bool side = std::isnan(x) ? tracks_[at] != 0 : tests[modes_[at]];
    return is_leaf_[side][at] ? next_[side][at] : leaf_for(row, next_[side][at]);
  }

  std::pair<int64_t, bool> child(int depth) {
    if (depth > 0 && draws_() % 8 == 0 && !modes_.empty()) return {draws_() % modes_.size(), false};
    if (depth > 0 && draws_() % 3 > 0) return {branch(depth - 1), false};
    leaf_targets_.push_back(static_cast<int64_t>(draws_() % targets_));
    weights_.push_back(
        draws_() % 5 == 0 ? 0 : std::ldexp(static_cast<double>(draws_()) - 2e9, -static_cast<int>(draws_() % 60)));
    return {std::ssize(weights_) - 1, true};
  }

  int64_t branch(int depth) {
    std::pair<int64_t, bool> sides[] = {child(depth), child(depth)};
    const auto mode = static_cast<std::uint8_t>(draws_() % 7);
    const auto feature = static_cast<int64_t>(draws_() % features);
    for (auto links = mode == 4 ? 1 + draws_() % 3 : 1; links > 0; --links) {
      modes_.push_back(mode);
      splits_.push_back(landmark());
      features_.push_back(feature);
      tracks_.push_back(static_cast<int64_t>(draws_() % 2));
      sets_.emplace_back(draws_() % 6);
      for (double& member : sets_.back()) member = landmarks[draws_() % std::size(landmarks)];
      for (const int side : {0, 1}) {
        next_[side].push_back(sides[side].first);
        is_leaf_[side].push_back(sides[side].second);
      }
      sides[0] = {std::ssize(modes_) - 1, false};
    }
    return sides[0].first;
  }

  std::mt19937 draws_;
  int64_t targets_;
  Attribute::Ints roots_, features_, tracks_, next_[2], is_leaf_[2], leaf_targets_;
  std::vector<std::uint8_t> modes_;
  std::vector<double> splits_, weights_;
  std::vector<std::vector<double>> sets_;
};

TEST(TreeEnsemble, EqualsANaiveWalkForEveryTestTypeAndBatch) {
  for (int seed = 0; seed < 8; ++seed) {
    RandomTrees trees(seed, 1 + 4 * seed, seed < 4 ? 3 : 1);
    const Attributes attributes = trees.attributes() + Attributes{{"aggregate_function", seed % 4}};
    for (const int64_t count : {0, 7, 61}) {
      const Tensor x = trees.rows<float>(count);
      EXPECT_THAT(run_ml("TreeEnsemble", {x}, attributes, 5)[0], Is(trees.naive<float>(x, seed % 4))) << seed;
      const Tensor wide = trees.rows<double>(count);
      EXPECT_THAT(run_ml("TreeEnsemble", {wide}, attributes, 5)[0], Is(trees.naive<double>(wide, seed % 4))) << seed;
    }
  }
}

TEST(TreeEnsemble, RefusesLinksOutOfRangeAndCycles) {
  const Attributes tree = {{"tree_roots", {0}},        {"nodes_modes", Tensor::of<std::uint8_t>({0})},
                           {"nodes_featureids", {0}},  {"nodes_splits", floats({0})},
                           {"nodes_truenodeids", {0}}, {"nodes_falsenodeids", {0}},
                           {"nodes_trueleafs", {1}},   {"nodes_falseleafs", {1}},
                           {"leaf_targetids", {0}},    {"leaf_weights", floats({1})}};
  const auto error = [&](const Attribute& change) {
    return ml_error("TreeEnsemble", {ramp({1, 1})}, tree + Attributes{change}, 5);
  };
  EXPECT_EQ(error({"n_targets", 1}), "no error");
  EXPECT_THAT(error({"nodes_trueleafs", {0}}), HasSubstr("cycle: node 0"));
  EXPECT_THAT(error({"tree_roots", {1}}), HasSubstr("'tree_roots' names node 1, but there are 1"));
  EXPECT_THAT(error({"nodes_falsenodeids", {-1}}), HasSubstr("names leaf -1"));
  EXPECT_THAT(error({"nodes_modes", Tensor::of<std::uint8_t>({6})}), HasSubstr("must hold 1 sets, got 0"));
  EXPECT_THAT(error({"nodes_modes", Tensor::of<std::uint8_t>({7})}), HasSubstr("unknown mode 7"));
  EXPECT_THAT(error({"post_transform", 5}), HasSubstr("must be from 0 to 4"));
}

TEST(TreeEnsembleRegressor, AddsTreesByAscendingIdInDouble) {
  const Attributes leaves = {{"nodes_treeids", {9, 4, 2, 7}},
                             {"nodes_nodeids", {0, 0, 0, 0}},
                             {"nodes_featureids", {0, 0, 0, 0}},
                             {"nodes_modes", {"LEAF", "LEAF", "LEAF", "LEAF"}},
                             {"nodes_values", {0.0, 0.0, 0.0, 0.0}},
                             {"nodes_truenodeids", {0, 0, 0, 0}},
                             {"nodes_falsenodeids", {0, 0, 0, 0}},
                             {"target_treeids", {9, 7, 4, 2}},
                             {"target_nodeids", {0, 0, 0, 0}},
                             {"target_ids", {0, 0, 0, 0}},
                             {"target_weights", {0.25, -0x1p53, 3.0, 0x1p53}}};
  for (const int64_t rows : {1, 20})
    EXPECT_THAT(run_ml("TreeEnsembleRegressor", {ramp({rows, 1})}, leaves)[0],
                Is(floats(std::vector<float>(rows, 4.25F), {rows, 1})));
}

TEST(TreeEnsembleRegressor, FindsNodesByTheirIdsInAnyOrder) {
  const Attributes shuffled = {{"nodes_nodeids", {70, -3, 12}},   {"nodes_modes", {"LEAF", "LEAF", "BRANCH_LEQ"}},
                               {"nodes_truenodeids", {0, 0, 70}}, {"nodes_falsenodeids", {0, 0, -3}},
                               {"target_treeids", {0, 0, 0, 0}},  {"target_nodeids", {-3, 70, 12, -3}},
                               {"target_ids", {0, 0, 0, 1}},      {"target_weights", {1.0, 2.0, 4.0, 8.0}},
                               {"base_values", {0.5, 0.25}},      {"n_targets", 2}};
  EXPECT_THAT(run_ml("TreeEnsembleRegressor", {ints({0, 1}, {2, 1})}, regressor() + shuffled)[0],
              Is(floats({2.5, 0.25, 1.5, 8.25}, {2, 2})));
}

TEST(TreeEnsembleRegressor, CountsOneVoteOfALeafIfThereIsOneTarget) {
  EXPECT_THAT(run_ml("TreeEnsembleRegressor", {floats({0, 1}, {2, 1})},
                     regressor() + Attributes{{"target_nodeids", {1, 1}}})[0],
              Is(floats({10, 0}, {2, 1})));
}

TEST(TreeEnsembleRegressor, ComparesDoublesAsTheyAre) {
  const Attributes exact = {{"nodes_values", Attribute::Floats()},
                            {"nodes_values_as_tensor", Tensor::of<double>({0.1, 0, 0})}};
  EXPECT_THAT(run_ml("TreeEnsembleRegressor", {Tensor::of<double>({0.1, 0.1 + 1e-12}, {2, 1})}, regressor() + exact)[0],
              Is(floats({10, 20}, {2, 1})));
}

TEST(TreeEnsembleRegressor, WalksAVeryLongChain) {
  constexpr int64_t length = 20'000;
  Attribute::Ints ids(length);
  std::iota(ids.begin(), ids.end(), 0);
  Attribute::Ints next(length);
  std::iota(next.begin(), next.end(), 1);
  Attribute::Strings modes(length, "BRANCH_LT");
  modes.back() = "LEAF";
  const Attribute::Ints zeros(length);
  const Attributes chain = {{"nodes_treeids", zeros},
                            {"nodes_nodeids", ids},
                            {"nodes_featureids", zeros},
                            {"nodes_modes", modes},
                            {"nodes_truenodeids", next},
                            {"nodes_falsenodeids", next},
                            {"target_nodeids", {length - 1, length - 1}},
                            {"nodes_values", Attribute::Floats(length)}};
  const Session session(ml_model("TreeEnsembleRegressor", {ValueType::tensor(DataType::float32)}, regressor() + chain));
  EXPECT_THAT(session.run({{"x0", floats({1})}})[0], Is(floats({10}, {1, 1})));
}

TEST(TreeEnsembleRegressor, RefusesMalformedTrees) {
  const auto error = [](const Attribute& change) {
    return ml_error("TreeEnsembleRegressor", {ramp({1, 2})}, regressor() + Attributes{change});
  };
  EXPECT_THAT(error({"nodes_truenodeids", {0, 0, 0}}), HasSubstr("cycle: node 0 of tree 0"));
  EXPECT_THAT(error({"nodes_truenodeids", {3, 0, 0}}), HasSubstr("node 0 of tree 0 leads to node 3"));
  EXPECT_THAT(error({"nodes_nodeids", {0, 1, 1}}), HasSubstr("node 1 of tree 0 is listed twice"));
  EXPECT_THAT(error({"nodes_values", {0.0}}), HasSubstr("'nodes_values' must have 3 elements, got 1"));
  EXPECT_THAT(error({"nodes_modes", {"BRANCH", "LEAF", "LEAF"}}), HasSubstr("unknown mode 'BRANCH'"));
  EXPECT_THAT(error({"nodes_featureids", {-1, 0, 0}}), HasSubstr("bad feature -1"));
  EXPECT_THAT(error({"nodes_featureids", {2, 0, 0}}), HasSubstr("read feature 2, but the input has shape [1, 2]"));
  EXPECT_THAT(error({"target_nodeids", {1, 8}}), HasSubstr("node 8 of tree 0, which does not exist"));
  EXPECT_THAT(error({"target_ids", {0, 1}}), HasSubstr("votes for target 1, but 'n_targets' is 1"));
  EXPECT_THAT(error({"base_values", {0.0, 0.0}}), HasSubstr("'base_values' must have 1 elements"));
}

TEST(TreeEnsembleClassifier, OneScoreSpeaksForTheSecondOfTwoClasses) {
  EXPECT_THAT(classify({{"class_weights", {0.5, 0.75}}}),
              ElementsAre(Is(ints({5, 7})), Is(floats({0.5, 0.5, 0.25, 0.75}, {2, 2}))));
  EXPECT_THAT(classify({{"class_weights", {0.25, -1.0}}}),
              ElementsAre(Is(ints({7, 5})), Is(floats({-0.25, 0.25, 1, -1}, {2, 2}))));
  EXPECT_THAT(classify({{"class_weights", {0.25, 1.25}}, {"base_values", {-1.0}}, {"post_transform", "LOGISTIC"}}),
              ElementsAre(Is(ints({5, 7})), IsNear(floats({0.679179, 0.320821, 0.437823, 0.562177}, {2, 2}))));
}

TEST(TreeEnsembleClassifier, PicksTheFirstOfTheBestLabels) {
  const Attributes votes = {{"class_treeids", {0, 0, 0, 0}},
                            {"class_nodeids", {1, 1, 2, 2}},
                            {"class_ids", {0, 1, 0, 1}},
                            {"class_weights", {0.5, 0.5, 0.25, 0.75}},
                            {"classlabels_int64s", Attribute::Ints()},
                            {"classlabels_strings", {"no", "yes"}}};
  EXPECT_THAT(classify(votes), ElementsAre(Is(words({"no", "yes"})), Is(floats({0.5, 0.5, 0.25, 0.75}, {2, 2}))));
  EXPECT_THAT(error_of([] { classify({{"class_weights", {1.0, 1.0}}, {"class_ids", {0, 2}}}); }),
              HasSubstr("class 2, but there are 2 class labels"));
}

}  // namespace
}  // namespace isonnx::test
