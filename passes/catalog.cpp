#include "passes/catalog.hpp"

#include <isonnx/interrupt.hpp>
#include <isonnx/optimize.hpp>

namespace isonnx {
namespace passes {
namespace {

// A node whose inputs do not fit it may lie in a branch that never runs. The passes read parameters with the operators'
// own checks, so such a node shows as a throw, and is left for the run to judge. A match is never rooted at a node that
// nothing reads, which may lack its output.
std::vector<Pass> sparing_invalid_nodes(std::vector<Pass> passes) {
  for (Pass& pass : passes) {
    pass.is_checked = false;
    if (!pass.rewrite) continue;
    pass.rewrite = [rewrite = std::move(pass.rewrite), has_roots = !pass.roots.empty()](Node& root,
                                                                                        Rewriter& rewriter) {
      if (has_roots && !root.is_used()) return no_match();
      check_interrupt();
      try {
        return rewrite(root, rewriter);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_input && error.code() != ErrorCode::limit_exceeded) throw;
        return declined("it fails if it runs: ", error.what());
      }
    };
  }
  return passes;
}

// Passes that run only when they are named.
std::vector<Pass> optional_passes() {
  std::vector<Pass> passes = {
      adjust_add(),
      adjust_slice_and_matmul(),
      replace_einsum_with_matmul(),
      set_unique_name_for_nodes(),
  };
  passes.push_back({.name = "nop", .summary = "Does nothing: that is its purpose."});
  return sparing_invalid_nodes(std::move(passes));
}

}  // namespace

// What removes a node comes before what rewrites it, and a pattern of three nodes before those of its pairs.
std::vector<Pass> default_pipeline() {
  return sparing_invalid_nodes({
      inline_functions(),
      eliminate_deadend(),
      extract_constant_to_initializer(),
      eliminate_identity(),
      eliminate_if_with_const_cond(),
      fold_constants(),
      eliminate_sequences(),

      eliminate_shape_op(),
      eliminate_shape_gather(),
      eliminate_slice_after_shape(),
      simplify_shape_arithmetic(),

      eliminate_nop_reshape(),
      eliminate_nop_flatten(),
      eliminate_nop_expand(),
      eliminate_nop_transpose(),
      eliminate_nop_slice(),
      eliminate_nop_gather(),
      eliminate_nop_split(),
      eliminate_nop_concat(),

      fuse_reshapes_around_transpose(),
      fuse_reshapes_around_gemm(),
      fuse_consecutive_squeezes(),
      fuse_consecutive_unsqueezes(),
      fuse_consecutive_reshapes(),
      fuse_concat_into_reshape(),
      fuse_consecutive_transposes(),
      fuse_consecutive_slices(),
      fuse_consecutive_concats(),

      eliminate_nop_cast(),
      eliminate_nop_dropout(),
      eliminate_nop_pad(),
      eliminate_nop_with_unit(),
      eliminate_nop_where(),
      eliminate_consecutive_idempotent_ops(),
      eliminate_double_negation(),
      eliminate_nop_clip(),
      eliminate_nop_monotone_argmax(),
      eliminate_redundant_qdq(),
      replace_castlike_with_cast(),
      rewrite_where(),

      fuse_consecutive_casts(),
      fuse_consecutive_clips(),
      fuse_consecutive_log_softmax(),
      fuse_consecutive_reduce_unsqueeze(),
      fuse_pad_into_pool(),
      fuse_pad_into_conv(),
      fuse_gelu(),
      fuse_hard_sigmoid(),
      fuse_hard_swish(),
      fuse_layer_normalization(),
      fuse_add_bias_into_conv(),
      fuse_mul_into_conv(),
      fuse_bn_into_conv(),
      fuse_matmul_add_bias_into_gemm(),
      fuse_transpose_into_gemm(),
      fuse_consecutive_scale_shift(),

      eliminate_duplicate_initializer(),
      eliminate_common_subexpression(),
      fuse_qkv(),
      fuse_slices_into_split(),
      eliminate_unused_initializer(),
  });
}

// Lowering fuses what these would, or the result would be packed at once.
std::vector<Pass> session_pipeline() {
  std::vector<Pass> pipeline = default_pipeline();
  for (const Pass& for_files :
       {extract_constant_to_initializer(), fuse_layer_normalization(), fuse_matmul_add_bias_into_gemm(), fuse_qkv()})
    std::erase_if(pipeline, [&](const Pass& pass) { return pass.name == for_files.name; });
  return pipeline;
}

}  // namespace passes

const std::vector<Pass>& builtin_passes() {
  static const std::vector<Pass> all = [] {
    std::vector<Pass> list = passes::default_pipeline();
    for (Pass& pass : passes::optional_passes()) list.push_back(std::move(pass));
    return list;
  }();
  return all;
}

const std::vector<Pass>& result_changing_passes() {
  static const std::vector<Pass> all = {passes::quantize_per_sample()};
  return all;
}

}  // namespace isonnx
