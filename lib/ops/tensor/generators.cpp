// Operators that make a tensor from a few numbers.

#include <cmath>

#include "kernels/strided_copy.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/dispatch.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

class ConstantOfShape : public Operator {
 public:
  explicit ConstantOfShape(const Node& node) : value_(node.get<Tensor>("value", Tensor::scalar(0.0F))) {
    require_valid(value_.count() == 1, "the value must have one element, got ", value_);
  }

  void infer(InferContext& context) const override {
    std::optional<Dims> shape = size_list(context, 0);
    if (shape) require_sizes(*shape, "the shape");
    context.set_output(0, value_.type(), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    kernels::fill(context.device(), value_.bytes(), output.mutable_bytes(), value_.byte_size(), output.count());
  }

 private:
  Tensor value_;
};

class RangeOf : public Operator {
 public:
  void infer(InferContext& context) const override {
    using enum DataType;
    for (size_t i = 0; i < 3; ++i) {
      require_type(context, i, {float32, float64, float16, bfloat16, int16, int32, int64});
      require(!context.has_shape(i) || may_equal(product(context.shape(i)), 1), "input ", i, " must be a scalar");
    }
    const DataType type = common_type(context);
    context.set_output(0, type, Dims{is_integer(type) ? integer_count(context) : float_count(context)});
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    dispatch(Types<float, double, std::int16_t, std::int32_t, int64_t>(), output.type(), [&]<class T>() {
      // Every element lies between the start and the limit, but `i * delta` alone may wrap round.
      using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
      const auto start = static_cast<Wide>(*context.input(0).data<T>());
      const auto delta = static_cast<Wide>(*context.input(2).data<T>());
      T* values = output.mutable_data<T>();
      for (int64_t i = 0, count = output.count(); i < count; ++i)
        values[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
    });
  }

 private:
  static Dim integer_count(const InferContext& context) {
    const auto scalar = [&](size_t index) { return context.elements(index).value_or(Dims(1)).at(0); };
    const Dim start = scalar(0);
    const Dim limit = scalar(1);
    const Dim delta = scalar(2);
    require(delta != 0, "the delta cannot be 0");
    if (!delta.is_number()) return {};
    const bool ascends = delta.number() > 0;
    const Dim& low = ascends ? start : limit;
    const Dim& high = ascends ? limit : start;
    if (!low.is_number() || !high.is_number()) return ceil_div(max(high - low, 0), ascends ? delta : Dim(0) - delta);
    if (high.number() <= low.number()) return 0;
    const auto bits = [](const Dim& dim) { return static_cast<std::uint64_t>(dim.number()); };
    const std::uint64_t steps = (bits(high) - bits(low) - 1) / (ascends ? bits(delta) : -bits(delta));
    if (steps >= INT64_MAX) reject_length();
    return steps + 1;
  }

  static Dim float_count(const InferContext& context) {
    const Tensor* inputs[] = {context.constant(0), context.constant(1), context.constant(2)};
    if (!inputs[0] || !inputs[1] || !inputs[2]) return {};
    const double delta = read_number(*inputs[2]);
    require(delta != 0, "the delta cannot be 0");
    const double count = std::ceil((read_number(*inputs[1]) - read_number(*inputs[0])) / delta);
    require(!std::isnan(count), "the number of elements is NaN");
    if (count >= 0x1p63) reject_length();
    return count > 0 ? static_cast<int64_t>(count) : 0;
  }

  [[noreturn]] static void reject_length() { fail(ErrorCode::limit_exceeded, "the range is too long"); }
};

}  // namespace

void define_generators(OperatorRegistry& registry) {
  registry.add<ConstantOfShape>({.name = "ConstantOfShape", .since = 9});
  registry.add<RangeOf>({.name = "Range", .since = 11, .inputs = {3}, .widens_halves = true});
}

}  // namespace isonnx::ops
