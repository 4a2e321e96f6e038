#include <algorithm>

#include "lib/ops/catalog.hpp"
#include "lib/ops/control/body.hpp"
#include "lib/ops/control/merged_facts.hpp"
#include "lib/ops/control/slices.hpp"

namespace isonnx::ops {
namespace {

class If : public Operator {
 public:
  explicit If(const Node& node) {
    for (const bool condition : {true, false}) checked_subgraph(node, branch(condition), 0, node.outputs().size());
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::boolean});
    const Tensor* condition = context.constant(0);
    std::vector<Facts> outputs = context.infer_subgraph(branch(!condition || read_condition(*condition)), {});
    if (!condition) std::ranges::transform(outputs, context.infer_subgraph(branch(false), {}), outputs.begin(), either);
    for (size_t i = 0; i < outputs.size(); ++i) context.set_output(i, std::move(outputs[i]));
  }

  void compute(ComputeContext& context) const override {
    std::vector<Datum> outputs = context.host().run_subgraph(branch(read_condition(context.input(0))), {}, 0);
    for (size_t i = 0; i < outputs.size(); ++i) context.set_output(i, std::move(outputs[i]));
  }

 private:
  static std::string_view branch(bool condition) { return condition ? "then_branch" : "else_branch"; }
};

// Whether a Loop's body hands on the condition that it was given, which is true whenever it runs.
bool passes_condition_on(const Graph& body) {
  const Value* condition = body.outputs()[0];
  while (const Node* copy = condition ? condition->produced_by("Identity") : nullptr) condition = copy->input(0);
  return condition == body.inputs()[1];
}

// A Loop's body gets its counter and its first condition in the shape that it declares, as in ONNX Runtime.
std::optional<Shape> shape_of_single(const Value& input) {
  if (!input.declared.shape || input.declared.shape->size() > 1) return std::nullopt;
  return Shape::filled(input.declared.shape->size(), 1);
}

// The node's inputs are the trip count, the condition and the carried values. The body's are the iteration number,
// the condition and the carried values, and its outputs the condition, the carried values and the scan outputs.
class Loop : public Operator {
 public:
  explicit Loop(const Node& node)
      : carried_(std::max<size_t>(node.inputs().size(), 2) - 2), infer_body_(node, 1, 0, 1 + carried_) {
    require_valid(node.outputs().size() >= carried_, "expected an output for each of the ", carried_,
                  " loop-carried values, got ", node.outputs().size());
    const Graph& body = checked_subgraph(node, "body", 2 + carried_, 1 + node.outputs().size());
    for (size_t i = 1 + carried_; i < body.outputs().size(); ++i) stacked_.emplace_back(*body.outputs()[i]);
    counter_shape_ = shape_of_single(*body.inputs()[0]).value_or(Shape());
    condition_shape_ = shape_of_single(*body.inputs()[1]);
    passes_condition_on_ = passes_condition_on(body);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::int64});
    require_type(context, 1, {DataType::boolean});
    std::vector<Facts> inputs = {{.type = DataType::int64, .shape = to_dims(counter_shape_)},
                                 context.has_input(1) ? context.input(1) : Facts::of(Tensor::scalar(true))};
    if (condition_shape_) inputs[1] = {.type = DataType::boolean, .shape = to_dims(*condition_shape_)};
    for (size_t i = 0; i < carried_; ++i) inputs.push_back(context.input(2 + i));
    const std::vector<Facts> outputs = infer_body_(context, inputs);

    for (size_t i = 0; i < carried_; ++i) {
      Facts last = std::move(inputs[2 + i]);
      if (outputs[1 + i].type != DataType::undefined) last.is_optional = outputs[1 + i].is_optional;
      context.set_output(i, std::move(last));
    }
    const bool goes_on = passes_condition_on_ || (outputs[0].constant && read_condition(outputs[0].constant));
    const std::optional<Dims> limit = goes_on && !context.has_input(1) ? context.elements(0) : std::nullopt;
    const Dim trips = limit && limit->size() == 1 ? max(limit->front(), 0) : Dim();
    for (size_t i = 0; i < stacked_.size(); ++i)
      context.set_output(carried_ + i, stacked_[i].infer(outputs[1 + carried_ + i], trips));
  }

  void compute(ComputeContext& context) const override {
    constexpr int64_t first_capacity = 16;
    Host& host = context.host();
    const int64_t limit = context.has_input(0) ? read_int(context.input(0)) : std::numeric_limits<int64_t>::max();
    const Tensor condition = context.has_input(1) ? context.input(1) : Tensor::scalar(true);
    std::vector<Datum> inputs = {
        Datum(), condition_shape_ && condition.count() == 1 ? condition.reshaped(*condition_shape_) : condition};
    for (size_t i = 0; i < carried_; ++i) inputs.push_back(context.datum(2 + i));
    std::vector<Stack> stacks;
    for (const StackedOutput& output : stacked_)
      stacks.emplace_back(host, output, std::clamp<int64_t>(limit, 0, first_capacity));

    int64_t trip = 0;
    // The specification has a loop without a condition input ignore its body's. Exporters write `for ... break` so.
    for (; trip < limit && read_condition(inputs[1].tensor()); ++trip) {
      inputs[0] = host.allocate(DataType::int64, counter_shape_);
      *inputs[0].tensor().mutable_data<int64_t>() = trip;
      std::vector<Datum> outputs = host.run_subgraph("body", inputs, static_cast<std::uint64_t>(trip));
      for (size_t i = 0; i <= carried_; ++i) carry(inputs[1 + i], std::move(outputs[i]), infer_body_.declared_type(i));
      for (size_t i = 0; i < stacks.size(); ++i) stacks[i].put(trip, outputs[1 + carried_ + i].tensor());
    }
    for (size_t i = 0; i < carried_; ++i) context.set_output(i, std::move(inputs[2 + i]));
    for (size_t i = 0; i < stacks.size(); ++i) context.set_output(carried_ + i, stacks[i].finish(trip));
  }

 private:
  size_t carried_;
  CarriedInference infer_body_;
  std::vector<StackedOutput> stacked_;
  Shape counter_shape_;
  std::optional<Shape> condition_shape_;
  bool passes_condition_on_;
};

}  // namespace

void define_control_flow(OperatorRegistry& registry) {
  constexpr Arity several = {1, Arity::any};
  registry.add<If>({.name = "If", .outputs = several, .is_dynamic = true});
  registry.add<Loop>({.name = "Loop",
                      .inputs = {0, Arity::any},
                      .outputs = several,
                      .is_dynamic = true,
                      .uses = {InputUse::size, InputUse::computed}});
}

}  // namespace isonnx::ops
