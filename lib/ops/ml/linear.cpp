#include "lib/ops/ml/linear.hpp"

#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/ml/scores.hpp"

namespace isonnx::ops {

Projection::Projection(const Node& node, std::string_view name, int64_t rows)
    : matrix_(Tensor::of(node.get<Attribute::Floats>(name))), rows_(rows) {
  require_valid(rows > 0 && matrix_.count() > 0 && matrix_.count() % rows == 0, "attribute '", name,
                "' must divide into ", rows, " rows of features, got ", matrix_.count(), " elements");
}

Weights Projection::pack(const kernels::Device& device, Host* host) const {
  return {device, matrix_, {.shape = {features(), rows_}, .row_stride = 1, .column_stride = features()}, host};
}

void Projection::apply(const ComputeContext& context, const float* x, int64_t count, const float* bias,
                       float* products) const {
  if (count == 0) return;
  const Weights unprepared = packed_ ? Weights() : pack(device_of(context), &context.host());
  (packed_ ? packed_ : unprepared)
      .multiply(device_of(context), count, Block<const float>{x, features()}, bias, Block<float>{products, rows_});
}

namespace {

class LinearModel : public Operator {
 public:
  void prepare(PrepareContext& context) override { coefficients_.prepare(device_of(context)); }

 protected:
  void read_model(const Node& node, int64_t targets) {
    coefficients_ = Projection(node, "coefficients", targets);
    intercepts_ = node.get<Attribute::Floats>("intercepts", {});
    if (!intercepts_.empty()) require_length("intercepts", intercepts_.size(), static_cast<size_t>(targets));
  }

  int64_t targets() const { return coefficients_.rows(); }

  Dim infer_linear_rows(const InferContext& context) const {
    require_features(context);
    return infer_rows(context, coefficients_.features());
  }

  void score(const ComputeContext& context, Tensor& scores) const {
    const Tensor x = converted(context, context.input(0), DataType::float32);
    coefficients_.apply(context, x.data<float>(), scores.shape()[0], intercepts_.empty() ? nullptr : intercepts_.data(),
                        scores.mutable_data<float>());
  }

 private:
  Projection coefficients_;
  Attribute::Floats intercepts_;
};

class LinearRegressor : public LinearModel {
 public:
  explicit LinearRegressor(const Node& node) : transform_(read_post_transform(node)) {
    read_model(node, node.get<int64_t>("targets", 1));
  }

  void infer(InferContext& context) const override {
    context.set_output(0, DataType::float32, Dims{infer_linear_rows(context), targets()});
  }

  void compute(ComputeContext& context) const override {
    score(context, context.output());
    transform_scores(context, transform_, context.output());
  }

 private:
  PostTransform transform_;
};

// Two classes may share one row of coefficients and one intercept, which speak for the second.
class LinearClassifier : public LinearModel {
 public:
  explicit LinearClassifier(const Node& node) : classes_(node, "classlabels_ints") {
    node.accept_attribute("multi_class");  // how the model was trained
    read_model(node, classes_.count() == 2 && list_of<float>(node, "intercepts").size() == 1 ? 1 : classes_.count());
  }

  void infer(InferContext& context) const override {
    classes_.infer(context, infer_linear_rows(context), classes_.count());
  }

  void compute(ComputeContext& context) const override {
    Tensor& scores = context.output(1);
    if (targets() == classes_.count()) {
      score(context, scores);
      return classes_.finish_by_best(context);
    }
    Tensor second = context.allocate(DataType::float32, {scores.shape()[0], 1});
    score(context, second);
    const PostTransform transform = classes_.transform();
    spread_over_two_classes(second, transform == PostTransform::none || transform == PostTransform::probit, scores);
    classes_.finish_by_threshold(context, 0);
  }

 private:
  Classes classes_;
};

}  // namespace

void define_linear(OperatorRegistry& registry) {
  registry.add<LinearClassifier>({.name = "LinearClassifier", .domain = ml_domain, .outputs = {2}});
  registry.add<LinearRegressor>({.name = "LinearRegressor", .domain = ml_domain});
}

}  // namespace isonnx::ops
