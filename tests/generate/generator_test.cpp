#include <isonnx/compare.hpp>
#include <isonnx/generator.hpp>

#include "tests/generate/tiny_decoder.hpp"

namespace isonnx::test {
namespace {

using Tokens = Generator::Tokens;

// A token's logits are the same bits however it is fed. The reference runs all tokens at once, as written.
class Promise : public ::testing::TestWithParam<int> {
 protected:
  Tensor expected(std::size_t length, Tokens sequence) const {
    const auto count = static_cast<int64_t>(length);
    Inputs inputs = {{"input_ids", Tensor::view(sequence.data(), {1, count})},
                     {"attention_mask", ints(std::vector<int64_t>(length, 1), {1, count})}};
    for (const Port& port : reference.inputs())
      if (port.name.starts_with("past")) inputs.push_back({port.name, Tensor::zeros(DataType::float32, {1, 2, 0, 16})});
    return compute("Gather", {reference.run(inputs)["logits"], Tensor::scalar(count - 1)}, {{"axis", 1}})
        .reshaped({TinyDecoder::vocabulary});
  }
  Tensor expected(std::size_t length) const { return expected(length, tokens); }

  const TinyDecoder model{GetParam()};
  const Session reference{model.folder / "model.onnx", {.level = Level::none, .threads = 1}};
  const std::vector<int64_t> tokens = some_tokens(300);
};

TEST_P(Promise, HoldsOnAnyThreadsAndInstructionSetWithAnyCuts) {
  const std::vector<std::size_t> cuts[] = {{300}, {1, 2, 127, 128, 129, 130, 299, 300}, {37, 260, 261, 300}};
  std::map<std::size_t, Tensor> wanted;
  for (const auto& ends : cuts)
    for (const std::size_t end : ends) wanted.try_emplace(end, expected(end));
  for (const Isa isa : supported_isas()) {
    for (const int threads : {1, 3}) {
      Generator generator(model.folder.path, {.session = {.threads = threads, .isa = isa}});
      for (const auto& ends : cuts) {
        generator.reset();
        for (const std::size_t end : ends)
          EXPECT_THAT(generator.feed(Tokens(tokens).first(end).subspan(generator.tokens().size())), Is(wanted[end]))
              << to_string(isa) << ", " << threads << " threads, token " << end;
      }
    }
  }
}

TEST_P(Promise, HoldsAfterRewindingAndInCopies) {
  Generator generator(model.folder.path);
  generator.feed(Tokens(tokens).first(140));
  Generator copy = generator;
  generator.feed(some_tokens(20, 2));
  EXPECT_THAT(copy.feed(Tokens(tokens).subspan(140, 3)), Is(expected(143)));
  EXPECT_THAT(generator.resume(Tokens(tokens).first(150)), Is(expected(150)));
  generator.rewind(9);
  generator.feed(some_tokens(20, 3));
  EXPECT_THAT(copy.feed(Tokens(tokens).subspan(143, 1)), Is(expected(144)));
  EXPECT_THAT(generator.resume(Tokens(tokens).first(9)), Is(expected(9)));
}

TEST_P(Promise, HoldsBesideAnyNeighboursInABatch) {
  for (const Level level : {Level::exact, Level::none}) {
    std::vector<Generator> sequences(3, Generator(model.folder.path, {.session = {.level = level}}));
    sequences[0].feed(Tokens(tokens).first(200));
    sequences[1].feed(some_tokens(5, 2));
    for (int64_t step = 0; step < 3; ++step) {
      const std::vector<Tensor> logits = Generator::step(std::vector{&sequences[2], sequences.data(), &sequences[1]},
                                                         std::vector{step, 7 * step, 90 - step});
      for (std::size_t i = 0; i < 3; ++i)
        EXPECT_THAT(logits[(i + 1) % 3], Is(expected(sequences[i].tokens().size(), sequences[i].tokens())));
    }
  }
}

TEST_P(Promise, KeepsTheDigestsOfThisNumericsVersion) {
  EXPECT_EQ(digest(expected(300)), GetParam() == 4 ? "70242f4f9eac605f" : "fccb669f92aff243");
}

INSTANTIATE_TEST_SUITE_P(AccuracyLevel, Promise, ::testing::Values(0, 4));

TEST(Generator, StaysAsItWasAfterARefusal) {
  const TinyDecoder model;
  Generator generator(model.folder.path);
  Generator untouched = generator;
  generator.feed(some_tokens(10));
  untouched.feed(some_tokens(10));
  EXPECT_THAT(error_of([&] { generator.feed(some_tokens(391)); }),
              HasSubstr("holds 400 tokens, and the sequence would have 401"));
  EXPECT_THAT(error_of([&] { generator.feed(std::vector<int64_t>{1, 96}); }), HasSubstr("token 96 is out of range"));
  EXPECT_THAT(error_of([&] { generator.feed({}); }), HasSubstr("at least one"));
  EXPECT_THAT(error_of([&] { generator.rewind(11); }), HasSubstr("cannot keep 11"));
  EXPECT_THAT(generator.feed(some_tokens(390)), Is(untouched.feed(some_tokens(390))));
  EXPECT_THAT(generator.generate(5), ElementsAre());
}

TEST(Generator, SamplesTheSameTextAfterARewindAndStopsAtAnEndToken) {
  const TinyDecoder model;
  Generator generator(model.folder.path);
  generator.feed(some_tokens(4));
  const Sampling sampling = {.temperature = 50, .seed = 3};
  const std::vector<int64_t> text = generator.generate(396, sampling);
  EXPECT_EQ(std::ranges::find(text, 95), text.end() - 1);
  generator.rewind(4);
  EXPECT_EQ(generator.generate(396, sampling), text);
}

TEST(Generator, NamesWhatIsWrongWithAFolder) {
  const TinyDecoder model;
  const auto complaint = [&] { return error_of([&] { Generator generator(model.folder.path); }); };
  model.folder.write("genai_config.json", "{");
  EXPECT_THAT(complaint(), HasSubstr("genai_config.json: "));
  model.folder.write("genai_config.json", R"({"model": {"decoder": {"filename": "../model.onnx"}}})");
  EXPECT_THAT(complaint(), HasSubstr("must lie in that folder"));
  std::filesystem::remove(model.folder / "genai_config.json");
  EXPECT_EQ(complaint(), "no error");
  std::filesystem::remove(model.folder / "model.onnx");
  EXPECT_THAT(complaint(), HasSubstr("neither genai_config.json nor model.onnx"));
}

}  // namespace
}  // namespace isonnx::test
