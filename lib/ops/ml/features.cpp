// Operators that pick, join and rescale the columns of features.

#include <cmath>

#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/ml/scores.hpp"

namespace isonnx::ops {
namespace {

using FeatureTypes = Types<float, double, std::int32_t, int64_t>;

// Calls `body(first, width)` for each line along the last axis, with the position of its first element.
template <class Body>
void for_each_feature_row(const ComputeContext& context, const Body& body) {
  const Tensor& input = context.input(0);
  if (input.count() == 0) return;
  const int64_t width = input.rank() == 0 ? 1 : input.shape().back();
  context.parallel_for(input.count() / width, 2 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row * width, width);
  });
}

// One number for all features, or one for each.
template <class T>
class PerFeature {
 public:
  PerFeature(std::string_view name, std::vector<T> values) : name_(name), values_(std::move(values)) {}

  bool empty() const { return values_.empty(); }
  T operator[](int64_t feature) const { return values_[values_.size() == 1 ? 0 : static_cast<size_t>(feature)]; }

  void check(const InferContext& context) const {
    require_valid(!empty(), "attribute '", name_, "' must have at least one element");
    if (values_.size() == 1 || !context.has_shape(0)) return;
    require(!context.shape(0).empty() && may_equal(context.shape(0).back(), std::ssize(values_)), "attribute '", name_,
            "' has ", values_.size(), " elements, but the input has shape ", context.shape(0));
  }

 private:
  std::string_view name_;
  std::vector<T> values_;
};

class ArrayFeatureExtractor : public Operator {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 1, {DataType::int64});
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      require(!shape->empty(), "the input cannot be a scalar");
      if (shape->size() == 1) shape->insert(shape->begin(), 1);
      shape->back() = context.has_shape(1) ? product(context.shape(1)) : Dim();
    }
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const std::span<const int64_t> columns = context.input(1).values<int64_t>();
    const int64_t width = input.shape().back();
    for (const int64_t column : columns)
      require(column >= 0 && column < width, "index ", column, " is out of range for ", width, " features");
    Tensor& output = context.output();
    if (output.count() == 0) return;
    dispatch_size(input.type(), [&]<class T>() {
      context.parallel_for(input.count() / width, std::ssize(columns), [&](int64_t begin, int64_t end) {
        T* target = output.mutable_data<T>() + begin * std::ssize(columns);
        for (int64_t row = begin; row < end; ++row)
          for (const int64_t column : columns) *target++ = input.data<T>()[row * width + column];
      });
    });
  }
};

class Binarizer : public Operator {
 public:
  explicit Binarizer(const Node& node) : threshold_(node.get<float>("threshold", 0)) {}

  void infer(InferContext& context) const override {
    require_features(context);
    context.set_output_like(0, 0);
  }

  void compute(ComputeContext& context) const override {
    dispatch(FeatureTypes(), context.input(0).type(), [&]<class T>() {
      const T* x = context.input(0).data<T>();
      T* y = context.output().mutable_data<T>();
      context.parallel_for(context.input(0).count(), 1, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) y[i] = static_cast<double>(x[i]) > threshold_ ? 1 : 0;
      });
    });
  }

 private:
  double threshold_;
};

// Each input fills its stated number of columns: it is cut off there, or padded with zeros.
class FeatureVectorizer : public Operator {
 public:
  explicit FeatureVectorizer(const Node& node) : widths_(node.get<Attribute::Ints>("inputdimensions")) {
    require_length("inputdimensions", widths_.size(), node.inputs().size());
    for (size_t i = 0; i < widths_.size(); ++i) {
      require_valid(node.input(i) != nullptr, "input ", i, " may not be omitted");
      require_valid(widths_[i] >= 0, "'inputdimensions' cannot hold a negative size, got ", widths_[i]);
      total_ = total_ + widths_[i];
    }
  }

  void infer(InferContext& context) const override {
    Dim rows;
    for (size_t i = 0; i < context.input_count(); ++i) {
      require_features(context, i);
      if (!context.has_shape(i)) continue;
      rows = unify(rows, context.shape(i).size() < 2 ? Dim(1) : context.shape(i)[0], "the inputs' rows");
    }
    context.set_output(0, DataType::float32, Dims{rows, total_});
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const int64_t rows = output.shape()[0];
    float* columns = output.mutable_data<float>();
    std::fill_n(columns, output.count(), 0.0F);
    for (size_t i = 0; i < widths_.size(); columns += widths_[i++]) {
      const Tensor input = converted(context, context.input(i), DataType::float32);
      const int64_t width = input.count() / rows;
      for (int64_t row = 0; row < rows; ++row)
        std::copy_n(input.data<float>() + row * width, std::min(width, widths_[i]), columns + row * total_.number());
    }
  }

 private:
  Attribute::Ints widths_;
  Dim total_ = 0;
};

class Imputer : public Operator {
 public:
  explicit Imputer(const Node& node)
      : reals_("imputed_value_floats", node.get<Attribute::Floats>("imputed_value_floats", {})),
        integers_("imputed_value_int64s", node.get<Attribute::Ints>("imputed_value_int64s", {})),
        replaced_real_(node.get<float>("replaced_value_float", 0)),
        replaced_integer_(node.get<int64_t>("replaced_value_int64", 0)) {
    require_valid(reals_.empty() != integers_.empty(),
                  "exactly one of 'imputed_value_floats' and 'imputed_value_int64s' must be given");
  }

  void infer(InferContext& context) const override {
    if (integers_.empty()) {
      require_type(context, 0, {DataType::float32, DataType::float64});
      reals_.check(context);
    } else {
      require_type(context, 0, {DataType::int32, DataType::int64});
      integers_.check(context);
    }
    context.set_output_like(0, 0);
  }

  void compute(ComputeContext& context) const override {
    dispatch(FeatureTypes(), context.input(0).type(), [&]<class T>() {
      const T* x = context.input(0).data<T>();
      T* y = context.output().mutable_data<T>();
      for_each_feature_row(context, [&](int64_t first, int64_t width) {
        for (int64_t i = 0; i < width; ++i) y[first + i] = imputed(x[first + i], i);
      });
    });
  }

 private:
  template <class T>
  T imputed(T x, int64_t feature) const {
    if constexpr (std::is_integral_v<T>) {
      return x == replaced_integer_ ? static_cast<T>(integers_[feature]) : x;
    } else {
      return x == replaced_real_ || (std::isnan(x) && std::isnan(replaced_real_)) ? reals_[feature] : x;
    }
  }

  PerFeature<float> reals_;
  PerFeature<int64_t> integers_;
  float replaced_real_;
  int64_t replaced_integer_;
};

class Normalizer : public Operator {
 public:
  explicit Normalizer(const Node& node) : norm_(read_keyword<Norm>(node, "norm", {"MAX", "L1", "L2"})) {}

  void infer(InferContext& context) const override {
    require_features(context);
    infer_rows(context);
    context.set_output(0, DataType::float32, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    dispatch(FeatureTypes(), context.input(0).type(), [&]<class T>() {
      float* y = context.output().mutable_data<float>();
      for_each_feature_row(context, [&](int64_t first, int64_t width) {
        const std::span<const T> row(context.input(0).data<T>() + first, static_cast<size_t>(width));
        const double norm = norm_of(row);
        std::ranges::transform(row, y + first, [divisor = norm == 0 ? 1 : norm](T x) {
          return static_cast<float>(static_cast<double>(x) / divisor);
        });
      });
    });
  }

 private:
  enum class Norm { max, l1, l2 };

  template <class T>
  double norm_of(std::span<const T> row) const {
    double total = norm_ == Norm::max ? -std::numeric_limits<double>::infinity() : 0;
    for (const T element : row) {
      const auto x = static_cast<double>(element);
      total = norm_ == Norm::max ? std::max(total, x) : total + (norm_ == Norm::l1 ? std::abs(x) : x * x);
    }
    return norm_ == Norm::l2 ? std::sqrt(total) : total;
  }

  Norm norm_;
};

class Scaler : public Operator {
 public:
  explicit Scaler(const Node& node)
      : offsets_("offset", node.get<Attribute::Floats>("offset", {0})),
        scales_("scale", node.get<Attribute::Floats>("scale", {1})) {}

  void infer(InferContext& context) const override {
    require_features(context);
    offsets_.check(context);
    scales_.check(context);
    context.set_output(0, DataType::float32, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const bool is_double = context.input(0).type() == DataType::float64;
    const Tensor input = converted(context, context.input(0), is_double ? DataType::float64 : DataType::float32);
    float* y = context.output().mutable_data<float>();
    dispatch(FloatTypes(), input.type(), [&]<class T>() {
      for_each_feature_row(context, [&](int64_t first, int64_t width) {
        const T* x = input.data<T>() + first;
        for (int64_t i = 0; i < width; ++i) y[first + i] = static_cast<float>((x[i] - offsets_[i]) * scales_[i]);
      });
    });
  }

 private:
  PerFeature<float> offsets_;
  PerFeature<float> scales_;
};

}  // namespace

void define_features(OperatorRegistry& registry) {
  registry.add<ArrayFeatureExtractor>({.name = "ArrayFeatureExtractor", .domain = ml_domain, .inputs = {2}});
  registry.add<Binarizer>({.name = "Binarizer", .domain = ml_domain});
  registry.add<FeatureVectorizer>({.name = "FeatureVectorizer", .domain = ml_domain, .inputs = {1, Arity::any}});
  registry.add<Imputer>({.name = "Imputer", .domain = ml_domain});
  registry.add<Normalizer>({.name = "Normalizer", .domain = ml_domain});
  registry.add<Scaler>({.name = "Scaler", .domain = ml_domain});
}

}  // namespace isonnx::ops
