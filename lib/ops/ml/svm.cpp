#include <cmath>
#include <numeric>

#include "kernels/formula/functions.hpp"
#include "kernels/memory/scratch.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/ml/distances.hpp"
#include "lib/ops/ml/linear.hpp"
#include "lib/ops/ml/scores.hpp"

namespace isonnx::ops {
namespace {

// The kernel function between rows of features and each support vector.
class SupportVectors {
 public:
  /// Without support vectors, the model is linear, and `linear_rows` rows of "coefficients" take their place.
  SupportVectors(const Node& node, int64_t count, int64_t linear_rows)
      : kind_(read_keyword<Kind>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
        vectors_(node, count > 0 ? "support_vectors" : "coefficients", count > 0 ? count : linear_rows) {
    node.accept_attribute("support_vectors");
    if (const std::span<const float> parameters = list_of<float>(node, "kernel_params"); !parameters.empty()) {
      require_length("kernel_params", parameters.size(), 3);
      gamma_ = parameters[0];
      offset_ = parameters[1];
      degree_ = parameters[2];
    }
    if (count == 0) kind_ = Kind::linear;
    if (kind_ != Kind::radial) return;
    by_feature_.resize(static_cast<size_t>(count * features()));
    arrange_by_feature(vectors_.data(), count, features(), by_feature_.data());
  }

  int64_t count() const { return vectors_.rows(); }
  int64_t features() const { return vectors_.features(); }

  void prepare(const kernels::Device& device) {
    if (kind_ != Kind::radial) vectors_.prepare(device);
  }

  /// Calls `use(row, values)` for each row of input 0, on any thread. That takes about `cost` cycles.
  void for_each_row(const ComputeContext& context, int64_t cost, FunctionRef<void(int64_t, const float*)> use) const {
    constexpr int64_t values_at_once = 1 << 18;
    const Tensor input = converted(context, context.input(0), DataType::float32);
    const int64_t rows = input.count() / features();
    const int64_t most = std::min(rows, std::max<int64_t>(16, values_at_once / count()));
    Tensor block = context.allocate(DataType::float32, {most, count()});
    const int64_t own_cost = count() * (kind_ == Kind::radial ? 4 + features() / 2 : 20);
    for (int64_t first = 0; first < rows; first += most) {
      context.host().check_cancelled();
      const float* x = input.data<float>() + first * features();
      const int64_t present = std::min(most, rows - first);
      if (kind_ != Kind::radial) vectors_.apply(context, x, present, nullptr, block.mutable_data<float>());
      context.parallel_for(present, cost + own_cost, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const std::span<float> values(block.mutable_data<float>() + row * count(), static_cast<size_t>(count()));
          finish(device_of(context), x + row * features(), values);
          use(first + row, values.data());
        }
      });
    }
  }

 private:
  enum class Kind { linear, polynomial, radial, sigmoid };

  // But for the radial kernel, `values` hold the dot products.
  void finish(const kernels::Device& device, const float* x, std::span<float> values) const {
    const BlockArithmetic<float> apply{device.kernels<kernels::ElementwiseKernels>(), 1, count()};
    const Block<float> row{values.data(), 0};
    if (kind_ == Kind::radial) {
      squared_distances(x, by_feature_.data(), features(), values);
      for (float& value : values) value *= -gamma_;
      apply(row, Opcode::exp, row);
    } else if (kind_ != Kind::linear) {
      for (float& value : values) value = gamma_ * value + offset_;
      if (kind_ == Kind::sigmoid) return apply(row, Opcode::tanh, row);
      kernels::raise_to_power(device, values.data(), count(), degree_);
    }
  }

  Kind kind_;
  Projection vectors_;
  std::vector<float> by_feature_;
  float gamma_ = 0;
  float offset_ = 0;
  float degree_ = 0;
};

double add_products(double total, const float* coefficients, const float* values, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) total += double{coefficients[i]} * values[i];
  return total;
}

class SvmRegressor : public Operator {
 public:
  explicit SvmRegressor(const Node& node)
      : supports_(read_support_count(node)),
        vectors_(node, supports_, 1),
        coefficients_(supports_ > 0 ? node.get<Attribute::Floats>("coefficients") : Attribute::Floats{1}),
        rho_(node.get<Attribute::Floats>("rho")),
        is_one_class_(node.get<int64_t>("one_class", 0) != 0),
        transform_(read_post_transform(node)) {
    require_length("coefficients", coefficients_.size(), static_cast<size_t>(vectors_.count()));
    require_length("rho", rho_.size(), 1);
  }

  void prepare(PrepareContext& context) override { vectors_.prepare(device_of(context)); }

  void infer(InferContext& context) const override {
    require_features(context);
    context.set_output(0, DataType::float32, Dims{infer_rows(context, vectors_.features()), 1});
  }

  void compute(ComputeContext& context) const override {
    float* scores = context.output().mutable_data<float>();
    vectors_.for_each_row(context, 4 * vectors_.count(), [&](int64_t row, const float* values) {
      const double score = add_products(0, coefficients_.data(), values, 0, vectors_.count()) + rho_[0];
      scores[row] = static_cast<float>(!is_one_class_ ? score : score > 0 ? 1 : -1);
    });
    transform_scores(context, transform_, context.output());
  }

 private:
  static int64_t read_support_count(const Node& node) {
    const int64_t count = node.get<int64_t>("n_supports", 0);
    require_valid(count >= 0, "attribute 'n_supports' cannot be negative, got ", count);
    return count;
  }

  int64_t supports_;
  SupportVectors vectors_;
  Attribute::Floats coefficients_;
  Attribute::Floats rho_;
  bool is_one_class_;
  PostTransform transform_;
};

// Wu, Lin and Weng's second method, with LIBSVM's rule for stopping: it looks for the distribution p that makes p'Qp
// least, one class at a time. `beats[i * k + j]` is the chance that class i beats class j, and becomes Q.
void couple_pairs(int64_t k, double* beats, float* probabilities) {
  double* q = beats;
  for (int64_t i = 0; i < k; ++i) q[i * k + i] = 0;
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = i + 1; j < k; ++j) {
      const double wins = beats[i * k + j];
      const double loses = 1 - wins;
      q[i * k + i] += loses * loses;
      q[j * k + j] += wins * wins;
      q[i * k + j] = q[j * k + i] = -wins * loses;
    }
  }
  const kernels::Scratch<double> p(k);
  const kernels::Scratch<double> gradient(k);
  std::fill_n(p.data(), k, 1 / static_cast<double>(k));
  for (int round = 0; round < 100; ++round) {
    for (int64_t i = 0; i < k; ++i) gradient[i] = std::inner_product(p.data(), p.data() + k, q + i * k, 0.0);
    double value = std::inner_product(p.data(), p.data() + k, gradient.data(), 0.0);
    const auto is_level = [&](double slope) { return std::abs(slope - value) < 0.005 / static_cast<double>(k); };
    if (std::all_of(gradient.data(), gradient.data() + k, is_level)) break;
    for (int64_t i = 0; i < k; ++i) {
      const double step = (value - gradient[i]) / q[i * k + i];
      const double total = 1 + step;
      value = (value + step * (step * q[i * k + i] + 2 * gradient[i])) / (total * total);
      p[i] += step;
      for (int64_t j = 0; j < k; ++j) {
        gradient[j] = (gradient[j] + step * q[i * k + j]) / total;
        p[j] /= total;
      }
    }
  }
  std::transform(p.data(), p.data() + k, probabilities, [](double each) { return static_cast<float>(each); });
}

// Each pair of classes has a decision function, which casts one vote. A linear model has a score for each class.
class SvmClassifier : public Operator {
 public:
  explicit SvmClassifier(const Node& node)
      : classes_(node, "classlabels_ints"),
        starts_(read_starts(node)),
        vectors_(node, starts_.back(), classes_.count()),
        coefficients_(node.get<Attribute::Floats>("coefficients")),
        rho_(node.get<Attribute::Floats>("rho")),
        slopes_(node.get<Attribute::Floats>("prob_a", {})),
        shifts_(node.get<Attribute::Floats>("prob_b", {})) {
    require_length("prob_b", shifts_.size(), slopes_.size());
    require_valid(!rho_.empty(), "attribute 'rho' cannot be empty");
    if (is_linear()) return;
    const auto count = static_cast<size_t>(classes_.count());
    require_valid(count >= 2, "support vectors need at least two classes");
    require_length("vectors_per_class", starts_.size() - 1, count);
    require_length("coefficients", coefficients_.size(), (count - 1) * static_cast<size_t>(vectors_.count()));
    require_length("rho", rho_.size(), count * (count - 1) / 2);
    if (!slopes_.empty()) require_length("prob_a", slopes_.size(), rho_.size());
  }

  void prepare(PrepareContext& context) override { vectors_.prepare(device_of(context)); }

  void infer(InferContext& context) const override {
    require_features(context);
    const bool scores_pairs = !is_linear() && slopes_.empty() && classes_.count() > 2;
    classes_.infer(context, infer_rows(context, vectors_.features()),
                   scores_pairs ? std::ssize(rho_) : classes_.count());
  }

  void compute(ComputeContext& context) const override {
    const int64_t count = classes_.count();
    const int64_t width = context.output_shape(1)[1];
    float* scores = context.output(1).mutable_data<float>();
    if (is_linear()) {
      vectors_.for_each_row(context, count, [&](int64_t row, const float* values) {
        std::transform(values, values + count, scores + row * width, [&](float value) { return value + rho_[0]; });
      });
      return classes_.finish_by_best(context);
    }
    Tensor winners = context.allocate(DataType::int64, context.output_shape(0));
    const int64_t cost = 4 * std::ssize(coefficients_) + 300 * std::ssize(slopes_);
    vectors_.for_each_row(context, cost, [&](int64_t row, const float* values) {
      winners.mutable_data<int64_t>()[row] = decide(values, scores + row * width);
    });
    classes_.finish(context, winners.values<int64_t>());
  }

 private:
  // Where each class's support vectors start, and where the last one's end.
  static Attribute::Ints read_starts(const Node& node) {
    Attribute::Ints starts = {0};
    for (const int64_t count : list_of<int64_t>(node, "vectors_per_class")) {
      require_valid(count >= 0 && count <= INT32_MAX, "'vectors_per_class' holds the bad count ", count);
      starts.push_back(starts.back() + count);
    }
    return starts;
  }

  bool is_linear() const { return starts_.back() == 0; }

  // Returns the first class with the most votes.
  int64_t decide(const float* values, float* scores) const {
    const int64_t k = classes_.count();
    const kernels::Scratch<int64_t> votes(k);
    const kernels::Scratch<double> beats(slopes_.empty() ? 1 : k * k);
    std::fill_n(votes.data(), k, 0);
    const auto add_class = [&](double total, int64_t own, int64_t coefficient_row) {
      const int64_t* range = starts_.data() + own;
      return add_products(total, coefficients_.data() + coefficient_row * vectors_.count(), values, range[0], range[1]);
    };
    size_t pair = 0;
    for (int64_t i = 0; i < k; ++i) {
      for (int64_t j = i + 1; j < k; ++j, ++pair) {
        const double decision = add_class(add_class(0, i, j - 1), j, i) + rho_[pair];
        ++votes[decision > 0 ? i : j];
        if (slopes_.empty()) {
          scores[pair] = static_cast<float>(decision);
        } else {
          const double chance = kernels::sigmoid(-(decision * slopes_[pair] + shifts_[pair]));
          beats[i * k + j] = std::clamp(chance, 1e-7, 1 - 1e-7);
        }
      }
    }
    if (!slopes_.empty()) {
      couple_pairs(k, beats.data(), scores);
    } else if (k == 2) {
      scores[1] = scores[0];
      scores[0] = -scores[1];
    }
    return std::max_element(votes.data(), votes.data() + k) - votes.data();
  }

  Classes classes_;
  Attribute::Ints starts_;
  SupportVectors vectors_;
  Attribute::Floats coefficients_;
  Attribute::Floats rho_;
  Attribute::Floats slopes_;
  Attribute::Floats shifts_;
};

}  // namespace

void define_svm(OperatorRegistry& registry) {
  registry.add<SvmClassifier>({.name = "SVMClassifier", .domain = ml_domain, .outputs = {2}});
  registry.add<SvmRegressor>({.name = "SVMRegressor", .domain = ml_domain});
}

}  // namespace isonnx::ops
