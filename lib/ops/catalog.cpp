#include "lib/ops/catalog.hpp"

namespace isonnx {
namespace ops {
namespace {

OperatorRegistry define_all() {
  OperatorRegistry registry;

  // attention/
  define_attention(registry);
  define_fused_attention(registry);
  define_fused_normalization(registry);
  define_group_query_attention(registry);
  define_rotary_embedding(registry);
  define_stateful(registry);

  // contrib/
  define_block_quantized(registry);
  define_experimental(registry);
  define_forerunners(registry);
  define_fused_products(registry);
  define_integer_products(registry);
  define_inverse(registry);
  define_qlinear(registry);

  // control/
  define_control_flow(registry);
  define_optional(registry);
  define_scan(registry);
  define_sequence(registry);

  // image/
  define_affine_grid(registry);
  define_grid_sample(registry);
  define_non_max_suppression(registry);
  define_resize(registry);
  define_roi_pooling(registry);

  // math/
  define_activation(registry);
  define_arithmetic(registry);
  define_cast(registry);
  define_clip(registry);
  define_cumulative(registry);
  define_determinant(registry);
  define_fourier(registry);
  define_logic(registry);
  define_random(registry);
  define_spectral_weights(registry);
  define_unary_function(registry);

  // ml/
  define_dictionaries(registry);
  define_distances(registry);
  define_encoders(registry);
  define_features(registry);
  define_linear(registry);
  define_murmur_hash(registry);
  define_svm(registry);
  define_tree_ensemble(registry);

  // pool/
  define_global_pool(registry);
  define_max_unpool(registry);
  define_pool(registry);

  // product/
  define_conv(registry);
  define_conv_transpose(registry);
  define_deform_conv(registry);
  define_einsum(registry);
  define_grouped_matmul(registry);
  define_matmul(registry);

  // quantized/
  define_dequantize_packed(registry);
  define_block_operators(registry);
  define_quantize(registry);
  define_quantized_products(registry);

  // recurrent/
  define_recurrent(registry);

  // reduce/
  define_arg(registry);
  define_batch_normalization(registry);
  define_group_normalization(registry);
  define_layer_normalization(registry);
  define_loss(registry);
  define_normalizations(registry);
  define_reduce(registry);
  define_softmax(registry);
  define_top_k(registry);

  // tensor/
  define_col2im(registry);
  define_concat(registry);
  define_constant(registry);
  define_expand(registry);
  define_gather(registry);
  define_generators(registry);
  define_packing(registry);
  define_pad(registry);
  define_reshape(registry);
  define_scatter(registry);
  define_selection(registry);
  define_shape(registry);
  define_slice(registry);
  define_transpose(registry);

#if defined(ISONNX_TEXT_OPERATORS)
  // text/
  define_strings(registry);
  define_tf_idf(registry);
  define_tokenizer(registry);
#endif

  return registry;
}

}  // namespace
}  // namespace ops

const OperatorRegistry& builtin_operators() {
  // It is never destroyed, since other threads may still be running sessions when the process exits.
  static const OperatorRegistry& registry = *new OperatorRegistry(ops::define_all());
  return registry;
}

}  // namespace isonnx
