#include "lib/lower/stages.hpp"

namespace isonnx::lower {
namespace {

template <Outcome (*rewrite)(Node&, Lowering&)>
Lowering::Rewrite stateless(Lowering& /*lowering*/) {
  return rewrite;
}

constexpr Stage stage_table[] = {
    {.name = "append_in_place", .start = stateless<append_in_place>, .needs_ties = true},
    {"guard_monotone_arg", stateless<guard_monotone_arg>},
    {"fuse_integer_cast", stateless<fuse_integer_cast>},
    {"run_in_integers", stateless<run_in_integers>},
    {"widen_halves", widen_halves},
    {"hold_weights", hold_weights},
    {"fold_weights", fold_weights},
    {"use_winograd", stateless<use_winograd>},
    {"precompute_batch_norm", stateless<precompute_batch_norm>},
    {"propagate_layout", stateless<propagate_layout>},
    {"stride_matmul_operands", stateless<stride_matmul_operands>},
    {"stride_matmul_result", stateless<stride_matmul_result>},
    {"fuse_formulas", fuse_formulas, Lowering::Order::backward},
    {"fuse_attention", stateless<fuse_attention>},
    {"band_layers", stateless<band_layers>},
    {"concatenate_in_place", stateless<concatenate_in_place>},
};

}  // namespace

std::span<const Stage> stages() { return stage_table; }

void lower(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
           LoweredSteps& lowered, std::span<TiedPorts> ties) {
  Lowering lowering(model, operators, options, report, lowered, ties);
  for (const Stage& stage : stages())
    if (!stage.needs_ties || !ties.empty()) lowering.sweep(stage.name, stage.start(lowering), stage.order);
}

}  // namespace isonnx::lower
