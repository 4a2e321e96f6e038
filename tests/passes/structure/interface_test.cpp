#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Session saved_and_opened(const Model& model) {
  const std::string file = serialize(model);
  return Session(load(std::as_bytes(std::span(file))));
}

TEST(RenameInputOutput, NamesEachByItsPosition) {
  GraphBuilder g;
  Value* a = g.input<float>({1});
  Value* b = g.input<float>({1});
  Value* inner = g.op("Sub", {a, b});
  inner->name = "input_1";
  Value* result = g.op("Neg", {inner});
  g.output(result);
  Model model = g.model();
  for (Value* again : {model.graph->inputs()[0], model.graph->outputs()[0]}) model.graph->add_output(again);
  optimize(model, {.passes = {"rename_input_output", "eliminate_identity"}});
  const Outputs outputs = saved_and_opened(model).run({{"input_0", floats({5})}, {"input_1", floats({3})}});
  EXPECT_THAT(outputs["output_0"], Is(floats({-2})));
  EXPECT_THAT(outputs["output_1"], Is(floats({5})));
  EXPECT_THAT(outputs["output_2"], Is(floats({-2})));
}

TEST(RenameInputOutput, DeclinesWhereAnInputWithADefaultHasTheName) {
  GraphBuilder g;
  Value* a = g.input<float>({1});
  Value* b = g.input<float>({1});
  b->name = "input_0";
  b->initializer = floats({1});
  g.output(g.op("Sub", {a, b}));
  Model model = g.model();
  EXPECT_THAT(optimize(model, {.passes = {"rename_input_output"}}).declined.at(0).reason, HasSubstr("'input_0'"));
  EXPECT_EQ(model.graph->inputs()[0]->name, "x0");
}

TEST(RewriteInputDtype, TakesInt32AndStillComputesInInt64) {
  GraphBuilder g;
  Value* x = g.input<int64_t>({1});
  Value* offset = g.input<int64_t>({1});
  offset->initializer = ints({1});
  g.output(g.op("Add", {g.op("Mul", {x, x}), offset}));
  Model model = g.model();
  optimize(model, {.passes = {"rewrite_input_dtype", "eliminate_nop_cast"}});
  const Session session = saved_and_opened(model);
  EXPECT_THAT(session.run({{"x0", Tensor::of<std::int32_t>({1 << 20})}})[0], Is(ints({(int64_t{1} << 40) + 1})));
  EXPECT_EQ(session.inputs()[1].type.type, DataType::int64);
}

TEST(RewriteInputDtype, DeclinesAnInputThatIsAnOutputToo) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.input<int64_t>({1})}));
  Model model = g.model();
  model.graph->add_output(model.graph->inputs()[0]);
  EXPECT_THAT(optimize(model, {.passes = {"rewrite_input_dtype"}}).declined.at(0).reason, HasSubstr("an output too"));
  EXPECT_EQ(model.graph->inputs()[0]->declared.type, DataType::int64);
}

}  // namespace
}  // namespace isonnx::test
