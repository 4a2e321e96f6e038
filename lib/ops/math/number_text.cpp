// Cast between numbers and strings. It never depends on the locale.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "kernels/quantized/convert.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/own_text.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

// The longest is like -2.2250738585072014e-308.
constexpr int64_t longest_number = 24;

template <class T>
std::string_view print(T value, char* buffer) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return "NaN";
    if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  }
  return {buffer, std::to_chars(buffer, buffer + longest_number, value).ptr};
}

// Without the spaces around it and a leading plus, which `from_chars` does not take.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
  text = text.substr(0, text.find_last_not_of(spaces) + 1);
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

// Whether a decimal number that is out of range is so by being large.
bool is_huge(std::string_view number) {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  const auto point = static_cast<double>(std::min(digits.find('.'), digits.size()));
  const auto leading = static_cast<double>(digits.find_first_of("123456789"));
  double exponent = 0;
  for (const char c : number.substr(digits.size()))
    if (c >= '0' && c <= '9') exponent = exponent * 10 + (c - '0');
  const bool is_negative = number.find('-', digits.size()) != std::string_view::npos;
  return point - leading + (is_negative ? -exponent : exponent) > 0;
}

template <class T>
T parse(std::string_view text) {
  const std::string_view number = trimmed(text);
  const char* end = number.data() + number.size();
  T value = 0;
  const auto [stop, error] = std::from_chars(number.data(), end, value);
  if (stop == end && error == std::errc()) return value;
  if constexpr (std::is_integral_v<T>) {
    return kernels::saturate_to<T>(parse<double>(text));
  } else {
    require(stop == end && error == std::errc::result_out_of_range, "'", text.substr(0, 40), "' is not a number");
    value = is_huge(number) ? std::numeric_limits<T>::infinity() : 0;
    return number.starts_with('-') ? -value : value;
  }
}

constexpr int64_t cycles_per_number = 200;

using TextTypes = Types<float, double, int64_t, std::uint64_t>;

}  // namespace

Tensor numbers_to_strings(const ComputeContext& context, const Tensor& numbers) {
  DataType type = is_floating(numbers.type()) ? DataType::float32 : DataType::int64;
  if (bit_width(numbers.type()) == 64) type = numbers.type();
  const Tensor wide = converted(context, numbers, type);
  Tensor characters = context.allocate(DataType::int8, {wide.count(), longest_number});
  Tensor strings = context.allocate(DataType::string, wide.shape());
  dispatch(TextTypes(), type, [&]<class T>() {
    kernels::Pace(device_of(context)).for_each(0, wide.count(), cycles_per_number, [&](int64_t i) {
      strings.mutable_data<std::string_view>()[i] =
          print(wide.data<T>()[i], characters.mutable_data<char>() + i * longest_number);
    });
  });
  return with_own_text(context.host(), strings);
}

void strings_to_numbers(const ComputeContext& context, const Tensor& strings, Tensor& target,
                        const Float8Rules& rules) {
  DataType type = is_integer(target.type()) ? DataType::int64 : DataType::float64;
  if (target.type() == DataType::uint64 || target.type() == DataType::float32) type = target.type();
  Tensor wide = context.allocate(type, strings.shape());
  dispatch(TextTypes(), type, [&]<class T>() {
    kernels::Pace(device_of(context)).for_each(0, wide.count(), cycles_per_number, [&](int64_t i) {
      wide.mutable_data<T>()[i] = parse<T>(strings.data<std::string_view>()[i]);
    });
  });
  convert_elements(context, wide, target, rules);
}

}  // namespace isonnx::ops
