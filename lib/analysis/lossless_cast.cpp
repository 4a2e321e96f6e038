#include <algorithm>
#include <isonnx/evaluation.hpp>

namespace isonnx {
namespace {

// The type holds every integer from `low` to `high`. Past 2^53 a bound is not exact, so none goes beyond.
Range whole_numbers_of(DataType type) {
  switch (type) {
    case DataType::bfloat16: return {-0x1p8, 0x1p8};
    case DataType::float16: return {-0x1p11, 0x1p11};
    case DataType::float32: return {-0x1p24, 0x1p24};
    case DataType::float64:
    case DataType::int64: return {-0x1p53, 0x1p53};
    case DataType::uint64: return {0, 0x1p53};
    default: return range_of(type);
  }
}

}  // namespace

bool is_lossless_cast(DataType from, const Range& held, DataType to) {
  if (!is_ordinary_number(from) || !is_ordinary_number(to)) return false;
  if (from == to) return true;
  if (is_floating(from)) return is_floating(to) && bit_width(to) > bit_width(from);
  const Range typical = range_of(from);
  const Range kept = whole_numbers_of(to);
  return std::max(held.low, typical.low) >= kept.low && std::min(held.high, typical.high) <= kept.high;
}

}  // namespace isonnx
