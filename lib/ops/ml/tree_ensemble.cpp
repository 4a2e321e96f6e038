#include <cmath>
#include <mutex>

#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/ml/scores.hpp"
#include "lib/ops/ml/trees.hpp"

namespace isonnx::ops {
namespace {

// In the order of TreeEnsemble's numbers for them.
enum class Aggregate { average, sum, min, max };

// What the three operators share: from rows of features to each row's score for each target.
class Ensemble : public Operator {
 public:
  void prepare(PrepareContext& /*context*/) override {
    if (expects_doubles_) {
      forest<double>();
    } else {
      forest<float>();
    }
  }

 protected:
  Ensemble(const Node& node, Trees trees, Aggregate aggregate)
      : trees_(std::move(trees)),
        aggregate_(aggregate),
        expects_doubles_(node.input(0)->declared.type == DataType::float64) {}

  const Trees& trees() const { return trees_; }

  Dim infer_tree_rows(const InferContext& context) const {
    Dim rows = infer_rows(context);
    if (context.has_shape(0) && context.shape(0).back().is_number())
      require(context.shape(0).back().number() >= trees_.features, "the trees read feature ", trees_.features - 1,
              ", but the input has shape ", context.shape(0));
    return rows;
  }

  int64_t read_target_count(const Node& node) const {
    const int64_t count = node.get<int64_t>("n_targets", std::max<int64_t>(trees_.targets, 1));
    require_valid(count >= 1, "attribute 'n_targets' must be positive, got ", count);
    require_valid(trees_.targets <= count, "a leaf votes for target ", trees_.targets - 1, ", but 'n_targets' is ",
                  count);
    return count;
  }

  // `bases` are added to as many of the first targets.
  void score(const ComputeContext& context, std::span<const double> bases, Tensor& scores) const {
    const int64_t rows = scores.shape()[0];
    const int64_t targets = scores.shape()[1];
    const bool sums = tally() == kernels::Tally::sum;
    Tensor tallies = context.allocate(DataType::float64, scores.shape());
    double* totals = tallies.mutable_data<double>();
    std::fill_n(totals, tallies.count(), sums ? 0 : std::numeric_limits<double>::quiet_NaN());
    const bool is_double = context.input(0).type() == DataType::float64;
    const Tensor x = converted(context, context.input(0), is_double ? DataType::float64 : DataType::float32);
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      kernels::tally_votes(device_of(context), forest<T>(), x.data<T>(), rows, x.shape().back(), totals, targets);
    });
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t target = 0; target < static_cast<size_t>(targets); ++target, ++totals) {
        if (!sums && std::isnan(*totals)) *totals = 0;
        if (aggregate_ == Aggregate::average && !trees_.roots.empty())
          *totals /= static_cast<double>(trees_.roots.size());
        if (target < bases.size()) *totals += bases[target];
      }
    }
    convert_elements(context, tallies, scores);
  }

 private:
  template <class T>
  struct Laid {
    std::once_flag once;
    kernels::Forest<T> forest;
  };

  kernels::Tally tally() const {
    if (aggregate_ == Aggregate::min) return kernels::Tally::least;
    return aggregate_ == Aggregate::max ? kernels::Tally::greatest : kernels::Tally::sum;
  }

  // Only a run knows the type of the features for certain, and inference needs no layout at all.
  template <class T>
  const kernels::Forest<T>& forest() const {
    auto& laid = std::get<Laid<T>>(laid_);
    std::call_once(laid.once, [&] { laid.forest = make_forest<T>(trees_, tally()); });
    return laid.forest;
  }

  Trees trees_;
  Aggregate aggregate_;
  bool expects_doubles_;
  mutable std::tuple<Laid<float>, Laid<double>> laid_;
};

template <class Enum>
Enum read_numbered(const Node& node, std::string_view attribute, Enum fallback, Enum last) {
  const int64_t number = node.get<int64_t>(attribute, static_cast<int64_t>(fallback));
  require_valid(number >= 0 && number <= static_cast<int64_t>(last), "attribute '", attribute, "' must be from 0 to ",
                static_cast<int64_t>(last), ", got ", number);
  return static_cast<Enum>(number);
}

class TreeEnsemble : public Ensemble {
 public:
  explicit TreeEnsemble(const Node& node)
      : Ensemble(node, read_trees_by_position(node),
                 read_numbered(node, "aggregate_function", Aggregate::sum, Aggregate::max)),
        targets_(read_target_count(node)),
        transform_(read_numbered(node, "post_transform", PostTransform::none, PostTransform::probit)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float16, DataType::float32, DataType::float64});
    context.set_output(0, context.type(0), Dims{infer_tree_rows(context), targets_});
  }

  void compute(ComputeContext& context) const override {
    score(context, {}, context.output());
    transform_scores(context, transform_, context.output());
  }

 private:
  int64_t targets_;
  PostTransform transform_;
};

class TreeEnsembleRegressor : public Ensemble {
 public:
  explicit TreeEnsembleRegressor(const Node& node)
      : Ensemble(node, read_trees(node), read_aggregate(node)),
        targets_(read_target_count(node)),
        bases_(read_reals(node, "base_values")),
        transform_(read_post_transform(node)) {
    if (!bases_.empty()) require_length("base_values", bases_.size(), static_cast<size_t>(targets_));
  }

  void infer(InferContext& context) const override {
    require_features(context);
    context.set_output(0, DataType::float32, Dims{infer_tree_rows(context), targets_});
  }

  void compute(ComputeContext& context) const override {
    score(context, bases_, context.output());
    transform_scores(context, transform_, context.output());
  }

 private:
  // With one target, a leaf's first vote is its only one: skl2onnx repeats it for each class in its decision paths.
  static Trees read_trees(const Node& node) {
    Trees trees = read_trees_by_id(node, "target_");
    if (node.get<int64_t>("n_targets", trees.targets) == 1)
      for (kernels::Vote& vote : trees.votes) vote.is_last = true;
    return trees;
  }

  static Aggregate read_aggregate(const Node& node) {
    constexpr Aggregate named[] = {Aggregate::sum, Aggregate::average, Aggregate::min, Aggregate::max};
    return named[read_keyword<size_t>(node, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  }

  int64_t targets_;
  std::vector<double> bases_;
  PostTransform transform_;
};

// For two classes, converters store one score, mostly under class 0, and it speaks for the second class. It is a
// probability if no weight is negative and nothing transforms it, and else a margin.
class TreeEnsembleClassifier : public Ensemble {
 public:
  explicit TreeEnsembleClassifier(const Node& node)
      : Ensemble(node, read_trees_by_id(node, "class_"), Aggregate::sum),
        classes_(node, "classlabels_int64s"),
        bases_(read_reals(node, "base_values")) {
    const int64_t count = classes_.count();
    require_valid(trees().targets <= count, "a leaf votes for class ", trees().targets - 1, ", but there are ", count,
                  " class labels");
    if (bases_.size() > (count == 2 ? 1 : 0)) require_length("base_values", bases_.size(), static_cast<size_t>(count));
    const std::vector<kernels::Vote>& votes = trees().votes;
    has_one_score_ = count == 2 && std::ranges::all_of(votes, [&](const kernels::Vote& vote) {
                       return vote.target == votes.front().target;
                     });
    is_probability_ = (classes_.transform() == PostTransform::none || classes_.transform() == PostTransform::probit) &&
                      std::ranges::none_of(votes, [](const kernels::Vote& vote) { return vote.weight < 0; });
  }

  void infer(InferContext& context) const override {
    require_features(context);
    classes_.infer(context, infer_tree_rows(context), classes_.count());
  }

  void compute(ComputeContext& context) const override {
    Tensor& scores = context.output(1);
    if (has_one_score_ && trees().targets <= 1) {
      Tensor second = context.allocate(DataType::float32, {scores.shape()[0], 1});
      score(context, bases_, second);
      spread_over_two_classes(second, is_probability_, scores);
    } else {
      score(context, bases_, scores);
    }
    if (!has_one_score_) return classes_.finish_by_best(context);
    classes_.finish_by_threshold(context, is_probability_ ? 0.5F : 0.0F);
  }

 private:
  Classes classes_;
  std::vector<double> bases_;
  bool has_one_score_ = false;
  bool is_probability_ = false;
};

}  // namespace

void define_tree_ensemble(OperatorRegistry& registry) {
  registry.add<TreeEnsemble>({.name = "TreeEnsemble", .domain = ml_domain, .since = 5, .widens_halves = true});
  registry.add<TreeEnsembleClassifier>({.name = "TreeEnsembleClassifier", .domain = ml_domain, .outputs = {2}});
  registry.add<TreeEnsembleRegressor>({.name = "TreeEnsembleRegressor", .domain = ml_domain});
}

}  // namespace isonnx::ops
