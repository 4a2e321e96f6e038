#include <cmath>

#include "lib/ops/base/ranges.hpp"
#include "lib/ops/math/cast.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

// One link of a chain: its variable operand is scaled or shifted by a constant.
struct Step {
  const Node* node;
  ConstantOperand operands;

  static std::optional<Step> behind(const Value* value) {
    const Node* node = value->producer();
    if (!node || !(node->is("Add") || node->is("Sub") || node->is("Mul") || node->is("Div"))) return std::nullopt;
    const auto operands = ConstantOperand::of(*node);
    if (!operands || (node->is("Div") && !is_floating(operands->contents().type()))) return std::nullopt;
    return Step{node, *operands};
  }

  std::optional<Step> previous() const {
    return sole_reader(operands.variable) ? behind(operands.variable) : std::nullopt;
  }
  bool is_shift() const { return node->is("Add") || node->is("Sub"); }
};

// The first link of a chain is at the front. Two links of one kind become one, and any three become two.
std::vector<Step> reducible_chain(const Node& root) {
  const std::optional<Step> last = Step::behind(root.output());
  const std::optional<Step> middle = last ? last->previous() : std::nullopt;
  if (!middle) return {};
  if (middle->is_shift() == last->is_shift()) return {*middle, *last};
  const std::optional<Step> first = middle->previous();
  return first ? std::vector{*first, *middle, *last} : std::vector<Step>();
}

// Whether the constants broadcast to no more elements than the largest of them has.
bool stays_small(const std::vector<Step>& chain) {
  const Tensor* largest = &chain[0].operands.contents();
  for (const Step& step : chain)
    if (step.operands.contents().count() > largest->count()) largest = &step.operands.contents();
  return largest->count() > 0 && std::ranges::all_of(chain, [&](const Step& step) {
           const Shape& shape = step.operands.contents().shape();
           for (std::size_t back = 1; back <= shape.size(); ++back) {
             const std::int64_t size = shape[shape.size() - back];
             if (size != 1 && (back > largest->rank() || size != largest->shape()[largest->rank() - back]))
               return false;
           }
           return true;
         });
}

double largest_magnitude(const Tensor& tensor) {
  const Range range = range_of(tensor);
  return std::max(-range.low, range.high);
}

// `x * scale + shift`, where either may be absent.
struct Affine {
  Tensor scale;
  Tensor shift;
  double largest_shift = 0;

  void append(const Step& step, DataType type) {
    const Tensor operand = converted(step.operands.contents(), type);
    const std::string& op_type = step.node->op_type;
    if (!step.is_shift()) scale = compute(op_type, {scale ? scale : filled(type, {}, 1), operand});
    if (step.is_shift() || shift) shift = compute(op_type, {shift ? shift : filled(type, {}, 0), operand});
    if (step.is_shift()) largest_shift = std::max(largest_shift, largest_magnitude(shift));
  }
};

bool loses_scale(const Tensor& rounded, const Tensor& precise) {
  const Tensor widened = converted(rounded, DataType::float64);
  return !std::ranges::equal(widened.values<double>(), precise.values<double>(),
                             [](double a, double b) { return std::abs(a - b) <= std::abs(b) / 128; });
}

// Exporters work out sizes this way.
bool is_cut_to_whole_numbers(const Value* value) {
  return std::ranges::any_of(value->uses(), [](const Use& use) {
    const Node& reader = *use.node;
    return reader.is("Floor") || reader.is("Ceil") ||
           (reader.is("Cast") && !is_floating(ops::CastParams::of(reader).to));
  });
}

Outcome shorten_chain(Node& root, Rewriter& rewriter) {
  const std::vector<Step> chain = reducible_chain(root);
  const DataType type = chain.empty() ? DataType::undefined : rewriter.facts(root.output()).type;
  if (type == DataType::undefined) return no_match();
  if (!stays_small(chain)) return declined("the constants would broadcast to a larger one");
  if (std::ranges::any_of(chain, [](const Step& step) { return is_large_and_shared(step.operands.constant); }))
    return declined("a constant is large, and shared");
  if (std::ranges::any_of(chain, [&](const Step& step) { return must_stay_sparse(step.operands.constant, rewriter); }))
    return declined("sparse tensors stay sparse");
  if (is_floating(type) && is_cut_to_whole_numbers(root.output()))
    return declined("the result is cut to a whole number, which the least error can change");
  // Integers wrap round, so they obey the laws of a ring.
  if (is_floating(type) && !rewriter.is_relaxed()) return needs_relaxed("merging the constants changes the rounding");

  Affine affine;
  for (const Step& step : chain) affine.append(step, is_floating(type) ? DataType::float64 : type);
  const Tensor scale = affine.scale ? converted(affine.scale, type) : Tensor();
  const Tensor shift = affine.shift ? converted(affine.shift, type) : Tensor();
  if (is_floating(type)) {
    if (!is_finite(shift) || !is_finite(scale) || (scale && loses_scale(scale, affine.scale)))
      return declined("the merged constant overflows or underflows");
    if (affine.largest_shift > 256 * (1 + (scale ? 0 : largest_magnitude(shift))))
      return declined("a large constant may cancel, which loses digits or is a way to round on purpose");
  }

  Value* result = chain[0].operands.variable;
  if (scale) result = rewriter.op("Mul", {result, rewriter.constant(scale)});
  if (shift) result = rewriter.op("Add", {result, rewriter.constant(shift)});
  supersede(root.output(), result, rewriter);
  return applied();
}

}  // namespace

Pass fuse_consecutive_scale_shift() {
  return {.name = "fuse_consecutive_scale_shift",
          .summary =
              "Shortens a chain of Add, Sub, Mul and Div by constants to at most one Mul and one Add. Floats need "
              "`relaxed`, and are left alone where the constants overflow, underflow or cancel, or the result is cut "
              "to a whole number.",
          .roots = {"Add", "Sub", "Mul", "Div"},
          .rewrite = shorten_chain};
}

}  // namespace isonnx::passes
