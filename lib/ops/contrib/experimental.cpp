// The experimental operators that left ONNX in opset 10, and that ONNX Runtime still runs.

#include <algorithm>

#include "lib/ops/catalog.hpp"
#include "lib/ops/composite/composite.hpp"

namespace isonnx::ops {
namespace {

// A function of one floating-point input, rounded to its type once.
Composition real_function(Value* (*compose)(Composer&, Value* x)) {
  return [compose](Composer& c) {
    require_type(c, 0, is_floating);
    c.give(0, c.cast(compose(c, c.widened(c[0])), c.type(0)));
  };
}

Value* affine_of(Composer& c, Value* x) {
  return c.plus(c.times(x, c.node().get<float>("alpha", 1)), c.number(c.node().get<float>("beta", 0), x));
}

Value* scale_of(Composer& c, Value* x) { return c.times(x, c.node().get<float>("scale", 1)); }

Value* stretched(Composer& c, std::string_view op_type, Value* x) {
  return c.times(c.op(op_type, {c.times(x, c.node().get<float>("beta"))}), c.node().get<float>("alpha"));
}

Value* scaled_tanh_of(Composer& c, Value* x) { return stretched(c, "Tanh", x); }
Value* parametric_softplus_of(Composer& c, Value* x) { return stretched(c, "Softplus", x); }

Value* scaled_image_of(Composer& c, Value* x) {
  const auto bias = c.node().get<Attribute::Floats>("bias", {});
  require_shape(c, 0, {Dim(), bias.empty() ? Dim() : Dim(bias.size()), Dim(), Dim()});
  if (bias.empty()) return scale_of(c, x);
  return c.plus(scale_of(c, x), c.cast(c.literal(Tensor::of(bias, {std::ssize(bias), 1, 1})), c.facts(x).type));
}

// The border is left, top, right and bottom. `scale` is the height and the width to keep, in place of the last two.
// Unlike Slice, Pad and Gather refuse an image that is too small.
void compose_crop(Composer& c) {
  const auto& border = c.node().get<Attribute::Ints>("border");
  const auto kept = c.node().get<Attribute::Ints>("scale", {});
  const auto is_size = [](int64_t size) { return size >= 0 && size <= INT64_MAX / 2; };
  require_valid(border.size() == 4 && std::ranges::all_of(border, is_size), "'border' must be four sizes, got ",
                border);
  require_valid((kept.empty() || kept.size() == 2) && std::ranges::all_of(kept, is_size),
                "'scale' must be a height and a width, got ", kept);
  require_rank(c, 0, 4);
  if (kept.empty())
    return c.give(0, c.op("Pad", {c[0], c.list({0, 0, -border[1], -border[0], 0, 0, -border[3], -border[2]})}));
  const auto keep = [&](Value* x, int64_t axis, int64_t first, int64_t count) {
    Value* places = c.op("Range", {c.list({first}), c.list({first + count}), c.list({1})});
    return c.op("Gather", {x, places}, {{"axis", axis}});
  };
  c.give(0, keep(keep(c[0], 2, border[1], kept[0]), 3, border[0], kept[1]));
}

void compose_dynamic_slice(Composer& c) { c.give(0, c.op("Slice", {c[0], c[1], c[2], c[3]})); }

}  // namespace

void define_experimental(OperatorRegistry& registry) {
  add_composite(registry, {.name = "Affine"}, real_function(affine_of));
  add_composite(registry, {.name = "Scale"}, real_function(scale_of));
  add_composite(registry, {.name = "ScaledTanh"}, real_function(scaled_tanh_of));
  add_composite(registry, {.name = "ParametricSoftplus"}, real_function(parametric_softplus_of));
  add_composite(registry, {.name = "ImageScaler"}, real_function(scaled_image_of));
  add_composite(registry, {.name = "Crop"}, compose_crop);
  add_composite(registry, {.name = "DynamicSlice", .inputs = {3, 4}}, compose_dynamic_slice);
}

}  // namespace isonnx::ops
