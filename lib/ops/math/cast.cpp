#include "lib/ops/math/cast.hpp"

#include <algorithm>

#include "lib/ops/base/elements.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

bool is_complex(DataType type) { return type == DataType::complex64 || type == DataType::complex128; }

DataType target_type(const Node& node) {
  if (node.opset >= 6) return type_attribute(node, "to");
  // The first version names the type. These are in the order of their numbers.
  constexpr std::string_view names[] = {"FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
                                        "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  const std::string& name = node.get<std::string>("to");
  const auto* found = std::ranges::find(names, name);
  require_valid(found != std::end(names), "attribute 'to' must name an element type, got '", name, "'");
  return static_cast<DataType>(found - names + 1);
}

class Cast : public OperatorWithTraits {
 public:
  explicit Cast(const Node& node) : params_(CastParams::of(node)) {}

  void infer(InferContext& context) const override {
    const DataType to = params_.to == DataType::undefined ? context.type(1) : params_.to;
    require(!is_complex(context.type(0)) && !is_complex(to), "complex numbers cannot be cast");
    context.set_output(0, to, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const DataType to = context.output_spec().type;
    if (to == input.type()) return context.set_output(0, input);
    if (to == DataType::string) return context.set_output(0, numbers_to_strings(context, input));
    if (input.type() == DataType::string) return strings_to_numbers(context, input, context.output(), params_.rules);
    convert_elements(context, input, context.output(), params_.rules);
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    // A formula rounds to its result's type.
    if (params_.to == DataType::float32 || is_half(params_.to)) return f.input(0);
    if (params_.to != DataType::boolean) return std::nullopt;
    const Term zero = f.constant(0);
    return f(Opcode::equal, f(Opcode::equal, f.input(0), zero), zero);
  }

 private:
  CastParams params_;
};

// Which NaN a computation gives differs between CPUs, so all come out as the positive quiet one without a payload.
template <class Bits>
void copy_with_one_nan(ComputeContext& context, Bits infinity) {
  constexpr Bits magnitude = std::numeric_limits<Bits>::max() >> 1;
  const auto nan = static_cast<Bits>(infinity | infinity >> 1);
  // A complex number is two floats.
  const int64_t count = static_cast<int64_t>(context.input(0).byte_size() / sizeof(Bits));
  map_dense(
      context.output().mutable_data<Bits>(), count, [=](Bits x) { return (x & magnitude) > infinity ? nan : x; },
      context.input(0).data<Bits>());
}

class BitCast : public Operator {
 public:
  explicit BitCast(const Node& node) : to_(target_type(node)) {
    require_valid(to_ != DataType::string, "bits cannot be read as strings");
  }

  void infer(InferContext& context) const override {
    const DataType from = context.type(0);
    require(from != DataType::string, "strings cannot be read as bits");
    require(from == DataType::undefined || bit_width(from) == bit_width(to_), "the input must have ", bit_width(to_),
            " bits like ", to_, ", got ", from);
    context.set_output(0, to_, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    switch (input.type()) {
      case DataType::float16: return copy_with_one_nan<std::uint16_t>(context, 0x7c00);
      case DataType::bfloat16: return copy_with_one_nan<std::uint16_t>(context, 0x7f80);
      case DataType::float32:
      case DataType::complex64: return copy_with_one_nan<std::uint32_t>(context, 0x7f800000);
      case DataType::float64:
      case DataType::complex128: return copy_with_one_nan<std::uint64_t>(context, 0x7ff0000000000000);
      default: break;
    }
    if (bit_width(to_) >= 8 && to_ != DataType::boolean)
      return context.set_output(0, Tensor(to_, input.shape(), input.bytes(), input.owner()));
    // These have spare bits in memory, which conversion from an integer sets as it should.
    Tensor result = context.output();
    const DataType code_type = !is_floating(to_) ? to_ : bit_width(to_) == 4 ? DataType::uint4 : DataType::uint8;
    Tensor codes(code_type, result.shape(), result.bytes());
    convert_elements(context, Tensor(DataType::uint8, input.shape(), input.bytes()), codes);
  }

 private:
  DataType to_;
};

Range range_of_cast(const RangeQuery& q) {
  const DataType source = q.facts(0).type;
  Range x = q.input();
  if (!is_real_type(q.type))
    return is_integer(source) || source == DataType::boolean ? bounds::result(q, x) : range_of(q.type);
  // A narrower float rounds the smallest negatives to -0. A half may be rounded to in one step or in two.
  x.may_be_negative_zero |= is_floating(source) && x.low < 0;
  return bounds::result(q, is_half(q.type) ? bounds::loosened(x) : x);
}

std::optional<Dims> elements_of_cast(const ElementQuery& q) {
  std::optional<Dims> elements = same_elements(q);
  if (elements && q.type == DataType::boolean)
    for (Dim& element : *elements) element = 1 - truth_of_equal(element, 0);
  return elements;
}

}  // namespace

DataType type_attribute(const Node& node, std::string_view name, std::optional<DataType> fallback) {
  if (fallback && !node.attribute(name)) return *fallback;
  const auto number = node.get<int64_t>(name);
  require_valid(is_data_type(number), "attribute '", name, "' must be an element type, got ", number);
  return static_cast<DataType>(number);
}

CastParams CastParams::of(const Node& node) {
  return {
      .to = node.op_type == "CastLike" ? DataType::undefined : target_type(node),
      .rules = {.saturate = attribute_since<int64_t>(node, 19, "saturate", 1) != 0,
                .saturate_infinity = node.opset >= 24,
                .rounding = keyword_since<kernels::PowerRounding>(node, 24, "round_mode", {"up", "down", "nearest"})}};
}

void define_cast(OperatorRegistry& registry) {
  registry.add<Cast>({.name = "Cast", .range = range_of_cast, .elements = elements_of_cast});
  registry.add<Cast>(
      {.name = "CastLike", .since = 15, .inputs = {2}, .range = range_of_cast, .elements = elements_of_cast});
  registry.add<BitCast>({.name = "BitCast", .since = 26});
}

}  // namespace isonnx::ops
