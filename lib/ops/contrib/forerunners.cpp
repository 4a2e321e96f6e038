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
  if (c.wants(1)) fail(ErrorCode::unsupported, "the statistics that serve training are not computed");
  c.give(0, c.op("RMSNormalization", {c[0], c[1]}, c.attributes({"axis", "epsilon", "stash_type"})));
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
  add_composite(registry, {.name = "SimplifiedLayerNormalization", .inputs = {2}, .outputs = {1, 2}},
                compose_simplified_layer_normalization);
}

}  // namespace isonnx::ops
