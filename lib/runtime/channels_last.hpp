#pragma once

#include "lib/ops/fusion.hpp"
#include "lib/ops/permutation.hpp"

namespace isonnx::runtime {

/// A `ChannelsLastCapable` operator on channels-last input 0 and output 0.
class ChannelsLast : public Operator {
 public:
  explicit ChannelsLast(std::unique_ptr<Operator> op)
      : op_(std::move(op)), kernel_(dynamic_cast<const ops::ChannelsLastCapable&>(*op_)) {}

  void infer(InferContext& context) const override {
    const Dims& shape = context.shape(0);
    const Facts logical = {.type = context.type(0),
                           .shape = ops::permuted(shape, ops::to_channels_first(shape.size()))};
    std::vector<const Facts*> inputs = {&logical};
    for (std::size_t i = 1; i < context.input_count(); ++i)
      inputs.push_back(context.has_input(i) ? &context.input(i) : nullptr);
    Facts output;
    InferContext inner(inputs, {&output, 1});
    op_->infer(inner);
    context.note_contents_read(inner.contents_read());
    if (output.shape) output.shape = ops::permuted(*output.shape, ops::to_channels_last(output.shape->size()));
    context.set_output(0, std::move(output));
  }
  void compute(ComputeContext& context) const override { kernel_.compute_channels_last(context); }
  void prepare(PrepareContext& context) override { op_->prepare(context); }

  const Operator& inner() const { return *op_; }

 private:
  std::unique_ptr<Operator> op_;
  const ops::ChannelsLastCapable& kernel_;
};

}  // namespace isonnx::runtime
