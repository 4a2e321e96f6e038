#include <isonnx/optimize.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/analysis/analysis.hpp"
#include "lib/ops/control/body_outputs.hpp"
#include "passes/catalog.hpp"
#include "passes/named_values.hpp"

namespace isonnx {
namespace {

// Why the passes, which know operators by their names, could mistake what the model's nodes do.
std::optional<std::string> obstacle_in(const Model& model) {
  if (model.opset() > newest_opset) return join_text("opset ", model.opset(), " is newer than the passes know");
  Graph scratch;
  Node& probe = scratch.add_node("");
  probe.opset = newest_opset;
  const auto is_builtin = [&](const std::string& name, const std::string& domain) {
    probe.op_type = name;
    probe.domain = domain;
    return builtin_operators().find(probe) != nullptr;
  };
  const Node* premature = nullptr;
  const auto check = [&](const Node& node) {
    if (!premature && !builtin_operators().find(node) && is_builtin(node.op_type, node.domain)) premature = &node;
  };
  for_each_node(*model.graph, check);
  for (const Function& function : model.functions) {
    if (is_builtin(function.name, function.domain))
      return join_text("the function '", function.name, "' takes the place of the operator of that name");
    for_each_node(*function.body, check);
  }
  if (premature) return join_text(*premature, " is not defined at opset ", premature->opset);
  return std::nullopt;
}

// Passes of onnxoptimizer that this library lacks, and why.
constexpr std::pair<std::string_view, std::string_view> refused_passes[] = {
    {"lift_lexical_references", "its result is not standard ONNX"},
    {"split_init", "fold_constants computes what does not depend on an input"},
    {"split_predict", "fold_constants computes what does not depend on an input"}};

}  // namespace

std::vector<std::string> default_passes() {
  std::vector<std::string> names;
  for (const Pass& pass : passes::default_pipeline()) names.push_back(pass.name);
  return names;
}

const Pass& builtin_pass(std::string_view name) {
  for (const std::vector<Pass>* list : {&builtin_passes(), &result_changing_passes(), &interface_passes()})
    for (const Pass& pass : *list)
      if (pass.name == name) return pass;
  for (const auto& [refused, reason] : refused_passes)
    if (refused == name) fail(ErrorCode::unsupported, "onnxoptimizer's pass '", name, "' is not supported: ", reason);
  fail(ErrorCode::invalid_argument, "there is no pass '", name, "'");
}

Report run_passes(Model& model, std::vector<Pass> passes, const RewriteOptions& options) {
  const kernels::DefaultFloatEnvironment environment;
  if (const std::optional<std::string> obstacle = obstacle_in(model))
    return {.applied = {}, .declined = {{"all passes", "the model", *obstacle}}};
  std::optional<passes::AnnotatedValues> annotated;
  if (!options.for_session) {
    if (const std::optional<std::string> reason = passes::why_every_value_must_stay(model))
      return {.applied = {}, .declined = {{"all passes", "the model", *reason}}};
    annotated.emplace(*model.graph);
  }
  // A rewrite may take away the node that these are inferred from. A session has done this already.
  if (!options.for_session) ops::complete_body_outputs(model, builtin_operators());
  const std::unique_ptr<Analysis> analysis =
      ops::make_checked_analysis(model, builtin_operators(), ops::Checks::parameters);
  Report report = PassManager(std::move(passes), options).run(model, *analysis);
  if (!options.for_session && !report.applied.empty()) ops::correct_stale_hints(model, *analysis);
  model.graph->purge();
  return report;
}

Report optimize(Model& model, const OptimizeOptions& options) {
  std::vector<Pass> chosen = options.passes.empty() ? passes::default_pipeline() : std::vector<Pass>();
  for (const std::string& name : options.passes) chosen.push_back(builtin_pass(name));
  for (const std::string& name : options.skip)
    std::erase_if(chosen, [&skipped = builtin_pass(name)](const Pass& pass) { return pass.name == skipped.name; });

  std::vector<Report::Entry> held_back;
  for (const Pass& pass : chosen)
    if (!options.passes.empty() && pass.level > options.level)
      held_back.push_back({pass.name, "the model", join_text("the pass does nothing below level ", pass.level),
                           pass.level == Level::relaxed});

  // Each of these gets an analysis of its own, since what is known of the inputs does not hold afterwards.
  std::vector<Pass> last;
  for (const Pass& pass : interface_passes())
    if (std::erase_if(chosen, [&](const Pass& each) { return each.name == pass.name; }) > 0) last.push_back(pass);

  chosen.insert(chosen.end(), options.extra_passes.begin(), options.extra_passes.end());
  RewriteOptions rewriting = {.level = options.level, .max_rewrites = options.max_rewrites, .limits = options.limits};
  Report report = run_passes(model, std::move(chosen), rewriting);
  for (const Pass& pass : last) {
    rewriting.max_rewrites = options.max_rewrites - report.applied.size();
    const Report more = run_passes(model, {pass}, rewriting);
    report.applied.insert(report.applied.end(), more.applied.begin(), more.applied.end());
    report.declined.insert(report.declined.end(), more.declined.begin(), more.declined.end());
  }
  report.declined.insert(report.declined.end(), held_back.begin(), held_back.end());
  return report;
}

}  // namespace isonnx
