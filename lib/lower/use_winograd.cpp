#include "kernels/conv/winograd.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::lower {

Outcome use_winograd(Node& node, Lowering& lowering) {
  using kernels::WinogradFilters;
  const Dims* output = node.is("Conv") ? lowering.shape_if(node.output()) : nullptr;
  if (!output || output->size() != 4 || !lowering.rewriter().is_relaxed() || !lowering.operator_of(node))
    return no_match();
  const Tensor* weights = node.input(1)->constant();
  if (!weights || weights->type() != DataType::float32 || weights->shape().slice(2, 4) != Shape{3, 3})
    return no_match();
  ops::ConvParams params = ops::ConvParams::of(node);
  if (params.groups != 1 || params.window.strides.count() != 1 || params.window.dilations.count() != 1)
    return declined("it has groups, strides or dilations");
  if (!WinogradFilters::suits(weights->shape()[0], weights->shape()[1])) return declined("it has few channels");
  const Dim& height = (*output)[2];
  const Dim& width = (*output)[3];
  const bool is_fixed = height.is_number() && width.is_number();
  if (is_fixed && !WinogradFilters::suits_output(height.number(), width.number()))
    return declined("its output is small");
  params.algorithms = is_fixed ? ops::ConvAlgorithms::winograd : ops::ConvAlgorithms::both;
  lowering.step_of(node)->parts[0].op = ops::make_conv(params);
  Lowering::mark_lowered(node);
  return applied();
}

}  // namespace isonnx::lower
