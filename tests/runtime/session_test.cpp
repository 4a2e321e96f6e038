#include <oneapi/tbb/parallel_for.h>
#include <unistd.h>

#include <cfenv>
#include <fstream>
#include <isonnx/operator.hpp>
#include <thread>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// ThreadSanitizer reports every loop of a oneTBB that was built without it.
#ifdef __TBB_USE_THREAD_SANITIZER
constexpr bool is_blind_to_tbb = true;
#else
constexpr bool is_blind_to_tbb = false;
#endif

// y0 = Softmax(hidden), y1 = -x0, where hidden = x0 · weights.
Model classifier() {
  GraphBuilder g;
  Value* x = g.input<float>({"n", 300});
  Value* hidden = g.op("MatMul", {x, g.constant(noise({300, 200}, 9))});
  hidden->name = "hidden";
  g.output(g.op("Softmax", {hidden}));
  g.output(g.op("Neg", {x}));
  return g.model();
}

Model endless_loop() {
  GraphBuilder g;
  Node& loop = g.node("Loop", {g.input<int64_t>({}), nullptr, g.input<float>({1})});
  GraphBuilder body = g.subgraph(loop, "body");
  body.input<int64_t>({});
  body.output(body.op("Identity", {body.input<bool>({})}));
  body.output(body.op("Neg", {body.input<float>({1})}));
  g.output(loop.output());
  return g.model();
}

TEST(Session, NamesWhatIsWrongWithAnInput) {
  const Session session(classifier());
  const auto error_for = [&](const Inputs& inputs) { return error_of([&] { session.run(inputs); }); };
  EXPECT_THAT(error_for({}), HasSubstr("input 'x0' (float32[n, 300]) is missing"));
  EXPECT_THAT(error_for({{"x", noise({1, 300})}}), HasSubstr("no input 'x'; it has [x0]"));
  EXPECT_THAT(error_for({{"x0", noise({300})}}), HasSubstr("is the batch axis missing?"));
  EXPECT_THAT(error_for({{"x0", noise({1, 301})}}), HasSubstr("got float32[1, 301]"));
  EXPECT_THAT(error_for({{"x0", Tensor::zeros(DataType::float64, {1, 300})}}), HasSubstr("astype('float32')"));
}

TEST(Session, GivesASampleTheSameBitsInAnyBatch) {
  const Session session(classifier());
  const Tensor batch = noise({31, 300});
  const Tensor together = session.run({{"x0", batch}})[0];
  for (const int64_t row : {0, 17, 30}) {
    EXPECT_THAT(session.run({{"x0", Tensor::view(batch.data<float>() + row * 300, {1, 300})}})[0],
                Is(Tensor::view(together.data<float>() + row * 200, {1, 200})));
  }
}

TEST(Session, OutputsOutliveTheSessionAndTheInputs) {
  GraphBuilder g;
  Value* x = g.input<float>({2});
  g.output(g.op("Reshape", {x, g.ints({1, 2})}));
  g.output(g.op("Reshape", {g.op("Neg", {x}), g.ints({2, 1})}));
  std::vector<float> values = {1, 2};
  const Outputs outputs = Session(g.model()).run({{"x0", Tensor::view(values, {2})}});
  values = {0, 0};
  EXPECT_THAT(outputs["y0"], Is(floats({1, 2}, {1, 2})));
  EXPECT_THAT(outputs["y1"], Is(floats({-1, -2}, {2, 1})));
}

TEST(Session, ComputesOnlyTheOutputsAskedFor) {
  std::vector<ProfileEntry> profile;
  const Outputs outputs =
      Session(classifier()).run({{"x0", noise({1, 300})}}, {.outputs = {"y1"}, .profile = &profile});
  ASSERT_EQ(outputs.size(), 1);
  ASSERT_EQ(profile.size(), 1);
  EXPECT_EQ(profile[0].op_type, "Neg");
}

TEST(Session, ReturnsAnIntermediateValue) {
  const Tensor x = noise({2, 300});
  EXPECT_THAT(Session(classifier(), {.extra_outputs = {"hidden"}}).run({{"x0", x}})["hidden"],
              Is(run_op("MatMul", {x, noise({300, 200}, 9)})));
}

TEST(Session, WritesIntoTheCallersBuffer) {
  const Session session(classifier());
  const Inputs inputs = {{"x0", noise({2, 300})}};
  std::vector<float> buffer(400);
  EXPECT_EQ(session.run(inputs, {.output_buffers = {{"y0", Tensor::view(buffer, {2, 200})}}})[0].data<float>(),
            buffer.data());
  EXPECT_THAT(Tensor::view(buffer, {2, 200}), Is(session.run(inputs)[0]));
  EXPECT_THAT(error_of([&] { session.run(inputs, {.output_buffers = {{"y0", Tensor::view(buffer, {400})}}}); }),
              HasSubstr("its buffer is float32[400]"));
}

TEST(Session, RefusesABufferThatOverlapsAnInputOrAnother) {
  const Session session(classifier());
  std::vector<float> memory(800, 1);
  const auto error_for = [&](int64_t y0, int64_t y1) {
    const RunOptions options = {
        .output_buffers = {{"y0", Tensor::view(&memory[y0], {1, 200})}, {"y1", Tensor::view(&memory[y1], {1, 300})}}};
    return error_of([&] { session.run({{"x0", Tensor::view(memory.data(), {1, 300})}}, options); });
  };
  EXPECT_THAT(error_for(299, 500), HasSubstr("'y0' overlaps 'x0'"));
  EXPECT_THAT(error_for(300, 0), HasSubstr("'y1' overlaps 'x0'"));
  EXPECT_THAT(error_for(300, 499), HasSubstr("'y1' overlaps 'y0'"));
  EXPECT_THAT(memory, ::testing::Each(1));
  EXPECT_EQ(error_for(300, 500), "no error");
  EXPECT_EQ(memory.back(), -1);
}

TEST(Session, WritesNeitherIntoConstMemoryNorIntoAWeight) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.input<float>({2})}));
  g.output(g.op("Identity", {g.constant(floats({5, 6}))}));
  const Session session(g.model());
  const Inputs inputs = {{"x0", floats({1, 2})}};
  const auto error_for = [&](const Tensor& buffer) {
    return error_of([&] { session.run(inputs, {.output_buffers = {{"y0", buffer}}}); });
  };
  static constexpr float fixed[2] = {};
  const std::vector<float> listed(2);
  const Outputs earlier = session.run(inputs);
  for (const Tensor& buffer : {Tensor::view(fixed, {2}), Tensor::view(listed, {2}).reshaped({2}), earlier["y1"]})
    EXPECT_THAT(error_for(buffer), HasSubstr("'y0' is read-only"));
  EXPECT_EQ(error_for(earlier["y0"]), "no error");
  EXPECT_THAT(session.run(inputs)["y1"], Is(floats({5, 6})));
}

TEST(Session, TakesOneElementForAScalarButNotTheReverse) {
  GraphBuilder g;
  g.output(g.op("Sub", {g.input<float>({}), g.op("Squeeze", {g.input<float>({1})})}));
  const Session session(g.model());
  for (const Shape& shape : {Shape{1}, Shape{1, 1}})
    EXPECT_THAT(session.run({{"x0", floats({5}, shape)}, {"x1", floats({2})}})[0], Is(Tensor::scalar(3.0F)));
  const auto error_for = [&](Tensor a, Tensor b) { return error_of([&] { session.run({{"x0", a}, {"x1", b}}); }); };
  EXPECT_THAT(error_for(floats({1, 2}), floats({2})), HasSubstr("'x0' must be float32[], got float32[2]"));
  EXPECT_THAT(error_for(floats({1}), floats({2}, {})), HasSubstr("'x1' must be float32[1], got float32[]"));
}

TEST(Session, DrawsAfreshOnEachRunUnlessItsNumberIsGiven) {
  GraphBuilder g;
  g.output(g.op("RandomNormal", {}, {{"shape", {2, 8}}, {"seed", 3.0F}}));
  const Model model = g.model();
  const Session session(model);
  const std::vector<Tensor> draws = {session.run({})[0], session.run({})[0], Session(session).run({})[0]};
  EXPECT_FALSE(draws[0] == draws[1] || draws[1] == draws[2] || draws[0] == draws[2]);
  const Session other(model, {.level = Level::none, .threads = 3});
  for (const Tensor& each : draws) EXPECT_THAT(other.run({})[0], Is(each));
  for (const std::uint64_t number : {1, 1, 0, 2})
    EXPECT_THAT(session.run({}, {.run_number = number})[0], Is(draws[number]));
  EXPECT_THAT(session.run({})[0], Is(other.run({}, {.run_number = 7})[0]));
}

TEST(Session, RefusesViewsOfANullPointer) {
  const Session session(classifier());
  const auto null = [](const Shape& shape) { return Tensor::view(static_cast<float*>(nullptr), shape); };
  EXPECT_THAT(error_of([&] { session.run({{"x0", null({2, 300})}}); }), HasSubstr("'x0' views a null pointer"));
  const RunOptions options = {.output_buffers = {{"y0", null({2, 200})}}};
  EXPECT_THAT(error_of([&] { session.run({{"x0", noise({2, 300})}}, options); }), HasSubstr("'y0' views a null"));

  GraphBuilder g;
  g.output(g.op("SequenceLength", {g.input(ValueType::sequence(ValueType::tensor(DataType::float32)))}));
  const Inputs listed = {{"x0", Datum::sequence(DataType::float32, {noise({2}), null({2})})}};
  EXPECT_THAT(error_of([&] { Session(g.model()).run(listed); }), HasSubstr("'x0' views a null pointer"));
}

TEST(Session, GivesEachOfManyCallersTheBitsOfALoneRun) {
  const Session session(classifier(), {.threads = 3});
  std::vector<Tensor> expected;
  for (int64_t rows = 1; rows <= 16; ++rows) expected.push_back(session.run({{"x0", noise({5 * rows, 300})}})[0]);
  const auto call = [&](int64_t caller) {
    for (int64_t i = 0; i < 8; ++i) {
      const int64_t which = (caller + 3 * i) % 16;
      EXPECT_TRUE(session.run({{"x0", noise({5 * which + 5, 300})}})[0] == expected[which]);
    }
  };
  std::vector<std::thread> callers(16);
  for (int64_t caller = 0; caller < 16; ++caller) callers[caller] = std::thread(call, caller);
  for (std::thread& caller : callers) caller.join();
  if (!is_blind_to_tbb) tbb::parallel_for(0, 16, call);
}

TEST(Session, CanLiveAndDieInsideTheCallersLoop) {
  if (is_blind_to_tbb) GTEST_SKIP();
  const Model model = classifier();
  const Inputs inputs = {{"x0", noise({60, 300})}};
  const Tensor expected = Session(model, {.threads = 1}).run(inputs)[0];
  tbb::parallel_for(0, 16, [&](int) { EXPECT_TRUE(Session(model, {.threads = 3}).run(inputs)[0] == expected); });
}

TEST(Session, PrintsNothingWhenAskedForMoreThreadsThanItMayStart) {
  ::testing::internal::CaptureStderr();
  Session(classifier(), {.threads = 1000}).run({{"x0", noise({60, 300})}});
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(Session, IgnoresAndRestoresTheCallersRoundingMode) {
  const Inputs inputs = {{"x0", noise({60, 300})}};
  const Model model = classifier();
  const Tensor expected = Session(model).run(inputs)[0];
  std::fesetround(FE_UPWARD);
  const Tensor got = Session(model, {.threads = 3}).run(inputs)[0];
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(got, Is(expected));
}

TEST(Session, KeepsSubnormalsThatTheCallerFlushes) {
  GraphBuilder g;
  g.output(g.op("Mul", {g.input<float>({"n"}), g.scalar(0.5F)}));
  const Inputs inputs = {{"x0", floats(std::vector(200'000, 0x1p-126F))}};
  std::fenv_t saved;
  std::fegetenv(&saved);
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24));
#endif
  const Tensor got = Session(g.model(), {.threads = 3}).run(inputs)[0];
  std::fesetenv(&saved);
  EXPECT_TRUE(got == floats(std::vector(200'000, 0x1p-127F)));
}

TEST(Session, StopsAnEndlessLoopAndStillWorks) {
  const Session session(endless_loop());
  const Inputs endless = {{"x0", Tensor::scalar(INT64_MAX)}, {"x1", floats({1})}};
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  EXPECT_THAT(error_of([&] { session.run(endless, {.deadline = soon}); }), HasSubstr("deadline"));

  std::atomic<bool> cancel = false;
  std::thread runner(
      [&] { EXPECT_THAT(error_of([&] { session.run(endless, {.cancel = &cancel}); }), HasSubstr("cancelled")); });
  cancel = true;
  runner.join();
  EXPECT_THAT(session.run({{"x0", Tensor::scalar<int64_t>(3)}, {"x1", floats({1})}})[0], Is(floats({-1})));
}

// The product has 2^40 terms, and would take minutes.
TEST(Session, StopsInsideOneLongOperator) {
  GraphBuilder g;
  Value* image = g.input<float>({1, 1, "h", "w"});
  g.output(g.op("Conv", {image, image}, {{"auto_pad", "SAME_UPPER"}}));
  const Tensor large = Tensor::zeros(DataType::float32, {1, 1, 1024, 1024});
  for (const int threads : {1, 3}) {
    const Session session(g.model(), {.threads = threads});
    const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
    EXPECT_THAT(error_of([&] { session.run({{"x0", large}}, {.deadline = soon}); }), HasSubstr("deadline"));
    EXPECT_THAT(session.run({{"x0", floats({3}, {1, 1, 1, 1})}})[0], Is(floats({9}, {1, 1, 1, 1})));
  }
}

TEST(Session, KeepsItsMemoryFlatOverManyRunsOfChangingShape) {
  if (is_sanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory, and finds leaks itself";
  const auto resident_bytes = [] {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * sysconf(_SC_PAGESIZE);
  };
  GraphBuilder g;
  Value* x = g.input<float>({"rows", "columns"});
  Value* scores = g.op("Softmax", {g.op("MatMul", {x, g.op("Transpose", {x})})});
  g.output(g.op("NonZero", {g.op("Reshape", {g.op("MatMul", {scores, x}), g.op("Shape", {x})})}));
  const Session session(g.model(), {.threads = 2});
  const Tensor values = noise({400});
  int64_t settled = 0;
  for (int64_t run = 0; run < 100'000; ++run) {
    session.run({{"x0", Tensor::view(values.data<float>(), {1 + run % 7, 1 + run % 53})}});
    if (run == 1000) settled = resident_bytes();
  }
  EXPECT_GT(settled, 0);
  EXPECT_LT(resident_bytes() - settled, 512 << 10);
}

TEST(Session, RefusesToReplaceABuiltInOperator) {
  OperatorRegistry operators = builtin_operators();
  EXPECT_EQ(error_of([&] { static_cast<void>(Session(classifier(), {.operators = &operators})); }), "no error");
  operators.add({.name = "Neg", .make = [](const Node&) { return std::unique_ptr<Operator>(); }});
  EXPECT_THAT(error_of([&] { static_cast<void>(Session(classifier(), {.operators = &operators})); }),
              HasSubstr("Neg cannot be replaced"));
}

TEST(Session, StaysWithinItsMemoryBudget) {
  GraphBuilder g;
  g.output(g.op("ReduceSum", {g.op("ConstantOfShape", {g.input<int64_t>({1})})}));
  const Session session(g.model(), {.limits = {.memory = 1 << 20}});
  EXPECT_THAT(error_of([&] { session.run({{"x0", ints({1 << 20})}}); }), HasSubstr("the memory limit is 1048576"));
  EXPECT_THAT(session.run({{"x0", ints({1 << 10})}})[0], Is(floats({0})));
}

TEST(Session, HoldsAStackedSequenceToTheLimitOnRank) {
  GraphBuilder g;
  Value* list = g.op("SequenceConstruct", {g.input(ValueType::tensor(DataType::float32))});
  g.output(g.op("ConcatFromSequence", {list}, {{"axis", 0}, {"new_axis", 1}}));
  const Session session(g.model(), {.level = Level::none, .limits = {.rank = 3}});
  EXPECT_EQ(session.run({{"x0", noise({1, 1})}})[0].rank(), 3U);
  EXPECT_THAT(error_of([&] { session.run({{"x0", noise({1, 1, 1})}}); }), HasSubstr("rank 4; the limit is 3"));
}

TEST(Session, CountsTheTextOfStringsTowardItsMemoryBudget) {
  GraphBuilder g;
  g.output(g.op("Expand", {g.constant(Tensor::strings({std::string(1000, 'a')}, {1})), g.input<int64_t>({1})}));
  const Session session(g.model(), {.limits = {.memory = 1 << 20}});
  EXPECT_THAT(error_of([&] { session.run({{"x0", ints({2000})}}); }), HasSubstr("the memory limit is 1048576"));
  EXPECT_EQ(session.run({{"x0", ints({100})}})[0].count(), 100);
}

TEST(Session, CountsTheCopiesOfItsResultsTowardItsMemoryBudget) {
  GraphBuilder g;
  g.output(g.op("SequenceConstruct", std::vector(100, g.op("ConstantOfShape", {g.input<int64_t>({1})}))));
  const Session session(g.model(), {.limits = {.memory = 1 << 20}});
  EXPECT_THAT(error_of([&] { session.run({{"x0", ints({10'000})}}); }), HasSubstr("the memory limit is 1048576"));
  EXPECT_NO_THROW(session.run({{"x0", ints({1000})}}));
}

}  // namespace
}  // namespace isonnx::test
