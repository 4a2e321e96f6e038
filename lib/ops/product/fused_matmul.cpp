#include <algorithm>
#include <numeric>

#include "lib/ops/catalog.hpp"
#include "lib/ops/evaluate.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/product/weights.hpp"

namespace isonnx::ops {
namespace {

// What is done to an operand before the product. Neither applies to a vector.
struct Transposes {
  // The first axis moves behind the batch axes.
  bool batch;
  // Then the last two axes swap.
  bool matrix;

  Shape perm(size_t rank) const {
    Shape axes = Shape::filled(rank, 0);
    std::iota(axes.begin(), axes.end(), 0);
    if (batch && rank > 1) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
    if (matrix && rank > 1) std::swap(axes[rank - 2], axes[rank - 1]);
    return axes;
  }
};

// ONNX Runtime's MatMul with transposed operands and a factor.
class FusedMatMul : public Operator {
 public:
  explicit FusedMatMul(const Node& node)
      : transposes_{{node.get<int64_t>("transBatchA", 0) != 0, node.get<int64_t>("transA", 0) != 0},
                    {node.get<int64_t>("transBatchB", 0) != 0, node.get<int64_t>("transB", 0) != 0}},
        alpha_(node.get<float>("alpha", 1)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    context.set_output(0, common_type(context));
    if (!context.has_shapes()) return;
    const auto operand = [&](size_t i) {
      return permuted(context.shape(i), transposes_[i].perm(context.shape(i).size()));
    };
    context.set_output(0, common_type(context), matmul_shape(operand(0), operand(1)));
  }

  void prepare(PrepareContext& context) override {
    const Tensor* b = packable_constant(context, 1, 2, 2);
    if (!b) return;
    const Shape sizes = permuted(b->shape(), transposes_[1].perm(2));
    const Shape strides = permuted(b->shape().strides(), transposes_[1].perm(2));
    packed_ = {context.device(), *b, {{sizes[0], sizes[1]}, strides[0], strides[1]}};
    context.release(1);
  }

  void compute(ComputeContext& context) const override {
    const Eager op(context);
    const auto operand = [&](size_t i) {
      const Shape perm = transposes_[i].perm(context.input(i).rank());
      return std::ranges::is_sorted(perm) ? context.input(i) : op("Transpose", {context.input(i)}, {{"perm", perm}});
    };
    const Tensor y = packed_ ? packed_.multiply(context, operand(0), nullptr) : op("MatMul", {operand(0), operand(1)});
    context.set_output(0, alpha_ == 1 ? y : op("Mul", {y, converted(context, Tensor::scalar(alpha_), y.type())}));
  }

 private:
  Transposes transposes_[2];
  float alpha_;
  Weights packed_;
};

}  // namespace

void define_fused_matmul(OperatorRegistry& registry) {
  registry.add<FusedMatMul>({.name = "FusedMatMul", .domain = "com.microsoft", .inputs = {2}, .widens_halves = true});
}

}  // namespace isonnx::ops
