#include <isonnx/compare.hpp>

#include "tests/support/support.hpp"
#include "tests/tools/shell.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::Not;

// y = x w, beside a node that nothing reads.
class Command : public ::testing::Test {
 protected:
  Command() {
    GraphBuilder g;
    Value* x = g.input<float>({"batch", 2}, "x");
    g.op("Abs", {x});
    g.output(g.op("MatMul", {x, g.constant(floats({1, 2}, {2, 1}))}), "y");
    save(g.model(), isonnx / "a/model.onnx");
    save_datum({"", floats({3, 4}, {1, 2})}, isonnx / "a/test_data_set_0/input_0.pb");
    expect_output(11);
  }

  void expect_output(float value) const {
    save_datum({"y", floats({value}, {1, 1})}, isonnx / "a/test_data_set_0/output_0.pb");
  }

  Shell isonnx;
};

TEST_F(Command, RunPrintsAndWritesOutputs) {
  const Tensor y = floats({11}, {1, 1});
  save_npy(floats({3, 4}, {1, 2}), isonnx / "x=1.npy");
  EXPECT_EQ(isonnx("run a/model.onnx --input x=x=1.npy --output-dir o --threads 3").out,
            "y: float32[1, 1]  digest " + digest(y) + "\n  [11]\n");
  EXPECT_THAT(load_tensor(isonnx / "o/output_0.npy"), Is(y));
  EXPECT_THAT(isonnx("run a/model.onnx --inputs a/test_data_set_0 --output-dir o --format pb --json").out,
              HasSubstr(R"({"name":"y","type":"float32","shape":[1,1],"first_values":[11.0],)"));
  EXPECT_EQ(load_datum(isonnx / "o/output_0.pb").name, "y");
}

TEST_F(Command, RunSaysThatItMadeUpInputs) {
  const Shell::Result first = isonnx("run a/model.onnx --shape x=5x2 --seed 1");
  EXPECT_THAT(first.err, HasSubstr("seeded inputs (seed 1): x float32[5, 2]"));
  EXPECT_NE(isonnx("run a/model.onnx --shape x=5x2 --seed 2").out, first.out);
}

TEST_F(Command, ExitsWith2OnBadUsageOrInput) {
  save_npy(Tensor::zeros(DataType::float64, {1, 2}), isonnx / "double.npy");
  const std::pair<std::string, std::string> mistakes[] = {
      {"", "Usage"},
      {"fly", "fly"},
      {"run", "MODEL"},
      {"run gone.onnx", "gone.onnx"},
      {"run a/model.onnx --level fast", "{none,exact,relaxed}"},
      {"run a/model.onnx --threads=-1", "not negative"},
      {"run a/model.onnx --shape x=1y2", "1x3x224x224"},
      {"run a/model.onnx --input z=double.npy", "[x]"},
      {"run a/model.onnx --input x=double.npy", "astype('float32')"},
      {"run a/model.onnx --max-nodes 1", "limit of 1"},
      {"run a/model.onnx --format pb", "needs --output-dir"},
      {"optimize a/model.onnx", "IN and OUT"},
      {"optimize a/model.onnx b.onnx --passes eliminate_deadend,magic", "no pass 'magic'"},
      {"optimize a/model.onnx b.onnx --shape x=1x3", "cannot be [1, 3]"},
      {"optimize a/model.onnx b.onnx --rtol 0.1", "need --verify"},
      {"bench --peak --trace t.json", "need a MODEL"},
      {"test a/test_data_set_0", "found no case"}};
  for (const auto& [arguments, word] : mistakes) {
    const Shell::Result result = isonnx(arguments);
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_THAT(result.err, HasSubstr(word));
  }
  EXPECT_FALSE(std::filesystem::exists(isonnx / "b.onnx"));
}

TEST_F(Command, KeepsNamesFromDrivingTheTerminal) {
  GraphBuilder g;
  g.output(g.input<float>({1}, "\x1b[2J\"\xff\n../größe"));
  save(g.model(), isonnx / "m.onnx");
  for (const char* word : {"run", "inspect"}) {
    const Shell::Result result = isonnx(word + std::string(" m.onnx"));
    EXPECT_THAT(result.out + result.err, AllOf(HasSubstr(R"(\x1b[2J"\xff\x0a../größe)"), Not(HasSubstr("\x1b"))));
    EXPECT_THAT(isonnx(word + std::string(" m.onnx --json")).out,
                HasSubstr(R"("\u001b[2J\"\ufffd\n../gr\u00f6\u00dfe")"));
  }
}

TEST_F(Command, OptimizeWritesOverItsInputAndSaysWhatItDid) {
  EXPECT_THAT(isonnx("optimize a/model.onnx a/model.onnx --explain --shape x=1x2").out,
              AllOf(ContainsRegex("rewrite 1: eliminate_deadend at Abs"), ContainsRegex("nodes +2 +1 +-1")));
  EXPECT_EQ(to_string(load(isonnx / "a/model.onnx").graph->outputs()[0]->declared), "float32[1, 1]");
  EXPECT_EQ(isonnx("test a").status, 0);
}

TEST_F(Command, OptimizeListsAndSkipsPasses) {
  EXPECT_THAT(isonnx("optimize --list").out, ContainsRegex("eliminate_deadend +exact"));
  EXPECT_THAT(isonnx("optimize a/model.onnx b.onnx --passes eliminate_deadend --skip eliminate_deadend --json").out,
              HasSubstr(R"("after":{"nodes":2,)"));
}

TEST_F(Command, TestFindsCasesAndHonoursTheirTolerance) {
  EXPECT_EQ(isonnx("test . a --same-bits").out, "1 passed, 0 failed\n");
  expect_output(11.5);
  const Shell::Result result = isonnx("test a");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(HasSubstr("FAIL a: test_data_set_0: output 'y'"), EndsWith("0 passed, 1 failed\n")));
  isonnx.write("a/data.json", R"({"rtol": 0.1})");
  EXPECT_THAT(isonnx("test a --json").out, HasSubstr(R"({"passed":1,"failed":0,)"));
  isonnx.write("a/data.json", R"({"rtol": "1e-1", "url": "none"})");
  EXPECT_EQ(isonnx("test a").status, 0);
  isonnx.write("a/data.json", R"({"rtol": "0,1"})");
  EXPECT_THAT(isonnx("test a").out, HasSubstr("rtol must be a number"));
}

TEST_F(Command, TestDemandsThatKnownFailuresFail) {
  isonnx.write("known", "# a comment\na  a reason\n");
  EXPECT_EQ(isonnx("test a --known-failures known").status, 1);
  expect_output(12);
  EXPECT_EQ(isonnx("test a --known-failures known").status, 0);
  isonnx.write("known", "\xef\xbb\xbf a\r\n");
  EXPECT_EQ(isonnx("test a/. --known-failures known").status, 0);
}

TEST_F(Command, BenchGivesFiguresAProfileAndATrace) {
  const std::string json = isonnx("bench a/model.onnx --shape x=250x2 --runs 3 --profile --trace t.json --json").out;
  for (const std::string key : {"load_ms", "median_ms", "min_ms", "peak_rss_mb"})
    EXPECT_THAT(json, ContainsRegex('"' + key + "\":[0.]*[1-9]"));
  EXPECT_THAT(json, AllOf(HasSubstr(R"("runs":3,)"), HasSubstr(R"("gflop":1e-06,)"),
                          HasSubstr(R"("steps":[{"operator":"MatMul")")));
  EXPECT_THAT(isonnx.read("t.json"), HasSubstr(R"({"traceEvents":[{"name":"MatMul","ph":"X")"));
  EXPECT_THAT(isonnx("bench --peak --json").out, ContainsRegex("\"fma_peak_gflops\":[0.]*[1-9]"));
}

TEST_F(Command, BenchTakesATurnForEachLineOfInput) {
  isonnx.write("turns", "0.001\n0\n");
  EXPECT_THAT(isonnx("bench a/model.onnx --runs 1 --paced --json <turns").out,
              ContainsRegex("^(\\{\"median_ms\":[^\n]*\n){2}\\{\"isa\""));
  isonnx.write("turns", "soon\n");
  EXPECT_THAT(isonnx("bench a/model.onnx --runs 1 --paced <turns").err, HasSubstr("a number of seconds"));
}

TEST_F(Command, SaysWhenRelaxedWouldRunInIntegers) {
  GraphBuilder g;
  const auto dequantize = [&](Value* bytes) { return g.op("DequantizeLinear", {bytes, g.scalar(0.5F)}); };
  g.output(g.op("MatMul", {dequantize(g.input<std::uint8_t>({1, 2})),
                           dequantize(g.constant(Tensor::of<std::int8_t>({1, 2}, {2, 1})))}));
  save(g.model(), isonnx / "bytes.onnx");
  for (const std::string command : {"inspect", "bench --runs 1"}) {
    EXPECT_THAT(isonnx(command + " bytes.onnx").out, HasSubstr("in integers")) << command;
    EXPECT_THAT(isonnx(command + " a/model.onnx").out, ::testing::Not(HasSubstr("in integers"))) << command;
  }
}

TEST_F(Command, InspectNamesWhatIsUnsupportedAndWhatMixesSamples) {
  GraphBuilder g;
  g.import_domain("com.example");
  g.output(g.node("DynamicQuantizeLinear", {g.op("com.example.Plugin", {g.input<float>({"batch"})})}, {}, 3).output());
  save(g.model(), isonnx / "m.onnx");
  EXPECT_THAT(isonnx("inspect m.onnx").out,
              AllOf(HasSubstr("float32[batch]"), HasSubstr("unsupported: com.example.Plugin (opset 1)"),
                    HasSubstr("one scale for the whole batch")));
  EXPECT_THAT(isonnx("inspect m.onnx --json").out,
              AllOf(HasSubstr("\"batch_dependent\""), HasSubstr("\"DynamicQuantizeLinear node with output 'y0'\"")));
}

}  // namespace
}  // namespace isonnx::test
