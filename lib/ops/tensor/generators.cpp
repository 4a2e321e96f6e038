// Operators that make a tensor from a few numbers.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/movement/strided_copy.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/tensor/indices.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

// The only element of an integer input.
Dim scalar_of(const InferContext& context, size_t index) {
  const std::optional<Dims> elements = context.elements(index);
  return elements && elements->size() == 1 ? elements->front() : Dim();
}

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
    kernels::fill(device_of(context), value_.bytes(), output.mutable_bytes(), value_.byte_size(), output.count());
  }

 private:
  Tensor value_;
};

class RangeOf : public Operator {
 public:
  // Halves are always computed in float32.
  explicit RangeOf(const Node& node) {
    if (node.opset >= 27) node.accept_attribute("stash_type");
  }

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
      kernels::run_widest(device_of(context).isa(), [=, count = output.count()] {
        for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
      });
    });
  }

 private:
  static Dim integer_count(const InferContext& context) {
    const Dim start = scalar_of(context, 0);
    const Dim limit = scalar_of(context, 1);
    const Dim delta = scalar_of(context, 2);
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

class EyeLike : public Operator {
 public:
  explicit EyeLike(const Node& node) : diagonal_(node.get<int64_t>("k", 0)) {
    if (!node.attribute("dtype")) return;
    const auto number = node.get<int64_t>("dtype");
    require_valid(is_data_type(number), "dtype ", number, " is not an element type");
    type_ = static_cast<DataType>(number);
  }

  void infer(InferContext& context) const override {
    require_rank(context, 0, 2);
    const DataType type = type_.value_or(context.type(0));
    if (type != DataType::undefined && type != DataType::boolean && !is_arithmetic_type(type)) reject_type(type);
    context.set_output(0, type, context.input(0).shape.value_or(Dims(2)));
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    const Tensor one = converted(context, Tensor::scalar(1.0F), output.type());
    kernels::fill(device_of(context), nullptr, output.mutable_bytes(), one.byte_size(), output.count());
    const int64_t rows = output.shape()[0];
    const int64_t columns = output.shape()[1];
    if (output.count() == 0 || diagonal_ <= -rows || diagonal_ >= columns) return;
    const int64_t row = std::max<int64_t>(0, -diagonal_);
    const int64_t column = std::max<int64_t>(0, diagonal_);
    std::byte* first = output.mutable_bytes() + static_cast<size_t>(row * columns + column) * one.byte_size();
    kernels::strided_copy(device_of(context), one.bytes(), {0}, first, {columns + 1}, one.byte_size(),
                          {std::min(rows - row, columns - column)});
  }

 private:
  int64_t diagonal_;
  std::optional<DataType> type_;
};

class OneHot : public Operator {
 public:
  explicit OneHot(const Node& node) : axis_(node.get<int64_t>("axis", -1)), counts_from_end_(node.opset >= 11) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_arithmetic_type);
    require_type(context, 1, is_arithmetic_type);
    require(!context.has_shape(1) || may_equal(product(context.shape(1)), 1), "the depth must be a scalar");
    require(!context.has_shape(2) || may_equal(product(context.shape(2)), 2), "the values must be two");
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      const auto axis = static_cast<std::ptrdiff_t>(normalize_axis(axis_, shape->size() + 1));
      shape->insert(shape->begin() + axis, depth(context));
      require_sizes(*shape, "the depth");
    }
    context.set_output(0, context.type(2), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    const size_t size = element_size(output.type());
    const std::byte* off_and_on = context.input(2).bytes();
    kernels::fill(device_of(context), off_and_on, output.mutable_bytes(), size, output.count());
    if (output.count() == 0) return;

    const bool has_sign = is_floating(context.input(0).type()) || is_signed_integer(context.input(0).type());
    const Tensor indices = converted(context, context.input(0), DataType::int64);
    const size_t axis = normalize_axis(axis_, output.rank());
    const int64_t classes = output.shape()[axis];
    const int64_t lowest = counts_from_end_ && has_sign ? -classes : 0;
    const int64_t inner = output.shape().count(axis + 1, output.rank());
    for (int64_t i = 0; i < indices.count(); ++i) {
      const int64_t index = indices.data<int64_t>()[i];
      if (index < lowest || index >= classes) continue;
      const int64_t place = (i / inner * classes + from_start(index, classes)) * inner + i % inner;
      std::memcpy(output.mutable_bytes() + static_cast<size_t>(place) * size, off_and_on + size, size);
    }
  }

 private:
  static Dim depth(const InferContext& context) {
    if (is_integer(context.type(1))) return scalar_of(context, 1);
    const Tensor* given = context.constant(1);
    if (!given) return {};
    const double number = read_number(*given);
    require(number >= 0 && number < 0x1p63, "the depth must be a size, got ", number);
    return static_cast<int64_t>(number);
  }

  int64_t axis_;
  bool counts_from_end_;
};

}  // namespace

void define_generators(OperatorRegistry& registry) {
  registry.add<ConstantOfShape>({.name = "ConstantOfShape", .since = 9, .uses = {InputUse::size}});
  registry.add<RangeOf>({.name = "Range",
                         .since = 11,
                         .inputs = {3},
                         .widens_halves = true,
                         .uses = {InputUse::size, InputUse::size, InputUse::size}});
  registry.add<EyeLike>({.name = "EyeLike", .since = 9});
  registry.add<OneHot>({.name = "OneHot", .since = 9, .inputs = {3}, .uses = {InputUse::computed, InputUse::size}});
}

}  // namespace isonnx::ops
