#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

const std::vector<Tie> cache_ties = {{"keys", "past_keys"}, {"values", "past_values"}};

// One layer of a decoder, with two heads of 8. It is written out as exporters do, or as one Attention.
Model decoder(bool is_one_operator) {
  GraphBuilder g(23);
  Value* x = g.input(DataType::float32, {"batch", "new", 16}, "x");
  Value* past_keys = g.input(DataType::float32, {"batch", 2, "past", 8}, "past_keys");
  Value* past_values = g.input(DataType::float32, {"batch", 2, "past", 8}, "past_values");
  const auto heads = [&](std::uint64_t seed) {
    Value* projected = g.op("MatMul", {x, g.constant(noise({16, 16}, seed))});
    return g.op("Transpose", {g.op("Reshape", {projected, g.ints({0, 0, 2, 8})})}, {{"perm", {0, 2, 1, 3}}});
  };
  const std::vector<Value*> fresh = {heads(1), heads(2), heads(3)};
  std::vector<Value*> results;
  if (is_one_operator) {
    results =
        g.node("Attention", {fresh[0], fresh[1], fresh[2], nullptr, past_keys, past_values}, {{"is_causal", 1}}, 3)
            .outputs();
  } else {
    Value* keys = g.op("Concat", {past_keys, fresh[1]}, {{"axis", -2}});
    Value* values = g.op("Concat", {past_values, fresh[2]}, {{"axis", 2}});
    Value* scores = g.op("MatMul", {fresh[0], g.op("Transpose", {keys}, {{"perm", {0, 1, 3, 2}}})});
    results = {g.op("MatMul", {g.op("Softmax", {scores}), values}), keys, values};
  }
  g.output(results[0], "y");
  g.output(g.op("Shape", {past_keys}, {{"start", 1}}), "sizes");
  g.output(results[1], "keys");
  g.output(results[2], "values");
  return g.model();
}

Inputs tokens(int64_t count, std::uint64_t seed) { return {{"x", noise({3, count, 16}, seed)}}; }

TEST(State, GivesTheBitsOfOutputsFedBackByHand) {
  for (const bool is_one_operator : {false, true}) {
    for (const Level level : {Level::none, Level::exact}) {
      const Session plain(decoder(is_one_operator), {.level = Level::none});
      const Session tied(decoder(is_one_operator), {.level = level, .ties = cache_ties});
      EXPECT_EQ(tied.inputs().size(), 1);
      EXPECT_EQ(tied.outputs().size(), 2);
      State state = tied.new_state();
      Tensor keys = noise({3, 2, 0, 8});
      Tensor values = keys;
      for (const int64_t count : {5, 1, 1, 30, 1}) {
        Inputs inputs = tokens(count, keys.count() + 1);
        const Outputs got = tied.run(inputs, {.state = &state});
        inputs.insert(inputs.end(), {{"past_keys", keys}, {"past_values", values}});
        const Outputs expected = plain.run(inputs);
        EXPECT_THAT(got["y"], Is(expected["y"]));
        EXPECT_THAT(got["sizes"], Is(expected["sizes"]));
        EXPECT_THAT(state.get("past_keys"), Is(keys = expected["keys"]));
        EXPECT_THAT(state.get("past_values"), Is(values = expected["values"]));
      }
    }
  }
}

TEST(State, AppendsWithoutCopyingTheCache) {
  for (const bool is_one_operator : {false, true}) {
    const Session session(decoder(is_one_operator), {.ties = cache_ties});
    State state = session.new_state();
    for (const char* name : {"past_keys", "past_values"}) state.set(name, noise({3, 2, 500, 8}));
    session.run(tokens(1, 1), {.state = &state});
    std::vector<ProfileEntry> profile;
    session.run(tokens(1, 2), {.profile = &profile, .state = &state});
    for (const ProfileEntry& step : profile)
      if (step.op_type == "Transpose") {
        EXPECT_THAT(step.output, ::testing::Not(HasSubstr("50")));
      }
    EXPECT_THAT(session.report().applied,
                ::testing::Contains(::testing::Field(&Report::Entry::pass, "append_in_place")));
  }
}

TEST(State, CanBeCopiedAndCutBack) {
  for (const Level level : {Level::none, Level::exact}) {
    const Session session(decoder(false), {.level = level, .ties = cache_ties});
    const auto step = [&](State& state, std::uint64_t seed) {
      return session.run(tokens(2, seed), {.state = &state})["y"];
    };
    State state = session.new_state();
    step(state, 1);
    State copy = state;
    const Tensor second = step(state, 2);
    const Tensor other = step(copy, 3);
    const Tensor third = step(state, 4);
    state.truncate(4);
    EXPECT_THAT(step(state, 4), Is(third));
    state.truncate(2);
    EXPECT_THAT(step(state, 3), Is(other));
    copy.reset();
    step(copy, 1);
    EXPECT_THAT(step(copy, 2), Is(second));
    EXPECT_THAT(error_of([&] { copy.truncate(5); }), HasSubstr("has 4 entries"));
  }
}

TEST(State, IsLeftAsItWasByARunThatFails) {
  const Session session(decoder(true), {.ties = cache_ties});
  State state = session.new_state();
  session.run(tokens(2, 1), {.state = &state});
  const Tensor before = state.get("past_keys");
  EXPECT_THROW(session.run({{"x", noise({2, 1, 16})}}, {.state = &state}), Error);
  EXPECT_THAT(state.get("past_keys"), Is(before));
}

Model running_total(const std::vector<DeclaredDim>& shape) {
  GraphBuilder g;
  Value* total = g.op("Add", {g.input(DataType::float32, {2}, "x"), g.input(DataType::float32, shape, "before")});
  g.output(g.op("Neg", {total}), "y");
  g.output(total, "after");
  return g.model();
}

TEST(State, StartsAsZerosAndIsReplaced) {
  const Session session(running_total({DeclaredDim(), 2}), {.ties = {{"after", "before"}}});
  State state = session.new_state();
  EXPECT_FALSE(state.get("before"));
  for (int i = 0; i < 2; ++i) session.run({{"x", floats({1, 2})}}, {.outputs = {"y"}, .state = &state});
  EXPECT_THAT(state.get("before"), Is(floats({2, 4}, {1, 2})));
  EXPECT_THAT(session.run({{"x", floats({1, 2})}})["y"], Is(floats({-1, -2}, {1, 2})));
  EXPECT_THAT(error_of([&] { state.truncate(0); }), HasSubstr("appends to none"));
}

TEST(State, RefusesWhatDoesNotFit) {
  const Model model = running_total({"rows", 2});
  const Session session(model, {.ties = {{"after", "before"}}});
  State state = session.new_state();
  const Inputs x = {{"x", floats({1, 2})}};
  EXPECT_THAT(error_of([&] { session.run(x, {.state = &state}); }), HasSubstr("no other input tells its size 'rows'"));
  EXPECT_THAT(error_of([&] { state.set("before", floats({1})); }), HasSubstr("must be float32[rows, 2]"));
  EXPECT_THAT(error_of([&] { state.set("x", floats({1})); }), HasSubstr("no input 'x'"));
  EXPECT_THAT(error_of([&] { Session(model).run(x, {.state = &state}); }), HasSubstr("another session"));
  EXPECT_THAT(error_of([&] { Session(model, {.ties = {{"z", "before"}}}); }), HasSubstr("no output 'z'"));
  EXPECT_THAT(error_of([&] { Session(model, {.ties = {{"y", "before"}, {"after", "before"}}}); }), HasSubstr("twice"));
}

}  // namespace
}  // namespace isonnx::test
