#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/elements.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

// The loader turns every form of the attribute into a tensor under "value".
class Constant : public Operator {
 public:
  explicit Constant(const Node& node) : value_(node.get<Tensor>("value")) {}

  void infer(InferContext& context) const override { context.set_output(0, Facts::of(value_)); }
  void compute(ComputeContext& context) const override { context.set_output(0, value_); }

 private:
  Tensor value_;
};

// It is defined as dynamic because it also passes on sequences and optionals.
class Identity : public Operator {
 public:
  void infer(InferContext& context) const override { context.set_output(0, context.input(0)); }
  void compute(ComputeContext& context) const override { context.set_output(0, context.datum(0)); }
};

}  // namespace

void define_constant(OperatorRegistry& registry) {
  registry.add<Constant>({.name = "Constant", .inputs = {0}});
  registry.add<Identity>(
      {.name = "Identity", .is_dynamic = true, .uses = {InputUse::moved}, .elements = same_elements});
}

}  // namespace isonnx::ops
