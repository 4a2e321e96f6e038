#include "tools/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace isonnx::tool {
namespace {

// In the order of `InputKind`.
constexpr std::string_view kind_words[] = {"given", "ordinary",   "negative",         "ties", "extremes",
                                           "zeros", "not-finite", "repeated-indices", "aimed"};

std::vector<InputKind> parse_kinds(const std::vector<std::string>& words) {
  const auto choices = std::span(kind_words).subspan(1);
  std::vector<InputKind> kinds;
  for (const std::string& word : words) {
    if (word == "all") {
      kinds = all_input_kinds();
      kinds.push_back(InputKind::aimed);
      return kinds;
    }
    const auto found = std::ranges::find(choices, word);
    if (found == choices.end())
      fail(ErrorCode::invalid_argument, "--kinds takes 'all' or some of ", choices, ", got '", word, "'");
    kinds.push_back(static_cast<InputKind>(1 + (found - choices.begin())));
  }
  return kinds;
}

// Either name may hold '=', so the model's own names decide where to split.
Tie parse_tie(const std::string& word, const Model& model) {
  for (const Value* output : model.graph->outputs())
    for (const Value* input : model.graph->inputs())
      if (word == output->name + "=" + input->name) return {output->name, input->name};
  fail(ErrorCode::invalid_argument, "--tie takes OUTPUT=INPUT, with names that the model has, got '", word, "'");
}

// The errors are null where they have no finite size.
Json difference_json(const Difference& difference) {
  const auto error = [&](double size) { return difference.count > 0 && std::isfinite(size) ? Json(size) : Json(); };
  return JsonObject{{"message", difference.message},
                    {"elements", difference.count},
                    {"absolute", error(difference.absolute)},
                    {"relative", error(difference.relative)},
                    {"ulps", difference.count > 0 && difference.ulps <= INT64_MAX ? Json(difference.ulps) : Json()}};
}

Json texts_json(const std::vector<std::string>& texts) { return JsonArray(texts.begin(), texts.end()); }

std::size_t node_count(const Model& model) { return model.graph->nodes().size(); }

}  // namespace

Options VerifyFlags::options() {
  return Options{{"--rtol", &rtol_, "X", "A relative tolerance (default: none, so every bit counts)"},
                 {"--atol", &atol_, "X", "An absolute tolerance"},
                 {"--kinds", &kinds_, "A,B",
                  "The inputs to try: all, ordinary, negative, ties, extremes, zeros, not-finite, repeated-indices, "
                  "aimed (default: "
                  "all, or with a tolerance, ordinary and aimed)"},
                 {"--rounds", &rounds_, "N", "The trials of each kind (default: 8, or 3 for one model)"},
                 {"--repro", &repro_, "DIR", "Write a difference there, shrunk to the fewest nodes"},
                 {"--effort", &effort_, "SECONDS",
                  "The most time for trying every input of a chain, and for aimed inputs (default: 20)"},
                 {"--tie", &ties_, "OUTPUT=INPUT", "Feed an output back, and run each trial for several steps"},
                 {"--steps", &steps_, "N", "How many steps (default: 8, or one for each sample)"}} +
         inputs.sample_options();
}

VerifyOptions VerifyFlags::verify_options(const Model& model, const Limits& limits, Files& files, Progress& progress,
                                          std::size_t default_rounds) const {
  VerifyOptions chosen{.kinds = parse_kinds(kinds_), .rounds = rounds_ > 0 ? rounds_ : default_rounds};
  if (rtol_ || atol_) chosen.tolerance = Tolerance{rtol_.value_or(0), atol_.value_or(0)};
  if (effort_) chosen.effort = duration_of(*effort_);
  for (const std::string& word : ties_) chosen.ties.push_back(parse_tie(word, model));
  if (steps_ > 0 && ties_.empty()) fail(ErrorCode::invalid_argument, "--steps needs --tie");
  if (steps_ > 0) chosen.steps = steps_;
  chosen.samples = inputs.read_samples(model, limits, files);
  if (chosen.samples.size() == 1) chosen.inputs = std::exchange(chosen.samples, {})[0];
  chosen.progress = [&progress](std::string_view text) {
    if (progress.is_due()) progress.show(text);
  };
  return chosen;
}

void VerifyFlags::save(const Verdict& verdict, const ReadFiles& read) const {
  if (repro_.empty() || !verdict.differs()) return;
  const std::optional<Repro>& repro = verdict.counterexample->repro;
  if (!repro) return print_notice("a difference between batch sizes has no repro");
  save_repro(verdict, repro_, read);
  print_notice(
      join_text("wrote ", repro_, "; nodes left: ", node_count(repro->a), " in A, ", node_count(repro->b), " in B"));
}

std::chrono::milliseconds duration_of(double seconds) {
  return std::chrono::milliseconds(std::llround(1e3 * std::min(seconds, 1e9)));
}

Json verdict_json(const Verdict& verdict) {
  JsonObject object = {{"verdict", verdict.differs() ? "differs" : "no difference found"},
                       {"proved", verdict.proved},
                       {"trials", verdict.trials},
                       {"invalid_trials", verdict.invalid_trials},
                       {"settings", texts_json(verdict.settings)}};
  if (verdict.proved) {
    object.push_back({"rules", texts_json(verdict.rules)});
    object.push_back({"excepts_empty_tensors", verdict.excepts_empty_tensors});
  } else if (!verdict.differs()) {
    object.push_back({"unmatched_a", texts_json(verdict.unmatched_a)});
    object.push_back({"unmatched_b", texts_json(verdict.unmatched_b)});
    object.push_back({"unreached", texts_json(verdict.unreached)});
    object.push_back({"largest_error", verdict.largest_error});
  }
  if (!verdict.differs()) return object;
  const Counterexample& found = *verdict.counterexample;
  object.push_back({"input_kind", kind_words[static_cast<int>(found.kind)]});
  if (found.sample > 0) object.push_back({"sample", found.sample});
  if (found.step > 0) object.push_back({"step", found.step});
  if (!found.setting.empty()) object.push_back({"setting", found.setting});
  object.push_back({"output", found.output.empty() ? Json() : Json(found.output)});
  object.push_back({"difference", difference_json(found.difference)});
  if (const auto& first = found.divergence)
    object.push_back({"first", JsonObject{{"value_a", first->value_a},
                                          {"value_b", first->value_b},
                                          {"within", texts_json(first->within)},
                                          {"nodes_a", texts_json(first->nodes_a)},
                                          {"nodes_b", texts_json(first->nodes_b)},
                                          {"difference", difference_json(first->difference)}}});
  if (const auto& rewrite = found.rewrite)
    object.push_back(
        {"rewrite", JsonObject{{"number", found.rewrite_number}, {"pass", rewrite->pass}, {"place", rewrite->place}}});
  if (const auto& repro = found.repro)
    object.push_back({"repro", JsonObject{{"nodes_a", node_count(repro->a)}, {"nodes_b", node_count(repro->b)}}});
  return object;
}

}  // namespace isonnx::tool
