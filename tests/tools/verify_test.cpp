#include "tests/support/support.hpp"
#include "tests/tools/shell.hpp"

namespace isonnx::test {
namespace {

using ::testing::AllOf;

class VerifyCommand : public ::testing::Test {
 protected:
  VerifyCommand() {
    save(plus(0), isonnx / "plus_zero.onnx");
    save(plus(-0.0F), isonnx / "same.onnx");
  }

  static Model plus(float number) {
    GraphBuilder g;
    g.output(g.op("Neg", {g.op("Add", {g.input<float>({"n", 3}), g.scalar(number)})}));
    return g.model();
  }

  Shell isonnx;
};

TEST_F(VerifyCommand, ExitsWithOneAndWritesAReproOnADifference) {
  const Shell::Result result = isonnx("verify plus_zero.onnx same.onnx --repro repro");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out,
              AllOf(HasSubstr("differs on signed zeros"), HasSubstr("\n  B: v1 = Add(x0, float32[]{-0})\n")));
  EXPECT_THAT(isonnx("test repro/a").out, HasSubstr("1 passed, 0 failed"));
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --json").out, HasSubstr("\"zeros\""));
}

TEST_F(VerifyCommand, LetsNoNameWriteALineOfItsOwn) {
  for (const float zero : {0.0F, -0.0F}) {
    Model model = plus(zero);
    model.graph->inputs()[0]->name += "\nforged\x1b";
    for (const Node& node : model.graph->nodes()) node.output()->name += "\nforged\x1b";
    save(model, isonnx / join_text("m", zero, ".onnx"));
  }
  const std::string printed = isonnx("verify m0.onnx m-0.onnx --repro repro").out;
  for (const std::string& text : {printed, isonnx.read("repro/report.txt")}) {
    EXPECT_THAT(text, HasSubstr(R"(\x0aforged\x1b)"));
    EXPECT_EQ(text.find("\nforged"), std::string::npos);
    EXPECT_EQ(text.find('\x1b'), std::string::npos);
  }
}

TEST_F(VerifyCommand, TakesAToleranceKindsAndInputs) {
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --atol 0 --effort 0").out,
              AllOf(HasSubstr("no difference found in 8 trials\n"), HasSubstr("not proved")));
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --kinds ties,negative --rounds 2").out,
              HasSubstr("no difference found in 4 trials\n"));
  save_npy(floats({1, -0.0F, 2}, {1, 3}), isonnx / "x.npy");
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --input x.npy").out, HasSubstr("differs on the given inputs"));
  EXPECT_EQ(isonnx("verify plus_zero.onnx same.onnx --kinds odd").status, 2);
  EXPECT_EQ(isonnx("verify plus_zero.onnx same.onnx --shape x0=2x5").status, 2);
}

TEST_F(VerifyCommand, SaysInJsonWhetherItHasAProof) {
  EXPECT_THAT(isonnx("verify same.onnx same.onnx --json").out,
              HasSubstr(R"("verdict":"no difference found","proved":true)"));
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --json").out, HasSubstr(R"("verdict":"differs","proved":false)"));
}

TEST_F(VerifyCommand, TakesAFolderOfSamplesInTheOrderOfTheirNumbers) {
  std::filesystem::create_directory(isonnx / "samples");
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --inputs samples").err, HasSubstr("no .npz or .npy file"));
  save_npy(floats({1, 2, 3}, {1, 3}), isonnx / "samples/9.npy");
  save_npy(floats({1, -0.0F, 2}, {1, 3}), isonnx / "samples/10.npy");
  EXPECT_THAT(isonnx("verify plus_zero.onnx same.onnx --inputs samples").out, HasSubstr("in sample 2"));
  EXPECT_THAT(isonnx("optimize same.onnx out.onnx --verify --inputs samples --inputs samples").out,
              HasSubstr("in 4 trials"));
  EXPECT_THAT(isonnx("verify same.onnx same.onnx --tie y0=x0 --steps 3 --input samples/9.npy").out,
              HasSubstr("in 3 trials"));
}

TEST_F(VerifyCommand, CompareListsLayersAndDrawsThem) {
  save(plus(0.01F), isonnx / "shifted.onnx");
  const Shell::Result result = isonnx("compare plus_zero.onnx shifted.onnx --chart layers.svg");
  EXPECT_THAT(result.out, ::testing::ContainsRegex("Add +v1\n.*Neg +y0 \\(output\\)\n2 of 2 layers"));
  EXPECT_THAT(isonnx.read("layers.svg"), HasSubstr("<polyline"));
  EXPECT_THAT(isonnx("compare plus_zero.onnx --json").out, HasSubstr(R"("largest_error":0.0)"));
  EXPECT_EQ(isonnx("compare plus_zero.onnx shifted.onnx --chart shifted.onnx").status, 2);
}

TEST_F(VerifyCommand, RunReturnsInnerValues) {
  EXPECT_THAT(isonnx("run same.onnx --value v1").out, HasSubstr("\nv1: float32[1, 3]"));
}

TEST_F(VerifyCommand, ChecksOneModelAgainstItself) {
  const Shell::Result result = isonnx("verify plus_zero.onnx");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, AllOf(HasSubstr("level exact, scalar, 1 thread"), HasSubstr("samples alone")));
}

TEST_F(VerifyCommand, OptimizeWritesOnlyAResultThatPasses) {
  EXPECT_THAT(isonnx("optimize same.onnx good.onnx --verify").out, HasSubstr("no difference found in 48 trials"));
  GraphBuilder g;
  g.output(g.op("Add", {g.op("Add", {g.op("Identity", {g.input<float>({9})}), g.scalar(0.1F)}), g.scalar(0.7F)}));
  save(g.model(), isonnx / "sums.onnx");
  EXPECT_EQ(isonnx("optimize sums.onnx close.onnx --verify --level relaxed").status, 0);
  const Shell::Result result = isonnx("optimize sums.onnx bad.onnx --verify --level relaxed --atol 0");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("caused by rewrite 2: fuse_consecutive_scale_shift"));
  EXPECT_THAT(isonnx.names(), AllOf(::testing::Contains("good.onnx"), ::testing::Not(::testing::Contains("bad.onnx"))));
}

TEST_F(VerifyCommand, FuzzCountsWhatFiredAndWritesGraphs) {
  const Shell::Result result = isonnx("fuzz --graphs 50 --passes eliminate_deadend,nop");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, AllOf(HasSubstr("  eliminate_deadend"), HasSubstr("never fired, so untested: [nop]")));
  EXPECT_EQ(isonnx("fuzz --graphs 1 --seed 7 --write graphs").status, 0);
  EXPECT_EQ(isonnx("inspect graphs/7.onnx").status, 0);
}

}  // namespace
}  // namespace isonnx::test
