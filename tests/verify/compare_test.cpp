#include <bit>
#include <isonnx/compare.hpp>
#include <isonnx/seeded_inputs.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

TEST(Compare, TellsTheZerosApartButNotTheNaNs) {
  const Tensor other_nan = floats({std::bit_cast<float>(0xffc00123)});
  EXPECT_FALSE(compare(floats({not_a_number}), other_nan));
  EXPECT_EQ(digest(floats({not_a_number})), digest(other_nan));
  EXPECT_TRUE(compare(floats({0}), floats({-0.0F})));
  EXPECT_NE(digest(floats({0})), digest(floats({-0.0F})));
  EXPECT_FALSE(compare(floats({0}), floats({-0.0F}), Tolerance()));
}

TEST(Compare, SaysWhereAndByHowMuch) {
  const Difference difference = compare(floats({0, 0, 1 + 0x1p-22F, 0}, {2, 2}), floats({0, 0, 1, 0}, {2, 2})).value();
  EXPECT_THAT(difference.message, HasSubstr("1 of 4 elements differ, first at [1, 0]: expected 1, got 1.0000002"));
  EXPECT_EQ(difference.ulps, 2);
  EXPECT_EQ(difference.absolute, 0x1p-22);
}

TEST(Compare, AppliesAToleranceOnlyToFiniteFloats) {
  const Tolerance loose{.rtol = 0.1, .atol = 1};
  EXPECT_FALSE(compare(floats({111, infinity}), floats({100, infinity}), loose));
  EXPECT_TRUE(compare(floats({112}), floats({100}), loose));
  EXPECT_TRUE(compare(floats({1}), floats({infinity}), loose));
  EXPECT_TRUE(compare(floats({not_a_number}), floats({1}), loose));
  EXPECT_TRUE(compare(ints({101}), ints({100}), loose));
}

TEST(Compare, ChecksKindTypeAndShape) {
  const Datum one = Datum::sequence(DataType::float32, {ramp({2})});
  const Datum values[] = {{},
                          ramp({2}),
                          ramp({1, 2}),
                          ints({0, 1}),
                          one,
                          Datum::sequence(DataType::float32, {noise({2})}),
                          Datum::sequence(DataType::float32, {}),
                          Tensor::strings({"a"}, {}),
                          Tensor::strings({"b"}, {})};
  for (const Datum& a : values) {
    for (const Datum& b : values) {
      EXPECT_EQ(compare(a, b).has_value(), &a != &b);
      EXPECT_EQ(digest(a) != digest(b), &a != &b);
    }
  }
}

TEST(SeededInputs, DependOnTheSeedAlone) {
  for (int number = 1; is_data_type(number); ++number) {
    const auto type = static_cast<DataType>(number);
    EXPECT_EQ(seeded_tensor(type, {64}, 1), seeded_tensor(type, {64}, 1));
    EXPECT_NE(seeded_tensor(type, {64}, 1), seeded_tensor(type, {64}, 2));
  }
}

TEST(SeededInputs, ShareNamedDimensionsAndFillMasks) {
  const ValueType type = ValueType::tensor(DataType::int64, {"batch", "tokens"});
  const Inputs inputs =
      seeded_inputs({{"mask", type}, {"ids", type}, {"gain", type, true}}, {.shapes = {{"ids", {1, 3}}}});
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_THAT(inputs[0].datum.tensor(), Is(ints({1, 1, 1}, {1, 3})));
}

}  // namespace
}  // namespace isonnx::test
