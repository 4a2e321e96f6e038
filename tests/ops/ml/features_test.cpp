#include "tests/ops/ml/nodes.hpp"

namespace isonnx::test {
namespace {

TEST(ArrayFeatureExtractor, PicksFromTheLastAxis) {
  EXPECT_THAT(run_ml("ArrayFeatureExtractor", {ramp({2, 3}), ints({2, 0}, {2, 1})}, {})[0],
              Is(floats({2, 0, 5, 3}, {2, 2})));
  EXPECT_THAT(run_ml("ArrayFeatureExtractor", {words({"a", "b"}), ints({1})}, {})[0],
              Is(words({"b"}).reshaped({1, 1})));
  EXPECT_THAT(ml_error("ArrayFeatureExtractor", {ramp({2, 3}), ints({3})}, {}), HasSubstr("index 3 is out of range"));
}

TEST(Binarizer, MarksWhatExceedsTheThreshold) {
  EXPECT_THAT(run_ml("Binarizer", {floats({1, 2, not_a_number})}, {{"threshold", 1.0}})[0], Is(floats({0, 1, 0})));
  EXPECT_THAT(run_ml("Binarizer", {ints({-1, 0})}, {{"threshold", -0.5}})[0], Is(ints({0, 1})));
}

TEST(FeatureVectorizer, CutsAndPadsEachInput) {
  EXPECT_THAT(run_ml("FeatureVectorizer", {ramp({2, 2}), ints({5, 6}, {2, 1})}, {{"inputdimensions", {1, 2}}})[0],
              Is(floats({0, 5, 0, 2, 6, 0}, {2, 3})));
  EXPECT_THAT(ml_error("FeatureVectorizer", {ramp({2, 2}), ramp({3, 1})}, {{"inputdimensions", {1, 2}}}),
              HasSubstr("rows"));
}

TEST(Imputer, ReplacesByColumn) {
  const Attributes nans = {{"imputed_value_floats", {5.0, 6.0}}, {"replaced_value_float", not_a_number}};
  EXPECT_THAT(run_ml("Imputer", {floats({not_a_number, 0, 1, not_a_number}, {2, 2})}, nans)[0],
              Is(floats({5, 0, 1, 6}, {2, 2})));
  EXPECT_THAT(run_ml("Imputer", {ints({0, 1, 0})}, {{"imputed_value_int64s", {9}}})[0], Is(ints({9, 1, 9})));
  EXPECT_THAT(ml_error("Imputer", {ramp({2, 3})}, nans), HasSubstr("has 2 elements, but the input has shape [2, 3]"));
}

TEST(Normalizer, DividesEachRowUnlessByZero) {
  const Tensor x = floats({-4, 3, 0, 0}, {2, 2});
  EXPECT_THAT(run_ml("Normalizer", {x}, {})[0], Is(floats({-4.0F / 3, 1, 0, 0}, {2, 2})));
  EXPECT_THAT(run_ml("Normalizer", {x}, {{"norm", "L1"}})[0], Is(floats({-4.0F / 7, 3.0F / 7, 0, 0}, {2, 2})));
  EXPECT_THAT(run_ml("Normalizer", {floats({0x3p100, 0x4p100})}, {{"norm", "L2"}})[0], Is(floats({0.6F, 0.8F})));
}

TEST(Scaler, SubtractsAndThenMultiplies) {
  EXPECT_THAT(run_ml("Scaler", {ints({1, 2, 3, 4}, {2, 2})}, {{"offset", {1.0}}, {"scale", {2.0, 10.0}}})[0],
              Is(floats({0, 10, 4, 30}, {2, 2})));
  EXPECT_THAT(run_ml("Scaler", {Tensor::of<double>({1 + 0x1p-40})}, {{"offset", {1.0}}})[0], Is(floats({0x1p-40})));
}

TEST(LabelEncoder, MatchesNaNsAndZerosAndLetsTheLastKeyWin) {
  EXPECT_THAT(
      run_ml("LabelEncoder", {floats({1, -not_a_number, -0.0F, 9})},
             {{"keys_floats", {1.0F, 1.0F, not_a_number, 0.0F}}, {"values_strings", {"a", "b", "c", "d"}}}, 2)[0],
      Is(words({"b", "c", "d", "_Unused"})));
  EXPECT_THAT(run_ml("LabelEncoder", {words({"b", "?"})},
                     {{"keys_tensor", words({"a", "b"})},
                      {"values_tensor", Tensor::of<std::int16_t>({1, 2})},
                      {"default_tensor", Tensor::of<std::int16_t>({42})}},
                     4)[0],
              Is(Tensor::of<std::int16_t>({2, 42})));
  EXPECT_THAT(ml_error("LabelEncoder", {ints({1})}, {{"keys_int64s", {1, 2}}, {"values_floats", {1.0}}}),
              HasSubstr("2 keys, but 1 values"));
  EXPECT_THAT(ml_error("LabelEncoder", {floats({1})}, {{"keys_int64s", {1}}, {"values_floats", {1.0}}}),
              HasSubstr("keys' type, int64"));
}

TEST(CategoryMapper, TranslatesEitherWayAsTheFirstLabelEncoderDoes) {
  const Attributes categories = {{"cats_strings", {"a", "b"}}, {"cats_int64s", {7, 3}}, {"default_string", "?"}};
  EXPECT_THAT(run_ml("CategoryMapper", {words({"b", "c"})}, categories)[0], Is(ints({3, -1})));
  EXPECT_THAT(run_ml("CategoryMapper", {ints({7, 0})}, categories)[0], Is(words({"a", "?"})));
  EXPECT_THAT(run_ml("LabelEncoder", {ints({1, 2})}, {{"classes_strings", {"a", "b"}}}, 1)[0],
              Is(words({"b", "_Unused"})));
}

TEST(OneHotEncoder, TruncatesNumbersAndKnowsNoNaN) {
  EXPECT_THAT(run_ml("OneHotEncoder", {floats({1.5, 0, not_a_number})}, {{"cats_int64s", {1, 0}}})[0],
              Is(floats({1, 0, 0, 1, 0, 0}, {3, 2})));
  EXPECT_THAT(ml_error("OneHotEncoder", {words({"a", "c"})}, {{"cats_strings", {"a"}}, {"zeros", 0}}),
              HasSubstr("element 1 of the input is in no category"));
}

}  // namespace
}  // namespace isonnx::test
