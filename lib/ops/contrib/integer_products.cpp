// The products with 8-bit weights that ONNX Runtime's quantizers and graph optimizer write into models.

#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"

namespace isonnx::ops {
namespace {

// Checks a scale or a bias that has one value, or one for each column of `sums`.
void require_per_column(const Composer& c, size_t input, const Value* sums) {
  const std::optional<Dims>& shape = c.facts(sums).shape;
  if (shape && !shape->empty()) require_broadcasts_to(c, input, *shape);
}

// The steps of the graph that ONNX Runtime fuses into this node.
void compose_matmul_integer_to_float(Composer& c) {
  enum Input : size_t { a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias };
  require_type(c, a_scale, {DataType::float32, DataType::float16});
  const DataType type = common_type(c, a_scale, b_scale + 1);
  if (type != DataType::undefined) require_type(c, bias, {type});
  Value* sums = c.op("MatMulInteger", {c[a], c[b], c[a_zero_point], c[b_zero_point]});
  for (const size_t input : {a_scale, b_scale, bias}) require_per_column(c, input, sums);
  Value* scale = c.op("Mul", {c.widened(c[a_scale]), c.widened(c[b_scale])});
  Value* product = c.op("Mul", {c.cast(sums, DataType::float32), scale});
  c.give(0, c.cast(c.plus(product, c.widened(c[bias])), type));
}

void compose_dynamic_quantize_matmul(Composer& c) {
  require_type(c, 0, {DataType::float32});
  const Node& a = c.part("DynamicQuantizeLinear", {c[0]}, {}, 3);
  c.give(0,
         c.op("com.microsoft.MatMulIntegerToFloat", {a.output(0), c[1], a.output(1), c[2], a.output(2), c[3], c[4]}));
}

void compose_qgemm(Composer& c) {
  enum Input : size_t { a, a_scale, a_zero_point, b, b_scale, b_zero_point, bias, y_scale, y_zero_point };
  require_valid(c.has_input(y_scale) == c.has_input(y_zero_point), "the output's scale and zero point go together");
  for (const size_t input : {a_scale, b_scale, y_scale}) require_type(c, input, {DataType::float32});
  for (const size_t input : {a_scale, a_zero_point, y_scale, y_zero_point}) require_one_element(c, input);
  require_type(c, bias, {DataType::int32});
  const auto matrix = [&](size_t input, std::string_view flag) {
    require_rank(c, input, 2);
    return c.node().get<int64_t>(flag, 0) != 0 ? c.op("Transpose", {c[input]}, {{"perm", {1, 0}}}) : c[input];
  };
  Value* sums = c.op("MatMulInteger", {matrix(a, "transA"), matrix(b, "transB"), c[a_zero_point], c[b_zero_point]});
  for (const size_t input : {b_scale, bias}) require_per_column(c, input, sums);
  Value* factor = c.op("Mul", {c.times(c[a_scale], c.node().get<float>("alpha", 1)), c[b_scale]});
  if (c[y_scale]) factor = c.op("Div", {factor, c[y_scale]});
  Value* y = c.op("Mul", {c.cast(c.plus(sums, c[bias]), DataType::float32), factor});
  c.give(0, c[y_scale] ? c.op("QuantizeLinear", {y, c.literal(Tensor::scalar(1.0F)), c[y_zero_point]}) : y);
}

void compose_matmul_integer16(Composer& c) {
  for (const size_t input : {0, 1}) require_type(c, input, {DataType::int16, DataType::uint16});
  const bool is_known = c.type(0) != DataType::undefined && c.type(1) != DataType::undefined;
  const bool is_unsigned = c.type(0) == DataType::uint16 && c.type(1) == DataType::uint16;
  const DataType type = !is_known ? DataType::undefined : is_unsigned ? DataType::uint32 : DataType::int32;
  c.give(0, c.op("MatMul", {c.cast(c[0], type), c.cast(c[1], type)}));
}

// From [directions, depth, gates] in 8 bits to LSTM's own form. The parameters are [directions] or [directions, gates].
// It is no DequantizeLinear, which takes neither both axes, nor is folded at every level.
Value* lstm_weights(Composer& c, size_t weights, size_t scale, size_t zero_point) {
  require_type(c, weights, {DataType::int8, DataType::uint8});
  require_type(c, scale, {DataType::float32});
  if (c.type(weights) != DataType::undefined) require_type(c, zero_point, {c.type(weights)});
  require_rank(c, weights, 3);
  const Dims shape = c.input(weights).shape.value_or(Dims(3));
  const auto by_gate = [&](size_t input) {
    require_shape(c, input, c.input(input).rank() == 2 ? Dims{shape[0], shape[2]} : Dims{shape[0]});
    return c.cast(c.op("Reshape", {c[input], c.list({0, -1, 1})}), DataType::float32);
  };
  Value* levels = c.cast(c.op("Transpose", {c[weights]}, {{"perm", {0, 2, 1}}}), DataType::float32);
  return c.op("Mul", {c.op("Sub", {levels, by_gate(zero_point)}), by_gate(scale)});
}

// Its specification leaves open how the activations are quantized. They are not, so no sample depends on another.
void compose_dynamic_quantize_lstm(Composer& c) {
  require_inputs(c, {8, 9, 10, 11});
  require_type(c, 0, {DataType::float32});
  const Node& lstm =
      c.part("LSTM", {c[0], lstm_weights(c, 1, 8, 9), lstm_weights(c, 2, 10, 11), c[3], c[4], c[5], c[6], c[7]},
             c.attributes({"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size",
                           "input_forget"}),
             3);
  for (size_t output = 0; output < 3; ++output) c.give(output, lstm.output(output));
}

}  // namespace

void define_integer_products(OperatorRegistry& registry) {
  OperatorDefinition dynamic_matmul = microsoft_operator("DynamicQuantizeMatMul", {3, 5});
  dynamic_matmul.batch_dependence = quantizes_dynamically;
  add_composite(registry, std::move(dynamic_matmul), compose_dynamic_quantize_matmul);
  add_composite(registry, microsoft_operator("MatMulIntegerToFloat", {4, 7}), compose_matmul_integer_to_float);
  add_composite(registry, microsoft_operator("QGemm", {6, 9}), compose_qgemm);
  add_composite(registry, microsoft_operator("MatMulInteger16", {2}), compose_matmul_integer16);
  add_composite(registry, microsoft_operator("DynamicQuantizeLSTM", {3, 12}, {0, 3}), compose_dynamic_quantize_lstm);
}

}  // namespace isonnx::ops
