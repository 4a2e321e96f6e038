#include <isonnx/inference.hpp>
#include <unordered_map>

namespace isonnx {
namespace {

class ShapeAnalysis : public Analysis {
 public:
  ShapeAnalysis(const Model& model, const OperatorRegistry& operators) : operators_(operators) {
    for_each_node(*model.graph, [this](const Node& node) { infer(node); });
  }

  const Facts& facts(const Value& value) override {
    if (const auto found = known_.find(&value); found != known_.end()) return found->second;
    if (value.constant()) return known_[&value] = Facts::of(*value.constant());
    if (value.is_graph_input() && !value.graph().owner()) return known_[&value] = Facts::of(value.declared);
    if (value.producer()) infer(*value.producer());
    return known_[&value];
  }

  bool refresh(const Node& node) override {
    infer(node);
    return false;
  }

  void forget(const Value& value) override { known_.erase(&value); }

 private:
  void infer(const Node& node) {
    std::vector<const Facts*> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(input ? &facts(*input) : nullptr);
    std::vector<Facts> outputs(node.outputs().size());
    try {
      InferContext context(inputs, outputs);
      operators_.instantiate(node)->infer(context);
    } catch (const Error&) {
      outputs.assign(outputs.size(), {});
    }
    for (std::size_t i = 0; i < outputs.size(); ++i)
      if (node.output(i)) known_[node.output(i)] = std::move(outputs[i]);
  }

  const OperatorRegistry& operators_;
  std::unordered_map<const Value*, Facts> known_;
};

}  // namespace

std::unique_ptr<Analysis> make_analysis(const Model& model, const OperatorRegistry& operators) {
  return std::make_unique<ShapeAnalysis>(model, operators);
}

}  // namespace isonnx
