#include <algorithm>
#include <cmath>

#include "kernels/formula/functions.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/composite/composite.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/lines.hpp"
#include "lib/ops/reduce/standardize.hpp"

namespace isonnx::ops {
namespace {

class LpNormalization : public Operator {
 public:
  explicit LpNormalization(const Node& node) : axis_(node.get<int64_t>("axis", -1)), p_(node.get<int64_t>("p", 2)) {
    require_valid(p_ == 1 || p_ == 2, "attribute 'p' must be 1 or 2, got ", p_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    context.set_output_like(0, 0);
    if (context.has_shapes()) normalize_axis(axis_, context.shape(0).size());
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (x.count() == 0) return context.set_output(0, x);
    const size_t axis = normalize_axis(axis_, x.rank());
    Shape per_line = x.shape();
    per_line[axis] = 1;
    Tensor norms = context.allocate(x.type(), per_line);
    norm_of_lines(context, x, lines_over(x.shape(), axis, axis + 1), static_cast<double>(p_), norms);
    // A line whose norm is zero becomes zeros, not NaNs.
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      std::replace(norms.mutable_data<T>(), norms.mutable_data<T>() + norms.count(), T{0}, greatest_value<T>());
    });
    context.set_output(0, TensorMath(context, x.type())(Opcode::div, x, norms));
  }

 private:
  int64_t axis_;
  int64_t p_;
};

// Before opset 9 MeanVarianceNormalization was experimental, and had flags.
Attribute::Ints standardized_axes(const Node& node) {
  if (node.opset >= 9) return node.get<Attribute::Ints>("axes", {0, 2, 3});
  return node.get<int64_t>("across_channels", 0) != 0 ? Attribute::Ints{0, 1, 2, 3} : Attribute::Ints{0, 2, 3};
}

std::string_view standardizes_batch(const Node& node) {
  return std::ranges::count(standardized_axes(node), 0) > 0 ? "normalizes by the statistics of the whole batch" : "";
}

void compose_mean_variance_normalization(Composer& c) {
  const Node& node = c.node();
  const Attribute::Ints axes = standardized_axes(node);
  const float epsilon = node.opset >= 29 ? node.get<float>("epsilon", 1e-9F) : 1e-9F;
  require_type(c, 0, is_real_type);
  const auto mean = [&](Value* x) { return c.op("ReduceMean", {x, c.list(axes)}); };
  Value* x = c.widened(c[0]);
  Value* y = c.op("Sub", {x, mean(x)});
  if (node.opset >= 9 || node.get<int64_t>("normalize_variance", 1) != 0)
    y = c.op("Div", {y, c.plus(c.op("Sqrt", {mean(c.op("Mul", {y, y}))}), c.number(epsilon, x))});
  c.give(0, c.cast(y, c.type(0)));
}

class LocalResponseNormalization : public Operator {
 public:
  explicit LocalResponseNormalization(const Node& node)
      : size_(node.get<int64_t>("size")),
        alpha_(node.get<float>("alpha", 1e-4F)),
        beta_(node.get<float>("beta", 0.75F)),
        bias_(node.get<float>("bias", 1)) {
    require_valid(size_ > 0, "attribute 'size' must be positive, got ", size_);
  }

  void infer(InferContext& context) const override { infer_like_image(context); }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    if (x.count() == 0) return;
    const Lines channels = lines_over(x.shape(), 1, 2);
    const int64_t cost = (30 + std::min(size_, channels.length)) * channels.inner;
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      context.parallel_for(channels.outer * channels.length, cost, [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin; plane < end; ++plane)
          normalize_plane(device_of(context), x.data<T>() + plane * channels.inner, plane % channels.length, channels,
                          y.mutable_data<T>() + plane * channels.inner);
      });
    });
  }

 private:
  template <class T>
  void normalize_plane(const kernels::Device& device, const T* x, int64_t channel, const Lines& channels, T* y) const {
    const int64_t area = channels.inner;
    const int64_t last = std::min(size_ / 2, channels.length - 1 - channel);
    std::fill_n(y, area, T{0});
    for (int64_t shift = -std::min((size_ - 1) / 2, channel); shift <= last; ++shift)
      for (int64_t i = 0; i < area; ++i) y[i] += x[shift * area + i] * x[shift * area + i];
    const T factor = T{alpha_} / static_cast<T>(size_);
    for (int64_t i = 0; i < area; ++i) y[i] = bias_ + factor * y[i];
    // Nearly every network has the default exponent, for which two roots are faster.
    if (beta_ == 0.75F) {
      for (int64_t i = 0; i < area; ++i) y[i] = std::sqrt(y[i]) * std::sqrt(std::sqrt(y[i]));
    } else {
      kernels::raise_to_power(device, y, area, beta_);
    }
    for (int64_t i = 0; i < area; ++i) y[i] = x[i] / y[i];
  }

  int64_t size_;
  float alpha_;
  float beta_;
  float bias_;
};

}  // namespace

void define_normalizations(OperatorRegistry& registry) {
  registry.add<LpNormalization>({.name = "LpNormalization", .widens_halves = true});
  add_composite(registry, {.name = "MeanVarianceNormalization", .batch_dependence = standardizes_batch},
                compose_mean_variance_normalization);
  registry.add<LocalResponseNormalization>({.name = "LRN", .widens_halves = true});
}

}  // namespace isonnx::ops
