#pragma once

#include <string_view>

namespace isonnx::runtime {

/// The sweeps of lower.cpp, as `Session::report` names them. The random graphs must make each of them fire.
inline constexpr std::string_view fusion_names[] = {
    "guard_monotone_arg", "precompute_batch_norm",  "fuse_integer_cast",    "run_in_integers",
    "propagate_layout",   "stride_matmul_operands", "stride_matmul_result", "fuse_formulas",
    "fuse_attention",     "chain_layers",           "concatenate_in_place"};

}  // namespace isonnx::runtime
