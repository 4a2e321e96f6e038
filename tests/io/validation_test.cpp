#include <isonnx/inference.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

std::string fault_of(const Model& model, const Limits& limits = {}) {
  return error_of([&] { validate(model, limits); });
}

// A chain of the given operators.
Model chain(const std::vector<std::string>& op_types, int opset = 21) {
  GraphBuilder g(opset);
  g.import_domain("local");
  Value* value = g.input<float>({2});
  for (const std::string& op_type : op_types) value = g.op(op_type, {value});
  g.output(value);
  return g.model();
}

void define(Model& model, const std::string& name, const std::vector<std::string>& op_types) {
  model.functions.push_back({.domain = "local", .name = name, .opsets = model.opsets, .body = chain(op_types).graph});
}

// Each of `levels` functions calls the next twice.
Model doubling(int levels) {
  Model model = chain({"local.F0"});
  for (int i = 0; i < levels; ++i) define(model, join_text("F", i), {2, join_text("local.F", i + 1)});
  define(model, join_text("F", levels), {"Neg"});
  return model;
}

TEST(Validate, RefusesAnOpsetFromTheFuture) { EXPECT_THAT(fault_of(chain({"Neg"}, 987)), HasSubstr("opset 987")); }

TEST(Validate, RefusesADefaultThatItsInputCouldNotBeGiven) {
  const auto with_default = [](const Tensor& tensor) {
    Model model = chain({"Neg"});
    model.graph->inputs()[0]->initializer = tensor;
    return model;
  };
  EXPECT_NO_THROW(validate(with_default(floats({1, 2}))));
  for (const Tensor& tensor : {ints({1, 2}), floats({1}), floats({1, 2}, {1, 2})})
    EXPECT_THAT(fault_of(with_default(tensor)), HasSubstr("declared as float32[2], but its default is"));
}

TEST(Validate, RefusesFunctionsThatCallEachOther) {
  Model model = chain({"local.A"});
  define(model, "A", {"local.B"});
  define(model, "B", {"Neg", "local.A"});
  EXPECT_THAT(fault_of(model), HasSubstr("'A' is recursive"));
}

TEST(Validate, CountsNodesAndLevelsWithoutInlining) {
  EXPECT_EQ(fault_of(doubling(3), {.nesting = 4, .nodes = 8}), "no error");
  EXPECT_THAT(fault_of(doubling(3), {.nodes = 7}), HasSubstr("more nodes than the limit"));
  EXPECT_THAT(fault_of(doubling(3), {.nesting = 3}), HasSubstr("nested too deep"));
  EXPECT_THAT(fault_of(doubling(30)), HasSubstr("more nodes than the limit"));
}

TEST(Validate, RefusesAValueThatIsReadBeforeItIsDefined) {
  Model model = chain({"Neg", "Abs"});
  model.graph->move_node(model.graph->nodes().front(), nullptr);
  EXPECT_THAT(fault_of(model), HasSubstr("is not defined before it"));
}

TEST(Validate, NamesTheNodeAndFunctionThatBreakAnOperatorsRules) {
  Model model = chain({"local.A"});
  define(model, "A", {"Add"});
  EXPECT_THAT(fault_of(model), HasSubstr("function 'A': Add node with output 'y0': expected at least 2 inputs"));
}

TEST(Validate, RefusesAGapInAListOfInputs) {
  for (const char* op_type : {"Concat", "Max", "SequenceConstruct"}) {
    GraphBuilder g;
    g.output(g.op(op_type, {g.input<float>({2}), nullptr, g.input<float>({2})}, {{"axis", 0}}));
    EXPECT_THAT(fault_of(g.model()), HasSubstr("input 1 may not be omitted"));
  }
}

TEST(Validate, RefusesANodeThatOmitsARequiredOutput) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  g.node("Neg", {x}, {}, 0).add_omitted_output();
  g.output(x);
  EXPECT_THAT(fault_of(g.model()), HasSubstr("output 0 may not be omitted"));
}

TEST(Validate, RefusesShapesThatCannotFit) {
  GraphBuilder g;
  g.output(g.op("MatMul", {g.input<float>({2, 3}), g.constant(ramp({4, 2}))}));
  EXPECT_THAT(fault_of(g.model()), HasSubstr("MatMul node"));
}

TEST(UnsupportedOperators, AreThoseThatARunWouldReachEachOnce) {
  Model model = chain({"local.Plugin", "local.A", "local.Plugin"});
  define(model, "A", {"Novel"});
  define(model, "Uncalled", {"Other"});
  EXPECT_EQ(fault_of(model), "no error");
  EXPECT_THAT(unsupported_operators(model), ElementsAre("Novel (opset 21)", "local.Plugin (opset 1)"));
  EXPECT_THAT(error_of([&] { Session session(model); }), HasSubstr("Novel (opset 21), local.Plugin (opset 1)"));
}

}  // namespace
}  // namespace isonnx::test
