#include "lib/ops/composite/composite.hpp"

#include <isonnx/cloner.hpp>

#include "lib/ops/base/evaluate.hpp"

namespace isonnx::ops {
namespace {

// The node as one operator. It computes when constants are folded, and where a session could not decide on its parts.
class Composite : public Operator {
 public:
  Composite(const Node& node, Composition composition) : composition_(std::move(composition)) {
    const Facts nothing;
    Cloner cloner;
    std::vector<const Facts*> inputs;
    for (const Value* input : node.inputs()) {
      inputs.push_back(input ? &nothing : nullptr);
      if (input) cloner.map(input, graph_.add_input({}));
    }
    std::vector<Facts> outputs(node.outputs().size());
    Composer composer(node, inputs, outputs);
    composition_(composer);
    require_valid(node.subgraphs().empty(), "the operator takes no graph as an attribute");
    node_ = &cloner.clone(node, graph_);
  }

  void infer(InferContext& context) const override {
    std::vector<const Facts*> inputs(context.input_count());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = context.has_input(i) ? &context.input(i) : nullptr;
    std::vector<Facts> outputs(context.output_count());
    Composer composer(*node_, inputs, outputs);
    composition_(composer);
    context.note_contents_read(composer.contents_read());
    for (size_t i = 0; i < outputs.size(); ++i) context.set_output(i, std::move(outputs[i]));
  }

  void compute(ComputeContext& context) const override {
    std::vector<Facts> facts(context.input_count());
    std::vector<const Facts*> inputs(facts.size());
    for (size_t i = 0; i < facts.size(); ++i)
      if (context.has_input(i)) inputs[i] = &(facts[i] = Facts::of(context.input(i)));
    std::vector<Facts> outputs(context.output_count());
    Composer composer(*node_, inputs, outputs);
    composition_(composer);
    if (!composer.is_decided()) fail(ErrorCode::internal, "the parts depend on more than the inputs' types and shapes");

    std::unordered_map<const Value*, Datum> values;
    for (size_t i = 0; i < facts.size(); ++i)
      if (context.has_input(i)) values[composer[i]] = context.input(i);
    for (const Value& literal : composer.graph().initializers()) values[&literal] = literal.initializer;
    InnerHost host(context.host());
    for (const Node& part : composer.graph().nodes()) run_part(host, part, values);
    for (size_t i = 0; i < outputs.size(); ++i)
      if (composer.result(i)) context.set_output(i, values[composer.result(i)]);
  }

 private:
  static void run_part(Host& host, const Node& part, std::unordered_map<const Value*, Datum>& values) {
    host.check_cancelled();
    std::vector<Datum> arguments;
    for (const Value* input : part.inputs()) arguments.push_back(values[input]);
    try {
      std::vector<Datum> results = evaluate(host, part, arguments);
      for (size_t i = 0; i < results.size(); ++i) values[part.output(i)] = std::move(results[i]);
    } catch (const Error& error) {
      throw error.within("in its " + part.op_type);
    }
  }

  Composition composition_;
  Graph graph_;
  const Node* node_;
};

struct MakeComposite {
  Composition composition;

  std::unique_ptr<Operator> operator()(const Node& node) const {
    return std::make_unique<Composite>(node, composition);
  }
};

}  // namespace

void add_composite(OperatorRegistry& registry, OperatorDefinition definition, Composition composition) {
  definition.make = MakeComposite{std::move(composition)};
  registry.add(std::move(definition));
}

const Composition* composition_of(const OperatorDefinition& definition) {
  const auto* make = definition.make.target<MakeComposite>();
  return make ? &make->composition : nullptr;
}

}  // namespace isonnx::ops
