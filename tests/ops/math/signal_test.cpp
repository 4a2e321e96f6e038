// Transforms, windows, running sums and determinants.

#include <complex>
#include <numbers>

#include "tests/ops/math/typed_values.hpp"

namespace isonnx::test {
namespace {

Tensor wide_noise(const Shape& shape) { return cast(noise(shape), DataType::float64); }

Tensor number(int64_t value) { return Tensor::scalar(value); }

TEST(DFT, EqualsItsDefinitionAtSmoothAndPrimeLengths) {
  for (const int64_t length : {1, 2, 3, 16, 17, 60, 143, 202}) {
    const Tensor x = wide_noise({1, length, 2});
    std::vector<double> expected;
    for (int64_t k = 0; k < length; ++k) {
      std::complex<double> sum;
      for (int64_t n = 0; n < length; ++n)
        sum += x.data<std::complex<double>>()[n] * std::polar(1.0, -2 * std::numbers::pi * (k * n % length) / length);
      expected.insert(expected.end(), {sum.real(), sum.imag()});
    }
    EXPECT_THAT(run_op("DFT", {x}), IsNear(Tensor::of(expected, x.shape()), 1e-12)) << length;
  }
}

TEST(DFT, InverseUndoesItAlongAnyAxis) {
  const Tensor x = wide_noise({6, 19, 30, 2});
  for (const int64_t axis : {0, 1, -2}) {
    const Tensor spectrum = run_op("DFT", {x, Tensor(), number(axis)});
    EXPECT_THAT(run_op("DFT", {spectrum}, {{"inverse", 1}, {"axis", axis}}, 17), IsNear(x, 1e-13));
  }
}

TEST(DFT, OneSidedInverseGivesTheRealSignalBack) {
  for (const int64_t length : {8, 9}) {
    const Tensor x = wide_noise({2, length, 1});
    const Tensor half = run_op("DFT", {x}, {{"onesided", 1}});
    EXPECT_EQ(half.shape(), Shape({2, 5, 2}));
    EXPECT_THAT(run_op("DFT", {half, length == 8 ? Tensor() : number(length)}, {{"onesided", 1}, {"inverse", 1}}),
                IsNear(x, 1e-14));
  }
}

TEST(DFT, PadsOrCutsTheSignalToItsLength) {
  const Tensor x = floats({1, 2, 4}, {3, 1});
  EXPECT_THAT(run_op("DFT", {x, number(2)}), IsNear(floats({3, 0, -1, 0}, {2, 2}), 0));
  EXPECT_THAT(run_op("DFT", {x, number(4)}), IsNear(floats({7, 0, -3, -2, 3, 0, -3, 2}, {4, 2}), 0));
}

TEST(DFT, RejectsBadShapesAndLengths) {
  EXPECT_THAT(error_of_op("DFT", {ramp({4, 3})}), HasSubstr("must be 1 or 2"));
  EXPECT_THAT(error_of_op("DFT", {ramp({4, 2})}, {{"onesided", 1}}), HasSubstr("needs a real signal"));
  EXPECT_THAT(error_of_op("DFT", {ramp({4, 1}), number(0)}), HasSubstr("at least 1"));
  EXPECT_THAT(error_of_op("DFT", {ramp({4, 1}), Tensor(), number(-1)}), HasSubstr("cannot be transformed"));
  EXPECT_THAT(error_of_op("DFT", {ramp({4, 1}), number(int64_t{1} << 50)}), HasSubstr("memory"));
}

TEST(STFT, IsTheTransformOfEachWindowedFrame) {
  const Tensor frames = floats({0, 2, 6, 2, 6, 12, 6, 14, 24, 8, 18, 30}, {2, 2, 3, 1});
  EXPECT_THAT(run_op("STFT", {ramp({2, 6, 1}), number(2), floats({1, 2, 3})}),
              Is(run_op("DFT", {frames}, {{"onesided", 1}})));
}

TEST(STFT, RejectsFramesThatDoNotFit) {
  const Tensor signal = ramp({1, 6, 1});
  EXPECT_THAT(error_of_op("STFT", {signal, number(0)}), HasSubstr("frame_step must be at least 1"));
  EXPECT_THAT(error_of_op("STFT", {signal, number(1), Tensor(), number(7)}), HasSubstr("at least 0"));
  EXPECT_THAT(error_of_op("STFT", {signal, number(1), ramp({3}), number(4)}), HasSubstr("must be equal"));
}

TEST(Window, IsPeriodicUnlessAskedToBeSymmetric) {
  EXPECT_THAT(run_op("HannWindow", {number(4)}), IsNear(floats({0, 0.5F, 1, 0.5F})));
  EXPECT_THAT(run_op("HammingWindow", {number(3)}, {{"periodic", 0}}, 17), IsNear(floats({4.0F / 46, 1, 4.0F / 46})));
  EXPECT_THAT(run_op("BlackmanWindow", {number(4)}), IsNear(floats({0, 0.34F, 1, 0.34F})));
  EXPECT_THAT(error_of_op("HannWindow", {number(-1)}), HasSubstr("at least 0"));
}

TEST(MelWeightMatrix, DrawsATriangleForEachBand) {
  std::vector<Tensor> inputs = {number(1), number(16), number(8000), Tensor::scalar(0.0F), Tensor::scalar(4000.0F)};
  EXPECT_THAT(run_op("MelWeightMatrix", inputs), IsNear(floats({0, 1, 0.5F, 0, 0, 0, 0, 0, 0}, {9, 1})));
  inputs[4] = Tensor::scalar(1e6F);
  EXPECT_THAT(error_of_op("MelWeightMatrix", inputs), HasSubstr("past the last bin"));
}

TEST(CumSum, AddsInIndexOrderAlongAnInnerAxis) {
  const Tensor x = noise({3, 70, 101});
  Tensor expected = x.clone();
  for (int64_t i = 0; i < x.count(); ++i)
    if (i / 101 % 70 > 0) expected.mutable_data<float>()[i] += expected.data<float>()[i - 101];
  EXPECT_THAT(run_op("CumSum", {x, number(-2)}), Is(expected));
}

TEST(CumSum, RunsBackwardsAndLeavesEachElementOut) {
  EXPECT_THAT(run_op("CumSum", {ints({1, 2, 4}), number(0)}, {{"reverse", 1}}), Is(ints({7, 6, 4})));
  EXPECT_THAT(run_op("CumProd", {ints({2, 3, -5}), number(0)}, {{"reverse", 1}, {"exclusive", 1}}),
              Is(ints({-15, -5, 1})));
  EXPECT_THAT(run_op("CumSum", {floats({9}), number(0)}, {{"exclusive", 1}}), Is(floats({0})));
  EXPECT_THAT(error_of_op("CumSum", {floats({9}), number(1)}), HasSubstr("out of range"));
}

TEST(Det, PivotsPastZeros) {
  EXPECT_THAT(run_op("Det", {floats({0, 2, 1, 3, 0, 4, 1, 1, 0, 1, 2, 3, 2, 4, 6, 1, 0, 1}, {2, 3, 3})}),
              IsNear(floats({11, 0})));
  EXPECT_THAT(run_op("Det", {floats({}, {0, 0})}), Is(Tensor::scalar(1.0F)));
  EXPECT_THAT(error_of_op("Det", {ramp({2, 3})}), HasSubstr("square"));
}

TEST(STFT, TakesARealSignalWithoutAnAxisOfParts) {
  const auto spectrum = [](const Tensor& signal) {
    return run_op("STFT", {signal, Tensor::scalar<int64_t>(1), noise({2}, 2)});
  };
  for (const int64_t length : {2, 7}) EXPECT_THAT(spectrum(noise({3, length})), Is(spectrum(noise({3, length, 1}))));
}

TEST(HammingWindow, HasItsCoefficientsAsAttributesFromOpset29) {
  const Tensor size = Tensor::scalar<int64_t>(2);
  EXPECT_THAT(run_op("HammingWindow", {size}, {}, 28), IsNear(floats({4.0F / 46, 1})));
  EXPECT_THAT(run_op("HammingWindow", {size}), IsNear(floats({0.08F, 1})));
  EXPECT_THAT(run_op("HammingWindow", {size}, {{"alpha", 2.0F}, {"beta", 1.0F}}), IsNear(floats({1, 3})));
}

TEST(LogCumSumExp, StaysFiniteAndHandsSpecialValuesOn) {
  EXPECT_THAT(
      run_op("LogCumSumExp", {floats({-infinity, -infinity, 1000, 1000, infinity, 1, not_a_number, 1})}),
      IsNear(floats({-infinity, -infinity, 1000, 1000.693147F, infinity, infinity, not_a_number, not_a_number}), 1e-7));
  EXPECT_THAT(run_op("LogCumSumExp", {floats({0, 5, 0, -infinity}, {2, 2})}),
              IsNear(floats({0, 5, 0.693147F, 5}, {2, 2})));
}

}  // namespace
}  // namespace isonnx::test
