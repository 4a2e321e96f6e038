#include "tools/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace isonnx::tool {
namespace {

// In the order of `InputKind`.
constexpr std::string_view kind_words[] = {"given",    "ordinary", "negative",   "ties",
                                           "extremes", "zeros",    "not-finite", "repeated-indices"};

std::vector<InputKind> parse_kinds(const std::vector<std::string>& words) {
  const auto choices = std::span(kind_words).subspan(1);
  std::vector<InputKind> kinds;
  for (const std::string& word : words) {
    if (word == "all") return all_input_kinds();
    const auto found = std::ranges::find(choices, word);
    if (found == choices.end())
      fail(ErrorCode::invalid_argument, "--kinds takes 'all' or some of ", choices, ", got '", word, "'");
    kinds.push_back(static_cast<InputKind>(1 + (found - choices.begin())));
  }
  return kinds;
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
  return {{"--rtol", &rtol_, "X", "A relative tolerance (default: none, so every bit counts)"},
          {"--atol", &atol_, "X", "An absolute tolerance"},
          {"--kinds", &kinds_, "A,B",
           "The inputs to try: all, ordinary, negative, ties, extremes, zeros, not-finite, repeated-indices (default: "
           "all, or with a tolerance, ordinary)"},
          {"--rounds", &rounds_, "N", "The trials of each kind (default: 8, or 3 for one model)"},
          {"--repro", &repro_, "DIR", "Write a difference there, shrunk to the fewest nodes"}};
}

VerifyOptions VerifyFlags::verify_options(Progress& progress, std::size_t default_rounds) const {
  VerifyOptions chosen{.kinds = parse_kinds(kinds_), .rounds = rounds_ > 0 ? rounds_ : default_rounds};
  if (rtol_ || atol_) chosen.tolerance = Tolerance{rtol_.value_or(0), atol_.value_or(0)};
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

Json verdict_json(const Verdict& verdict) {
  JsonObject object = {{"verdict", verdict.differs() ? "differs" : "no difference found"},
                       {"trials", verdict.trials},
                       {"invalid_trials", verdict.invalid_trials},
                       {"settings", texts_json(verdict.settings)}};
  if (!verdict.differs()) return object;
  const Counterexample& found = *verdict.counterexample;
  object.push_back({"input_kind", kind_words[static_cast<int>(found.kind)]});
  if (!found.setting.empty()) object.push_back({"setting", found.setting});
  object.push_back({"output", found.output.empty() ? Json() : Json(found.output)});
  object.push_back({"difference", difference_json(found.difference)});
  if (const auto& first = found.divergence)
    object.push_back({"first", JsonObject{{"value_a", first->value_a},
                                          {"value_b", first->value_b},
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
