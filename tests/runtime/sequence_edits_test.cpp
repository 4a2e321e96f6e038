#include "lib/ops/control/sequence_edits.hpp"

#include <random>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

std::vector<int64_t> numbers_in(const Datum& datum) {
  std::vector<int64_t> numbers;
  for (const Tensor& tensor : datum.tensors()) {
    numbers.push_back(tensor.values<int64_t>()[0]);
    EXPECT_EQ(datum.sequence()[numbers.size() - 1].bytes(), tensor.bytes());
  }
  EXPECT_EQ(datum.sequence().size(), numbers.size());
  return numbers;
}

TEST(SequenceEdits, DoWhatAVectorDoesAndLeaveEachEarlierSequenceAsItWas) {
  std::mt19937 random(1);
  std::vector<std::pair<Datum, std::vector<int64_t>>> history = {
      {Datum::sequence(DataType::int64, {ints({-1}), ints({-2}), ints({-3})}), {-1, -2, -3}}};
  for (int64_t edit = 0; edit < 600; ++edit) {
    auto [datum, expected] = history.back();
    const bool inserts = expected.empty() || random() % 4 < (edit < 250 ? 3U : 1U);
    const std::size_t position = random() % (expected.size() + (inserts ? 1 : 0));
    const auto place = expected.begin() + static_cast<std::ptrdiff_t>(position);
    inserts ? expected.insert(place, edit) : expected.erase(place);
    history.emplace_back(inserts ? ops::with_inserted(datum.sequence(), position, ints({edit}))
                                 : ops::with_erased(datum.sequence(), position),
                         expected);
  }
  for (const auto& [datum, expected] : history) ASSERT_EQ(numbers_in(datum), expected);
}

// Each copy of a tensor counts as one more owner of its elements.
TEST(SequenceEdits, CopyNoneOfTheTensorsThatStay) {
  const Tensor first = ints({7});
  std::vector<Datum> versions = {ops::with_inserted(Datum::sequence(DataType::int64, {}).sequence(), 0, first)};
  for (int edit = 0; edit < 100; ++edit)
    versions.push_back(ops::with_inserted(versions.back().sequence(), 1, ints({0})));
  versions.push_back(ops::with_erased(versions.back().sequence(), 50));
  EXPECT_EQ(first.owner().use_count(), 2);
}

Model loop_that_prepends() {
  GraphBuilder g;
  Value* empty = g.op("SequenceEmpty", {}, {{"dtype", 7}});
  Node& loop = g.node("Loop", {g.input<int64_t>({}), nullptr, empty});
  GraphBuilder body = g.subgraph(loop, "body");
  Value* trip = body.input<int64_t>({});
  body.output(body.op("Identity", {body.input<bool>({})}));
  Value* list = body.input(ValueType::sequence(ValueType::tensor(DataType::int64)));
  body.output(body.op("SequenceInsert", {list, trip, body.scalar(int64_t{0})}));
  g.output(g.op("SequenceLength", {loop.output()}));
  g.output(g.op("SequenceAt", {loop.output(), g.scalar(int64_t{10})}));
  return g.model();
}

// With a copy on each trip, this would take five billion.
TEST(SequenceEdits, LetALoopBuildALongSequence) {
  const Outputs outputs = Session(loop_that_prepends()).run({{"x0", Tensor::scalar<int64_t>(100'000)}});
  EXPECT_THAT(outputs[0], Is(Tensor::scalar<int64_t>(100'000)));
  EXPECT_THAT(outputs[1], Is(Tensor::scalar<int64_t>(99'989)));
}

}  // namespace
}  // namespace isonnx::test
