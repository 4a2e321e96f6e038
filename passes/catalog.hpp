#pragma once

// Each built-in pass is made by a function of its name, in a file of its name or one that it shares with its siblings.

#include <isonnx/pass.hpp>

namespace isonnx::passes {

// Constants, dead code and control flow.
Pass eliminate_common_subexpression();
Pass eliminate_deadend();
Pass eliminate_duplicate_initializer();
Pass eliminate_identity();
Pass eliminate_if_with_const_cond();
Pass eliminate_sequences();
Pass eliminate_unused_initializer();
Pass extract_constant_to_initializer();
Pass fold_constants();
Pass inline_functions();
Pass set_unique_name_for_nodes();

// Shape arithmetic.
Pass eliminate_shape_gather();
Pass eliminate_shape_op();
Pass eliminate_slice_after_shape();
Pass fuse_concat_into_reshape();
Pass simplify_shape_arithmetic();

// Data movement.
Pass eliminate_nop_concat();
Pass eliminate_nop_expand();
Pass eliminate_nop_flatten();
Pass eliminate_nop_gather();
Pass eliminate_nop_pad();
Pass eliminate_nop_reshape();
Pass eliminate_nop_slice();
Pass eliminate_nop_split();
Pass eliminate_nop_transpose();
Pass fuse_consecutive_concats();
Pass fuse_consecutive_reshapes();
Pass fuse_consecutive_slices();
Pass fuse_consecutive_squeezes();
Pass fuse_consecutive_transposes();
Pass fuse_consecutive_unsqueezes();
Pass fuse_reshapes_around_gemm();
Pass fuse_reshapes_around_transpose();
Pass fuse_slices_into_split();

// Arithmetic.
Pass adjust_add();
Pass adjust_slice_and_matmul();
Pass eliminate_consecutive_idempotent_ops();
Pass eliminate_double_negation();
Pass eliminate_nop_cast();
Pass eliminate_nop_clip();
Pass eliminate_nop_dropout();
Pass eliminate_nop_monotone_argmax();
Pass eliminate_nop_where();
Pass eliminate_nop_with_unit();
Pass eliminate_redundant_qdq();
Pass fuse_add_bias_into_conv();
Pass fuse_bn_into_conv();
Pass fuse_consecutive_casts();
Pass fuse_consecutive_clips();
Pass fuse_consecutive_log_softmax();
Pass fuse_consecutive_reduce_unsqueeze();
Pass fuse_consecutive_scale_shift();
Pass fuse_gelu();
Pass fuse_hard_sigmoid();
Pass fuse_hard_swish();
Pass fuse_layer_normalization();
Pass fuse_matmul_add_bias_into_gemm();
Pass fuse_mul_into_conv();
Pass fuse_pad_into_conv();
Pass fuse_pad_into_pool();
Pass fuse_qkv();
Pass fuse_transpose_into_gemm();
Pass quantize_per_sample();
Pass replace_castlike_with_cast();
Pass replace_einsum_with_matmul();
Pass rewrite_where();

/// The passes that run unless others are named, in the order in which they are tried.
std::vector<Pass> default_pipeline();
/// The same without those that only make a file better for other engines.
std::vector<Pass> session_pipeline();

}  // namespace isonnx::passes
