#pragma once

#include "lib/ops/layer_operator.hpp"
#include "lib/runtime/fused_operators.hpp"

namespace isonnx::runtime {

/// The convolution or pool inside a lowered operator; null if it has none that can run as a layer.
const ops::LayerOperator* layer_inside(const Operator* op);

/// Layers of which each reads the one before. The inputs are the first layer's image, then each layer's other inputs.
class LayerChain : public Operator {
 public:
  /// Adds a layer, for which `layer_inside` is not null, with so many inputs beside its image. `place` is for messages.
  void append(std::unique_ptr<Operator> op, std::size_t parameters, std::string place);

  std::size_t length() const { return links_.size(); }

  void infer(InferContext& context) const override;
  void prepare(PrepareContext& context) override;
  void compute(ComputeContext& context) const override;
  double flops(const ComputeContext& context) const override;

  /// The layers for inputs of which the shape function has made a shape. None if a tensor is empty, or if some weights
  /// are not packed: the operators must then run one by one.
  std::vector<kernels::Layer> layers(std::span<const Datum* const> inputs) const;
  /// Adds the formulas to those layers, and runs them.
  void run(const ComputeContext& context, std::span<const Datum* const> inputs, std::span<kernels::Layer> layers,
           kernels::ImageTarget target) const;

 private:
  struct Link {
    std::unique_ptr<Operator> op;
    const ops::LayerOperator* layer;
    /// Null unless a formula follows the layer.
    const FusedProduct* fused;
    /// Its inputs beside the image, among the chain's.
    std::size_t first;
    std::size_t last;
    std::string place;
  };

  std::vector<Link> links_;
};

/// A Concat over the channels of channels-last images, some of which chains compute in place.
class ConcatenatedChains : public Operator {
 public:
  explicit ConcatenatedChains(std::unique_ptr<Operator> concat) : concat_(std::move(concat)) {}

  /// Adds a part that has the next `inputs` inputs. Without a chain, its one input is the part.
  void append(std::unique_ptr<LayerChain> chain, std::size_t inputs);

  void infer(InferContext& context) const override;
  void prepare(PrepareContext& context) override;
  void compute(ComputeContext& context) const override;
  double flops(const ComputeContext& context) const override;

 private:
  struct Part {
    std::unique_ptr<LayerChain> chain;
    std::size_t first;
    std::size_t last;
  };

  std::unique_ptr<Operator> concat_;
  std::vector<Part> parts_;
};

}  // namespace isonnx::runtime
