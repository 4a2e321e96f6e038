#pragma once

// Steps that take the place of DequantizeLinear, an operator and QuantizeLinear. Images are channels-last.

#include "lib/ops/quantized/integer_weights.hpp"

namespace isonnx::runtime {

/// The bytes that a step gives.
struct ByteOutput {
  DataType type;
  kernels::ByteRounding rounding;
};

/// Input 0 times the constant weights of input 1: a convolution, or else a product with a matrix.
class QuantizedProduct : public ops::ProductOperator {
 public:
  struct Params {
    std::optional<ops::ConvParams> conv{};
    /// Whether the matrix has a row for each column of the result.
    bool is_transposed = false;
    ops::WeightLayout layout{};
    /// No tensor stands for zero.
    Tensor input_zero_point{};
    Tensor weight_zero_points{};
    /// For each column: its sums become `fma(sum, factor, offset)`.
    std::vector<float> factors{};
    std::vector<float> offsets{};
    /// Without it the output is float32.
    std::optional<ByteOutput> bytes{};
  };

  explicit QuantizedProduct(Params params) : params_(std::move(params)) {}

  void infer(InferContext& context) const override;
  void prepare(PrepareContext& context) override;
  void compute_with(ComputeContext& context, const ops::Tail* tail) const override;
  double flops(const ComputeContext& context) const override;

 private:
  Params params_;
  std::optional<ops::IntegerWeights> weights_;
};

/// The sum of two inputs that broadcast.
class QuantizedAdd : public Operator {
 public:
  QuantizedAdd(const kernels::ByteSum& sum, const ByteOutput& output) : sum_(sum), output_(output) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;

 private:
  kernels::ByteSum sum_;
  ByteOutput output_;
};

/// MaxPool on the bytes, for an input and an output with the same levels.
class QuantizedMaxPool : public Operator {
 public:
  explicit QuantizedMaxPool(ops::WindowParams window) : window_(std::move(window)) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;

 private:
  ops::WindowParams window_;
};

}  // namespace isonnx::runtime
