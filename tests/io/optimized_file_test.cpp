// What a file holds after it has been loaded, optimized and saved.

#include <isonnx/optimize.hpp>
#include <isonnx/sparse.hpp>

#include "tests/io/messages.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test::wire {
namespace {

using ::testing::IsEmpty;

Text optimized_file(const Text& file, const OptimizeOptions& options = {}) {
  Model loaded = parse(file);
  optimize(loaded, options);
  return serialize(loaded);
}

Text dense_floats(const Text& name, const std::vector<float>& values) {
  return tensor(name, DataType::float32, {std::ssize(values)}) + raw_data(raw(values));
}

// A matrix of 256 rows and columns, with 7 at [0, 1] and `last` at [1, 0].
Text sparse_matrix(const Text& name, float last = 9) {
  const Text places = tensor("", DataType::int64, {2}) + raw_data(raw<int64_t>({1, 256}));
  return text(1, dense_floats(name, {7, last})) + text(2, places) + number(3, 256) + number(3, 256);
}

Text row_input(const Text& name) {
  const Text shape = text(1, number(1, 1)) + text(1, number(1, 256));
  return text(11, text(1, name) + text(2, text(1, number(1, 1) + text(2, shape))));
}

TEST(OptimizedFile, KeepsSparseTensorsSparseThroughEveryPassThatComputesWeights) {
  const Text constant = node("Constant", {}, {"w"}, attribute("sparse_value", 11, text(22, sparse_matrix(""))));
  const Text two = initializer(dense_floats("two", {2}));
  const Text readers[] = {node("MatMul", {"x", "w"}, {"y"}),
                          node("Transpose", {"w"}, {"t"}) + node("Add", {"x", "t"}, {"y"}),
                          two + node("MatMul", {"x", "w"}, {"p"}) + node("Mul", {"p", "two"}, {"y"}),
                          two + node("Mul", {"x", "w"}, {"p"}) + node("Mul", {"p", "two"}, {"y"}),
                          node("Identity", {"w"}, {"y"}),
                          text(15, sparse_matrix("u", 1)) + text(15, sparse_matrix("v", 2)) +
                              node("MatMul", {"x", "u"}, {"a"}) + node("MatMul", {"x", "v"}, {"b"}) +
                              node("MatMul", {"x", "w"}, {"c"}) + node("Sum", {"a", "b", "c"}, {"y"})};
  OptimizeOptions options{.level = Level::relaxed, .passes = default_passes()};
  options.passes.emplace_back("fuse_qkv");
  const Inputs inputs = {{"x", ramp({1, 256})}};
  for (const Text& weight : {text(15, sparse_matrix("w")), constant}) {
    for (const Text& reader : readers) {
      const Text file = model(row_input("x") + weight + reader + output("y"));
      const Text saved = optimized_file(file, options);
      EXPECT_LT(saved.size(), 1000);
      EXPECT_EQ(saved.find("sparse_value") != Text::npos, weight == constant);
      EXPECT_THAT(Session(parse(saved)).run(inputs)[0], Is(Session(parse(file)).run(inputs)[0]));
    }
  }
}

TEST(OptimizedFile, KeepsANodeBetweenASparseTensorAndADenseOutput) {
  const Text typed_output = text(12, text(1, "y") + text(2, text(1, number(1, 1))));
  const Model saved =
      parse(optimized_file(model(text(15, sparse_matrix("w")) + node("Identity", {"w"}, {"y"}) + typed_output)));
  const Node* identity = saved.graph->outputs()[0]->produced_by("Identity");
  ASSERT_TRUE(identity);
  EXPECT_EQ(identity->output()->name, "y");
  EXPECT_TRUE(sparse_form(*identity->input(0)->constant()));
}

TEST(OptimizedFile, KeepsSparseAttributesAndEmptyListsOfTheirOwnType) {
  const Text empty_lists[] = {attribute("graphs", 10, ""), attribute("sparse", 12, ""), attribute("dense", 9, "")};
  Text attributes = attribute("one", 11, text(22, sparse_matrix("first"))) +
                    attribute("many", 12, texts(23, {sparse_matrix("second"), sparse_matrix("third")}));
  for (const Text& each : empty_lists) attributes += each;
  const Text saved = optimized_file(model(node("Plugin", {}, {"y"}, attributes) + output("y")));
  for (const Text& each : empty_lists) EXPECT_THAT(saved, HasSubstr(each));
  for (const char* name : {"first", "second", "third"}) EXPECT_THAT(saved, HasSubstr(name));
  const Model loaded = parse(saved);
  const Node& plugin = loaded.graph->nodes().front();
  ASSERT_TRUE(sparse_form(plugin.get<Tensor>("one")));
  EXPECT_THAT(sparse_form(plugin.get<std::vector<Tensor>>("many").at(1))->values, Is(floats({7, 9})));
}

Text quantization_annotation(const Text& name, const Text& scale) {
  return text(14, text(1, name) + entry(2, "SCALE_TENSOR", scale));
}

TEST(OptimizedFile, KeepsWhatQuantizationAnnotationsName) {
  const Text graph = row_input("x") + initializer(dense_floats("gain", {0.5})) +
                     initializer(dense_floats("scale", {0.5})) + initializer(dense_floats("unused", {3})) +
                     node("Identity", {"x"}, {"same"}) + node("Mul", {"same", "gain"}, {"half"}) +
                     node("Neg", {"half"}, {"minus"}) + node("Neg", {"minus"}, {"plus"}) +
                     node("Abs", {"plus"}, {"y"}) + output("y");
  const Model saved = parse(optimized_file(model(graph + quantization_annotation("minus", "scale"))));
  EXPECT_EQ(saved.graph->outputs().size(), 1);
  EXPECT_THAT(operators_of(saved), ElementsAre("Mul", "Neg", "Abs"));
  EXPECT_EQ(saved.graph->initializers().size(), 1);
  const Outputs named = Session(saved, {.extra_outputs = {"minus", "scale"}}).run({{"x", ramp({1, 256})}});
  EXPECT_EQ(named["minus"].values<float>()[6], -3);
  EXPECT_THAT(named["scale"], Is(floats({0.5})));
}

TEST(OptimizedFile, KeepsTheValuesOfAnAnnotatedSubgraph) {
  const Text branch = initializer(dense_floats("scale", {0.5})) + node("Neg", {"x"}, {"t"}) + output("t") +
                      quantization_annotation("t", "scale");
  const Text choice = node("If", {"x"}, {"y"}, subgraph("then_branch", branch) + subgraph("else_branch", branch));
  const Model saved = parse(optimized_file(model(input("x") + choice + output("y"))));
  EXPECT_EQ(saved.graph->nodes().front().subgraph("else_branch")->initializers().size(), 1);
}

TEST(OptimizedFile, KeepsTheVariablesOfATrainedModelApart) {
  const Text graph = row_input("x") + initializer(dense_floats("gain", {1})) + initializer(dense_floats("rate", {1})) +
                     node("Mul", {"x", "gain"}, {"p"}) + node("Neg", {"p"}, {"y"}) + output("y");
  const Text training = text(2, node("Sub", {"gain", "rate"}, {"next"}) + output("next")) + entry(4, "gain", "next");
  const Text file = model(graph) + text(20, training);
  EXPECT_EQ(optimized_file(file), serialize(parse(file)));
  EXPECT_THAT(optimized_file(file), HasSubstr(training));
  EXPECT_THAT(parse(optimized_file(model(graph))).graph->initializers(), IsEmpty());
}

TEST(OptimizedFile, HoldsTheExternalDataOfItsTrainingInfo) {
  const ScratchFolder folder;
  folder.write("rate.bin", "RATE");
  const Text algorithm = initializer(tensor("rate", DataType::float32, {}) + external("rate.bin"));
  const Text saved =
      serialize(load(folder.write("m.onnx", model(input("x") + output("x")) + text(20, text(2, algorithm)))));
  EXPECT_THAT(saved, HasSubstr(tensor("rate", DataType::float32, {}) + raw_data("RATE")));
  EXPECT_EQ(saved.find("rate.bin"), Text::npos);
}

}  // namespace
}  // namespace isonnx::test::wire
