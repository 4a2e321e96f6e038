// The sums followed by a normalization that ONNX Runtime's transformer optimizer writes into models.

#include <algorithm>

#include "lib/ops/attention/heads.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/evaluate.hpp"

namespace isonnx::ops {
namespace {

constexpr float default_epsilon = 1e-12F;

Tensor input_or_nothing(const ComputeContext& context, size_t index) {
  return context.has_input(index) ? context.input(index) : Tensor();
}

// Statistics are taken in the type of the data, which is float32 or wider by now.
Attributes normalization_attributes(const Tensor& x, float epsilon) {
  return {{"epsilon", epsilon}, {"stash_type", x.type()}};
}

// The simplified form divides by the root mean square, and has no shift.
class SkipLayerNormalization : public Operator {
 public:
  SkipLayerNormalization(const Node& node, bool is_simplified)
      : epsilon_(node.get<float>("epsilon", default_epsilon)), is_simplified_(is_simplified) {
    if (is_simplified && (node.output(1) || node.output(2)))
      fail(ErrorCode::unsupported, "the statistics that serve training are not computed");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    const DataType type = common_type(context);
    std::optional<Dims> statistics = context.input(0).shape;
    if (statistics) {
      require(!statistics->empty(), "the input must not be a scalar");
      require_broadcasts_to(context, 1, *statistics);
      for (const size_t input : {2, 3, 4}) require_shape(context, input, {statistics->back()});
      statistics->back() = 1;
    }
    for (const size_t output : {0, 3}) context.set_output(output, type, context.input(0).shape);
    for (const size_t output : {1, 2}) context.set_output(output, DataType::float32, statistics);
  }

  void compute(ComputeContext& context) const override {
    const Eager op(context);
    const Tensor biased = add_biases(context, context.input(0), input_or_nothing(context, is_simplified_ ? 3 : 4));
    const Tensor sum = op("Add", {biased, context.input(1)});
    if (context.has_output(3)) context.set_output(3, sum);
    const Attributes attributes = normalization_attributes(sum, epsilon_);
    if (is_simplified_) return context.set_output(0, op("RMSNormalization", {sum, context.input(2)}, attributes));
    const std::vector<Tensor> results =
        op.outputs("LayerNormalization", {sum, context.input(2), input_or_nothing(context, 3)}, attributes,
                   context.has_output(1) || context.has_output(2) ? 3 : 1);
    context.set_output(0, results[0]);
    for (size_t i = 1; i < results.size(); ++i)
      context.set_output(i, converted(context, results[i], DataType::float32));
  }

 private:
  float epsilon_;
  bool is_simplified_;
};

class EmbedLayerNormalization : public Operator {
 public:
  explicit EmbedLayerNormalization(const Node& node) : epsilon_(node.get<float>("epsilon", default_epsilon)) {
    for (const size_t input : {word_table, position_table, gamma, beta})
      require_valid(node.input(input) != nullptr, "input ", input, " may not be omitted");
    require_valid(!node.input(segments) == !node.input(segment_table), "segment ids and their embedding go together");
  }

  void infer(InferContext& context) const override {
    for (const size_t input : {words, segments, mask, positions}) require_type(context, input, {DataType::int32});
    require_type(context, word_table, is_floating);
    require_rank(context, words, 2);
    require_rank(context, word_table, 2);
    const Dims tokens = context.input(words).shape.value_or(Dims(2));
    const Dim width = context.has_shape(word_table) ? context.shape(word_table)[1] : Dim();
    for (const size_t input : {segments, mask}) require_shape(context, input, tokens);
    for (const size_t input : {position_table, segment_table}) require_shape(context, input, {Dim(), width});
    for (const size_t input : {gamma, beta}) require_shape(context, input, {width});
    require_broadcasts_to(context, positions, tokens);
    const DataType type = common_type(context, word_table, beta + 1);
    for (const size_t output : {0, 2}) context.set_output(output, type, Dims{tokens[0], tokens[1], width});
    context.set_output(1, DataType::int32, Dims{tokens[0]});
  }

  void compute(ComputeContext& context) const override {
    const Eager op(context);
    const Tensor& ids = context.input(words);
    const auto look_up = [&](size_t table, const Tensor& rows) { return op("Gather", {context.input(table), rows}); };
    const Tensor places =
        context.has_input(positions)
            ? context.input(positions)
            : op("Range", {Tensor::scalar<int64_t>(0), Tensor::scalar(ids.shape()[1]), Tensor::scalar<int64_t>(1)});
    Tensor sum = op("Add", {look_up(word_table, ids), look_up(position_table, places)});
    if (context.has_input(segments)) sum = op("Add", {sum, look_up(segment_table, context.input(segments))});
    context.set_output(0, op("LayerNormalization", {sum, context.input(gamma), context.input(beta)},
                             normalization_attributes(sum, epsilon_)));
    if (context.has_output(1)) count_unmasked(context);
    if (context.has_output(2)) context.set_output(2, sum);
  }

 private:
  enum Input : size_t { words, segments, word_table, position_table, segment_table, gamma, beta, mask, positions };

  static void count_unmasked(ComputeContext& context) {
    const Shape& tokens = context.input(words).shape();
    auto* counts = context.output(1).mutable_data<std::int32_t>();
    std::fill_n(counts, tokens[0], 0);
    for (int64_t sample = 0; context.has_input(mask) && sample < tokens[0]; ++sample) {
      const std::int32_t* row = context.input(mask).data<std::int32_t>() + sample * tokens[1];
      counts[sample] = static_cast<std::int32_t>(std::count(row, row + tokens[1], 1));
    }
  }

  float epsilon_;
};

}  // namespace

void define_fused_normalization(OperatorRegistry& registry) {
  const auto fused = [](const char* name, Arity inputs, Arity outputs) {
    return OperatorDefinition{
        .name = name, .domain = "com.microsoft", .inputs = inputs, .outputs = outputs, .widens_halves = true};
  };
  registry.add<SkipLayerNormalization>(fused("SkipLayerNormalization", {3, 5}, {1, 4}), false);
  registry.add<SkipLayerNormalization>(fused("SkipSimplifiedLayerNormalization", {3, 4}, {1, 4}), true);
  registry.add<EmbedLayerNormalization>(fused("EmbedLayerNormalization", {1, 9}, {1, 3}));
}

}  // namespace isonnx::ops
