#include "lib/lower/primitive.hpp"

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/own_formula.hpp"

namespace isonnx::lower {
namespace {

constexpr std::string_view rounding_name = "RoundToHalf";

class Primitive : public ops::OperatorWithTraits {
 public:
  explicit Primitive(kernels::Opcode opcode) : opcode_(opcode) {}

  void infer(InferContext& context) const override {
    context.set_output(0, DataType::float32, ops::broadcast_inputs(context));
  }
  void compute(ComputeContext& context) const override { ops::compute_by_formula(*this, false, context); }
  std::optional<ops::Term> express(const ops::FormulaContext& f) const override {
    const auto term = [&](std::size_t index) { return f.has_input(index) ? f.input(index) : ops::Term(); };
    return f(opcode_, term(0), term(1), term(2));
  }

 private:
  kernels::Opcode opcode_;
};

}  // namespace

std::unique_ptr<Operator> make_primitive(kernels::Opcode opcode) { return std::make_unique<Primitive>(opcode); }

Value* add_rounding(Value* value, DataType half, Lowering& lowering) {
  return lowering.add(make_primitive(ops::rounding_to(half)),
                      {.name = std::string(rounding_name), .works_in_place = true}, {value});
}

bool is_rounding(const Node* node) { return node && node->op_type == rounding_name && Lowering::is_lowered(*node); }

}  // namespace isonnx::lower
