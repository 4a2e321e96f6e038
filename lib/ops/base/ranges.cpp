#include "lib/ops/base/ranges.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/quantized/half.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

using bounds::holds_infinity;
using bounds::infinity;

// Up to here, a double holds every integer.
constexpr double exact_integers = 0x1p53;

bool holds_zero(const Range& x) { return x.low <= 0 && x.high >= 0; }
bool has_no_sign_bit(const Range& x) { return x.low >= 0 && !x.may_be_negative_zero; }

// For a product or a quotient, whose extremes lie at the corners.
Range between(std::initializer_list<double> corners, const Range& a, const Range& b) {
  const bool is_unsigned = has_no_sign_bit(a) && has_no_sign_bit(b);
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); }))
    return {is_unsigned ? 0 : -infinity, infinity, true, !is_unsigned};
  const bool zero_times_infinity = (holds_zero(a) && holds_infinity(b)) || (holds_zero(b) && holds_infinity(a));
  return {std::min(corners), std::max(corners), a.may_be_nan || b.may_be_nan || zero_times_infinity, !is_unsigned};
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

}  // namespace

namespace bounds {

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

Range result(const RangeQuery& q, const Range& x) {
  const DataType type = q.type;
  const Range whole = range_of(type);
  if (!(x.low <= x.high)) return whole;
  if (is_real_type(type)) {
    Range stored{rounded(x.low, type), rounded(x.high, type), x.may_be_nan, x.may_be_negative_zero};
    stored.may_be_negative_zero &= holds_zero(stored);
    return stored;
  }
  const bool cannot_wrap = x.low >= whole.low && x.high <= whole.high && std::max(-x.low, x.high) < exact_integers;
  return is_integer(type) && cannot_wrap ? Range{x.low, x.high, false, false} : whole;
}

Range float_result(const RangeQuery& q, const Range& x) {
  return is_real_type(q.type) ? result(q, x) : range_of(q.type);
}

Range of_count(const RangeQuery& q) { return {0, range_of(q.type).high, false, false}; }

Range of_total(const RangeQuery& q) {
  const Range x = q.input();
  return x.low >= 0 ? float_result(q, {0, infinity, true, x.may_be_negative_zero}) : range_of(q.type);
}

// The total starts at +0, and only -0 + -0 is -0. Rounding to a half can give it, though.
Range of_product(const RangeQuery& q) { return float_result(q, {.may_be_negative_zero = is_half(q.type)}); }

}  // namespace bounds

}  // namespace isonnx::ops

namespace isonnx {

Range range_of(const Tensor& tensor) {
  const DataType type = tensor.type();
  if (tensor.count() == 0 || !(ops::is_real_type(type) || is_integer(type) || type == DataType::boolean))
    return range_of(type);
  if (is_integer(type)) return ops::range_of_integers(tensor);
  const auto element = [&](int64_t i) {
    switch (type) {
      case DataType::float32: return ops::bounds::point(tensor.data<float>()[i]);
      case DataType::float64: return ops::bounds::point(tensor.data<double>()[i]);
      case DataType::float16: return ops::bounds::point(kernels::float16_to_float(tensor.data<std::uint16_t>()[i]));
      case DataType::bfloat16: return ops::bounds::point(kernels::bfloat16_to_float(tensor.data<std::uint16_t>()[i]));
      default: return ops::bounds::point(tensor.data<std::uint8_t>()[i] != 0 ? 1 : 0);
    }
  };
  Range range = element(0);
  for (int64_t i = 1; i < tensor.count(); ++i) range = ops::bounds::either(range, element(i));
  return range;
}

Range range_of(DataType type) {
  if (type == DataType::boolean) return {0, 1, false, false};
  if (!is_integer(type)) return {};
  const double end = std::ldexp(1.0, bit_width(type) - (is_signed_integer(type) ? 1 : 0));
  return {is_signed_integer(type) ? -end : 0, end - 1, false, false};
}

}  // namespace isonnx
