#pragma once

// Steps that take the place of DequantizeLinear, an operator and QuantizeLinear. Images are channels-last unless it
// says otherwise.

#include "lib/ops/quantized/products.hpp"

namespace isonnx::lower {

/// The bytes that a step gives.
struct ByteOutput {
  DataType type;
  kernels::ByteRounding rounding;
};

/// Input 0, less the zero point of input 2, times the constant weights of input 1: a convolution, or else a product
/// with a matrix.
class QuantizedProduct : public ops::OperatorWithTraits {
 public:
  struct Params {
    std::optional<ops::ConvParams> conv{};
    ops::WeightView view{};
    /// No tensor stands for zero.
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
  /// For bytes. A float32 output is left to the source.
  void compute(ComputeContext& context) const override;
  double flops(const ComputeContext& context) const override;

  ops::SourceKind source_kind() const override { return ops::SourceKind::product; }
  std::unique_ptr<ops::Source> source(const ComputeContext& context, bool is_channels_last) const override;

 private:
  ops::IntegerSource operands(const ComputeContext& context) const;

  Params params_;
  kernels::PackedWeights weights_;
};

/// The sum or the product of two inputs that broadcast.
class QuantizedPair : public ops::OperatorWithTraits {
 public:
  QuantizedPair(const kernels::ByteSum& sum, const ByteOutput& output) : sum_(sum), output_(output) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;
  bool ignores_axes(const InferContext& /*context*/) const override { return true; }

 private:
  kernels::ByteSum sum_;
  ByteOutput output_;
};

/// Any function of one byte, by its 256 results.
class ByteTable : public ops::OperatorWithTraits {
 public:
  explicit ByteTable(Tensor table) : table_(std::move(table)) {}

  void infer(InferContext& context) const override { context.set_output(0, table_.type(), context.input(0).shape); }
  void compute(ComputeContext& context) const override;
  bool ignores_axes(const InferContext& /*context*/) const override { return true; }

 private:
  Tensor table_;
};

/// GlobalAveragePool of channels-first bytes, as float32, from their exact sums.
class QuantizedMean : public Operator {
 public:
  QuantizedMean(float scale, std::int32_t zero_point) : scale_(scale), zero_point_(zero_point) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;

 private:
  float scale_;
  /// Counted from the type's lowest value.
  std::int32_t zero_point_;
};

/// MaxPool on the bytes, for an input and an output with the same levels.
class QuantizedMaxPool : public Operator {
 public:
  explicit QuantizedMaxPool(WindowParams window) : window_(std::move(window)) {}

  void infer(InferContext& context) const override;
  void compute(ComputeContext& context) const override;

 private:
  WindowParams window_;
};

}  // namespace isonnx::lower
