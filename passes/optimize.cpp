#include <isonnx/inference.hpp>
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

const OperatorRegistry& operators_of(const RewriteOptions& options) {
  return options.operators ? *options.operators : builtin_operators();
}

Report rewrite_model(Model& model, std::vector<Pass> passes, const RewriteOptions& options) {
  std::optional<passes::AnnotatedValues> annotated;
  if (!options.for_session) {
    if (const std::optional<std::string> reason = passes::why_every_value_must_stay(model))
      return {.applied = {}, .declined = {{"all passes", "the model", *reason}}};
    annotated.emplace(*model.graph);
    // A rewrite may take away the node that these are inferred from. A session has done this already.
    ops::complete_body_outputs(model, operators_of(options));
  }
  const std::unique_ptr<Analysis> analysis =
      ops::make_checked_analysis(model, operators_of(options), ops::Checks::parameters);
  Report report = PassManager(std::move(passes), options).run(model, *analysis);
  if (!options.for_session && !report.applied.empty()) ops::correct_stale_hints(model, *analysis);
  model.graph->purge();
  return report;
}

std::optional<std::string> fault_in(const Model& model, const RewriteOptions& options) {
  try {
    validate(model, options.limits, operators_of(options));
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

// The check of each rewrite sees only what went through the rewriter. To find any other cause, the passes run again,
// and the whole model is validated after each call of a checked one.
[[noreturn]] void blame_a_pass(Model model, std::vector<Pass> passes, const RewriteOptions& options,
                               const std::string& fault) {
  const auto require_valid_model = [&] {
    if (const std::optional<std::string> found = fault_in(model, options))
      fail(ErrorCode::internal, "it leaves the model invalid: ", *found);
  };
  for (Pass& pass : passes) {
    if (pass.is_checked && pass.rewrite)
      pass.rewrite = [&, rewrite = pass.rewrite](Node& root, Rewriter& rewriter) {
        Outcome outcome = rewrite(root, rewriter);
        require_valid_model();
        return outcome;
      };
    if (pass.is_checked && pass.sweep)
      pass.sweep = [&, sweep = pass.sweep, name = pass.name](Rewriter& rewriter) {
        sweep(rewriter);
        rewriter.attempt(name, model.graph->return_node(), [&] { return require_valid_model(), no_match(); });
      };
  }
  rewrite_model(model, std::move(passes), options);
  fail(ErrorCode::internal, "the passes leave the model invalid: ", fault);
}

const Pass& pass_named(const std::string& name, const std::vector<Pass>& extra_passes) {
  const auto own = std::ranges::find(extra_passes, name, &Pass::name);
  return own != extra_passes.end() ? *own : builtin_pass(name);
}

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
  if (std::ranges::none_of(passes, &Pass::is_checked)) return rewrite_model(model, std::move(passes), options);
  Model before = model;
  std::optional<Report> report;
  std::exception_ptr thrown;
  try {
    report = rewrite_model(model, passes, options);
  } catch (const Error&) {  // another pass may have tripped over what the culprit left
    thrown = std::current_exception();
  }
  if (const std::optional<std::string> fault = fault_in(model, options); fault && !fault_in(before, options)) {
    model = before;
    blame_a_pass(std::move(before), std::move(passes), options, *fault);
  }
  if (!report) std::rethrow_exception(thrown);
  return std::move(*report);
}

Report optimize(Model& model, const OptimizeOptions& options) {
  std::vector<Pass> chosen = options.passes.empty() ? passes::default_pipeline() : std::vector<Pass>();
  for (const std::string& name : options.passes) chosen.push_back(pass_named(name, options.extra_passes));
  for (const Pass& pass : options.extra_passes)
    if (std::ranges::count(options.passes, pass.name) == 0) chosen.push_back(pass);
  for (const std::string& name : options.skip) {
    // Where a pass of one's own has a built-in one's name, that is the one to leave out.
    const bool is_builtin = std::ranges::count(builtin_passes(), name, &Pass::name) > 0;
    const Pass& skipped = is_builtin ? builtin_pass(name) : pass_named(name, options.extra_passes);
    std::erase_if(chosen, [&](const Pass& pass) { return pass.name == name && pass.is_checked == skipped.is_checked; });
  }

  std::vector<Report::Entry> held_back;
  for (const Pass& pass : chosen)
    if (!options.passes.empty() && pass.level > options.level)
      held_back.push_back({pass.name, "the model", join_text("the pass does nothing below level ", pass.level),
                           pass.level == Level::relaxed});

  // Each of these gets an analysis of its own, since what is known of the inputs does not hold afterwards.
  std::vector<Pass> last;
  for (const Pass& pass : interface_passes())
    if (std::erase_if(chosen, [&](const Pass& each) { return each.name == pass.name; }) > 0) last.push_back(pass);

  RewriteOptions rewriting = {.level = options.level,
                              .max_rewrites = options.max_rewrites,
                              .limits = options.limits,
                              .operators = options.operators};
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
