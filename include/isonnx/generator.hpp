#pragma once

// The token loop of a language model. Link `isonnx::generate`.
//
//     Generator generator("SmolLM2-int4");
//     generator.feed(prompt);
//     const std::vector<std::int64_t> answer = generator.generate(100, {.temperature = 0.7, .seed = 1});

#include <filesystem>
#include <functional>
#include <isonnx/session.hpp>
#include <span>
#include <vector>

namespace isonnx {

/// How a token is chosen. The steps apply in this order.
struct Sampling {
  /// The positive logit of a token that the sequence holds is divided by this, and a negative one multiplied.
  float repetition_penalty = 1;
  /// Zero takes the best token, and of equals the first.
  float temperature = 0;
  /// Keeps only so many of the best tokens. Zero keeps all.
  std::int64_t top_k = 0;
  /// Keeps only the fewest of the best whose probabilities reach this.
  float top_p = 1;
  std::uint64_t seed = 0;
};

/// The token to follow `tokens`. Its draw depends on the seed and on how many those are, and on nothing else. Throws
/// for a parameter out of range, or a logit that is NaN.
std::int64_t sample(std::span<const float> logits, std::span<const std::int64_t> tokens, const Sampling& sampling);

/// How a `Generator` runs its model.
struct GeneratorOptions {
  /// Its ties are the generator's to set.
  SessionOptions session{};
  /// The most tokens of a sequence, if that is to be less than the model allows, or if its files do not say.
  std::optional<std::int64_t> context{};
};

/// One sequence of tokens, and the model's cache for it. A token's logits are the same bits however the sequence got
/// there. A copy shares the model, and goes its own way from the tokens so far. One thread at a time may use each.
class Generator {
 public:
  using Tokens = std::span<const std::int64_t>;

  /// Opens a folder of onnxruntime-genai's model builder, or a decoder with past keys and values: its file, or a folder
  /// that holds model.onnx.
  explicit Generator(const std::filesystem::path& path, const GeneratorOptions& options = {});

  /// Appends at least one token, and returns the logits of the last: float32, of rank 1. If it throws, as it does for
  /// tokens past the context, the sequence is as it was.
  Tensor feed(Tokens tokens);
  /// Makes `tokens` the whole sequence. Only those after the prefix that it shares with the present one are computed.
  Tensor resume(Tokens tokens);
  /// Keeps only the first `length` tokens.
  void rewind(std::size_t length);
  void reset() { rewind(0); }

  /// Appends a token to each of several sequences of one model, in one batch where the model allows it.
  static std::vector<Tensor> step(std::span<Generator* const> sequences, Tokens tokens);

  /// The token to follow the sequence. It is not appended.
  std::int64_t sample(const Sampling& sampling = {});
  /// Samples and appends up to `most` tokens. It ends early with an end token, when the context is full, or when
  /// `on_token`, which is shown each, returns false.
  std::vector<std::int64_t> generate(std::size_t most, const Sampling& sampling = {},
                                     const std::function<bool(std::int64_t)>& on_token = {});

  const std::vector<std::int64_t>& tokens() const { return tokens_; }
  /// The most tokens of a sequence, if that is known.
  std::optional<std::int64_t> context() const;
  /// The tokens that end a text, as the model's files list them.
  const std::vector<std::int64_t>& end_tokens() const;

 private:
  class Decoder;

  void check(Tokens tokens, std::size_t before) const;
  void catch_up();

  std::shared_ptr<const Decoder> decoder_;
  State state_;
  std::vector<std::int64_t> tokens_;
  /// How many of them the state holds.
  std::size_t cached_ = 0;
  /// Of the last token, unless the sequence has been rewound.
  Tensor logits_;
};

}  // namespace isonnx
