#include <isonnx/evaluation.hpp>

#include "lib/ops/math/cast.hpp"
#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

Outcome drop_cast(Node& cast, Rewriter& rewriter) {
  if (rewriter.facts(cast.input(0)).type != ops::CastParams::of(cast).to) return no_match();
  rewriter.replace(cast.output(), cast.input(0));
  return applied();
}

// A cast rounds once, so its result depends on the number alone, with one exception: out of an integer type's range,
// an integer wraps round and a float saturates.
Outcome skip_middle_type(Node& second, Rewriter& rewriter) {
  const Node* first = second.input(0)->produced_by("Cast");
  if (!first) return no_match();
  Value* x = first->input(0);
  const DataType from = rewriter.facts(x).type;
  const DataType middle = ops::CastParams::of(*first).to;
  const DataType to = ops::CastParams::of(second).to;
  if (!is_ordinary_number(from) || !is_ordinary_number(middle) || !is_ordinary_number(to))
    return declined("a type is unknown, or no ordinary number");

  const bool keeps_low_bits =
      is_integer(from) && is_integer(middle) && is_integer(to) && bit_width(to) <= bit_width(middle);
  if (!keeps_low_bits && !is_lossless_cast(rewriter.facts(x).type, rewriter.range(x), middle))
    return declined("the cast to ", middle, " may change values");
  if (!is_floating(from) && is_floating(middle) && is_integer(to) &&
      !is_lossless_cast(rewriter.facts(x).type, rewriter.range(x), to))
    return declined("the cast from ", middle, " saturates, where one from ", from, " would wrap round");

  if (from == to) {
    rewriter.replace(second.output(), x);
  } else {
    rewriter.set_input(second, 0, x);
  }
  return applied();
}

Outcome name_target_type(Node& cast_like, Rewriter& rewriter) {
  const DataType type = rewriter.facts(cast_like.input(1)).type;
  if (type == DataType::undefined) return declined("the target type is unknown");
  rewriter.set_op_type(cast_like, "Cast");
  rewriter.set_attribute(cast_like, {"to", type});
  rewriter.set_inputs(cast_like, {cast_like.input(0)});
  return applied();
}

}  // namespace

Pass eliminate_nop_cast() {
  return {.name = "eliminate_nop_cast",
          .summary = "Removes a Cast to the type that its input has.",
          .roots = {"Cast"},
          .rewrite = drop_cast};
}

Pass fuse_consecutive_casts() {
  return {.name = "fuse_consecutive_casts",
          .summary =
              "Skips the first of two Casts if it keeps every value, or all the bits of an integer that the second "
              "keeps.",
          .roots = {"Cast"},
          .rewrite = skip_middle_type};
}

Pass replace_castlike_with_cast() {
  return {.name = "replace_castlike_with_cast",
          .summary = "Turns CastLike into Cast where the target type is known.",
          .roots = {"CastLike"},
          .rewrite = name_target_type};
}

}  // namespace isonnx::passes
