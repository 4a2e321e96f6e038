// Rounding is monotone, so where an operator is one IEEE operation, the same operation on the bounds gives bounds.
// The polynomial functions need not be monotone, and theirs are loosened.

#include "lib/ops/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "kernels/functions.hpp"
#include "kernels/half.hpp"
#include "lib/ops/arguments.hpp"
#include "lib/ops/dispatch.hpp"
#include "lib/ops/math/clip.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/pool/pool.hpp"

namespace isonnx::ops {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int most_producers = 40;
constexpr int64_t most_scanned_elements = 1 << 14;
// Up to here, a double holds every integer.
constexpr double exact_integers = 0x1p53;

bool holds_zero(const Range& x) { return x.low <= 0 && x.high >= 0; }
bool holds_infinity(const Range& x) { return x.low == -infinity || x.high == infinity; }
bool has_no_sign_bit(const Range& x) { return x.low >= 0 && !x.may_be_negative_zero; }

Range point(double number) {
  if (std::isnan(number)) return {0, 0, true, false};
  return {number, number, false, number == 0 && std::signbit(number)};
}

Range either(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan,
          a.may_be_negative_zero || b.may_be_negative_zero};
}

Range negated(const Range& x) { return {-x.high, -x.low, x.may_be_nan, holds_zero(x)}; }

Range magnitude(const Range& x) {
  return {holds_zero(x) ? 0 : std::min(std::abs(x.low), std::abs(x.high)), std::max(-x.low, x.high), x.may_be_nan,
          false};
}

Range maximum(const Range& a, const Range& b) {
  return {std::max(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan,
          (a.may_be_negative_zero || b.may_be_negative_zero) && !has_no_sign_bit(a) && !has_no_sign_bit(b)};
}

Range minimum(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::min(a.high, b.high), a.may_be_nan || b.may_be_nan,
          a.may_be_negative_zero || b.may_be_negative_zero};
}

Range sum(const Range& a, const Range& b) {
  const bool infinities_cancel =
      (a.high == infinity && b.low == -infinity) || (a.low == -infinity && b.high == infinity);
  return {a.low + b.low, a.high + b.high, a.may_be_nan || b.may_be_nan || infinities_cancel,
          a.may_be_negative_zero && b.may_be_negative_zero};
}

// For a product or a quotient, whose extremes lie at the corners.
Range between(std::initializer_list<double> corners, const Range& a, const Range& b) {
  const bool is_unsigned = has_no_sign_bit(a) && has_no_sign_bit(b);
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); }))
    return {is_unsigned ? 0 : -infinity, infinity, true, !is_unsigned};
  const bool zero_times_infinity = (holds_zero(a) && holds_infinity(b)) || (holds_zero(b) && holds_infinity(a));
  return {std::min(corners), std::max(corners), a.may_be_nan || b.may_be_nan || zero_times_infinity, !is_unsigned};
}

Range multiplied(const Range& a, const Range& b) {
  return between({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high}, a, b);
}

Range divided(const Range& a, const Range& b) {
  if (holds_zero(b)) return {};
  return between({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high}, a, b);
}

Range squared(const Range& x) {
  const Range size = magnitude(x);
  return {size.low * size.low, size.high * size.high, x.may_be_nan, false};
}

// Leaves room for far more error than any of our functions has. A bound near the subnormals keeps only its sign.
Range loosened(Range x) {
  constexpr double tiny = 0x1p-100;
  const auto lowered = [](double bound) {
    if (bound >= 0) return bound < tiny ? 0 : std::min(bound * 0.98, 0x1p15);
    return std::min(bound * 1.02, -tiny);
  };
  x.low = lowered(x.low);
  x.high = -lowered(-x.high);
  return x;
}

double rounded(double number, DataType type) {
  const auto single = static_cast<float>(number);
  switch (type) {
    case DataType::float32: return single;
    case DataType::float16: return kernels::float16_to_float(kernels::float_to_float16(single));
    case DataType::bfloat16: return kernels::bfloat16_to_float(kernels::float_to_bfloat16(single));
    default: return number;
  }
}

// The range of a result once it is stored as `type`.
Range stored_as(DataType type, const Range& x) {
  const Range whole = range_of(type);
  if (!(x.low <= x.high)) return whole;
  if (is_real_type(type)) {
    Range result{rounded(x.low, type), rounded(x.high, type), x.may_be_nan, x.may_be_negative_zero};
    result.may_be_negative_zero &= holds_zero(result);
    return result;
  }
  const bool cannot_wrap = x.low >= whole.low && x.high <= whole.high && std::max(-x.low, x.high) < exact_integers;
  return is_integer(type) && cannot_wrap ? Range{x.low, x.high, false, false} : whole;
}

Range range_of_integers(const Tensor& tensor) {
  Range range;
  dispatch(IntegerTypes(), storage_type(tensor.type()), [&]<class T>() {
    const auto [low, high] = std::ranges::minmax(std::span(tensor.data<T>(), static_cast<size_t>(tensor.count())));
    range = {static_cast<double>(low), static_cast<double>(high), false, false};
  });
  if (std::abs(range.low) >= exact_integers) range.low = std::nextafter(range.low, -infinity);
  if (std::abs(range.high) >= exact_integers) range.high = std::nextafter(range.high, infinity);
  return range;
}

class RangeSearch {
 public:
  explicit RangeSearch(Analysis& analysis) : analysis_(analysis) {}

  Range of(const Value* value);
  const Facts& facts_of(const Value* value) { return analysis_.facts(*value); }

 private:
  Analysis& analysis_;
  int budget_ = most_producers;
  int64_t elements_left_ = 4 * most_scanned_elements;
};

// One node whose first output is asked for.
struct Query {
  const Node& node;
  DataType type;
  RangeSearch& search;

  Range input(size_t index = 0) const { return search.of(node.input(index)); }
  Range result(const Range& x) const { return stored_as(type, x); }
  Range float_result(const Range& x) const { return is_real_type(type) ? result(x) : range_of(type); }

  Range combine_inputs(size_t first, Range (*combine)(const Range&, const Range&)) const {
    if (node.inputs().size() > size_t{most_producers}) return range_of(type);
    Range combined = input(first);
    for (size_t i = first + 1; i < node.inputs().size(); ++i) combined = combine(combined, input(i));
    return combined;
  }
};

Range of_moved(const Query& q) { return q.input(); }
Range of_count(const Query& q) { return {0, range_of(q.type).high, false, false}; }

Range of_pad(const Query& q) {
  if (!q.node.input(2))
    return either(q.input(), q.float_result(point(q.node.opset < 11 ? q.node.get<float>("value", 0) : 0)));
  // An empty value stands for zero.
  const std::optional<Shape> shape = q.search.facts_of(q.node.input(2)).fixed_shape();
  const Range fill = shape && shape->count() == 1 ? q.input(2) : either(q.input(2), point(0));
  return either(q.input(), fill);
}

Range of_clip(const Query& q) {
  const ClipParams params = ClipParams::of(q.node);
  Range x = q.input();
  if (!params.has_bound_inputs)
    return q.float_result(minimum(maximum(x, point(params.low.value_or(0))), point(params.high.value_or(0))));
  if (q.node.input(1)) x = maximum(x, q.input(1));
  if (q.node.input(2)) x = minimum(x, q.input(2));
  return x;
}

Range of_cast(const Query& q) {
  const DataType source = q.search.facts_of(q.node.input(0)).type;
  Range x = q.input();
  if (!is_real_type(q.type)) return is_integer(source) || source == DataType::boolean ? q.result(x) : range_of(q.type);
  // A narrower float rounds the smallest negatives to -0. A half may be rounded to in one step or in two.
  x.may_be_negative_zero |= is_floating(source) && x.low < 0;
  return q.result(is_half(q.type) ? loosened(x) : x);
}

Range of_mul(const Query& q) {
  return q.result(q.node.input(0) == q.node.input(1) ? squared(q.input()) : multiplied(q.input(0), q.input(1)));
}

Range of_pow(const Query& q) { return q.input(1) == point(2) ? q.float_result(squared(q.input())) : range_of(q.type); }

Range of_sqrt(const Query& q) {
  const Range x = q.input();
  return q.float_result(
      {std::sqrt(std::max(x.low, 0.0)), std::sqrt(x.high), x.may_be_nan || x.low < 0, x.may_be_negative_zero});
}

Range of_exp(const Query& q) {
  const Range x = q.input();
  return q.float_result(loosened({kernels::exp(x.low), kernels::exp(std::max(x.high, -60.0)), x.may_be_nan, false}));
}

Range of_log(const Query& q) {
  const Range x = q.input();
  return q.float_result(
      loosened({kernels::log(std::max(x.low, 0.0)), kernels::log(x.high), x.may_be_nan || x.low < 0, true}));
}

Range of_squashed(const Query& q) { return q.float_result(loosened({-1, 1, q.input().may_be_nan, true})); }

Range of_wave(const Query& q) {
  const Range x = q.input();
  return q.float_result(loosened({-1, 1, x.may_be_nan || holds_infinity(x), true}));
}

// A sum or a mean of any number of elements, none included.
Range of_total(const Query& q) {
  const Range x = q.input();
  return x.low >= 0 ? q.float_result({0, infinity, true, x.may_be_negative_zero}) : range_of(q.type);
}

// The total of a product starts at +0, and only -0 + -0 is -0. Rounding to a half can give it, though.
Range of_product(const Query& q) { return q.float_result({.may_be_negative_zero = is_half(q.type)}); }

// A window without data gives -inf. That takes padding, and with it dilation, wide pads or an empty input.
Range of_max_pool(const Query& q) {
  const PoolParams pool = PoolParams::of(q.node);
  const std::optional<Dims> shape = q.search.facts_of(q.node.input(0)).shape;
  for (size_t axis = 0; pool.is_padded() && axis < pool.kernel.size(); ++axis) {
    const int64_t before = pool.pad_begin(axis);
    const int64_t after = pool.pad_end(axis);
    const bool has_data = (shape && shape->size() > axis + 2 && ((*shape)[axis + 2] - 1).is_non_negative()) ||
                          (!pool.ceil_mode && before + after < pool.kernel[axis]);
    if (!has_data || pool.dilation(axis) > 1 || std::max(before, after) >= pool.kernel[axis]) return range_of(q.type);
  }
  return q.input();
}

using Rule = Range (*)(const Query&);

const std::unordered_map<std::string_view, Rule>& rules() {
  static const std::unordered_map<std::string_view, Rule> table = {
      {"Abs", [](const Query& q) { return q.result(magnitude(q.input())); }},
      {"Add", [](const Query& q) { return q.result(sum(q.input(0), q.input(1))); }},
      {"ArgMax", of_count},
      {"ArgMin", of_count},
      {"AveragePool", of_total},
      {"Cast", of_cast},
      {"Clip", of_clip},
      {"Concat", [](const Query& q) { return q.combine_inputs(0, either); }},
      {"Conv", of_product},
      {"Cos", of_wave},
      {"DepthToSpace", of_moved},
      {"Div", [](const Query& q) { return q.float_result(divided(q.input(0), q.input(1))); }},
      {"Erf", of_squashed},
      {"Exp", of_exp},
      {"Expand", of_moved},
      {"Flatten", of_moved},
      {"Gather", of_moved},
      {"GatherElements", of_moved},
      {"GatherND", of_moved},
      {"GlobalAveragePool", of_total},
      {"HardSigmoid", [](const Query& q) { return q.float_result({0, 1, true, true}); }},
      {"Identity", of_moved},
      {"Log", of_log},
      {"MatMul", of_product},
      {"Max", [](const Query& q) { return q.combine_inputs(0, maximum); }},
      {"MaxPool", of_max_pool},
      {"Min", [](const Query& q) { return q.combine_inputs(0, minimum); }},
      {"Mul", of_mul},
      {"Neg", [](const Query& q) { return q.result(negated(q.input())); }},
      {"NonZero", of_count},
      {"Pad", of_pad},
      {"Pow", of_pow},
      {"ReduceMean", of_total},
      {"ReduceSum", of_total},
      {"Relu", [](const Query& q) { return maximum(q.input(), point(0)); }},
      {"Reshape", of_moved},
      {"Shape", of_count},
      {"Sigmoid", [](const Query& q) { return q.float_result({0, 1, q.input().may_be_nan, false}); }},
      {"Sin", of_wave},
      {"Size", of_count},
      {"Slice", of_moved},
      {"Softmax", [](const Query& q) { return q.float_result(loosened({0, 1, true, false})); }},
      {"SpaceToDepth", of_moved},
      {"Split", of_moved},
      {"Sqrt", of_sqrt},
      {"Squeeze", of_moved},
      {"Sub", [](const Query& q) { return q.result(sum(q.input(0), negated(q.input(1)))); }},
      {"Tanh", of_squashed},
      {"Tile", of_moved},
      {"Transpose", of_moved},
      {"Unsqueeze", of_moved},
      {"Where", [](const Query& q) { return q.combine_inputs(1, either); }},
  };
  return table;
}

Range RangeSearch::of(const Value* value) {
  if (!value) return {};
  if (const Tensor* contents = value->constant()) {
    if (contents->count() > std::min(most_scanned_elements, elements_left_)) return range_of(contents->type());
    elements_left_ -= contents->count();
    return range_of(*contents);
  }
  // An invalid node has no type, so the rules see only valid ones.
  const DataType type = facts_of(value).type;
  const Node* producer = value->producer();
  const bool has_rules = producer && producer->domain.empty() && (is_real_type(type) || is_integer(type));
  if (!has_rules || (value->index() > 0 && !producer->is("Split")) || --budget_ < 0) return range_of(type);
  const auto rule = rules().find(producer->op_type);
  return rule == rules().end() ? range_of(type) : rule->second({*producer, type, *this});
}

}  // namespace

Range infer_range(const Value& value, Analysis& analysis) { return RangeSearch(analysis).of(&value); }

Range range_of(const Tensor& tensor) {
  const DataType type = tensor.type();
  if (tensor.count() == 0 || !(is_real_type(type) || is_integer(type) || type == DataType::boolean))
    return range_of(type);
  if (is_integer(type)) return range_of_integers(tensor);
  const auto element = [&](int64_t i) {
    switch (type) {
      case DataType::float32: return point(tensor.data<float>()[i]);
      case DataType::float64: return point(tensor.data<double>()[i]);
      case DataType::float16: return point(kernels::float16_to_float(tensor.data<std::uint16_t>()[i]));
      case DataType::bfloat16: return point(kernels::bfloat16_to_float(tensor.data<std::uint16_t>()[i]));
      default: return point(tensor.data<std::uint8_t>()[i] != 0 ? 1 : 0);
    }
  };
  Range range = element(0);
  for (int64_t i = 1; i < tensor.count(); ++i) range = either(range, element(i));
  return range;
}

Range range_of(DataType type) {
  if (type == DataType::boolean) return {0, 1, false, false};
  if (!is_integer(type)) return {};
  const double end = std::ldexp(1.0, bit_width(type) - (is_signed_integer(type) ? 1 : 0));
  return {is_signed_integer(type) ? -end : 0, end - 1, false, false};
}

}  // namespace isonnx::ops
