// The operators that are made of matrix products: ConvTranspose, DeformConv, Einsum and FusedMatMul.

#include <cmath>

#include "tests/support/calculator.hpp"

namespace isonnx::test {
namespace {

// A ConvTranspose over two axes, with the same parameters on both.
struct Spread {
  Shape x;
  Shape w;
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t dilation = 1;
  int64_t groups = 1;

  Attributes attributes() const {
    return {{"strides", {stride, stride}},
            {"pads", {pad, pad, pad, pad}},
            {"dilations", {dilation, dilation}},
            {"group", groups}};
  }
  int64_t size(std::size_t axis) const { return (x[axis] - 1) * stride + (w[axis] - 1) * dilation + 1 - 2 * pad; }

  // The input position whose `tap` lands on `output`, or -1.
  int64_t source(std::size_t axis, int64_t output, int64_t tap) const {
    const int64_t distance = output + pad - tap * dilation;
    return distance >= 0 && distance % stride == 0 && distance / stride < x[axis] ? distance / stride : -1;
  }

  float element(const float* input, const float* weights, int64_t filter, int64_t row, int64_t column) const {
    const int64_t depth = x[1] / groups;
    float sum = 0;
    for (int64_t tap = 0; tap < w[2] * w[3]; ++tap) {
      const int64_t i = source(2, row, tap / w[3]);
      const int64_t j = source(3, column, tap % w[3]);
      if (i < 0 || j < 0) continue;
      float total = 0;
      for (int64_t first = 0; first < depth; first += 128) {
        float chunk = 0;
        for (int64_t k = first; k < std::min(depth, first + 128); ++k) {
          const int64_t channel = filter / w[1] * depth + k;
          chunk = std::fma(input[(channel * x[2] + i) * x[3] + j],
                           weights[(channel * w[1] + filter % w[1]) * w[2] * w[3] + tap], chunk);
        }
        total += chunk;
      }
      sum += total;
    }
    return sum;
  }

  Tensor naive(const Tensor& input, const Tensor& weights, const Tensor& bias) const {
    Tensor y = Tensor::allocate(DataType::float32, {x[0], w[1] * groups, size(2), size(3)});
    for (int64_t i = 0; i < y.count(); ++i) {
      const int64_t plane = i / size(3) / size(2);
      const int64_t filter = plane % bias.count();
      y.mutable_data<float>()[i] = element(input.data<float>() + plane / bias.count() * x.count(1, 4),
                                           weights.data<float>(), filter, i / size(3) % size(2), i % size(3)) +
                                   bias.data<float>()[filter];
    }
    return y;
  }
};

TEST(ConvTranspose, AddsTheProductsOfItsTapsInOrder) {
  const Spread cases[] = {{.x = {1, 5, 40, 23}, .w = {5, 24, 2, 2}, .stride = 2},
                          {.x = {2, 24, 9, 7}, .w = {24, 1, 2, 2}, .stride = 2},
                          {.x = {2, 2, 50, 20}, .w = {2, 11, 4, 3}, .stride = 2, .pad = 1},
                          {.x = {1, 1, 70, 30}, .w = {1, 8, 3, 3}, .stride = 2, .pad = 3, .dilation = 3},
                          {.x = {1, 300, 3, 4}, .w = {300, 3, 3, 2}},
                          {.x = {1, 6, 4, 5}, .w = {6, 9, 2, 3}, .stride = 3, .dilation = 2, .groups = 3},
                          {.x = {2, 19, 30, 5}, .w = {19, 1, 4, 3}, .stride = 2, .pad = 1, .groups = 19},
                          {.x = {1, 2, 2, 130}, .w = {2, 70, 3, 3}, .stride = 3},
                          {.x = {1, 2, 2, 130}, .w = {2, 70, 2, 5}, .stride = 2, .pad = 1},
                          {.x = {1, 4, 5, 9}, .w = {4, 3, 4, 4}, .stride = 2, .pad = 1},
                          {.x = {1, 3, 2, 1}, .w = {3, 1, 7, 8}, .stride = 5, .pad = 2},
                          {.x = {1, 3, 3, 6}, .w = {3, 1, 9, 16}, .stride = 7, .pad = 4},
                          {.x = {2, 24, 150, 17}, .w = {24, 1, 4, 4}, .stride = 2, .pad = 1},
                          {.x = {1, 150, 1, 395}, .w = {150, 3, 1, 5}, .stride = 3, .dilation = 2},
                          {.x = {1, 9, 3, 16}, .w = {9, 2, 2, 2}, .stride = 2, .pad = 1},
                          {.x = {2, 9, 11, 21}, .w = {9, 5, 2, 2}, .stride = 2},
                          {.x = {1, 6, 4, 5}, .w = {6, 18, 2, 2}, .stride = 2, .groups = 2},
                          {.x = {1, 0, 2, 2}, .w = {0, 2, 2, 2}}};
  for (const Spread& each : cases) {
    const Tensor x = noise(each.x, 1);
    const Tensor w = noise(each.w, 2);
    const Tensor bias = noise({each.w[1] * each.groups}, 3);
    EXPECT_THAT(run_op("ConvTranspose", {x, w, bias}, each.attributes()), Is(each.naive(x, w, bias)));
  }
}

TEST(ConvTranspose, KeepsItsBitsBetweenConvolutions) {
  const Spread spread = {.x = {1, 8, 6, 5}, .w = {8, 8, 3, 3}, .stride = 2, .pad = 1};
  const Tensor mix = noise({8, 8, 1, 1}, 4);
  const Tensor x = noise(spread.x);
  GraphBuilder g;
  Value* y = g.op("Conv", {g.input<float>({1, 8, 6, 5}), g.constant(mix)});
  y = g.op("ConvTranspose", {y, g.constant(noise(spread.w)), g.constant(noise({8}))}, spread.attributes());
  g.output(g.op("Conv", {y, g.constant(mix)}));
  EXPECT_THAT(run_everywhere(g.model(), {x})[0],
              Is(calculate("Conv", {spread.naive(calculate("Conv", {x, mix}), noise(spread.w), noise({8})), mix})));
}

TEST(ConvTranspose, DerivesItsPaddingFromTheOutputSize) {
  const auto run = [](Attributes attributes) {
    attributes.push_back({"strides", {2}});
    const Tensor y = run_op("ConvTranspose", {floats({1, 10}, {1, 1, 2}), floats({1, 2, 3}, {1, 1, 3})}, attributes);
    return y.reshaped({y.count()});
  };
  EXPECT_THAT(run({{"auto_pad", "SAME_UPPER"}}), Is(floats({1, 2, 13, 20})));
  EXPECT_THAT(run({{"auto_pad", "SAME_LOWER"}}), Is(floats({2, 13, 20, 30})));
  EXPECT_THAT(run({{"output_shape", {3}}}), Is(floats({2, 13, 20})));
  EXPECT_THAT(run({{"output_padding", {1}}}), Is(floats({1, 2, 13, 20, 30, 0})));
}

TEST(ConvTranspose, WorksInFloat64) {
  const auto run = [](DataType type) {
    return run_op("ConvTranspose", {as_type(ramp({1, 4, 2, 3, 2}), type), as_type(ramp({4, 9, 2, 2, 2}), type)},
                  {{"group", 2}});
  };
  EXPECT_THAT(run(DataType::float64), Is(as_type(run(DataType::float32), DataType::float64)));
}

TEST(ConvTranspose, GivesTheBiasForAnEmptyInputOfAnySize) {
  constexpr int64_t huge = int64_t{1} << 61;
  EXPECT_THAT(run_op("ConvTranspose", {ramp({1, 0, huge, 1}), ramp({0, 2, huge, 1}), floats({-0.0F, 4})},
                     {{"output_shape", {1, 2}}}),
              Is(floats({0, 0, 4, 4}, {1, 2, 1, 2})));
}

TEST(ConvTranspose, StopsAtADeadline) {
  EXPECT_TRUE(
      stops_at_deadline("ConvTranspose", {ramp({1, 1, 1, 1}), ramp({1, 1, 1 << 15, 1})}, {{"dilations", {8, 1}}}));
  EXPECT_TRUE(
      stops_at_deadline("ConvTranspose", {ramp({1 << 16, 1, 1}), ramp({1, 1, 1 << 15})}, {{"output_shape", {1}}}));
}

TEST(ConvTranspose, RejectsOperandsThatDoNotFit) {
  const Tensor x = ramp({1, 2, 3});
  EXPECT_THAT(error_of([&] { run_op("ConvTranspose", {x, ramp({3, 1, 2})}); }), HasSubstr("channels"));
  EXPECT_THAT(error_of([&] { run_op("ConvTranspose", {x, ramp({2, 1, 2}), ramp({2})}); }), HasSubstr("shape [1]"));
  EXPECT_THAT(error_of([&] { run_op("ConvTranspose", {x, ramp({2, 1, 2})}, {{"pads", {3, 3}}}); }),
              HasSubstr("would have size -2"));
}

TEST(DeformConv, WithoutOffsetsIsConv) {
  const Tensor x = noise({2, 6, 5, 4}, 1);
  const Tensor w = noise({4, 3, 3, 2}, 2);
  const Attributes window = {{"pads", {1, 0, 1, 1}}, {"strides", {2, 1}}, {"group", 2}};
  EXPECT_THAT(run_op("DeformConv", {x, w, Tensor::zeros(DataType::float32, {2, 12, 3, 4}), noise({4})}, window),
              Is(calculate("Conv", {x, w, noise({4})}, window)));
}

TEST(DeformConv, InterpolatesTowardZerosOutside) {
  const Shape row = {1, 1, 4};
  EXPECT_THAT(run_op("DeformConv", {floats({2, 4, 8, 16}, row),
                                    floats({1}, {1, 1, 1}),
                                    floats({-0.5, 0.25, not_a_number, 0.75}, row),
                                    {},
                                    floats({1, 2, 1, 1}, row)}),
              Is(floats({1, 10, 0, 4}, row)));
}

Tensor einsum(const char* equation, const std::vector<Tensor>& inputs) {
  return run_op("Einsum", inputs, {{"equation", equation}});
}

TEST(Einsum, ContractsFromLeftToRight) {
  const Tensor a = noise({3, 300}, 1);
  const Tensor b = noise({300, 5}, 2);
  const Tensor c = noise({4, 5}, 3);
  EXPECT_THAT(einsum("ij, jk, lk -> il", {a, b, c}),
              Is(calculate("MatMul", {calculate("MatMul", {a, b}), transposed(c, {1, 0})})));
}

TEST(Einsum, BroadcastsUnderTheEllipsis) {
  const Tensor a = noise({2, 1, 3, 4}, 1);
  const Tensor b = noise({5, 4, 2}, 2);
  EXPECT_THAT(einsum("...ij,...jk", {a, b}), Is(calculate("MatMul", {a, b})));
}

TEST(Einsum, ReadsDiagonalsAndSortsAnImplicitResult) {
  EXPECT_THAT(einsum("ii->i", {ramp({3, 3})}), Is(floats({0, 4, 8})));
  EXPECT_THAT(einsum("ii", {ramp({3, 3})}), Is(Tensor::scalar(12.0F)));
  EXPECT_THAT(einsum("aB", {ramp({2, 3})}), Is(transposed(ramp({2, 3}), {1, 0})));
  EXPECT_THAT(einsum("ij,j", {ramp({2, 0}), ramp({0})}), Is(floats({0, 0})));
}

TEST(Einsum, WrapsNarrowIntegers) {
  const Tensor x = Tensor::of<std::uint8_t>({16, 3});
  EXPECT_THAT(einsum("i,i", {x, x}), Is(Tensor::scalar<std::uint8_t>(9)));
}

TEST(Einsum, StopsAtADeadlineBetweenSmallProducts) {
  const std::vector<Tensor> operands(1000, Tensor::zeros(DataType::float32, {512, 512}));
  std::string equation = "ij";
  for (std::size_t i = 1; i < operands.size(); ++i) equation += ",ij";
  EXPECT_TRUE(stops_at_deadline("Einsum", operands, {{"equation", equation + "->ij"}}));
}

TEST(Einsum, RejectsEquationsThatDoNotFit) {
  const auto error = [](const char* equation) { return error_of([&] { einsum(equation, {ramp({2, 3})}); }); };
  EXPECT_THAT(error("ij,k"), HasSubstr("has 2 operands"));
  EXPECT_THAT(error("ijk"), HasSubstr("names 3 axes"));
  EXPECT_THAT(error("ii"), HasSubstr("diagonal"));
  EXPECT_THAT(error("ij->ii"), HasSubstr("only once"));
  EXPECT_THAT(error("i.j"), HasSubstr("only letters"));
}

TEST(FusedMatMul, TransposesThenMultipliesThenScales) {
  const Tensor a = noise({4, 2, 3}, 1);
  const Tensor b = noise({5, 4}, 2);
  const Tensor product = calculate("MatMul", {transposed(a, {1, 2, 0}), transposed(b, {1, 0})});
  EXPECT_THAT(
      run_op("com.microsoft.FusedMatMul", {a, b}, {{"transBatchA", 1}, {"transA", 1}, {"transB", 1}, {"alpha", 0.3}}),
      Is(calculate("Mul", {product, floats({0.3F})})));
}

}  // namespace
}  // namespace isonnx::test
