#include "lib/ops/base/arguments.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/control/merged_facts.hpp"

namespace isonnx::ops {
namespace {

class Optional : public Operator {
 public:
  explicit Optional(const Node& node) : empty_(node.input(0) ? Facts() : Facts::of(node.get<ValueType>("type"))) {
    node.accept_attribute("type");  // an input has its own
  }

  void infer(InferContext& context) const override {
    Facts facts = context.has_input(0) ? without_contents(context.input(0)) : empty_;
    facts.is_optional = true;
    context.set_output(0, std::move(facts));
  }

  void compute(ComputeContext& context) const override {
    context.set_output(0, context.has_input(0) ? context.datum(0) : Datum());
  }

 private:
  Facts empty_;
};

class OptionalHasElement : public Operator {
 public:
  void infer(InferContext& context) const override { context.set_output(0, DataType::boolean, Dims()); }

  void compute(ComputeContext& context) const override {
    *context.allocate_output(0, DataType::boolean, {}).mutable_data<bool>() =
        context.has_input(0) && !context.datum(0).is_nothing();
  }
};

class OptionalGetElement : public Operator {
 public:
  void infer(InferContext& context) const override {
    Facts facts = context.input(0);
    facts.is_optional = false;
    context.set_output(0, std::move(facts));
  }

  void compute(ComputeContext& context) const override {
    require(!context.datum(0).is_nothing(), "the optional is empty");
    context.set_output(0, context.datum(0));
  }
};

}  // namespace

void define_optional(OperatorRegistry& registry) {
  registry.add<Optional>({.name = "Optional", .since = 15, .inputs = {0, 1}, .is_dynamic = true});
  registry.add<OptionalHasElement>({.name = "OptionalHasElement", .since = 15, .inputs = {0, 1}, .is_dynamic = true});
  registry.add<OptionalGetElement>({.name = "OptionalGetElement", .since = 15, .is_dynamic = true});
}

}  // namespace isonnx::ops
