// Operators that ONNX Runtime had before ONNX did.

#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"

namespace isonnx::ops {
namespace {

// The standard operator of the same name, as it was in `opset`.
Composition like_standard(int opset, std::vector<std::string_view> attribute_names = {}) {
  return [opset, names = std::move(attribute_names)](Composer& c) {
    std::vector<Value*> inputs;
    for (size_t i = 0; i < c.input_count(); ++i) inputs.push_back(c[i]);
    Attributes attributes;
    for (const std::string_view name : names)
      if (const Attribute* attribute = c.node().attribute(name)) attributes.push_back(*attribute);
    c.give(0, c.part(c.node().op_type, std::move(inputs), std::move(attributes), 1, opset).output());
  };
}

void compose_expand_dims(Composer& c) {
  require_type(c, 1, {DataType::int32});
  require_one_element(c, 1);
  const Tensor* known = c.constant(1);
  Value* axes = known ? c.list({read_int(*known)}) : c.cast(c.op("Reshape", {c[1], c.list({1})}), DataType::int64);
  c.give(0, c.op("Unsqueeze", {c[0], axes}));
}

void compose_contrib_range(Composer& c) { c.give(0, c.op("Range", {c[0], c[1], c[2] ? c[2] : c.number(1, c[0])})); }

// The pads may also be one row of a matrix.
void compose_contrib_pad(Composer& c) {
  Value* pads = c.input(1).rank() == 1 ? c[1] : c.op("Reshape", {c[1], c.list({-1})});
  c.give(0, c.op("Pad", {c[0], pads, c[2]}, c.attributes({"mode"})));
}

void compose_simplified_layer_normalization(Composer& c) {
  if (c.wants(1))
    c.give(1,
           inverse_root_mean_square(c, c[0], c.node().get<int64_t>("axis", -1), c.node().get<float>("epsilon", 1e-5F)));
  c.give(0, c.op("RMSNormalization", {c[0], c[1]}, c.attributes({"axis", "epsilon", "stash_type"})));
}

// A single position is that of the first token. Without `rotary_embedding_dim`, the tables tell the size of a head.
void compose_contrib_rotary_embedding(Composer& c) {
  if (c.node().get<int64_t>("is_packed_batching", 0) != 0)
    fail(ErrorCode::unsupported, "is_packed_batching is not supported");
  c.node().accept_attribute("scale");  // the tables have it worked in
  auto heads = c.node().get<int64_t>("num_heads", 0);
  const auto rotated = c.node().get<int64_t>("rotary_embedding_dim", 0);
  Attributes attributes = c.attributes({"interleaved", "rotary_embedding_dim"});
  require_rank(c, 2, 2);
  if (!c.has_shapes() || !c.shape(2)[1].is_number() || c.shape(0).empty() || !c.shape(0).back().is_number())
    return c.give(0, c.undecided(c.type(0)));
  const size_t rank = c.shape(0).size();
  const int64_t pairs = c.shape(2)[1].number();
  require(rank == 3 || rank == 4, "input 0 must have rank 3 or 4, got shape ", c.shape(0));
  require(pairs > 0, "the tables must not be empty");
  if (heads == 0) heads = c.shape(0).back().number() / (2 * pairs);
  if (rank == 3) attributes.emplace_back("num_heads", heads);
  Value* positions = c[1];
  if (c.shape(1).size() < 2) {
    require_one_element(c, 1);
    Value* steps = c.op("Range", {c.list({0}), c.size(c[0], rank - 2), c.list({1})});
    positions = c.op("Unsqueeze", {c.op("Add", {steps, positions}), c.list({0})});
  }
  const auto table = [&](size_t input) {
    return rotated > 0 && rotated / 2 < pairs
               ? c.op("Slice", {c[input], c.list({0}), c.list({rotated / 2}), c.list({1})})
               : c[input];
  };
  c.give(0, c.op("RotaryEmbedding", {c[0], table(2), table(3), positions}, attributes));
}

}  // namespace

void define_forerunners(OperatorRegistry& registry) {
  add_composite(registry, microsoft_operator("QuantizeLinear", {2, 3}), like_standard(21, {"axis"}));
  add_composite(registry, microsoft_operator("DequantizeLinear", {2, 3}), like_standard(21, {"axis"}));
  add_composite(registry, microsoft_operator("GridSample", {2}),
                like_standard(16, {"align_corners", "mode", "padding_mode"}));
  add_composite(registry, microsoft_operator("Trilu", {1, 2}), like_standard(14, {"upper"}));
  add_composite(registry, microsoft_operator("GatherND", {2}), like_standard(13));
  add_composite(registry, microsoft_operator("ExpandDims", {2}), compose_expand_dims);
  add_composite(registry, microsoft_operator("Range", {2, 3}), compose_contrib_range);
  add_composite(registry, microsoft_operator("Pad", {2, 3}), compose_contrib_pad);
  add_composite(registry, microsoft_operator("RotaryEmbedding", {4}), compose_contrib_rotary_embedding);
  add_composite(registry, {.name = "SimplifiedLayerNormalization", .inputs = {2}, .outputs = {1, 2}},
                compose_simplified_layer_normalization);
}

}  // namespace isonnx::ops
