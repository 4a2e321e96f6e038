#include "lib/verify/taps.hpp"

namespace isonnx::verification {
namespace {

constexpr const char* tap_domain = "isonnx.tap";

std::size_t number_of_tap(const Node& node) { return static_cast<std::size_t>(node.get<std::int64_t>("number")); }

class Watch : public Operator {
 public:
  Watch(const Node& node, const std::vector<Taps::Watcher>* all) : watcher_((*all)[number_of_tap(node)]) {}

  void infer(InferContext& /*context*/) const override {}
  void compute(ComputeContext& context) const override { watcher_(context); }

 private:
  Taps::Watcher watcher_;
};

class Intercept : public Operator {
 public:
  Intercept(const Node& node, const std::vector<Taps::Filter>* all) : filter_((*all)[number_of_tap(node)]) {}

  void infer(InferContext& context) const override { context.set_output_like(0, 0); }
  void compute(ComputeContext& context) const override { context.set_output(0, filter_(context.input(0))); }

 private:
  Taps::Filter filter_;
};

}  // namespace

Node& Taps::add(Node& place, std::string op_type, std::size_t number) {
  Node& tap = place.graph().add_node(std::move(op_type), &place);
  tap.domain = tap_domain;
  tap.opset = 1;
  tap.set_attribute({"number", number});
  return tap;
}

void Taps::watch(Node& place, const std::vector<Value*>& values, Watcher watcher) {
  Node& tap = add(place, "Watch", watchers_.size());
  for (Value* value : values) tap.set_input(tap.inputs().size(), value);
  watchers_.push_back(std::move(watcher));
}

void Taps::intercept(Value& value, Filter filter) {
  Node& tap = add(*value.producer(), "Intercept", filters_.size());
  value.graph().move_node(*value.producer(), &tap);
  Value* filtered = tap.add_output(value.name);
  filtered->declared = value.declared;
  while (value.is_used()) value.uses().back().node->set_input(value.uses().back().index, filtered);
  tap.set_input(0, &value);
  filters_.push_back(std::move(filter));
}

// Both count as random, so that nothing calls them ahead of a run.
Session Taps::session(Model model, SessionOptions options) const {
  OperatorRegistry operators = options.operators ? *options.operators : builtin_operators();
  operators.add<Watch>({.name = "Watch",
                        .domain = tap_domain,
                        .inputs = {0, Arity::any},
                        .outputs = {0},
                        .is_dynamic = true,
                        .is_random = true},
                       &watchers_);
  operators.add<Intercept>({.name = "Intercept", .domain = tap_domain, .is_random = true}, &filters_);
  options.operators = &operators;
  return Session(std::move(model), options);
}

}  // namespace isonnx::verification
