#include "lib/ops/quantized/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/memory/scratch.hpp"
#include "kernels/quantized/half.hpp"
#include "kernels/quantized/quantization.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

using kernels::divide_up;
using kernels::QuantizationKernels;

bool is_scale_type(DataType type) { return is_real_type(type) || type == DataType::float8e8m0; }
bool is_small_integer(DataType type) { return is_integer(type) && element_size(type) == 1; }
bool is_quantized(DataType type) {
  return is_integer(type) ? bit_width(type) <= 16 : is_floating(type) && !is_scale_type(type);
}

DataType read_type(const Node& node, int since, std::string_view attribute, bool (*accepts)(DataType)) {
  const auto number = attribute_since<int64_t>(node, since, attribute, 0);
  require_valid(number == 0 || (is_data_type(number) && accepts(static_cast<DataType>(number))), "'", attribute,
                "' cannot be type number ", number);
  return static_cast<DataType>(number);
}

std::pair<double, double> integer_range(DataType type) {
  const double levels = std::ldexp(1.0, bit_width(type));
  const double low = is_signed_integer(type) ? -levels / 2 : 0;
  return {low, low + levels - 1};
}

/// Consecutive elements that share the parameter at index `parameter`, or have one each from there on.
struct Run {
  int64_t first;
  int64_t count;
  int64_t parameter;
  bool is_per_element;
};

// Checks the scale and the zero point against input 0.
void check_granularity(const QuantizeParams& params, const InferContext& context) {
  if (!context.has_shapes()) return;
  const Dims& x = context.shape(0);
  const Dims& scale = context.shape(1);
  if (context.has_input(2)) {
    const Dims& zero_point = context.shape(2);
    require(std::ranges::equal(scale, zero_point, may_equal) ||
                (may_equal(product(scale), 1) && may_equal(product(zero_point), 1)),
            "the zero point must have the scale's shape ", scale, ", got ", zero_point);
  }
  if (may_equal(product(scale), 1)) return;
  const size_t axis = normalize_axis(params.axis, x.size());
  Dims expected = {x[axis]};
  if (params.block_size > 0) {
    expected = x;
    expected[axis] = ceil_div(x[axis], params.block_size);
  }
  require(std::ranges::equal(scale, expected, may_equal), "the scale must be a scalar or have shape ", expected,
          ", got ", scale);
}

// Covers input 0 with runs, in parallel. `cost` is for 16 elements.
void for_each_run(const QuantizeParams& params, const ComputeContext& context, int64_t cost,
                  FunctionRef<void(const Run&)> visit) {
  constexpr int64_t piece = 64;
  const Shape& shape = context.input(0).shape();
  const int64_t count = context.input(0).count();
  if (context.input(1).count() == 1) {
    context.parallel_for(divide_up(count, piece), cost * piece / 16, [&](int64_t begin, int64_t end) {
      visit({begin * piece, std::min(end * piece, count) - begin * piece, 0, false});
    });
    return;
  }
  if (count == 0) return;
  const size_t axis = normalize_axis(params.axis, shape.size());
  const int64_t length = shape[axis];
  const int64_t inner = shape.count(axis + 1, shape.size());
  const bool is_blocked = params.block_size > 0;
  const int64_t block = is_blocked ? std::min(params.block_size, length) : length;
  const int64_t blocks = divide_up(length, block);
  const int64_t runs_per_line = inner == 1 ? blocks : length;
  const int64_t run_cost = 10 + cost * divide_up(inner == 1 ? block : inner, 16);
  context.parallel_for(count / inner / length * runs_per_line, run_cost, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      const int64_t line = run / runs_per_line;
      const int64_t at = run % runs_per_line;
      if (inner == 1) {
        visit({line * length + at * block, std::min(block, length - at * block), is_blocked ? run : 0, !is_blocked});
      } else {
        visit({run * inner, inner, is_blocked ? (line * blocks + at / block) * inner : at, is_blocked});
      }
    }
  });
}

kernels::RunParameters parameters_of(const Run& run, const Tensor& scale, const Tensor* zero_point, DataType type) {
  return {scale.data<float>() + run.parameter, zero_point ? zero_point->data<std::uint8_t>() + run.parameter : nullptr,
          run.is_per_element, is_signed_integer(type)};
}

// `formula(x, scale, zero_point)` for each element, with all in the type of `x` and `scale`: float32 or float64.
template <class Formula>
Tensor map_with_parameters(const QuantizeParams& params, const ComputeContext& context, const Tensor& x,
                           const Tensor& scale, const Formula& formula) {
  const Tensor zero_point = context.has_input(2) ? converted(context, context.input(2), x.type()) : Tensor();
  Tensor y = context.allocate(x.type(), x.shape());
  dispatch(FloatTypes(), x.type(), [&]<class T>() {
    for_each_run(params, context, 80, [&](const Run& run) {
      for (int64_t i = 0; i < run.count; ++i) {
        const int64_t p = run.parameter + (run.is_per_element ? i : 0);
        y.mutable_data<T>()[run.first + i] = static_cast<T>(
            formula(x.data<T>()[run.first + i], scale.data<T>()[p], zero_point ? zero_point.data<T>()[p] : T{0}));
      }
    });
  });
  return y;
}

// With one scale, it makes no difference where an element lies.
class Quantization : public OperatorWithTraits {
  bool ignores_axes(const InferContext& context) const final {
    const auto is_one_number = [&](size_t input) {
      const std::optional<Shape> shape = context.has_input(input) ? context.input(input).fixed_shape() : Shape();
      return shape && shape->size() <= 1 && shape->count() == 1;
    };
    return is_one_number(1) && is_one_number(2);
  }
};

class QuantizeLinear : public Quantization {
 public:
  QuantizeLinear() = default;
  explicit QuantizeLinear(const Node& node) : params_(QuantizeParams::of(node)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, [](DataType type) { return is_real_type(type) || type == DataType::int32; });
    require_type(context, 1, [](DataType type) { return is_scale_type(type) || type == DataType::int32; });
    require_type(context, 2, is_quantized);
    DataType type = params_.output_type;
    if (type != DataType::undefined) require_type(context, 2, {type});
    if (type == DataType::undefined) type = context.has_input(2) ? context.type(2) : DataType::uint8;
    context.set_output(0, type, context.input(0).shape);
    check_granularity(params_, context);
  }

  void compute(ComputeContext& context) const override {
    const DataType type = context.output_spec().type;
    const DataType precision = precision_for(context.input(1).type());
    const auto operand = [&](size_t index) {
      const Tensor rounded = converted(context, context.input(index), precision);
      return is_half(precision) ? converted(context, rounded, DataType::float32) : rounded;
    };
    const Tensor x = operand(0);
    const Tensor scale = operand(1);
    const std::pair<double, double> range = integer_range(type);
    if (precision == DataType::float32 && is_small_integer(type)) {
      const auto quantize = device_of(context).kernels<QuantizationKernels>().quantize;
      auto* y = context.output().mutable_data<std::uint8_t>();
      for_each_run(params_, context, 8, [&](const Run& run) {
        quantize(x.data<float>() + run.first, run.count, parameters_of(run, scale, context.optional_input(2), type),
                 static_cast<float>(range.first), static_cast<float>(range.second), y + run.first);
      });
      return;
    }
    const Tensor levels =
        map_with_parameters(params_, context, x, scale, [&](auto value, auto step, double zero_point) {
          const double quotient = rounded_to(precision, value / step);
          if (is_integer(type)) return std::clamp(std::nearbyint(quotient) + zero_point, range.first, range.second);
          return zero_point == 0 ? quotient : quotient + zero_point;
        });
    convert_elements(context, levels, context.output(), {.saturate = params_.saturate});
  }

 private:
  DataType precision_for(DataType scale_type) const {
    if (params_.precision != DataType::undefined) return params_.precision;
    if (scale_type == DataType::int32) return DataType::float64;
    return is_real_type(scale_type) ? scale_type : DataType::float32;
  }

  static double rounded_to(DataType precision, double value) {
    if (!is_half(precision)) return value;
    const auto single = static_cast<float>(value);
    return precision == DataType::float16 ? kernels::float16_to_float(kernels::float_to_float16(single))
                                          : kernels::bfloat16_to_float(kernels::float_to_bfloat16(single));
  }

  QuantizeParams params_{};
};

class DequantizeLinear : public Quantization {
 public:
  explicit DequantizeLinear(const Node& node) : params_(QuantizeParams::of(node)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, [](DataType type) { return is_quantized(type) || type == DataType::int32; });
    require_type(context, 1, is_scale_type);
    if (context.type(0) != DataType::undefined) require_type(context, 2, {context.type(0)});
    const DataType type = params_.output_type != DataType::undefined ? params_.output_type : context.type(1);
    require_valid(type != DataType::float8e8m0, "a scale of ", type, " needs 'output_dtype'");
    context.set_output(0, type, context.input(0).shape);
    check_granularity(params_, context);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    const DataType type = context.output_spec().type;
    const DataType working_type = type == DataType::float64 ? type : DataType::float32;
    const Tensor scale = converted(context, context.input(1), working_type);
    Tensor y;
    if (working_type == DataType::float32 && is_small_integer(x.type())) {
      const auto dequantize = device_of(context).kernels<QuantizationKernels>().dequantize;
      y = type == working_type ? context.output() : context.allocate(working_type, x.shape());
      for_each_run(params_, context, 4, [&](const Run& run) {
        dequantize(x.data<std::uint8_t>() + run.first, run.count,
                   parameters_of(run, scale, context.optional_input(2), x.type()), y.mutable_data<float>() + run.first);
      });
    } else {
      y = map_with_parameters(params_, context, converted(context, x, working_type), scale,
                              [](auto level, auto step, auto zero_point) { return (level - zero_point) * step; });
    }
    if (type == working_type) return context.set_output(0, y);
    convert_elements(context, y, context.output());
  }

 private:
  QuantizeParams params_;
};

class DynamicQuantizeLinear : public Operator {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32, DataType::float64});
    context.set_output(0, DataType::uint8, context.input(0).shape);
    context.set_output(1, context.type(0), Dims());
    context.set_output(2, DataType::uint8, Dims());
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    auto* y = context.output(0).mutable_data<std::uint8_t>();
    if (x.type() == DataType::float64) {
      double range[2] = {};
      for (const double value : x.values<double>()) {
        range[0] = std::min(range[0], value);
        range[1] = std::max(range[1], value);
      }
      choose_parameters(context, range);
      context.set_output(0, compute_inside(context, QuantizeLinear(), {x, context.output(1), context.output(2)}));
      return;
    }
    constexpr int64_t piece = 4096;
    const auto& table = device_of(context).kernels<QuantizationKernels>();
    const int64_t pieces = divide_up(x.count(), piece);
    const auto size_of = [&](int64_t begin, int64_t end) { return std::min(end * piece, x.count()) - begin * piece; };
    const kernels::Scratch<float> ranges(2 * pieces);
    std::fill_n(ranges.data(), 2 * pieces, 0.0F);
    // Both loops have one cost, so that they split alike, and each piece stays with the core that holds it.
    constexpr int64_t cost = piece / 2;
    context.parallel_for(pieces, cost, [&](int64_t begin, int64_t end) {
      table.widen_range(x.data<float>() + begin * piece, size_of(begin, end), &ranges[2 * begin]);
    });
    float range[2] = {};
    table.widen_range(ranges.data(), 2 * pieces, range);
    choose_parameters(context, range);
    const kernels::RunParameters parameters = parameters_of({}, context.output(1), &context.output(2), DataType::uint8);
    context.parallel_for(pieces, cost, [&](int64_t begin, int64_t end) {
      table.quantize(x.data<float>() + begin * piece, size_of(begin, end), parameters, 0, 255, y + begin * piece);
    });
  }

 private:
  template <class T>
  static void choose_parameters(ComputeContext& context, const T* range) {
    const T scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / 255;
    const T zero_point = std::nearbyint(-range[0] / scale);
    *context.output(1).mutable_data<T>() = scale;
    *context.output(2).mutable_data<std::uint8_t>() =
        std::isnan(zero_point) ? 0 : static_cast<std::uint8_t>(std::min<T>(zero_point, 255));
  }
};

}  // namespace

QuantizeParams QuantizeParams::of(const Node& node) {
  const bool quantizes = node.op_type == "QuantizeLinear";
  const QuantizeParams params = {
      .axis = attribute_since<int64_t>(node, 13, "axis", 1),
      .block_size = attribute_since<int64_t>(node, 21, "block_size", 0),
      .output_type = read_type(node, quantizes ? 21 : 23, "output_dtype", quantizes ? is_quantized : is_real_type),
      .precision = quantizes ? read_type(node, 23, "precision", is_real_type) : DataType::undefined,
      .saturate = !quantizes || attribute_since<int64_t>(node, 19, "saturate", 1) != 0};
  require_valid(params.block_size >= 0, "'block_size' cannot be negative, got ", params.block_size);
  return params;
}

void define_quantize(OperatorRegistry& registry) {
  registry.add<QuantizeLinear>({.name = "QuantizeLinear", .since = 10, .inputs = {2, 3}});
  registry.add<DequantizeLinear>({.name = "DequantizeLinear", .since = 10, .inputs = {2, 3}});
  registry.add<DynamicQuantizeLinear>(
      {.name = "DynamicQuantizeLinear", .since = 11, .outputs = {3}, .batch_dependence = quantizes_dynamically});
}

}  // namespace isonnx::ops
