#include "lib/lower/layout.hpp"

#include <algorithm>

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/tensor/transpose.hpp"

namespace isonnx::lower {
namespace {

// A value with more readers is not searched for an equal Transpose, which keeps lowering linear.
constexpr std::size_t most_uses_searched = 16;

Tensor transposed_constant(const Tensor& constant, const Shape& perm) {
  Shape shape = Shape::filled(perm.size() - constant.rank(), 1);
  shape.append(constant.shape());
  Tensor result = Tensor::allocate(constant.type(), ops::permuted(shape, perm));
  kernels::transpose(kernels::Device(supported_isas().back()), constant.bytes(), result.mutable_bytes(),
                     element_size(constant.type()), shape, perm);
  return constant.type() == DataType::string ? result.clone() : result;
}

// Only one that lowering has added, as those alone are known to lie before the root.
Value* added_transpose(const Value* value, const Shape& perm, const Graph& graph) {
  if (value->uses().size() > most_uses_searched) return nullptr;
  for (const Use& use : value->uses()) {
    const Node& reader = *use.node;
    if (reader.is("Transpose") && reader.attribute("__for_layout") && &reader.graph() == &graph &&
        Shape(reader.get<Attribute::Ints>("perm")) == perm)
      return reader.output();
  }
  return nullptr;
}

}  // namespace

std::optional<TransposedValue> as_transposed(const Value* value, Lowering& lowering) {
  const Node* node = value ? value->produced_by("Transpose") : nullptr;
  if (!node || !lowering.operator_of(*node)) return std::nullopt;
  const std::optional<std::size_t> rank = lowering.facts(node->input(0)).rank();
  if (!rank || rank != lowering.facts(value).rank()) return std::nullopt;
  return TransposedValue{node->input(0), ops::TransposeParams::of(*node).permutation(*rank)};
}

Value* transposed(Value* value, const Shape& perm, Lowering& lowering) {
  if (const Tensor* constant = value->constant()) {
    Tensor& copy = lowering.transposed_copy(*value, perm);
    if (!copy) copy = transposed_constant(*constant, perm);
    return lowering.rewriter().constant(copy);
  }
  if (const std::size_t missing = perm.size() - lowering.facts(value).rank().value_or(0); missing > 0) {
    Attribute::Ints axes(missing);
    std::iota(axes.begin(), axes.end(), 0);
    value = lowering.add("Unsqueeze", {value, lowering.rewriter().constant(Tensor::of(axes))});
  }
  Shape whole = perm;
  if (const std::optional<TransposedValue> inner = as_transposed(value, lowering)) {
    value = inner->source;
    whole = ops::permuted(inner->perm, perm);
  }
  if (std::ranges::is_sorted(whole)) return value;
  if (Value* existing = added_transpose(value, whole, lowering.root().graph())) return existing;
  // The attribute `__for_layout` is only a mark, by which `added_transpose` knows this node.
  return lowering.add("Transpose", {value}, {{"perm", whole}, {"__for_layout", 1}});
}

void restore_layout(Node& node, const Shape& perm, Lowering& lowering) {
  for (Value* output : node.outputs()) {
    if (!output || !output->is_used()) continue;
    Facts physical = {.type = lowering.facts(output).type, .shape = lowering.facts(output).shape};
    if (physical.shape) physical.shape = ops::permuted(*physical.shape, perm);
    Value* restored = lowering.add("Transpose", {output}, {{"perm", ops::inverse(perm)}});
    node.graph().move_node(node, restored->producer());
    lowering.replace(output, restored);
    lowering.set_facts(output, std::move(physical));
  }
}

}  // namespace isonnx::lower
