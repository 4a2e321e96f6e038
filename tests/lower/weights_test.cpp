#include "tests/io/files.hpp"
#include "tests/lower/steps.hpp"

namespace isonnx::test {
namespace {

constexpr int64_t depth = 136;
constexpr int64_t columns = 730;

std::vector<std::string> held_weights(const GraphBuilder& g, Level level = Level::exact) {
  std::vector<std::string> details;
  const Session session(g.model(), {.level = level});
  for (const auto& rewrite : session.report().applied)
    if (rewrite.pass == "hold_weights") details.push_back(rewrite.reason);
  return details;
}

Tensor codes(DataType type, const Shape& shape, std::uint64_t seed) {
  const Tensor whole = cast(run_op("Mul", {noise(shape, seed), Tensor::scalar(1000.0F)}), DataType::int32);
  return run_op("Cast", {whole}, {{"to", type}});
}

TEST(HoldWeights, KeepsHalvesNarrowUnderAFloat32Product) {
  GraphBuilder g;
  Value* stored = g.constant(cast(noise({columns, depth}), DataType::float16));
  Value* weights = g.op("Transpose", {g.op("Cast", {stored}, {{"to", DataType::float32}})});
  g.output(g.op("MatMul", {g.input<float>({3, depth}), weights}));
  EXPECT_THAT(steps_of(g, {noise({3, depth})}), ElementsAre("MatMul"));
  EXPECT_THAT(held_weights(g), ElementsAre("as float16"));
}

TEST(HoldWeights, KeepsQuantizedWeightsNarrow) {
  struct Case {
    DataType type;
    Shape scales;
    int64_t axis;
    int64_t block;
    bool is_transposed;
  };
  for (const Case& each : {Case{DataType::int8, {columns}, 1, 0, false},
                           {DataType::uint8, {}, 0, 0, true},
                           {DataType::int4, {5, columns}, 0, 32, false},
                           {DataType::uint2, {columns, 9}, 1, 16, true}}) {
    GraphBuilder g(25);
    const Shape shape = each.is_transposed ? Shape{columns, depth} : Shape{depth, columns};
    Value* weights = g.op("DequantizeLinear",
                          {g.constant(codes(each.type, shape, 1)), g.constant(noise(each.scales, 2)),
                           g.constant(codes(each.type, each.scales, 3))},
                          {{"axis", each.axis}, {"block_size", each.block}});
    g.output(g.op("Gemm", {g.input<float>({2, depth}), weights}, {{"transB", each.is_transposed}}));
    EXPECT_THAT(steps_of(g, {noise({2, depth})}), ElementsAre("Gemm"));
    EXPECT_THAT(held_weights(g), ElementsAre(join_text("as ", each.type)));
  }
}

// Checks that `relaxed` is near `exact`, and gives a row the same bits alone and everywhere. True if it differs.
bool rounds_otherwise_at_relaxed(const GraphBuilder& g) {
  const Tensor x = noise({9, depth});
  const auto run = [&](const Tensor& rows, const SessionOptions& options) {
    return Session(g.model(), options).run({{"x0", rows}})["y0"];
  };
  const auto first_row = [](const Tensor& rows) { return run_op("Gather", {rows, ints({0})}); };
  const Tensor exact = run(x, {});
  const Tensor relaxed = run(x, {.level = Level::relaxed});
  EXPECT_THAT(relaxed, IsNear(exact, 1e-3));
  for (const Isa isa : supported_isas()) {
    EXPECT_THAT(run(x, {.level = Level::relaxed, .threads = 3, .isa = isa}), Is(relaxed));
    EXPECT_THAT(run(first_row(x), {.level = Level::relaxed, .isa = isa}), Is(first_row(relaxed)));
  }
  return relaxed != exact;
}

TEST(HoldWeights, ScalesSumsAtRelaxedWhereTheBlocksSuitThat) {
  for (const int64_t block : {32, 24}) {
    GraphBuilder g(25);
    Value* weights = g.op(
        "DequantizeLinear",
        {g.constant(codes(DataType::int4, {depth, columns}, 1)), g.constant(noise({depth / block + 1, columns}, 2))},
        {{"axis", 0}, {"block_size", block}});
    g.output(g.op("MatMul", {g.input<float>({"rows", depth}), weights}));
    EXPECT_THAT(held_weights(g, Level::relaxed), ElementsAre(block == 32 ? "as int4, with scaled sums" : "as int4"));
    EXPECT_EQ(rounds_otherwise_at_relaxed(g), block == 32);
  }
}

TEST(HoldWeights, ScalesTheSumsOfMatMulNBitsAtRelaxedUnlessItTakesBytes) {
  for (const int64_t accuracy : {0, 4}) {
    GraphBuilder g;
    g.import_domain("com.microsoft");
    g.output(g.op("com.microsoft.MatMulNBits",
                  {g.input<float>({"rows", depth}), g.constant(codes(DataType::uint8, {columns, 5, 16}, 1)),
                   g.constant(noise({columns, 5}, 2))},
                  {{"K", depth}, {"N", columns}, {"bits", 4}, {"block_size", 32}, {"accuracy_level", accuracy}}));
    EXPECT_EQ(held_weights(g, Level::relaxed).size(), accuracy == 0 ? 1 : 0);
    EXPECT_EQ(rounds_otherwise_at_relaxed(g), accuracy == 0);
  }
}

TEST(HoldWeights, LeavesScalesForEachRowToBeFolded) {
  GraphBuilder g;
  Value* weights =
      g.op("DequantizeLinear", {g.constant(codes(DataType::int8, {depth, columns}, 1)), g.constant(noise({depth}))},
           {{"axis", 0}});
  g.output(g.op("MatMul", {g.input<float>({1, depth}), g.op("Neg", {weights})}));
  g.output(g.op("MatMul", {g.input<float>({1, depth}), weights}));
  EXPECT_THAT(steps_of(g, {noise({1, depth}), noise({1, depth})}), ElementsAre("MatMul", "MatMul"));
  EXPECT_THAT(held_weights(g), ::testing::IsEmpty());
}

TEST(HoldWeights, TiesAnEmbeddingOnlyToAnEqualTable) {
  const Tensor table = noise({columns, depth});
  Tensor other = run_op("Transpose", {table}).clone();
  other.mutable_data<float>()[other.count() - 1] += 1;
  for (const Tensor& copy : {Tensor(), run_op("Transpose", {table}), other}) {
    GraphBuilder g;
    Value* stored = g.constant(table);
    Value* rows = g.op("Gather", {stored, g.input<int64_t>({3})});
    g.output(g.op("MatMul", {rows, copy ? g.constant(copy) : g.op("Transpose", {stored})}));
    EXPECT_THAT(steps_of(g, {ints({0, -1, 17})}), ElementsAre("Gather", "MatMul"));
    EXPECT_EQ(held_weights(g).size(), copy == other ? 0 : 1);
    EXPECT_THAT(error_of([&] { Session(g.model()).run({{"x0", ints({0, columns, 1})}}); }), HasSubstr("730"));
  }
}

TEST(HoldWeights, FindsATiedEmbeddingWhileLoading) {
  const Tensor table = noise({4100, 256});
  for (const bool is_equal : {true, false}) {
    Tensor copy = run_op("Transpose", {table}).clone();
    if (!is_equal) copy.mutable_data<float>()[copy.count() - 2] += 1;
    GraphBuilder g;
    Value* rows = g.op("Gather", {g.constant(table), g.input<int64_t>({2})});
    g.output(g.op("MatMul", {rows, g.constant(copy)}));
    const ScratchFolder folder;
    save(g.model(), folder / "tied.onnx");
    EXPECT_EQ(load(folder / "tied.onnx").graph->initializers().size(), 2);
    EXPECT_EQ(load(folder / "tied.onnx", {.shares_transposes = true}).graph->initializers().size(), is_equal ? 1 : 2);
    const Inputs ids = {{"x0", ints({4099, 5})}};
    EXPECT_EQ(digest(Session(folder / "tied.onnx").run(ids)[0]),
              digest(Session(g.model(), {.level = Level::none}).run(ids)[0]));
  }
}

}  // namespace
}  // namespace isonnx::test
