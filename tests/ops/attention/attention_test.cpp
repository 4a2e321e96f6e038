#include <cmath>

#include "tests/support/calculator.hpp"

namespace isonnx::test {
namespace {

Tensor add(const Tensor& a, const Tensor& b) { return calculate("Add", {a, b}); }
Tensor times(const Tensor& x, float factor) { return calculate("Mul", {x, as_type(floats({factor}), x.type())}); }
Tensor int32s(const std::vector<std::int32_t>& values, Shape shape) { return Tensor::of(values, std::move(shape)); }

Tensor split(const Tensor& x, int64_t heads) {
  return transposed(x.reshaped({x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads}), {0, 2, 1, 3});
}

Tensor merge(const Tensor& x) {
  return transposed(x, {0, 2, 1, 3}).reshaped({x.shape()[0], x.shape()[2], x.shape()[1] * x.shape()[3]});
}

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& bias) {
  return calculate("MatMul",
                   {calculate("Softmax", {add(calculate("MatMul", {q, transposed(k, {0, 1, 3, 2})}), bias)}), v});
}

TEST(Attention, EqualsItsFunctionBody) {
  for (const DataType type : {DataType::float32, DataType::float64}) {
    const Tensor q = as_type(noise({2, 53, 4 * 19}, 1), type);
    const Tensor k = as_type(noise({2, 261, 2 * 19}, 2), type);
    const Tensor v = as_type(noise({2, 261, 2 * 5}, 3), type);
    const Tensor mask = as_type(noise({4, 53, 261}, 4), type);
    const float root = std::sqrt(1 / std::sqrt(19.0F));
    const auto shared = [](const Tensor& x) {
      return calculate("Gather", {split(x, 2), ints({0, 0, 1, 1})}, {{"axis", 1}});
    };
    EXPECT_THAT(calculate("Attention", {q, k, v, mask}, {{"q_num_heads", 4}, {"kv_num_heads", 2}}),
                Is(merge(attend(times(split(q, 4), root), times(shared(k), root), shared(v), mask))));
  }
}

TEST(Attention, GivesTheSameBitsTokenByTokenFromItsCache) {
  const Tensor q = noise({1, 2, 20, 8}, 1);
  const Tensor k = noise({1, 2, 20, 8}, 2);
  const Tensor v = noise({1, 2, 20, 3}, 3);
  const auto last = [](const Tensor& x) { return sliced(x, 2, 19, 20); };
  const auto past = [](const Tensor& x) { return sliced(x, 2, 0, 19); };
  const std::vector<Tensor> step =
      run_node("Attention", {last(q), last(k), last(v), {}, past(k), past(v)}, {{"is_causal", 1}}, 3);
  const Tensor whole = run_op("Attention", {q, k, v}, {{"is_causal", 1}});
  EXPECT_THAT(step[0], Is(last(whole)));
  EXPECT_THAT(step[1], Is(k));
  EXPECT_THAT(step[2], Is(v));
  EXPECT_THAT(sliced(whole, 2, 0, 1), Is(sliced(v, 2, 0, 1)));
}

TEST(Attention, HidesKeysBeyondAShortMaskOrALength) {
  const Tensor q = noise({1, 1, 2, 4}, 1);
  const Tensor kv = noise({1, 1, 5, 4}, 2);
  const Tensor expected = run_op("Attention", {q, sliced(kv, 2, 0, 3), sliced(kv, 2, 0, 3)});
  EXPECT_THAT(run_op("Attention", {q, kv, kv, Tensor::of<bool>({true, true, true})}), Is(expected));
  EXPECT_THAT(run_op("Attention", {q, kv, kv, {}, {}, {}, ints({3})}), Is(expected));
}

// With equal scores, each query gives the mean of the values that it sees.
Tensor means_seen(int64_t queries, const Tensor& lengths, const Attributes& attributes) {
  const Tensor values = floats({2, 4, 6, 8, 2, 4, 6, 8}, {2, 1, 4, 1});
  const Tensor zeros = floats(std::vector<float>(2 * queries), {2, 1, queries, 1});
  return run_op("Attention", {zeros, values, values, {}, {}, {}, lengths}, attributes).reshaped({2 * queries});
}

TEST(Attention, PutsItsLastQueryAtTheLastValidKey) {
  EXPECT_THAT(means_seen(1, ints({4, 2}), {{"is_causal", 1}}), Is(floats({5, 3})));
  EXPECT_THAT(means_seen(2, ints({2, 1}), {{"is_causal", 1}}), Is(floats({2, 3, 0, 2})));
  EXPECT_THAT(error_of([] { means_seen(1, ints({5, 2}), {}); }), HasSubstr("valid keys must be 0 to 4, got 5"));
}

TEST(Attention, SeesOnlyItsWindow) {
  EXPECT_THAT(means_seen(3, {}, {{"left_window_size", 0}, {"right_window_size", 1}}), Is(floats({3, 5, 7, 3, 5, 7})));
  EXPECT_THAT(means_seen(2, ints({4, 2}), {{"is_causal", 1}, {"left_window_size", 1}}), Is(floats({5, 7, 2, 3})));
  EXPECT_THAT(error_of([] { means_seen(1, {}, {{"left_window_size", -2}}); }), HasSubstr("must be -1 or more"));
}

TEST(Attention, GivesZerosForAQueryThatSeesNoKey) {
  const Tensor q = floats({not_a_number, infinity, 1, 1}, {1, 2, 2});
  const Tensor kv = floats({3, 5}, {1, 1, 2});
  const Tensor mask = Tensor::of<bool>({false, true}, {2, 1});
  const Attributes attributes = {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"qk_matmul_output_mode", 3}};
  for (const int opset : {23, 25}) {
    EXPECT_THAT(run_op("Attention", {q, kv, kv, mask}, attributes, opset), Is(floats({0, 0, 3, 5}, {1, 2, 2})));
    const std::vector<Tensor> outputs = run_node("Attention", {q, kv, kv, mask}, attributes, 4, opset);
    EXPECT_THAT(outputs[0], Is(floats({0, 0, 3, 5}, {1, 2, 2})));
    EXPECT_THAT(outputs[3], Is(floats({0, 1, 0, 1}, {1, 2, 2, 1})));
  }
  const Tensor one = floats({1}, {1, 1, 1, 1});
  for (const std::size_t outputs : {1, 4})
    EXPECT_THAT(run_node("Attention", {floats({-infinity}, one.shape()), one, one}, {}, outputs)[0],
                Is(floats({0}, one.shape())));
}

TEST(Attention, ShowsItsScoresAtEachStage) {
  const Tensor one = floats({1}, {1, 1, 1, 1});
  const auto scores = [&](int stage) {
    const Attributes attributes = {{"scale", 1e4}, {"softcap", 2.0}, {"qk_matmul_output_mode", stage}};
    return run_node("Attention", {one, one, one, floats({0.5})}, attributes, 4)[3].values<float>()[0];
  };
  EXPECT_THAT((std::vector{scores(0), scores(1), scores(2), scores(3)}), ElementsAre(1e4, 2, 2.5, 1));
}

TEST(Attention, RejectsOperandsThatDoNotFit) {
  const Tensor x = ramp({1, 2, 3, 4});
  const auto error = [](const std::vector<Tensor>& inputs) { return error_of([&] { run_op("Attention", inputs); }); };
  EXPECT_THAT(error({ramp({1, 3, 3, 4}), x, x}), HasSubstr("multiple of the 2 key heads"));
  EXPECT_THAT(error({ramp({1, 3, 8}), x, x}), HasSubstr("number of heads must be given"));
  EXPECT_THAT(error({x, x, x, ramp({2, 3})}), HasSubstr("must broadcast to"));
  EXPECT_THAT(error({x, x, x, {}, x}), HasSubstr("go together"));
}

TEST(Attention, MasksAnyNumberOfKeysForNoQueries) {
  const Tensor q = floats({}, {1, 1, 0, 0});
  const Tensor kv = floats({}, {1, 1, int64_t{1} << 62, 0});
  EXPECT_THAT(calculate("Attention", {q, kv, kv}, {{"is_causal", 1}}), Is(q));
}

TEST(RotaryEmbedding, TurnsPairsByThePositionsAngle) {
  const Tensor x = floats({1, 2, 3, 4, 5, 6}, {1, 1, 1, 6});
  const auto quarter_turn = [&](int interleaved, int64_t position) {
    return run_op("RotaryEmbedding",
                  {x, floats({1, 1, 0, 0}, {2, 2}), floats({0, 0, 1, 1}, {2, 2}), ints({position}, {1, 1})},
                  {{"rotary_embedding_dim", 4}, {"interleaved", interleaved}});
  };
  EXPECT_THAT(quarter_turn(0, 1), Is(floats({-3, -4, 1, 2, 5, 6}, x.shape())));
  EXPECT_THAT(quarter_turn(1, 1), Is(floats({-2, 1, -4, 3, 5, 6}, x.shape())));
  EXPECT_THAT(error_of([&] { quarter_turn(0, 2); }), HasSubstr("position 2 is out of range"));
}

TEST(LinearAttention, ResumesFromItsState) {
  const Attributes heads = {{"q_num_heads", 4}, {"kv_num_heads", 2}};
  const auto run = [&](int64_t begin, int64_t end, const Tensor& state) {
    const auto tokens = [&](int64_t width) { return sliced(noise({2, 5, width}, width), 1, begin, end); };
    return run_node("LinearAttention", {tokens(12), tokens(6), tokens(8), state, tokens(2), tokens(1)}, heads, 2);
  };
  const std::vector<Tensor> whole = run(0, 5, {});
  const std::vector<Tensor> rest = run(3, 5, run(0, 3, {})[1]);
  EXPECT_THAT(rest[0], Is(sliced(whole[0], 1, 3, 5)));
  EXPECT_THAT(rest[1], Is(whole[1]));
}

TEST(LinearAttention, SharesKeysAmongValueHeadsAndListsItsStates) {
  const auto run = [](const Tensor& qk, const Attributes& heads) {
    return run_node("LinearAttention", {qk, qk, noise({2, 3, 8}, 2), {}, noise({2, 3, 12}, 3), noise({2, 3, 4}, 4)},
                    heads, 3);
  };
  const Tensor qk = noise({2, 3, 6});
  const Tensor repeated = calculate("Gather", {qk, ints({0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5})}, {{"axis", 2}});
  const std::vector<Tensor> expected = run(repeated, {{"q_num_heads", 4}, {"kv_num_heads", 4}});
  EXPECT_THAT(run(qk, {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"v_num_heads", 4}, {"chunk_size", 2}}),
              ElementsAre(Is(expected[0]), Is(expected[1]), Is(expected[2])));
  EXPECT_THAT(sliced(expected[2], 1, 2, 3).reshaped(expected[1].shape()), Is(expected[1]));
}

TEST(CausalConvWithState, KeepsTheInputsThatADilationSkips) {
  EXPECT_THAT(run_node("CausalConvWithState",
                       {floats({3}, {1, 1, 1}), floats({10, 1}, {1, 1, 2}), {}, floats({1, 2}, {1, 1, 2})},
                       {{"dilation", 2}}, 2),
              ElementsAre(Is(floats({13}, {1, 1, 1})), Is(floats({2, 3}, {1, 1, 2}))));
}

TEST(CausalConvWithState, ReadsAndLeavesTheLastInputs) {
  const std::vector<Tensor> outputs =
      run_node("CausalConvWithState",
               {floats({3}, {1, 1, 1}), floats({100, 10, 1}, {1, 1, 3}), {}, floats({1, 2}, {1, 1, 2})}, {}, 2);
  EXPECT_THAT(outputs[0], Is(floats({123}, {1, 1, 1})));
  EXPECT_THAT(outputs[1], Is(floats({2, 3}, {1, 1, 2})));
}

class FusedAttention : public ::testing::Test {
 protected:
  Tensor projected(int64_t part) const { return sliced(calculate("MatMul", {x, w}), 2, 8 * part, 8 * part + 8); }
  Tensor heads(int64_t part) const { return split(add(projected(part), sliced(bias, 0, 8 * part, 8 * part + 8)), 2); }
  Tensor expected(const Tensor& mask) const { return merge(attend(times(heads(0), 0.5), heads(1), heads(2), mask)); }

  const Tensor x = noise({2, 3, 5}, 1);
  const Tensor w = noise({5, 24}, 2);
  const Tensor bias = noise({24}, 3);
  const Attributes attributes = {{"num_heads", 2}, {"mask_filter_value", -3.0}};
};

TEST_F(FusedAttention, TakesEachFormOfMask) {
  const auto run = [&](const Tensor& mask) {
    return run_op("com.microsoft.Attention", {x, w, bias, mask}, attributes);
  };
  const Tensor right_padded = expected(floats({0, 0, -3, 0, 0, 0}, {2, 1, 1, 3}));
  EXPECT_THAT(run(int32s({2, 3}, {2})), Is(right_padded));
  EXPECT_THAT(run(int32s({1, 1, 0, 1, 1, 1}, {2, 3})), Is(right_padded));
  EXPECT_THAT(run(int32s({2, 3, 0, 1}, {4})), Is(expected(floats({0, 0, -3, -3, 0, 0}, {2, 1, 1, 3}))));
  EXPECT_THAT(run(int32s({2, 3, 0, 3, 6, 0, 3, 6}, {8})), Is(right_padded));
  for (const Tensor& column : {int32s({1, 0}, {2, 1}), int32s({1}, {1, 1})})
    EXPECT_THAT(run(column), Is(expected(floats({0}))));
  EXPECT_THAT(error_of([&] { run(int32s({1, 1, 1}, {3})); }), HasSubstr("input 3 must have shape [2]"));
}

TEST_F(FusedAttention, ResumesFromItsCache) {
  const auto run = [&](int64_t begin, int64_t end, const Tensor& past) {
    return run_node("com.microsoft.Attention", {sliced(x, 1, begin, end), w, bias, {}, past},
                    {{"num_heads", 2}, {"unidirectional", 1}}, 2);
  };
  const std::vector<Tensor> whole = run(0, 3, {});
  const std::vector<Tensor> rest = run(1, 3, run(0, 1, {})[1]);
  EXPECT_THAT(rest[0], Is(sliced(whole[0], 1, 1, 3)));
  EXPECT_THAT(rest[1], Is(whole[1]));
}

TEST_F(FusedAttention, TakesEmptyWeightsOfAnySize) {
  const auto run = [](const std::vector<Tensor>& inputs, const Shape& widths) {
    return run_op("com.microsoft.Attention", inputs, {{"num_heads", 1}, {"qkv_hidden_sizes", widths}});
  };
  EXPECT_THAT(run({floats({}, {1, 1, 0}), floats({}, {0, 3}), floats({1, 2, 3})}, {1, 1, 1}),
              Is(floats({3}, {1, 1, 1})));
  EXPECT_THAT(run({floats({}, {0, 0, 0}), floats({}, {0, INT64_MAX})}, {1, 1, INT64_MAX - 2}),
              Is(floats({}, {0, 0, INT64_MAX - 2})));
  EXPECT_THAT(run_op("com.microsoft.Attention", {floats({}, {0, 1, INT64_MAX}), floats({}, {INT64_MAX, 0})},
                     {{"num_heads", 1}}),
              Is(floats({}, {0, 1, 0})));
}

TEST_F(FusedAttention, MultiHeadAttentionStartsFromTheProjections) {
  const Tensor extra = noise({1, 2, 3, 3}, 4);
  EXPECT_THAT(run_op("com.microsoft.MultiHeadAttention", {projected(0), projected(1), projected(2), bias, {}, extra},
                     attributes),
              Is(expected(extra)));
}

TEST_F(FusedAttention, MultiHeadAttentionShowsItsScoresBeforeTheSoftmax) {
  const Tensor kv = floats({1, 2}, {1, 2, 1});
  EXPECT_THAT(run_node("com.microsoft.MultiHeadAttention", {floats({3}, {1, 1, 1}), kv, kv, {}, int32s({1}, {1})},
                       {{"num_heads", 1}, {"scale", 2.0}, {"mask_filter_value", -100.0}}, 4)[3],
              Is(floats({6, -88}, {1, 1, 1, 2})));
}

TEST(SkipLayerNormalization, EqualsTheGraphThatItReplaces) {
  const Tensor x = noise({2, 3, 21}, 1);
  const Tensor skip = noise({3, 21}, 2);
  const Tensor gamma = noise({21}, 3);
  const Tensor beta = noise({21}, 4);
  const Tensor bias = noise({21}, 5);
  const Attributes epsilon = {{"epsilon", 0.01}};
  const Tensor sum = add(add(x, bias), skip);
  const std::vector<Tensor> outputs =
      run_node("com.microsoft.SkipLayerNormalization", {x, skip, gamma, beta, bias}, epsilon, 4);
  EXPECT_THAT(outputs[0], Is(calculate("LayerNormalization", {sum, gamma, beta}, epsilon)));
  EXPECT_THAT(outputs[3], Is(sum));
  EXPECT_THAT(run_op("com.microsoft.SkipSimplifiedLayerNormalization", {x, skip, gamma, bias}, epsilon),
              Is(calculate("RMSNormalization", {sum, gamma}, epsilon)));
}

TEST(EmbedLayerNormalization, AddsThreeEmbeddingsAndCountsTheMask) {
  const Tensor words = int32s({4, 0, 2, 2}, {2, 2});
  const Tensor flags = int32s({1, 0, 1, 1}, {2, 2});
  const auto table = [](int64_t rows) { return noise({rows, 7}, rows); };
  const auto run = [&](int64_t vocabulary) {
    return run_node("com.microsoft.EmbedLayerNormalization",
                    {words, flags, table(vocabulary), table(3), table(2), noise({7}, 1), noise({7}, 9), flags}, {}, 2);
  };
  const Tensor sum = add(add(calculate("Gather", {table(5), words}), sliced(table(3), 0, 0, 2)),
                         calculate("Gather", {table(2), flags}));
  const std::vector<Tensor> outputs = run(5);
  EXPECT_THAT(outputs[0],
              Is(calculate("LayerNormalization", {sum, noise({7}, 1), noise({7}, 9)}, {{"epsilon", 1e-12}})));
  EXPECT_THAT(outputs[1], Is(int32s({1, 2}, {2})));
  EXPECT_THAT(error_of([&] { run(4); }), HasSubstr("out of range"));
}

TEST(EmbedLayerNormalization, RefusesAMaskOfAnotherLengthInARun) {
  GraphBuilder g;
  g.import_domain("com.microsoft");
  Value* ids = g.input<std::int32_t>({"batch", "length"});
  Value* mask = g.input<std::int32_t>({"batch", "length"});
  Value* table = g.constant(noise({2, 3}));
  Value* gamma = g.constant(noise({3}));
  g.output(g.op("com.microsoft.EmbedLayerNormalization", {ids, nullptr, table, table, nullptr, gamma, gamma, mask}));
  const Inputs inputs = {{"x0", int32s({0, 1}, {1, 2})}, {"x1", int32s({1}, {1, 1})}};
  EXPECT_THAT(error_of([&] { Session(g.model()).run(inputs); }), HasSubstr("must have the shape of the token ids"));
}

TEST(EmbedLayerNormalization, RefusesNegativeIds) {
  const auto error = [](std::int32_t token, std::int32_t segment, std::int32_t position) {
    const auto id = [](std::int32_t value) { return int32s({value}, {1, 1}); };
    const Tensor table = noise({2, 3});
    return error_of([&] {
      run_op("com.microsoft.EmbedLayerNormalization",
             {id(token), id(segment), table, table, table, noise({3}), noise({3}), {}, id(position)});
    });
  };
  EXPECT_EQ(error(1, 1, 1), "no error");
  EXPECT_THAT(error(-1, 0, 0), HasSubstr("token id -1 is out of range"));
  EXPECT_THAT(error(0, -1, 0), HasSubstr("segment id -1 is out of range"));
  EXPECT_THAT(error(0, 0, -2), HasSubstr("position id -2 is out of range"));
}

}  // namespace
}  // namespace isonnx::test
