#include <cmath>

#include "kernels/conv/planar.hpp"
#include "kernels/conv/window.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// The sum of term(k).first * term(k).second, as docs/numerics.md defines it.
template <class T, class Term>
T chunked_sum(int64_t depth, const Term& term) {
  T total = 0;
  for (int64_t first = 0; first < depth; first += 128) {
    T chunk = 0;
    for (int64_t k = first; k < std::min(depth, first + 128); ++k)
      chunk = std::fma(term(k).first, term(k).second, chunk);
    total += chunk;
  }
  return total;
}

Tensor naive_matmul(const Tensor& a, const Tensor& b) {
  const int64_t depth = a.shape().back();
  const int64_t columns = b.shape().back();
  const int64_t rows = a.shape()[a.rank() - 2];
  Shape shape = a.shape();
  shape.back() = columns;
  std::vector<float> result(shape.count());
  for (int64_t i = 0; i < shape.count(); ++i) {
    const float* x = a.data<float>() + i / columns * depth;
    const float* y = b.data<float>() + (b.rank() > 2 ? i / columns / rows * depth * columns : 0) + i % columns;
    result[i] = chunked_sum<float>(depth, [&](int64_t k) { return std::pair(x[k], y[k * columns]); });
  }
  return floats(result, shape);
}

struct ConvCase {
  Shape input;  // [N, C, H, W]
  Shape weights;
  Shape strides = {1, 1};
  Shape pads = {0, 0, 0, 0};
  Shape dilations = {1, 1};
};

template <class T>
Tensor naive_conv(const ConvCase& c, const Tensor& input, const Tensor& weights, const Tensor& bias) {
  const int64_t channels = c.weights[1];
  const int64_t filters_per_group = c.weights[0] / (c.input[1] / channels);
  const auto size = [&](int axis) {
    const int64_t extent = (c.weights[axis + 2] - 1) * c.dilations[axis] + 1;
    return (c.input[axis + 2] + c.pads[axis] + c.pads[axis + 2] - extent) / c.strides[axis] + 1;
  };
  const Shape shape = {c.input[0], c.weights[0], size(0), size(1)};
  const int64_t taps = c.weights[2] * c.weights[3];
  std::vector<T> result(shape.count());
  for (int64_t i = 0; i < shape.count(); ++i) {
    const int64_t filter = i / (shape[2] * shape[3]) % shape[1];
    const int64_t first_plane = i / shape.count(1, 4) * c.input[1] + filter / filters_per_group * channels;
    const int64_t top = i / shape[3] % shape[2] * c.strides[0] - c.pads[0];
    const int64_t left = i % shape[3] * c.strides[1] - c.pads[1];
    const auto term = [&](int64_t k) {
      const int64_t tap = k / channels;
      const int64_t y = top + tap / c.weights[3] * c.dilations[0];
      const int64_t x = left + tap % c.weights[3] * c.dilations[1];
      const bool is_inside = y >= 0 && y < c.input[2] && x >= 0 && x < c.input[3];
      return std::pair(
          is_inside ? input.data<T>()[((first_plane + k % channels) * c.input[2] + y) * c.input[3] + x] : 0,
          weights.data<T>()[(filter * channels + k % channels) * taps + tap]);
    };
    result[i] = chunked_sum<T>(taps * channels, term) + bias.data<T>()[filter];
  }
  return Tensor::of(result, shape);
}

Attributes attributes_of(const ConvCase& c) {
  return {{"strides", c.strides}, {"pads", c.pads}, {"dilations", c.dilations}, {"group", c.input[1] / c.weights[1]}};
}

// A Conv that stands alone may keep its planes. Between these Transposes it is always channels-last.
Tensor conv_channels_last(const ConvCase& c, const std::vector<Tensor>& in) {
  GraphBuilder g;
  const Tensor image = transposed(in[0], {0, 2, 3, 1});
  Value* x = g.input(DataType::float32, {image.shape().begin(), image.shape().end()});
  Value* planes = g.op("Transpose", {x}, {{"perm", {0, 3, 1, 2}}});
  g.output(g.op("Conv", {planes, g.constant(in[1]), g.constant(in[2])}, attributes_of(c)));
  return run_everywhere(g.model(), {image})[0];
}

Tensor as_float64(const Tensor& x) {
  return Tensor::of(std::vector<double>(x.values<float>().begin(), x.values<float>().end()), x.shape());
}

TEST(MatMul, EqualsTheNaiveLoopForEveryTileShape) {
  for (int64_t rows = 1; rows <= 15; ++rows) {
    for (const int64_t columns : {1, 7, 16, 24, 25, 48, 64, 73, 81}) {
      const Tensor a = noise({rows, 35});
      const Tensor b = noise({35, columns}, 2);
      EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
    }
  }
}

TEST(MatMul, OfFewTermsEqualsTheNaiveLoop) {
  for (int64_t depth = 1; depth <= 4; ++depth) {
    for (const int64_t columns : {2, 3, 23, 56, 81}) {
      const Tensor a = noise({38, depth});
      const Tensor b = noise({depth, columns}, 2);
      EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
    }
  }
}

TEST(MatMul, SumsLongRowsInChunks) {
  const Tensor a = noise({53, 700});
  const Tensor b = noise({700, 150}, 2);
  EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
}

TEST(MatMul, ReadsADeepNarrowOperandWhereItLies) {
  for (const Shape& shape : {Shape{128 + 3, 2}, {2 * 128 + 15, 1}, {3 * 128, 11}, {128 + 16, 75}}) {
    const Tensor a = noise({3, shape[0]});
    const Tensor b = noise(shape, 2);
    EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
  }
}

TEST(MatMul, OfTinyMatricesEqualsTheNaiveLoop) {
  for (int64_t size = 2; size <= 33; ++size) {
    const Tensor a = noise({size, 34 - size});
    const Tensor b = noise({34 - size, size}, 2);
    EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
  }
}

TEST(MatMul, OfOneColumnEqualsTheNaiveLoopWhereTheRowsNearlyClashInTheCache) {
  for (const Shape& shape : {Shape{256 + 512 + 21, 1023}, {259, 1026}}) {
    const Tensor a = noise(shape);
    const Tensor b = noise({shape[1], 1}, 2);
    EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
  }
}

TEST(MatMul, MultipliesBatches) {
  const Tensor a = noise({2, 3, 30, 40});
  for (const Tensor& b : {noise({2, 3, 40, 32}, 2), noise({2, 3, 40, 70}, 2), noise({40, 9}, 2)})
    EXPECT_THAT(run_op("MatMul", {a, b}), Is(naive_matmul(a, b)));
}

TEST(MatMul, BroadcastsBatchesAndTakesVectors) {
  EXPECT_THAT(run_op("MatMul", {ramp({2, 1, 1, 2}), ramp({2, 2, 1})}), Is(floats({1, 3, 3, 13}, {2, 2, 1, 1})));
  EXPECT_THAT(run_op("MatMul", {ramp({2}), ramp({2, 2, 2})}), Is(floats({2, 3, 6, 7}, {2, 2})));
  EXPECT_THAT(run_op("MatMul", {ramp({2, 3}), ramp({3})}), Is(floats({5, 14})));
  EXPECT_THAT(run_op("MatMul", {ramp({3}), ramp({3})}), Is(Tensor::scalar(5.0F)));
}

TEST(MatMul, ASumThatUnderflowsIsPositiveZero) {
  EXPECT_THAT(run_op("MatMul", {floats({-1e-30F}, {1, 1}), floats({1e-30F}, {1, 1})}), Is(floats({0}, {1, 1})));
}

TEST(MatMul, OfNoTermsIsZero) {
  EXPECT_THAT(run_op("MatMul", {ramp({2, 0}), ramp({0, 3})}), Is(Tensor::zeros(DataType::float32, {2, 3})));
}

TEST(MatMul, WrapsIntegersRound) {
  EXPECT_THAT(run_op("MatMul", {ints({INT64_MAX, 3}), ints({2, 1})}), Is(Tensor::scalar<int64_t>(1)));
}

TEST(MatMul, RefusesUnequalInnerSizes) {
  EXPECT_THAT(error_of([] { run_op("MatMul", {ramp({2, 3}), ramp({2, 3})}); }), HasSubstr("inner sizes"));
}

TEST(Gemm, TransposesAndScales) {
  const Attributes attributes = {{"transA", 1}, {"transB", 1}, {"alpha", 2.0}, {"beta", 0.5}};
  EXPECT_THAT(run_op("Gemm", {ramp({2, 2}), ramp({2, 2}), floats({2, 4}, {2, 1})}, attributes),
              Is(floats({5, 13, 8, 24}, {2, 2})));
}

TEST(Gemm, WithATransposedLeftOperandEqualsTheNaiveLoop) {
  const Tensor b = noise({147, 21}, 2);
  for (const int64_t rows : {3, 61}) {
    const Tensor a = noise({rows, 147});
    EXPECT_THAT(run_op("Gemm", {calculate("Transpose", {a}), b}, {{"transA", 1}}), Is(naive_matmul(a, b)));
  }
}

TEST(Gemm, IgnoresCWhenBetaIsZero) {
  EXPECT_THAT(run_op("Gemm", {ramp({1, 2}), ramp({2, 1}), floats({not_a_number})}, {{"beta", 0.0}}),
              Is(floats({1}, {1, 1})));
}

TEST(Conv, EqualsTheNaiveLoop) {
  const std::vector<ConvCase> cases = {
      {{2, 20, 5, 7}, {33, 20, 1, 1}},
      {{1, 8, 7, 7}, {5, 8, 1, 1}, {2, 2}},
      {{1, 2, 2, 2}, {3, 2, 1, 1}, {2, 2}, {1, 1, 1, 1}},
      {{1, 3, 17, 19}, {16, 3, 7, 7}, {2, 2}, {3, 3, 3, 3}},
      {{2, 40, 4, 5}, {7, 40, 3, 3}, {1, 1}, {1, 4, 0, 2}},
      {{1, 70, 6, 5}, {9, 70, 3, 3}, {1, 2}, {1, 2, 1, 2}, {2, 2}},
      {{1, 12, 6, 6}, {18, 4, 3, 2}, {1, 1}, {1, 1, 1, 0}},
      {{1, 12, 3, 3}, {6, 4, 1, 1}},
      {{1, 4, 5, 5}, {8, 1, 3, 3}},
      {{2, 35, 5, 19}, {35, 1, 3, 3}, {1, 1}, {1, 1, 1, 1}},
      {{1, 16, 7, 21}, {16, 1, 3, 3}, {2, 2}, {1, 0, 1, 1}},
      {{1, 17, 6, 11}, {17, 1, 5, 5}, {2, 1}, {2, 2, 2, 2}},
      {{1, 17, 6, 11}, {17, 1, 5, 5}, {1, 2}, {2, 2, 2, 2}},
      {{1, 16, 3, 9}, {16, 1, 7, 7}, {1, 1}, {3, 3, 3, 3}},
      {{1, 300, 2, 40}, {300, 1, 1, 2}, {1, 1}, {0, 1, 0, 0}, {1, 3}},
      {{1, 2, 17, 18}, {2, 1, 17, 17}},
      {{1, 19, 4, 11}, {19, 1, 16, 16}, {1, 2}, {7, 8, 8, 7}},
      {{2, 1, 4, 600}, {1, 1, 3, 5}, {2, 1}, {1, 2, 1, 3}, {1, 2}},
      {{1, 3, 3, 40}, {6, 1, 2, 70}, {1, 1}, {0, 35, 0, 30}},
      {{2, 9, 5, 53}, {9, 1, 3, 3}, {1, 1}, {2, 3, 2, 4}, {2, 3}},
      {{1, 300, 2, 70}, {300, 1, 2, 5}, {1, 1}, {0, 4, 0, 4}, {1, 2}},
      {{1, 5, 4, 9}, {24, 5, 3, 5}, {1, 3}, {1, 6, 1, 5}},
      {{2, 5, 6, 7}, {15, 1, 3, 3}, {2, 1}, {1, 1, 1, 1}},
      {{2, 131, 5, 7}, {3, 131, 1, 1}},
      {{1, 9, 6, 11}, {1, 9, 1, 1}},
      {{1, 6, 5, 4}, {42, 3, 1, 1}},
      {{2, 44, 5, 11}, {44, 4, 3, 3}, {1, 1}, {1, 1, 1, 1}},
      {{1, 24, 9, 19}, {24, 8, 4, 4}, {2, 2}, {1, 0, 2, 3}},
      {{1, 18, 6, 29}, {18, 2, 2, 3}, {1, 1}, {0, 2, 1, 2}, {1, 2}},
      {{1, 16, 4, 5}, {18, 8, 3, 3}},
      {{1, 2, 4, 5}, {3, 2, 3, 3}, {1 << 30, 1 << 30}, {1, 1, 1, 1}},
      {{1, 16, 5, 5}, {16, 8, 5, 5}, {1, 1}, {2, 2, 2, 2}},
      {{1, 21, 5, 12}, {21, 1, 3, 11}, {1, 1}, {1, 5, 1, 5}},
      {{3, 1, 9, 13}, {16, 1, 5, 5}, {1, 1}, {2, 1, 0, 4}},
      {{1, 9, 3, 4}, {2, 9, 1, 1}, {1, 1}, {0, 1, 0, 0}},
  };
  for (const ConvCase& c : cases) {
    SCOPED_TRACE(join_text(c.input, " by ", c.weights));
    std::vector<Tensor> in = {noise(c.input), noise(c.weights, 2), noise({c.weights[0]}, 3)};
    const Tensor expected = naive_conv<float>(c, in[0], in[1], in[2]);
    EXPECT_THAT(run_op("Conv", in, attributes_of(c)), Is(expected));
    EXPECT_THAT(conv_channels_last(c, in), Is(expected));
    for (Tensor& tensor : in) tensor = as_float64(tensor);
    EXPECT_THAT(run_op("Conv", in, attributes_of(c)), Is(naive_conv<double>(c, in[0], in[1], in[2])));
  }
}

TEST(Conv, OfPlanesEqualsTheNaiveLoop) {
  const std::vector<ConvCase> cases = {
      {{2, 3, 9, 16}, {3, 1, 3, 3}, {1, 1}, {1, 1, 1, 1}},
      {{1, 5, 70, 131}, {5, 1, 3, 3}, {2, 2}, {1, 0, 1, 1}},
      {{1, 3, 61, 130}, {3, 1, 7, 7}, {1, 1}, {3, 3, 3, 3}},
      {{2, 2, 8, 45}, {6, 1, 4, 2}, {1, 2}, {0, 5, 2, 0}, {1, 3}},
      {{1, 2, 5, 33}, {2, 1, 5, 5}, {1, 1}, {0, 2, 1, 2}},
      {{1, 2, 15, 31}, {2, 1, 13, 13}, {1, 1}, {6, 6, 6, 6}},
      {{1, 4, 12, 32}, {4, 1, 4, 3}, {1, 1}, {3, 4, 3, 4}, {2, 4}},
      {{3, 1, 18, 30}, {11, 1, 5, 5}, {1, 1}, {2, 2, 2, 2}},
      {{1, 3, 41, 63}, {7, 3, 7, 7}, {2, 2}, {3, 3, 3, 3}},
      {{1, 6, 7, 47}, {10, 3, 2, 3}, {3, 1}, {1, 1, 0, 1}},
      {{1, 1, 1, 700}, {9, 1, 1, 10}, {1, 5}, {0, 7, 0, 3}},
  };
  for (const ConvCase& c : cases) {
    SCOPED_TRACE(join_text(c.input, " by ", c.weights));
    std::vector<Tensor> in = {noise(c.input), noise(c.weights, 2), noise({c.weights[0]}, 3)};
    const Tensor expected = naive_conv<float>(c, in[0], in[1], in[2]);
    const kernels::Window window = {c.input.slice(2, 4), expected.shape().slice(2, 4), c.weights.slice(2, 4), c.strides,
                                    c.dilations,         c.pads.slice(0, 2),           c.pads.slice(2, 4)};
    ASSERT_TRUE(kernels::suits_planes(c.weights, c.input[1] / c.weights[1], window));
    EXPECT_THAT(run_op("Conv", in, attributes_of(c)), Is(expected));
    in[1].mutable_data<float>()[0] = infinity;
    EXPECT_THAT(run_op("Conv", {in[0], in[1]}, attributes_of(c)),
                Is(naive_conv<float>(c, in[0], in[1], Tensor::zeros(DataType::float32, in[2].shape()))));
  }
}

TEST(Conv, EqualsTheNaiveLoopOnAnInputOfMostlyZeros) {
  const std::vector<ConvCase> cases = {{{2, 48, 7, 9}, {203, 48, 3, 3}, {1, 2}, {1, 1, 1, 1}},
                                       {{1, 150, 15, 15}, {80, 150, 1, 1}},
                                       {{1, 70, 5, 5}, {32, 70, 2, 2}}};
  for (const ConvCase& c : cases) {
    std::vector<Tensor> in = {calculate("ThresholdedRelu", {noise(c.input)}, {{"alpha", 0.8F}}), noise(c.weights, 2),
                              noise({c.weights[0]}, 3)};
    EXPECT_THAT(run_op("Conv", in, attributes_of(c)), Is(naive_conv<float>(c, in[0], in[1], in[2])));
    in[1].mutable_data<float>()[5] = infinity;
    EXPECT_THAT(run_op("Conv", in, attributes_of(c)), Is(naive_conv<float>(c, in[0], in[1], in[2])));
  }
}

TEST(Conv, TakesOneAndThreeSpatialAxes) {
  EXPECT_THAT(run_op("Conv", {ramp({1, 1, 4}), floats({1, 10}, {1, 1, 2})}, {{"auto_pad", "SAME_LOWER"}}),
              Is(floats({0, 10, 21, 32}, {1, 1, 4})));
  EXPECT_THAT(run_op("Conv", {ramp({1, 1, 3, 2, 1}), floats({1, 10}, {1, 1, 2, 1, 1})}),
              Is(floats({20, 31, 42, 53}, {1, 1, 2, 2, 1})));
}

TEST(Conv, MultipliesPaddingLikeAnyZero) {
  EXPECT_THAT(run_op("Conv", {floats({1}, {1, 1, 1}), floats({infinity, 1}, {1, 1, 2})}, {{"pads", {1, 0}}}),
              Is(floats({not_a_number}, {1, 1, 1})));
}

TEST(Conv, SpendsNothingOnTheTapsOfFiltersWithoutChannels) {
  for (const DataType type : {DataType::float32, DataType::float64}) {
    const Tensor empty = Tensor::zeros(type, {2, 0, int64_t{1} << 40, 1});
    const auto typed = [&](const Tensor& tensor) { return run_op("Cast", {tensor}, {{"to", type}}); };
    EXPECT_THAT(run_op("Conv", {empty, empty, typed(floats({3, 4}))}), Is(typed(floats({3, 4, 3, 4}, {2, 2, 1, 1}))));
  }
}

TEST(Conv, SpendsNothingOnThePixelsThatADepthwiseWindowSkips) {
  constexpr int64_t far = 1 << 30;
  const std::vector<ConvCase> cases = {{{1, 2, 2, 3}, {2, 1, 1, 2}, {1, far}},
                                       {{1, 17, 2, 5}, {17, 1, 2, 3}, {1, 1}, {1, far, 0, far}, {1, far}},
                                       {{1, 300, 2, 400}, {300, 1, 2, 2}, {1, 11}, {1, 5, 0, 9}, {1, 7}}};
  for (const ConvCase& c : cases) {
    const std::vector<Tensor> in = {noise(c.input), noise(c.weights, 2), noise({c.weights[0]}, 3)};
    EXPECT_THAT(run_op("Conv", in, attributes_of(c)), Is(naive_conv<float>(c, in[0], in[1], in[2])));
  }
}

TEST(Conv, RefusesABiasOfTheWrongLength) {
  EXPECT_THAT(error_of([] { run_op("Conv", {ramp({1, 1, 3}), ramp({2, 1, 1}), ramp({3})}); }), HasSubstr("biases"));
}

}  // namespace
}  // namespace isonnx::test
