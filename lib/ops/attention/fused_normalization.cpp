// The sums followed by a normalization that ONNX Runtime's transformer optimizer and quantizer write into models.

#include <algorithm>

#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"

namespace isonnx::ops {
namespace {

Attribute epsilon_of(const Composer& c) { return {"epsilon", c.node().get<float>("epsilon", 1e-12F)}; }

// The simplified form divides by the root mean square, and has no shift.
void compose_skip_normalization(Composer& c, bool is_simplified) {
  const bool wants_statistics = !is_simplified && (c.wants(1) || c.wants(2));
  require_type(c, 0, is_floating);
  const DataType type = common_type(c);
  if (c.has_shape(0)) {
    require(!c.shape(0).empty(), "the input must not be a scalar");
    require_broadcasts_to(c, 1, c.shape(0));
    for (const size_t input : {2, 3, 4}) require_shape(c, input, {c.shape(0).back()});
  }
  Value* biased = c.plus(c.widened(c[0]), c.widened(c[is_simplified ? 3 : 4]));
  Value* sum = c.plus(biased, c.widened(c[1]));
  const Node& normalization = c.part(is_simplified ? "RMSNormalization" : "LayerNormalization",
                                     {sum, c.widened(c[2]), is_simplified ? nullptr : c.widened(c[3])}, {epsilon_of(c)},
                                     wants_statistics ? 3 : 1);
  c.give(0, c.cast(normalization.output(), type));
  if (wants_statistics)
    for (const size_t output : {1, 2}) c.give(output, normalization.output(output));
  if (is_simplified && (c.wants(1) || c.wants(2))) {
    Value* inverse = inverse_root_mean_square(c, sum, -1, epsilon_of(c).as<float>());
    c.give(1, c.op("ConstantOfShape", {c.op("Shape", {inverse})}));
    c.give(2, inverse);
  }
  if (c.wants(3)) c.give(3, c.cast(sum, type));
}

// Hands on input 0, whose ids must be rows of a table that has input 1 of them. Gather alone counts negative ones from
// the end. Any further inputs go with the ids, and must have their shape, where Add would broadcast.
class CheckIds : public Operator {
 public:
  explicit CheckIds(const Node& node) : kind_(node.get<std::string>("kind")) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::int32});
    context.set_output_like(0, 0);
    for (size_t input = 2; input < context.input_count(); ++input)
      if (context.has_shape(0) && context.has_shape(input))
        require(std::ranges::equal(context.shape(input), context.shape(0), may_equal), "the segment ids and the mask",
                " must have the shape of the ", kind_, " ids, ", context.shape(0), ", got ", context.shape(input));
  }

  void compute(ComputeContext& context) const override {
    const int64_t rows = read_int(context.input(1));
    for (const std::int32_t id : context.input(0).values<std::int32_t>())
      require(id >= 0 && id < rows, kind_, " id ", id, " is out of range for a table of ", rows, " rows");
    context.set_output(0, context.input(0));
  }

 private:
  std::string kind_;
};

// The first inputs of both forms of EmbedLayerNormalization.
struct Embedding {
  enum Input : size_t { words, segments, word_table, position_table, segment_table, gamma, beta, mask };

  /// The numbers that some elements of an input stand for.
  using Decode = FunctionRef<Value*(size_t input, Value* elements)>;

  static void check(const Composer& c) {
    require_inputs(c, {word_table, position_table, gamma, beta});
    require_valid(c.has_input(segments) == c.has_input(segment_table), "segment ids and their embedding go together");
    for (const size_t input : {words, segments, mask}) require_type(c, input, {DataType::int32});
    require_rank(c, words, 2);
    require_rank(c, word_table, 2);
    const Dim width = c.has_shape(word_table) ? c.shape(word_table)[1] : Dim();
    for (const size_t input : {position_table, segment_table}) require_shape(c, input, {Dim(), width});
    for (const size_t input : {gamma, beta}) require_shape(c, input, {width});
  }

  /// Without `positions`, the tokens are numbered from 0.
  static void compose(Composer& c, Value* positions, DataType type, Decode decode) {
    const auto look_up = [&](size_t table, Value* ids, const char* kind) {
      std::vector<Value*> inputs = {ids, c.size(c[table], 0)};
      if (table == word_table) inputs.insert(inputs.end(), {c[segments], c[mask]});
      Value* rows = c.op("isonnx.CheckIds", std::move(inputs), {{"kind", kind}});
      return decode(table, c.op("Gather", {c[table], rows}));
    };
    if (!positions) positions = c.cast(c.op("Range", {c.list({0}), c.size(c[words], 1), c.list({1})}), DataType::int32);
    Value* sum = look_up(word_table, c[words], "token");
    sum = c.plus(sum, look_up(position_table, positions, "position"));
    if (c[segments]) sum = c.plus(sum, look_up(segment_table, c[segments], "segment"));
    Value* y = c.op("LayerNormalization", {sum, decode(gamma, c[gamma]), decode(beta, c[beta])}, {epsilon_of(c)});
    c.give(0, c.cast(y, type));
    if (c.wants(1)) c.give(1, count_unmasked(c));
    if (c.wants(2)) c.give(2, c.cast(sum, type));
  }

  static Value* count_unmasked(Composer& c) {
    if (!c[mask]) return c.op("ConstantOfShape", {c.size(c[words], 0)}, {{"value", Tensor::of<std::int32_t>({0})}});
    Value* ones = c.cast(c.op("Equal", {c[mask], c.literal(Tensor::scalar<std::int32_t>(1))}), DataType::int32);
    return c.op("ReduceSum", {ones, c.list({1})}, {{"keepdims", 0}});
  }
};

void compose_embedding(Composer& c) {
  constexpr size_t positions = 8;
  // It tells shape inference whether the second output is there, which the node does too.
  const auto mask_kind = c.node().get<int64_t>("mask_index_type", 1);
  require_valid(mask_kind == 0 || mask_kind == 1, "attribute 'mask_index_type' must be 0 or 1, got ", mask_kind);
  Embedding::check(c);
  require_type(c, Embedding::word_table, is_floating);
  require_broadcasts_to(c, positions, c.input(Embedding::words).shape.value_or(Dims(2)));
  Embedding::compose(c, c[positions], common_type(c, Embedding::word_table, Embedding::beta + 1),
                     [&](size_t /*input*/, Value* elements) { return c.widened(elements); });
}

// The five inputs from the word table on are bytes. Their five scales follow the mask, and then their zero points.
void compose_quantized_embedding(Composer& c) {
  Embedding::check(c);
  Embedding::compose(c, nullptr, DataType::float32, [&](size_t input, Value* elements) {
    const size_t scale = Embedding::mask + 1 + input - Embedding::word_table;
    const size_t zero_point = scale + 5;
    require_inputs(c, {scale, zero_point});
    require_type(c, scale, {DataType::float32});
    for (const size_t parameter : {scale, zero_point}) require_one_element(c, parameter);
    return c.op("DequantizeLinear", {elements, c[scale], c[zero_point]});
  });
}

}  // namespace

void define_fused_normalization(OperatorRegistry& registry) {
  add_composite(registry, microsoft_operator("SkipLayerNormalization", {3, 5}, {1, 4}),
                [](Composer& c) { compose_skip_normalization(c, false); });
  add_composite(registry, microsoft_operator("SkipSimplifiedLayerNormalization", {3, 4}, {1, 4}),
                [](Composer& c) { compose_skip_normalization(c, true); });
  add_composite(registry, microsoft_operator("EmbedLayerNormalization", {1, 9}, {1, 3}), compose_embedding);
  add_composite(registry, microsoft_operator("QEmbedLayerNormalization", {1, 18}, {1, 2}), compose_quantized_embedding);
  registry.add<CheckIds>({.name = "CheckIds", .domain = "isonnx", .inputs = {2, 4}});
}

}  // namespace isonnx::ops
