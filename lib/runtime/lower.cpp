#include "lib/runtime/stages.hpp"

namespace isonnx::runtime {

void lower(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
           LoweredOperators& lowered) {
  Lowering lowering(model, operators, options, report, lowered);
  lowering.sweep("guard_monotone_arg", guard_monotone_arg);
  lowering.sweep("precompute_batch_norm", precompute_batch_norm);
  lowering.sweep("fuse_integer_cast", fuse_integer_cast);
  lowering.sweep("run_in_integers", run_in_integers);
  lowering.sweep("propagate_layout", propagate_layout);
  lowering.sweep("stride_matmul_operands", stride_matmul_operands);
  lowering.sweep("stride_matmul_result", stride_matmul_result);
  fuse_formulas(lowering);
  lowering.sweep("fuse_attention", fuse_attention);
  lowering.sweep("chain_layers", chain_layers);
  lowering.sweep("concatenate_in_place", concatenate_in_place);
}

}  // namespace isonnx::runtime
