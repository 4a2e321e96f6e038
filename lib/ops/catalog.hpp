#pragma once

// Each source file of operators adds its definitions to a registry through one of these.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

// attention/
void define_attention(OperatorRegistry& registry);
void define_fused_attention(OperatorRegistry& registry);
void define_fused_normalization(OperatorRegistry& registry);
void define_group_query_attention(OperatorRegistry& registry);
void define_rotary_embedding(OperatorRegistry& registry);
void define_stateful(OperatorRegistry& registry);

// contrib/
void define_experimental(OperatorRegistry& registry);
void define_forerunners(OperatorRegistry& registry);
void define_block_quantized(OperatorRegistry& registry);
void define_fused_products(OperatorRegistry& registry);
void define_integer_products(OperatorRegistry& registry);
void define_inverse(OperatorRegistry& registry);
void define_qlinear(OperatorRegistry& registry);

// control/
void define_control_flow(OperatorRegistry& registry);
void define_optional(OperatorRegistry& registry);
void define_scan(OperatorRegistry& registry);
void define_sequence(OperatorRegistry& registry);

// image/
void define_affine_grid(OperatorRegistry& registry);
void define_grid_sample(OperatorRegistry& registry);
void define_non_max_suppression(OperatorRegistry& registry);
void define_resize(OperatorRegistry& registry);
void define_roi_pooling(OperatorRegistry& registry);

// math/
void define_activation(OperatorRegistry& registry);
void define_arithmetic(OperatorRegistry& registry);
void define_cast(OperatorRegistry& registry);
void define_clip(OperatorRegistry& registry);
void define_cumulative(OperatorRegistry& registry);
void define_determinant(OperatorRegistry& registry);
void define_fourier(OperatorRegistry& registry);
void define_logic(OperatorRegistry& registry);
void define_random(OperatorRegistry& registry);
void define_spectral_weights(OperatorRegistry& registry);
void define_unary_function(OperatorRegistry& registry);

// ml/
void define_dictionaries(OperatorRegistry& registry);
void define_distances(OperatorRegistry& registry);
void define_encoders(OperatorRegistry& registry);
void define_features(OperatorRegistry& registry);
void define_linear(OperatorRegistry& registry);
void define_murmur_hash(OperatorRegistry& registry);
void define_svm(OperatorRegistry& registry);
void define_tree_ensemble(OperatorRegistry& registry);

// pool/
void define_global_pool(OperatorRegistry& registry);
void define_max_unpool(OperatorRegistry& registry);
void define_pool(OperatorRegistry& registry);

// product/
void define_conv(OperatorRegistry& registry);
void define_conv_transpose(OperatorRegistry& registry);
void define_deform_conv(OperatorRegistry& registry);
void define_einsum(OperatorRegistry& registry);
void define_grouped_matmul(OperatorRegistry& registry);
void define_matmul(OperatorRegistry& registry);

// quantized/
void define_dequantize_packed(OperatorRegistry& registry);
void define_block_operators(OperatorRegistry& registry);
void define_quantize(OperatorRegistry& registry);
void define_quantized_products(OperatorRegistry& registry);

// recurrent/
void define_recurrent(OperatorRegistry& registry);

// reduce/
void define_arg(OperatorRegistry& registry);
void define_batch_normalization(OperatorRegistry& registry);
void define_group_normalization(OperatorRegistry& registry);
void define_layer_normalization(OperatorRegistry& registry);
void define_loss(OperatorRegistry& registry);
void define_normalizations(OperatorRegistry& registry);
void define_reduce(OperatorRegistry& registry);
void define_softmax(OperatorRegistry& registry);
void define_top_k(OperatorRegistry& registry);

// tensor/
void define_col2im(OperatorRegistry& registry);
void define_concat(OperatorRegistry& registry);
void define_constant(OperatorRegistry& registry);
void define_expand(OperatorRegistry& registry);
void define_gather(OperatorRegistry& registry);
void define_generators(OperatorRegistry& registry);
void define_packing(OperatorRegistry& registry);
void define_pad(OperatorRegistry& registry);
void define_reshape(OperatorRegistry& registry);
void define_scatter(OperatorRegistry& registry);
void define_selection(OperatorRegistry& registry);
void define_shape(OperatorRegistry& registry);
void define_slice(OperatorRegistry& registry);
void define_transpose(OperatorRegistry& registry);

// text/
void define_strings(OperatorRegistry& registry);
void define_tf_idf(OperatorRegistry& registry);
void define_tokenizer(OperatorRegistry& registry);

}  // namespace isonnx::ops
