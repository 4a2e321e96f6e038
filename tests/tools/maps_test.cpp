#include <isonnx/inference.hpp>

#include "tests/support/support.hpp"
#include "tests/tools/shell.hpp"

namespace isonnx::test {
namespace {

TEST(CommandWithMaps, ReadsPrintsWritesAndTestsThem) {
  const Shell isonnx;
  GraphBuilder g;
  g.import_domain("ai.onnx.ml");
  Value* map = g.input(ValueType::map(DataType::int64, DataType::float32), "x");
  Value* row = g.op("ai.onnx.ml.DictVectorizer", {map}, {{"int64_vocabulary", {7, 3}}});
  g.output(g.op("ai.onnx.ml.ZipMap", {row}, {{"classlabels_int64s", {1, 2}}}), "y");
  Model model = g.model();
  annotate_shapes(model);
  save(model, isonnx / "a/model.onnx");
  save_datum({"x", Maps(ints({3}), floats({0.5}))}, isonnx / "a/test_data_set_0/input_0.pb");

  const std::string run = "run a/model.onnx --inputs a/test_data_set_0";
  EXPECT_THAT(isonnx(run).out, HasSubstr("\n  {1: 0, 2: 0.5}\n"));
  EXPECT_THAT(isonnx(run + " --json").out, HasSubstr("\"sequence of maps\""));
  EXPECT_EQ(isonnx(run + " --output-dir a/test_data_set_0 --format pb").status, 0);
  EXPECT_THAT(isonnx("test a").out, HasSubstr("1 passed, 0 failed"));
  save_datum({"y", Maps(ints({1, 2}), floats({0, 1}, {1, 2}))}, isonnx / "a/test_data_set_0/output_0.pb");
  EXPECT_THAT(isonnx("test a").out, HasSubstr("key 2 of the map"));
}

}  // namespace
}  // namespace isonnx::test
