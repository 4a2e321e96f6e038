#pragma once

// The stages of lowering. lower.cpp gives their order.

#include "lib/runtime/lowering.hpp"

namespace isonnx::runtime {

/// An ArgMax or ArgMin of a monotone function searches the function's input, and computes the function only where
/// rounding could change the winner.
Outcome guard_monotone_arg(Node& node, Lowering& lowering);

/// BatchNormalization with constant statistics becomes an elementwise `fma`.
Outcome precompute_batch_norm(Node& node, Lowering& lowering);

/// MatMulInteger and its Cast to float32 become one product, which a formula can then follow.
Outcome fuse_integer_cast(Node& node, Lowering& lowering);

/// An operator between DequantizeLinear and QuantizeLinear runs on the 8-bit values. Arithmetic needs `Level::relaxed`.
Outcome run_in_integers(Node& node, Lowering& lowering);

/// Whether the node converts or adds quantized values without regard to their axes, so that it runs in any layout.
bool is_quantized_elementwise(const Node& node, Lowering& lowering);

/// Runs spatial operators channels-last, and moves the Transposes that this makes, and the model's own, down the graph
/// until they cancel. A network then transposes at its ends only.
Outcome propagate_layout(Node& node, Lowering& lowering);

/// A MatMul reads transposed operands where they lie.
Outcome stride_matmul_operands(Node& node, Lowering& lowering);

/// A MatMul writes its result where a Transpose would put it.
Outcome stride_matmul_result(Node& node, Lowering& lowering);

/// Sweeps the graph backward. Makes one step of the elementwise nodes and row reductions that feed a single result,
/// and of a product that feeds only them.
void fuse_formulas(Lowering& lowering);

/// MatMul, a formula over whole rows, MatMul: runs by blocks of rows, so that the scores never leave the cache.
Outcome fuse_attention(Node& node, Lowering& lowering);

/// Convolutions and pools with large images between them become one step, which runs band by band.
Outcome chain_layers(Node& node, Lowering& lowering);

/// The convolutions and pools that feed a Concat of channels write straight into its output.
Outcome concatenate_in_place(Node& node, Lowering& lowering);

}  // namespace isonnx::runtime
