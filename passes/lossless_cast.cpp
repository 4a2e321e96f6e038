#include "passes/lossless_cast.hpp"

#include "lib/ops/base/ranges.hpp"

namespace isonnx::passes {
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
    default: return ops::range_of(type);
  }
}

}  // namespace

bool is_lossless_cast(const Value* value, DataType type, const Rewriter& rewriter) {
  const DataType source = rewriter.facts(value).type;
  if (!is_ordinary_number(source) || !is_ordinary_number(type)) return false;
  if (source == type) return true;
  if (is_floating(source)) return is_floating(type) && bit_width(type) > bit_width(source);
  const Range held = rewriter.range(value);
  const Range typical = ops::range_of(source);
  const Range kept = whole_numbers_of(type);
  return std::max(held.low, typical.low) >= kept.low && std::min(held.high, typical.high) <= kept.high;
}

}  // namespace isonnx::passes
