#include <algorithm>
#include <isonnx/generator.hpp>
#include <utility>

#include "lib/generate/decoder.hpp"

namespace isonnx {
namespace {

// A prompt runs in pieces, which bounds the memory that it takes and changes no bit.
constexpr std::size_t longest_piece = 256;

}  // namespace

Generator::Generator(const std::filesystem::path& path, const GeneratorOptions& options)
    : decoder_(std::make_shared<const Decoder>(path, options)), state_(decoder_->start()) {}

std::optional<std::int64_t> Generator::context() const { return decoder_->description().context; }
const std::vector<std::int64_t>& Generator::end_tokens() const { return decoder_->description().end_tokens; }

void Generator::check(Tokens tokens, std::size_t before) const {
  if (tokens.empty()) fail(ErrorCode::invalid_input, "expected at least one token");
  if (const std::int64_t most = context().value_or(INT64_MAX); std::cmp_greater(before + tokens.size(), most))
    fail(ErrorCode::invalid_input, "the context holds ", most, " tokens, and the sequence would have ",
         before + tokens.size());
  for (const std::int64_t token : tokens)
    if (const std::int64_t count = decoder_->vocabulary().value_or(INT64_MAX); token < 0 || token >= count)
      fail(ErrorCode::invalid_input, "token ", token, " is out of range",
           count < INT64_MAX ? join_text(" for a vocabulary of ", count) : "");
}

void Generator::catch_up() {
  while (cached_ < tokens_.size()) {
    const Tokens piece = Tokens(tokens_).subspan(cached_, std::min(longest_piece, tokens_.size() - cached_));
    Tensor logits = decoder_->run({&state_}, {static_cast<std::int64_t>(cached_)}, piece)[0];
    cached_ += piece.size();
    if (cached_ == tokens_.size()) logits_ = std::move(logits);
  }
}

Tensor Generator::feed(Tokens tokens) {
  check(tokens, tokens_.size());
  const std::size_t before = tokens_.size();
  const std::vector<std::int64_t> own(tokens.begin(), tokens.end());  // they may be a part of `tokens_`
  tokens_.insert(tokens_.end(), own.begin(), own.end());
  try {
    catch_up();
  } catch (...) {
    rewind(before);
    throw;
  }
  return logits_;
}

Tensor Generator::resume(Tokens tokens) {
  check(tokens, 0);
  const auto rest = std::ranges::mismatch(tokens.first(tokens.size() - 1), tokens_).in1;
  const std::vector<std::int64_t> own(rest, tokens.end());
  rewind(tokens.size() - own.size());
  return feed(own);
}

// A state that does not only grow starts again, and is caught up when it is next needed.
void Generator::rewind(std::size_t length) {
  if (length > tokens_.size())
    fail(ErrorCode::invalid_argument, "the sequence has ", tokens_.size(), " tokens, and cannot keep ", length);
  if (length == tokens_.size()) return;
  if (length < cached_) {
    const bool can_truncate = state_.only_grows();
    can_truncate ? state_.truncate(static_cast<std::int64_t>(length)) : void(state_ = decoder_->start());
    cached_ = can_truncate ? length : 0;
  }
  tokens_.resize(length);
  logits_ = {};
}

std::vector<Tensor> Generator::step(std::span<Generator* const> sequences, Tokens tokens) {
  if (tokens.size() != sequences.size())
    fail(ErrorCode::invalid_argument, "there are ", sequences.size(), " sequences, but ", tokens.size(), " tokens");
  std::vector<State*> states;
  std::vector<std::int64_t> lengths;
  for (Generator* each : sequences) {
    if (!each || each->decoder_ != sequences[0]->decoder_ || std::ranges::count(sequences, each) > 1)
      fail(ErrorCode::invalid_argument, "the sequences must be copies of one generator, and each be given once");
    each->check(tokens.subspan(states.size(), 1), each->tokens_.size());
    each->catch_up();
    states.push_back(&each->state_);
    lengths.push_back(std::ssize(each->tokens_));
  }
  std::vector<Tensor> logits;
  if (sequences.empty()) return logits;
  if (!sequences[0]->decoder_->joins_states()) {
    try {
      for (Generator* each : sequences) logits.push_back(each->feed(tokens.subspan(logits.size(), 1)));
    } catch (...) {
      for (std::size_t i = 0; i < logits.size(); ++i) sequences[i]->rewind(static_cast<std::size_t>(lengths[i]));
      throw;
    }
    return logits;
  }
  logits = sequences[0]->decoder_->run(states, lengths, tokens);
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    sequences[i]->tokens_.push_back(tokens[i]);
    ++sequences[i]->cached_;
    sequences[i]->logits_ = logits[i];
  }
  return logits;
}

std::int64_t Generator::sample(const Sampling& sampling) {
  if (tokens_.empty()) fail(ErrorCode::invalid_argument, "feed a prompt before sampling");
  if (!logits_) resume(tokens_);
  return isonnx::sample(logits_.values<float>(), tokens_, sampling);
}

std::vector<std::int64_t> Generator::generate(std::size_t most, const Sampling& sampling,
                                              const std::function<bool(std::int64_t)>& on_token) {
  std::vector<std::int64_t> made;
  while (made.size() < most && std::ssize(tokens_) < context().value_or(INT64_MAX)) {
    const std::int64_t token = made.emplace_back(sample(sampling));
    const bool goes_on = !on_token || on_token(token);
    feed({&token, 1});
    if (!goes_on || std::ranges::count(end_tokens(), token) > 0) break;
  }
  return made;
}

}  // namespace isonnx
