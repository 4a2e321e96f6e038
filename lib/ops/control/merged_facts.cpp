#include "lib/ops/control/merged_facts.hpp"

#include <algorithm>

namespace isonnx::ops {
namespace {

std::optional<Dims> shared_dims(const std::optional<Dims>& a, const std::optional<Dims>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Dims dims = *a;
  for (std::size_t i = 0; i < dims.size(); ++i)
    if (dims[i] != (*b)[i]) dims[i] = Dim();
  return dims;
}

// Merging only ever loses facts, so a count tells whether it has changed any.
std::ptrdiff_t knowledge(const Facts& facts) {
  const std::ptrdiff_t of_type = facts.type != DataType::undefined ? 1 : 0;
  if (!facts.shape) return of_type;
  return of_type + 1 + std::ssize(*facts.shape) - std::ranges::count_if(*facts.shape, &Dim::is_unknown);
}

// Each attempt infers the loops inside the body anew, so deep in a nest the attempts would multiply without bound.
int attempts_for(const Node& loop) {
  int enclosing = 0;
  for (const Node* owner = loop.graph().owner(); owner; owner = owner->graph().owner()) enclosing += !owner->is("If");
  return enclosing < 2 ? 4 : 0;
}

}  // namespace

Facts either(const Facts& a, const Facts& b) {
  if (a.is_sequence != b.is_sequence) return {};
  Facts facts{.type = a.type == b.type ? a.type : DataType::undefined,
              .shape = shared_dims(a.shape, b.shape),
              .is_sequence = a.is_sequence,
              .is_optional = a.is_optional || b.is_optional};
  if (a.key_type == b.key_type && a.mapped_type == b.mapped_type) {
    facts.key_type = a.key_type;
    facts.mapped_type = a.mapped_type;
  }
  if (a.constant && a.constant == b.constant) facts.constant = a.constant;
  if (a.type == b.type && facts.fixed_shape()) facts.elements = shared_dims(a.elements, b.elements);
  return facts;
}

Facts without_contents(Facts facts) {
  facts.constant = {};
  facts.elements.reset();
  return facts;
}

CarriedInference::CarriedInference(const Node& loop, std::size_t first_input, std::size_t first_output,
                                   std::size_t carried)
    : first_input_(first_input),
      first_output_(first_output),
      carried_(carried),
      attempts_(attempts_for(loop)),
      carries_optionals_(loop.is("Loop")),
      declared_types_(carried, DataType::undefined) {
  const Graph* body = loop.subgraph("body");
  for (std::size_t i = 0; body && i < carried && first_input + i < body->inputs().size(); ++i)
    declared_types_[i] = Facts::of(body->inputs()[first_input + i]->declared).type;
}

// A run checks that a carried value keeps its type, but past an empty optional it knows only the declared one.
bool CarriedInference::may_change_type(std::size_t index, const Facts& facts) const {
  return carries_optionals_ && facts.type != declared_types_[index];
}

std::vector<Facts> CarriedInference::operator()(const InferContext& context, std::vector<Facts>& inputs) const {
  const std::span<Facts> carried = std::span(inputs).subspan(first_input_, carried_);
  for (Facts& facts : carried) facts = without_contents(std::move(facts));
  for (int attempt = 0; attempt < attempts_; ++attempt) {
    std::vector<Facts> outputs = context.infer_subgraph("body", inputs);
    bool is_stable = true;
    for (std::size_t i = 0; i < carried_; ++i) {
      const std::ptrdiff_t before = knowledge(carried[i]);
      if (carried[i].type != outputs[first_output_ + i].type && may_change_type(i, carried[i]))
        carried[i].type = DataType::undefined;
      carried[i].shape = shared_dims(carried[i].shape, outputs[first_output_ + i].shape);
      is_stable &= knowledge(carried[i]) == before;
    }
    if (is_stable) return outputs;
  }
  for (std::size_t i = 0; i < carried_; ++i) {
    carried[i].shape.reset();
    if (may_change_type(i, carried[i])) carried[i].type = DataType::undefined;
  }
  return context.infer_subgraph("body", inputs);
}

}  // namespace isonnx::ops
