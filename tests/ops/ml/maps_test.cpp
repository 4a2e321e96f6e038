#include <isonnx/compare.hpp>
#include <isonnx/inference.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/verify.hpp>

#include "tests/io/files.hpp"
#include "tests/ops/ml/nodes.hpp"

namespace isonnx::test {
namespace {

Tensor from_map(const std::string& op_type, const Maps& map, const Attributes& attributes) {
  const Session session(ml_model(op_type, {ValueType::map(map.keys().type(), map.values().type())}, attributes));
  return session.run({{"x0", map}})[0];
}

Model vectorizer(const Attribute::Strings& vocabulary) {
  return ml_model("DictVectorizer", {ValueType::map(DataType::string, DataType::float32)},
                  {{"string_vocabulary", vocabulary}});
}

TEST(Maps, SortTheirKeysAndKeepTheLastOfEqualOnes) {
  const Maps maps(words({"b", "a", "b"}), ramp({2, 3}));
  EXPECT_THAT(maps.keys(), Is(words({"a", "b"})));
  EXPECT_THAT(maps.values(), Is(floats({1, 2, 4, 5}, {2, 2})));
  EXPECT_THAT(error_of([] { Maps(ints({1}), ramp({2})); }), HasSubstr("needs as many values"));
  EXPECT_THAT(error_of([] { Maps(ramp({2}), ramp({2})); }), HasSubstr("strings or int64s"));
}

TEST(Maps, AreComparedAndDigestedByKeysAndValues) {
  const Maps map(ints({4, 9}), floats({1, 2}));
  EXPECT_FALSE(compare(map, Maps(ints({9, 4}), floats({2, 1}))));
  EXPECT_THAT(compare(map, Maps(ints({4, 9}), floats({1, 3})))->message, HasSubstr("key 9 of the map"));
  EXPECT_THAT(compare(map, Maps(ints({4, 8}), floats({1, 2})))->message, HasSubstr("the keys"));
  EXPECT_NE(digest(map), digest(Maps(ints({4, 8}), floats({1, 2}))));
  EXPECT_NE(digest(map), digest(Maps(ints({4, 9}), floats({1, 3}))));
}

TEST(Maps, ComeBackFromFiles) {
  const ScratchFolder folder;
  for (const Maps& maps :
       {Maps(words({"a", "b"}), ramp({3, 2})), Maps(ints({-1, 5}), words({"x", ""})), Maps(words({}), ramp({0}))}) {
    const ValueType map = ValueType::map(maps.keys().type(), maps.values().type());
    save_datum({"m", maps}, folder / "m.pb");
    EXPECT_FALSE(compare(load_datum(folder / "m.pb", maps.is_sequence() ? ValueType::sequence(map) : map).datum, maps));
  }
}

TEST(ZipMap, GivesAMapForEachRowThatOutlivesTheInput) {
  Model model = ml_model("ZipMap", {ValueType::tensor(DataType::float32)}, {{"classlabels_int64s", {3, 7}}});
  annotate_shapes(model);
  const Session session(model);
  EXPECT_EQ(to_string(session.outputs()[0].type), "sequence of map from int64 to float32");
  std::vector<float> scores = {0, 1, 2, 3};
  const Outputs outputs = session.run({{"x0", Tensor::view(scores, {2, 2})}});
  scores[0] = 9;
  EXPECT_FALSE(compare(outputs.datum(0), Maps(ints({3, 7}), ramp({2, 2}))));
  EXPECT_THAT(error_of([&] { session.run({{"x0", ramp({2, 3})}}); }), HasSubstr("rows of 2 float32 scores"));
}

TEST(ZipMap, TwinsAreMergedOnlyWhereNoIdentityIsNeeded) {
  const auto optimized = [](const std::string& op_type, const Attributes& attributes, bool has_standard_opset) {
    GraphBuilder g;
    g.import_domain("ai.onnx.ml");
    Value* x = g.input<float>({"n", 1});
    for (int i = 0; i < 2; ++i) g.output(g.op("ai.onnx.ml." + op_type, {x}, attributes));
    Model model = g.model();
    if (!has_standard_opset) model.opsets.erase(model.opsets.begin());
    optimize(model);
    return operators_of(model);
  };
  EXPECT_THAT(optimized("ZipMap", {{"classlabels_int64s", {3}}}, true), ElementsAre("ZipMap", "ZipMap"));
  EXPECT_THAT(optimized("Binarizer", {}, false), ElementsAre("Binarizer", "Binarizer"));
  EXPECT_THAT(optimized("Binarizer", {}, true), ElementsAre("Binarizer", "Identity"));
}

TEST(DictVectorizer, FillsTheVocabularysColumns) {
  EXPECT_THAT(from_map("DictVectorizer", {words({"c", "a", "z"}), floats({1, 2, 3})},
                       {{"string_vocabulary", {"c", "b", "a", "c"}}}),
              Is(floats({1, 0, 2, 1}, {1, 4})));
  EXPECT_THAT(from_map("DictVectorizer", {ints({5}), words({"x"})}, {{"int64_vocabulary", {4, 5}}}),
              Is(words({"", "x"}).reshaped({1, 2})));
  EXPECT_THAT(error_of([] { Session(vectorizer({"a"})).run({{"x0", Maps(ints({1}), floats({1}))}}); }),
              HasSubstr("must be map from string to float32, got a map from 1 int64 keys"));
}

TEST(CastMap, OrdersValuesByKey) {
  const Maps map(ints({3, 1, 9}), floats({1.5, -2.5, 4}));
  EXPECT_THAT(from_map("CastMap", map, {{"cast_to", "TO_INT64"}}), Is(ints({-2, 1, 4}, {1, 3})));
  EXPECT_THAT(from_map("CastMap", map, {{"cast_to", "TO_STRING"}, {"map_form", "SPARSE"}, {"max_map", 4}}),
              Is(words({"0", "-2.5", "0", "1.5"}).reshaped({1, 4})));
  EXPECT_THAT(from_map("CastMap", {ints({0}), words({"0.25"})}, {}), Is(floats({0.25}, {1, 1})));
  EXPECT_THAT(error_of([] { from_map("CastMap", {ints({-1}), floats({1})}, {{"map_form", "SPARSE"}}); }),
              HasSubstr("cannot be negative"));
}

TEST(Maps, VerifyFeedsTheKeysThatAModelLooksUp) {
  EXPECT_TRUE(verify(vectorizer({"age", "size"}), vectorizer({"size", "age"})).counterexample);
  const auto zip = [](const Attribute::Ints& labels) {
    return ml_model("ZipMap", {ValueType::tensor(DataType::float32, {"n", 2})}, {{"classlabels_int64s", labels}});
  };
  EXPECT_TRUE(verify(zip({1, 2}), zip({2, 1})).counterexample);
  EXPECT_FALSE(verify(zip({1, 2}), zip({1, 2})).counterexample);
}

}  // namespace
}  // namespace isonnx::test
