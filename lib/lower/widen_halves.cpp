// An operator on halves computes in float32 and rounds its result. Widening is exact, so the next operator may as well
// read that rounded float32.

#include <unordered_map>
#include <unordered_set>

#include "lib/lower/primitive.hpp"
#include "lib/lower/stages.hpp"

namespace isonnx::lower {
namespace {

using std::size_t;

class Widening {
 public:
  Outcome operator()(Node& node, Lowering& lowering) {
    lowering_ = &lowering;
    if (std::ranges::none_of(node.inputs(), [&](const Value* input) { return is_half_tensor(input); }))
      return is_half_tensor(node.output()) && node.is("Cast") ? round_cast(node) : no_match();
    const steps::Step* step = lowering.step_of(node);
    if (!step) return no_match();
    if (step->definition.widens_halves) return compute_wide(node, *step);
    if (node.is("Cast") && lowering.facts(node.output()).type == DataType::float32) return skip_cast(node);
    return move_wide(node, step->definition);
  }

 private:
  bool is_half_tensor(const Value* value) const {
    if (!value) return false;
    const Facts& facts = lowering_->facts(value);
    return is_half(facts.type) && !facts.is_sequence && !facts.is_optional;
  }

  Facts wide_facts(const Value* value) const {
    return {.type = DataType::float32, .shape = lowering_->facts(value).shape};
  }

  // The float32 value that a half was cast from, if that lost nothing.
  Value* exact_source(const Value* half) const {
    return narrowed_.contains(half) ? half->producer()->input(0) : nullptr;
  }

  Value* wide(Value* half) {
    if (Value* source = exact_source(half)) return source;
    Value*& cast = widened_[half];
    if (!cast || cast->producer()->is_erased() || &cast->graph() != &lowering_->root().graph()) {
      cast = lowering_->add("Cast", {half}, {{"to", DataType::float32}});
      lowering_->set_facts(cast, wide_facts(half));
    }
    return cast;
  }

  // For an output that has become float32: gives its readers the half that they expect.
  void narrow(Value* output, bool needs_rounding) {
    const DataType half = lowering_->facts(output).type;
    Node& node = *output->producer();
    Value* cast = lowering_->add("Cast", {output}, {{"to", half}});
    node.graph().move_node(node, cast->producer());
    lowering_->replace(output, cast);
    lowering_->set_facts(output, wide_facts(output));
    narrowed_.insert(cast);
    if (!needs_rounding) return;
    lowering_->rewriter().insert_before(*cast->producer());
    lowering_->rewriter().set_input(*cast->producer(), 0, add_rounding(output, half, *lowering_));
    lowering_->rewriter().insert_before(node);
  }

  Outcome compute_wide(Node& node, const steps::Step& step) {
    // An output whose type is an attribute stays as it is.
    std::vector<Facts> facts(node.inputs().size());
    std::vector<const Facts*> inputs(facts.size());
    for (size_t i = 0; i < facts.size(); ++i) {
      if (!node.input(i)) continue;
      facts[i] = is_half_tensor(node.input(i)) ? wide_facts(node.input(i)) : lowering_->facts(node.input(i));
      if (facts[i].type == DataType::undefined) return declined("the type of input ", i, " is not known");
      inputs[i] = &facts[i];
    }
    std::vector<Facts> outputs(node.outputs().size());
    try {
      InferContext context(inputs, outputs);
      std::vector<Facts> parts;
      steps::infer(step, context, parts);
    } catch (const Error&) {
      return no_match();
    }
    // Without a type the node is invalid as it stands, and must stay so.
    for (const Value* output : node.outputs())
      if (output && lowering_->facts(output).type == DataType::undefined) return no_match();

    for (size_t i = 0; i < facts.size(); ++i)
      if (is_half_tensor(node.input(i))) lowering_->rewriter().set_input(node, i, wide(node.input(i)));
    for (Value* output : node.outputs())
      if (is_half_tensor(output) && output->is_used() && outputs[output->index()].type == DataType::float32)
        narrow(output, true);
    return applied();
  }

  // An operator that only moves or measures follows its inputs, unless that would widen what is stored narrow.
  Outcome move_wide(Node& node, const OperatorDefinition& definition) {
    if (definition.is_dynamic) return no_match();
    bool gains = false;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* input = node.input(i);
      if (!is_half_tensor(input)) continue;
      const InputUse use = definition.use_of(i);
      const bool is_small_constant = input->constant() && input->constant()->count() <= most_widened_elements;
      if ((use != InputUse::moved && use != InputUse::measured) || (!exact_source(input) && !is_small_constant))
        return no_match();
      gains |= !is_small_constant;
    }
    if (!gains || lowering_->facts(node.output()).type == DataType::undefined) return no_match();
    for (size_t i = 0; i < node.inputs().size(); ++i)
      if (is_half_tensor(node.input(i))) lowering_->rewriter().set_input(node, i, wide(node.input(i)));
    for (Value* output : node.outputs())
      if (is_half_tensor(output) && output->is_used()) narrow(output, false);
    return applied();
  }

  Outcome skip_cast(const Node& cast) {
    Value* source = exact_source(cast.input(0));
    if (!source || !Rewriter::can_forward(cast.output(), source)) return no_match();
    lowering_->rewriter().replace(cast.output(), source);
    return applied();
  }

  Outcome round_cast(Node& cast) {
    if (!lowering_->shape_if(cast.input(0)) || cast.input(0)->constant()) return no_match();
    lowering_->rewriter().set_input(cast, 0,
                                    add_rounding(cast.input(0), lowering_->facts(cast.output()).type, *lowering_));
    narrowed_.insert(cast.output());
    return applied();
  }

  static constexpr std::int64_t most_widened_elements = 1 << 14;

  Lowering* lowering_ = nullptr;
  std::unordered_set<const Value*> narrowed_;
  std::unordered_map<const Value*, Value*> widened_;
};

}  // namespace

Lowering::Rewrite widen_halves(Lowering& /*lowering*/) { return Widening(); }

}  // namespace isonnx::lower
