#pragma once

// The stages of lowering. stages.cpp has their table.

#include "lib/lower/lowering.hpp"

namespace isonnx::lower {

/// One sweep over a session's graph. `Session::report` lists its rewrites under its name.
struct Stage {
  std::string_view name;
  /// Makes the rewrite that is tried on each node, with whatever that keeps from one node to the next.
  Lowering::Rewrite (*start)(Lowering& lowering);
  Lowering::Order order = Lowering::Order::forward;
  /// Whether it concerns only a session with state.
  bool needs_ties = false;
};

/// In the order in which they run.
std::span<const Stage> stages();

/// Chooses layouts and fuses nodes, and puts their steps in `lowered`. At `Level::exact` no output bit changes.
void lower(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
           LoweredSteps& lowered, std::span<TiedPorts> ties);

/// A Concat or an attention that extends a tied input into its tied output writes only what is new.
Outcome append_in_place(Node& node, Lowering& lowering);

/// An ArgMax or ArgMin of a monotone function searches the function's input, and computes the function only where
/// rounding could change the winner.
Outcome guard_monotone_arg(Node& node, Lowering& lowering);

/// MatMulInteger and its Cast to float32 become one product, which a formula can then follow.
Outcome fuse_integer_cast(Node& node, Lowering& lowering);

/// An operator between DequantizeLinear and QuantizeLinear runs on the 8-bit values, or is looked up in a table.
/// Arithmetic needs `Level::relaxed`.
Outcome run_in_integers(Node& node, Lowering& lowering);

/// Operators on float16 and bfloat16 work on float32 values that are rounded after each of them, so that all later
/// stages serve them too. Casts remain only where such a stretch of the graph starts and ends.
Lowering::Rewrite widen_halves(Lowering& lowering);

/// A product packs large weights as the model stores them: narrow, quantized or transposed. A Gather from the same
/// table reads the same panels. At `relaxed`, the scales of quantized ones multiply sums of terms.
Lowering::Rewrite hold_weights(Lowering& lowering);

/// Computes the weights that the passes have left to `hold_weights`, and that it has not taken.
Lowering::Rewrite fold_weights(Lowering& lowering);

/// At `Level::relaxed`, a 3x3 convolution of constant float32 weights takes Winograd's form.
Outcome use_winograd(Node& node, Lowering& lowering);

/// BatchNormalization with constant statistics becomes an elementwise `fma`.
Outcome precompute_batch_norm(Node& node, Lowering& lowering);

/// Runs spatial operators channels-last, and moves the Transposes that this makes, and the model's own, down the graph
/// until they cancel. A network then transposes at its ends only.
Outcome propagate_layout(Node& node, Lowering& lowering);

/// A MatMul reads transposed operands where they lie.
Outcome stride_matmul_operands(Node& node, Lowering& lowering);

/// A MatMul writes its result where a Transpose would put it.
Outcome stride_matmul_result(Node& node, Lowering& lowering);

/// Makes one step of the elementwise nodes and row reductions that feed a single result, and of a product that feeds
/// only them.
Lowering::Rewrite fuse_formulas(Lowering& lowering);

/// MatMul, a formula over whole rows, MatMul become one step, which can run by blocks of rows.
Outcome fuse_attention(Node& node, Lowering& lowering);

/// Convolutions and pools with large images between them become one step, which can run band by band.
Outcome band_layers(Node& node, Lowering& lowering);

/// The convolutions and pools that feed a Concat of channels write straight into its output.
Outcome concatenate_in_place(Node& node, Lowering& lowering);

}  // namespace isonnx::lower
