#include <isonnx/inference.hpp>
#include <isonnx/optimize.hpp>

#include "kernels/float_environment.hpp"
#include "passes/catalog.hpp"

namespace isonnx {

const Pass& builtin_pass(std::string_view name) {
  for (const Pass& pass : builtin_passes())
    if (pass.name == name) return pass;
  fail(ErrorCode::invalid_argument, "there is no pass '", name, "'");
}

Report run_passes(Model& model, std::vector<Pass> passes, const RewriteOptions& options) {
  const kernels::DefaultFloatEnvironment environment;
  Report report = PassManager(std::move(passes), options).run(model, *make_analysis(model));
  model.graph->purge();
  return report;
}

Report optimize(Model& model, const OptimizeOptions& options) {
  std::vector<Pass> chosen = options.passes.empty() ? passes::default_pipeline() : std::vector<Pass>();
  for (const std::string& name : options.passes) chosen.push_back(builtin_pass(name));
  for (const std::string& name : options.skip)
    std::erase_if(chosen, [&skipped = builtin_pass(name)](const Pass& pass) { return pass.name == skipped.name; });
  chosen.insert(chosen.end(), options.extra_passes.begin(), options.extra_passes.end());
  return run_passes(model, std::move(chosen),
                    {.level = options.level, .max_rewrites = options.max_rewrites, .limits = options.limits});
}

}  // namespace isonnx
