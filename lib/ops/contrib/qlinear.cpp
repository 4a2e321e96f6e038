// The operators from bytes to bytes that ONNX Runtime's static quantizer and layout optimizer write into models.

#include "lib/ops/base/permutation.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"

namespace isonnx::ops {
namespace {

// A scale at `scale`, and an optional zero point after it.
void require_levels(const Composer& c, size_t scale) {
  require_inputs(c, {scale});
  require_type(c, scale, {DataType::float32});
  require_type(c, scale + 1, {DataType::int8, DataType::uint8});
  for (const size_t input : {scale, scale + 1}) require_one_element(c, input);
}

// The numbers that `bytes` stand for, by the levels that follow input `input`.
Value* reals_of(Composer& c, size_t input, Value* bytes = nullptr) {
  require_inputs(c, {input});
  require_type(c, input, {DataType::int8, DataType::uint8});
  require_levels(c, input + 1);
  return c.op("DequantizeLinear", {bytes ? bytes : c[input], c[input + 1], c[input + 2]});
}

// Without a zero point, the bytes have the type of input `like`.
Value* bytes_of(Composer& c, Value* reals, size_t scale, size_t like = 0) {
  require_levels(c, scale);
  Value* zero_point = c[scale + 1] ? c[scale + 1] : c.number(0, c[like]);
  return c.op("QuantizeLinear", {reals, c[scale], zero_point});
}

// Applies `compose` to input 0 with its channels first, and gives the result in the input's layout.
void give_spatial(Composer& c, bool is_channels_last, FunctionRef<Value*(Value*)> compose) {
  if (!is_channels_last) return c.give(0, compose(c[0]));
  require(c.input(0).rank().value_or(3) >= 3, "input 0 must have a batch, channels and at least one more axis");
  c.give(0, c.transposed(compose(c.transposed(c[0], [](size_t rank) { return to_channels_first(rank); })),
                         [](size_t rank) { return to_channels_last(rank); }));
}

bool has_channels_last(const Composer& c) { return c.node().get<int64_t>("channels_last", 0) != 0; }

Composition qlinear_binary(std::string_view op_type) {
  return [op_type](Composer& c) { c.give(0, bytes_of(c, c.op(op_type, {reals_of(c, 0), reals_of(c, 3)}), 6)); };
}

void compose_qlinear_sigmoid(Composer& c) { c.give(0, bytes_of(c, c.op("Sigmoid", {reals_of(c, 0)}), 3)); }

void compose_qlinear_leaky_relu(Composer& c) {
  c.give(0, bytes_of(c, c.op("LeakyRelu", {reals_of(c, 0)}, c.attributes({"alpha"})), 3));
}

// Before opset 13, Softmax spans all axes from `axis` on.
void compose_qlinear_softmax(Composer& c) {
  const int opset = c.node().get<int64_t>("opset") < 13 ? 11 : 13;
  const Attribute axis = {"axis", c.node().get<int64_t>("axis", -1)};
  c.give(0, bytes_of(c, c.part("Softmax", {reals_of(c, 0)}, {axis}, 1, opset).output(), 3));
}

void compose_qlinear_reduce_mean(Composer& c) {
  Value* axes = c.list(c.node().get<Attribute::Ints>("axes"));
  c.give(0, bytes_of(c, c.op("ReduceMean", {reals_of(c, 0), axes}, c.attributes({"keepdims"})), 3));
}

void compose_qlinear_concat(Composer& c) {
  require_valid(c.input_count() % 3 == 2, "each tensor must come with a scale and a zero point");
  std::vector<Value*> pieces;
  for (size_t input = 2; input < c.input_count(); input += 3) pieces.push_back(reals_of(c, input));
  c.give(0, bytes_of(c, c.op("Concat", std::move(pieces), c.attributes({"axis"})), 0, 2));
}

void compose_qlinear_where(Composer& c) {
  c.give(0, bytes_of(c, c.op("Where", {c[0], reals_of(c, 1), reals_of(c, 4)}), 7, 1));
}

void give_quantized_pool(Composer& c, std::string_view op_type, const Attributes& attributes) {
  give_spatial(c, has_channels_last(c),
               [&](Value* x) { return bytes_of(c, c.op(op_type, {reals_of(c, 0, x)}, attributes), 3); });
}

void compose_qlinear_average_pool(Composer& c) {
  give_quantized_pool(c, "AveragePool",
                      c.attributes({"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"}));
}

void compose_qlinear_global_average_pool(Composer& c) { give_quantized_pool(c, "GlobalAveragePool", {}); }

void compose_qlinear_conv(Composer& c) {
  give_spatial(c, has_channels_last(c), [&](Value* x) {
    return c.op("QLinearConv", {x, c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8]}, convolution_attributes(c));
  });
}

void compose_nhwc_max_pool(Composer& c) {
  give_spatial(c, true, [&](Value* x) {
    return c.op("MaxPool", {x},
                c.attributes({"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"}));
  });
}

}  // namespace

void define_qlinear(OperatorRegistry& registry) {
  const auto add = [&](const char* name, Arity inputs, Composition composition) {
    add_composite(registry, microsoft_operator(name, inputs), std::move(composition));
  };
  add("QLinearAdd", {2, 8}, qlinear_binary("Add"));
  add("QLinearMul", {2, 8}, qlinear_binary("Mul"));
  add("QLinearSigmoid", {2, 5}, compose_qlinear_sigmoid);
  add("QLinearLeakyRelu", {2, 5}, compose_qlinear_leaky_relu);
  add("QLinearSoftmax", {2, 5}, compose_qlinear_softmax);
  add("QLinearReduceMean", {2, 5}, compose_qlinear_reduce_mean);
  add("QLinearConcat", {5, Arity::any}, compose_qlinear_concat);
  add("QLinearWhere", {9}, compose_qlinear_where);
  add("QLinearAveragePool", {2, 5}, compose_qlinear_average_pool);
  add("QLinearGlobalAveragePool", {5}, compose_qlinear_global_average_pool);
  add("QLinearConv", {8, 9}, compose_qlinear_conv);
  add("NhwcMaxPool", {1}, compose_nhwc_max_pool);
}

}  // namespace isonnx::ops
