#include "lib/ops/base/evaluate.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

bool has_one_constant_scale(const Node& node) {
  return single_number(node.input(1)) && (!node.input(2) || single_number(node.input(2)));
}

Tensor every_value_of(DataType type) {
  const std::int64_t count = std::int64_t{1} << bit_width(type);
  Tensor values = Tensor::allocate(type, {count});
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t value = is_signed_integer(type) ? i - count / 2 : i;
    if (element_size(type) == 1) values.mutable_data<std::uint8_t>()[i] = static_cast<std::uint8_t>(value);
    if (element_size(type) == 2) values.mutable_data<std::uint16_t>()[i] = static_cast<std::uint16_t>(value);
  }
  return values;
}

// What `node` makes of `data`; no tensor if it fails.
Tensor apply(const Node& node, const Tensor& data) {
  std::vector<Datum> inputs = {data};
  for (std::size_t i = 1; i < node.inputs().size(); ++i)
    inputs.emplace_back(node.input(i) ? *node.input(i)->constant() : Tensor());
  try {
    ops::StandaloneHost host(std::size_t{1} << 20);
    return data ? ops::evaluate(host, node, inputs)[0].tensor() : data;
  } catch (const Error&) {
    return {};
  }
}

// Equal scales are not enough: a tiny one underflows, and float16 merges neighbours. So every value is tried.
Outcome drop_round_trip(Node& quantize, Rewriter& rewriter) {
  const Node* dequantize = quantize.input(0)->produced_by("DequantizeLinear");
  if (!dequantize) return no_match();
  Value* quantized = dequantize->input(0);
  const DataType type = rewriter.facts(quantized).type;
  if (!is_integer(type) || bit_width(type) > 16)
    return declined("the quantized type is no integer of 16 bits or fewer");
  if (!has_one_constant_scale(*dequantize) || !has_one_constant_scale(quantize))
    return declined("a scale or a zero point is not a single constant");
  const Tensor values = every_value_of(type);
  if (apply(quantize, apply(*dequantize, values)) != values) return declined("the round trip changes some values");
  rewriter.replace(quantize.output(), quantized);
  return applied();
}

}  // namespace

Pass eliminate_redundant_qdq() {
  return {
      .name = "eliminate_redundant_qdq",
      .summary =
          "Removes a DequantizeLinear and QuantizeLinear pair, with one constant scale each, that gives every value "
          "of the quantized type back unchanged.",
      .roots = {"QuantizeLinear"},
      .rewrite = drop_round_trip};
}

}  // namespace isonnx::passes
