// A scale and a shift for each output channel move into the weights and the bias of the product before them.

#include "lib/ops/product/product.hpp"
#include "lib/ops/reduce/batch_normalization.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;
using std::size_t;

// A session applies a scale as it stores each result. Beside many terms, that costs less than copying the weights.
constexpr size_t most_session_bytes = size_t{1} << 20;

// A new bias has one element for each channel. Weights that are fed or shared may have any number at no cost.
constexpr int64_t most_channels = int64_t{1} << 14;

// A Conv, ConvTranspose, Gemm, or MatMul by a matrix.
struct Layer {
  Node* node = nullptr;
  DataType type = DataType::undefined;
  // The output's rank, and which of its axes the channels lie along.
  size_t rank = 0;
  size_t channel_axis = 1;
  int64_t channels = 0;
  // The weights seen in the shape `view` have their output channels where `scale_shape` is not 1.
  Shape view{};
  Shape scale_shape{};

  static std::optional<Layer> behind(const Value* value, const Rewriter& rewriter);

  // One element for each channel, if that is what a constant operand of the output comes to.
  std::optional<Tensor> per_channel(const Tensor& operand) const {
    if (operand.rank() > rank || operand.count() == 0) return std::nullopt;
    if (operand.count() == 1) return compute("Expand", {operand.reshaped({1}), Tensor::of<int64_t>({channels})});
    const bool lies_along_channels = operand.count() == channels && operand.rank() + channel_axis >= rank &&
                                     operand.shape()[operand.rank() + channel_axis - rank] == channels;
    return lies_along_channels ? std::optional(operand.reshaped({channels})) : std::nullopt;
  }
};

std::optional<Layer> Layer::behind(const Value* value, const Rewriter& rewriter) {
  Node* node = value->producer();
  if (!node || !(node->is("Conv") || node->is("ConvTranspose") || node->is("Gemm") || node->is("MatMul")))
    return std::nullopt;
  const Facts& output = rewriter.facts(value);
  const Shape weights = rewriter.facts(node->input(1)).fixed_shape().value_or(Shape());
  if (!is_floating(output.type) || weights.size() < 2 || weights.count() == 0) return std::nullopt;
  Layer layer{.node = node, .type = output.type, .rank = weights.size()};

  if (node->is("ConvTranspose")) {
    const int64_t groups = ops::ConvParams::of(*node).groups;
    if (weights[0] % groups != 0) return std::nullopt;
    layer.view = {groups, weights[0] / groups, weights[1], weights.count(2, weights.size())};
    layer.scale_shape = {groups, 1, weights[1], 1};
  } else if (node->is("Conv") || (node->is("Gemm") && ops::GemmParams::of(*node).transposes_b)) {
    layer.view = {weights[0], weights.count(1, weights.size())};
    layer.scale_shape = {weights[0], 1};
  } else {
    if (weights.size() != 2) return std::nullopt;
    layer.view = weights;
    layer.scale_shape = {1, weights[1]};
  }
  if (node->is("MatMul") || (node->is("Gemm") && ops::GemmParams::of(*node).takes_batch)) {
    layer.rank = std::max<size_t>(output.rank().value_or(1), 1);
    layer.channel_axis = layer.rank - 1;
  }
  layer.channels = layer.scale_shape.count();
  const bool owns_weights = node->input(1)->constant() && node->input(1)->has_one_use();
  return owns_weights || layer.channels <= most_channels ? std::optional(layer) : std::nullopt;
}

// What becomes of the layer's output: `x * scale + shift`. Either may be absent.
Outcome fold_into_layer(const Layer& layer, const Tensor& scale, const Tensor& shift, Value* result,
                        Rewriter& rewriter) {
  const Node& node = *layer.node;
  Value* weights = node.input(1);
  Value* bias = node.input(2);
  if (!sole_reader(node.output())) return declined("the output of the ", node.op_type, " is needed too");
  if (bias && !bias->constant()) return declined("the bias is not constant");
  if (must_stay_sparse(bias, rewriter) || (scale && must_stay_sparse(weights, rewriter)))
    return declined("sparse tensors stay sparse");
  if (bias && is_large_and_shared(bias)) return declined("the bias is large, and shared");
  if (const Tensor* column = bias ? bias->constant() : nullptr;
      column && column->count() > 1 && column->shape().back() == 1 && column->count() > most_channels / layer.channels)
    return declined("the bias would broadcast to a large one");
  if (scale) {
    if (!weights->constant()) return declined("the weights are not constant");
    if (is_large_and_shared(weights)) return declined("the weights are large, and shared");
    if (rewriter.options().for_session && weights->constant()->byte_size() > most_session_bytes) return no_match();
  }

  const DataType precise = layer.type == DataType::float64 ? layer.type : DataType::float32;
  const auto apply = [&](std::string_view op_type, const Tensor& a, const Tensor& b) {
    return compute(op_type, {converted(a, precise), converted(b, precise)});
  };
  const float beta = node.is("Gemm") ? ops::GemmParams::of(node).beta : 1;
  Tensor new_bias = bias && beta != 0 ? apply("Mul", *bias->constant(), Tensor::scalar(beta)) : Tensor();
  if (new_bias && scale) new_bias = apply("Mul", new_bias, scale);
  if (shift) new_bias = new_bias ? apply("Add", new_bias, shift) : shift;
  if (new_bias) new_bias = converted(new_bias, layer.type);
  if (scale) {
    const Tensor& old = *weights->constant();
    const Tensor scaled =
        converted(apply("Mul", old.reshaped(layer.view), scale.reshaped(layer.scale_shape)), layer.type);
    if (!is_finite(scaled) || !is_finite(new_bias)) return declined("the new weights would not be finite");
    weights = rewriter.constant(scaled.reshaped(old.shape()), weights->name);
  }

  Node& fused = rebuild(node, {node.input(0), weights}, rewriter);
  if (new_bias) {
    rewriter.set_input(fused, 2, rewriter.constant(new_bias, bias ? bias->name : weights->name + "_bias"));
    rewriter.remove_attribute(fused, "beta");
  } else if (bias) {
    rewriter.set_input(fused, 2, bias);
  }
  supersede(result, fused.output(), rewriter);
  return applied();
}

// A layer, and a constant that an operator combines with each of its channels.
struct ChannelOperand {
  Layer layer;
  std::optional<Tensor> values;

  static std::optional<ChannelOperand> of(const Node& node, const Rewriter& rewriter) {
    const auto operands = ConstantOperand::of(node);
    const std::optional<Layer> layer = operands ? Layer::behind(operands->variable, rewriter) : std::nullopt;
    if (!layer || operands->contents().type() != layer->type) return std::nullopt;
    return ChannelOperand{*layer, layer->per_channel(operands->contents())};
  }
};

constexpr std::string_view not_per_channel = "the constant does not hold one value for each channel";

// A bias is added last, so a first one rounds as the Add did.
Outcome fuse_bias(Node& add, Rewriter& rewriter) {
  const std::optional<ChannelOperand> operand = ChannelOperand::of(add, rewriter);
  if (!operand || operand->layer.node->is("MatMul")) return no_match();
  const Layer& layer = operand->layer;
  if (!operand->values) return declined(not_per_channel);
  if (!rewriter.is_relaxed()) {
    if (layer.node->input(2)) return needs_relaxed("adding two biases first changes the rounding");
    if (!is_full_float(layer.type)) return needs_relaxed(layer.type, " is rounded before the Add");
  }
  return fold_into_layer(layer, {}, add.is("Sub") ? compute("Neg", {*operand->values}) : *operand->values, add.output(),
                         rewriter);
}

Outcome fuse_scale(Node& mul, Rewriter& rewriter) {
  const std::optional<ChannelOperand> operand = ChannelOperand::of(mul, rewriter);
  if (!operand) return no_match();
  if (!operand->values) return declined(not_per_channel);
  const Tensor values = converted(*operand->values, DataType::float64);
  return fold_into_layer(operand->layer, mul.is("Div") ? compute("Reciprocal", {values}) : values, {}, mul.output(),
                         rewriter);
}

Outcome fuse_normalization(Node& normalization, Rewriter& rewriter) {
  const std::optional<Layer> layer = Layer::behind(normalization.input(0), rewriter);
  if (!layer || layer->node->is("MatMul") || layer->channel_axis != 1 || normalization.opset < 7) return no_match();
  const ops::BatchNormParams params = ops::BatchNormParams::of(normalization);
  if (params.is_training || !params.is_per_channel)
    return declined("it does not apply fixed statistics to each channel");
  std::vector<Tensor> operands;
  for (size_t i = 1; i <= 4; ++i) {
    const Tensor* operand = normalization.input(i)->constant();
    if (!operand) return declined("'", normalization.input(i)->name, "' is not constant");
    if (operand->count() != layer->channels) return no_match();
    operands.push_back(*operand);
  }
  const auto [scale, shift] =
      ops::batch_norm_affine(layer->type, operands[0], operands[1], operands[2], operands[3], params.epsilon);
  return fold_into_layer(*layer, scale, shift, normalization.output(), rewriter);
}

}  // namespace

Pass fuse_add_bias_into_conv() {
  return {
      .name = "fuse_add_bias_into_conv",
      .summary =
          "Makes a constant that is added to, or subtracted from, each channel of a Conv, ConvTranspose or Gemm its "
          "bias. It needs `relaxed` if there is a bias already, and for float16 and bfloat16.",
      .roots = {"Add", "Sub"},
      .rewrite = fuse_bias};
}

Pass fuse_mul_into_conv() {
  return {.name = "fuse_mul_into_conv",
          .level = Level::relaxed,
          .summary =
              "Folds a constant factor or divisor for each channel into the constant weights of a Conv, ConvTranspose, "
              "Gemm or MatMul. Large weights that are shared are left alone.",
          .roots = {"Mul", "Div"},
          .rewrite = fuse_scale};
}

Pass fuse_bn_into_conv() {
  return {.name = "fuse_bn_into_conv",
          .level = Level::relaxed,
          .summary =
              "Folds a BatchNormalization with constant statistics into the constant weights of a Conv, ConvTranspose "
              "or Gemm. Large weights that are shared are left alone.",
          .roots = {"BatchNormalization"},
          .rewrite = fuse_normalization};
}

}  // namespace isonnx::passes
