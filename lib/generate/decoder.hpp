#pragma once

#include <isonnx/generator.hpp>

#include "lib/generate/description.hpp"

namespace isonnx {

/// A language model that takes tokens and a state, and gives the logits of the last token alone.
class Generator::Decoder {
 public:
  Decoder(const std::filesystem::path& path, const GeneratorOptions& options);

  const generation::Description& description() const { return description_; }
  /// The number of token ids, if the model tells it.
  std::optional<std::int64_t> vocabulary() const { return vocabulary_; }
  bool joins_states() const { return session_->joins_states(); }

  /// The state before any token.
  State start() const;
  /// Each of `states` holds as many tokens as `lengths` says, and gets an equal share of `tokens`.
  std::vector<Tensor> run(const std::vector<State*>& states, const std::vector<std::int64_t>& lengths,
                          Tokens tokens) const;

 private:
  generation::Description description_;
  std::optional<std::int64_t> vocabulary_;
  /// The value of each tied input before any token.
  Inputs empty_caches_;
  std::optional<Session> session_;
};

}  // namespace isonnx
