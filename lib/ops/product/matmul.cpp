#include "kernels/product/batched_product.hpp"
#include "kernels/product/unpacked_product.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

using kernels::BatchedProduct;
using kernels::StridedShape;

DataType product_type(const InferContext& context) {
  require_type(context, 0,
               {DataType::float32, DataType::float64, DataType::float16, DataType::bfloat16, DataType::int32,
                DataType::int64, DataType::uint32, DataType::uint64});
  return common_type(context);
}

StridedShape view_of(const Shape& shape, const Shape& perm) {
  return {permuted(shape, perm), permuted(shape.strides(), perm)};
}

// What MatMul and Gemm share: input 1 may be constant weights.
class MatrixProduct : public OperatorWithTraits {
 public:
  SourceKind source_kind() const final { return SourceKind::product; }
  void adopt(const kernels::PackedWeights& weights) final { packed_ = weights; }

 protected:
  static bool view_matrix(const Shape& shape, const Shape& perm, WeightView& view) {
    if (shape.size() != 2 || (!perm.empty() && perm.size() != 2)) return false;
    const Shape sizes = permuted(shape, perm);
    view = {{sizes[0], sizes[1]}, perm == Shape{1, 0}};
    return true;
  }

  std::unique_ptr<Source> source_of(const BatchedProduct& product, bool has_bias) const {
    return std::make_unique<Source>(Source{MatrixSource{product, packed_ ? &packed_ : nullptr}, has_bias});
  }

  void multiply(ComputeContext& context, const BatchedProduct& product, Tensor& output) const;

 private:
  kernels::PackedWeights packed_;
};

void MatrixProduct::multiply(ComputeContext& context, const BatchedProduct& product, Tensor& output) const {
  const Tensor& a = context.input(0);
  const Tensor& b = context.input(1);
  if (a.type() == DataType::float32) {
    if (packed_) return product.run(device_of(context), a.data<float>(), packed_, output.mutable_data<float>(), {});
    return product.run(device_of(context), a.data<float>(), b.data<float>(), output.mutable_data<float>(), {});
  }
  const auto size = static_cast<int64_t>(element_size(a.type()));
  product.for_batches(device_of(context), [&](int64_t begin, int64_t end) {
    for (int64_t batch = begin; batch < end; ++batch) {
      const BatchedProduct::Offsets at = product.offsets(batch);
      kernels::multiply_unpacked(
          device_of(context), a.type(),
          {a.bytes() + at.a * size, product.a, b.bytes() + at.b * size, product.b, output.mutable_bytes() + at.c * size,
           product.c_row_stride, product.rows, product.depth, product.columns});
    }
  });
}

class MatMul : public MatrixProduct {
 public:
  explicit MatMul(MatMulViews views = {}) : views_(std::move(views)) {}

  void infer(InferContext& context) const override {
    const DataType type = product_type(context);
    if (!context.has_shapes()) return context.set_output(0, type);
    const Dims shape = matmul_shape(permuted(context.shape(0), views_.a), permuted(context.shape(1), views_.b));
    context.set_output(0, type, permuted(shape, views_.result));
  }

  bool view_weights(const Shape& shape, WeightView& view) const override { return view_matrix(shape, views_.b, view); }

  void compute(ComputeContext& context) const override {
    if (context.output().count() > 0) multiply(context, geometry(context), context.output());
  }

  // Times a vector, the output's last axis is not the product's columns.
  std::unique_ptr<Source> source(const ComputeContext& context, bool /*is_channels_last*/) const override {
    return context.input(1).rank() > 1 ? source_of(geometry(context), false) : nullptr;
  }

  double flops(const ComputeContext& context) const override {
    const int64_t depth = permuted(context.input(0).shape(), views_.a).back();
    return 2 * static_cast<double>(context.output_shape().count()) * static_cast<double>(depth);
  }

  const MatMulViews* matmul_views() const override { return &views_; }

 private:
  BatchedProduct geometry(const ComputeContext& context) const {
    const Shape result =
        views_.result.empty() ? Shape() : permuted(context.output_shape().strides(), inverse(views_.result));
    return {view_of(context.input(0).shape(), views_.a), view_of(context.input(1).shape(), views_.b), result};
  }

  MatMulViews views_;
};

class Gemm : public MatrixProduct {
 public:
  explicit Gemm(const Node& node)
      : params_(GemmParams::of(node)), b_view_(params_.transposes_b ? Shape{1, 0} : Shape()) {}

  void infer(InferContext& context) const override {
    const DataType type = product_type(context);
    if (!params_.takes_batch) require_rank(context, 0, 2);
    require_rank(context, 1, 2);
    if (params_.takes_batch && !context.has_shape(0)) return context.set_output(0, type);
    const Dims a = context.input(0).shape.value_or(Dims(2));
    const Dims b = context.input(1).shape.value_or(Dims(2));
    const Dims shape = matmul_shape(permuted(a, a_view(a.size())), permuted(b, b_view_));
    if (context.has_shape(2)) {
      const Dims& c = context.shape(2);
      bool fits = c.size() <= shape.size();
      for (size_t i = 0; fits && i < c.size(); ++i)
        fits = may_equal(c[i], 1) || may_equal(c[i], shape[i + shape.size() - c.size()]);
      require(fits, "C must broadcast to ", shape, ", got ", c);
    }
    context.set_output(0, type, shape);
  }

  bool view_weights(const Shape& shape, WeightView& view) const override { return view_matrix(shape, b_view_, view); }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    multiply(context, geometry(context), output);
    if (params_.alpha != 1) scale(context, output, params_.alpha, output);
    if (!adds_c(context)) return;
    Tensor c = context.input(2);
    if (params_.beta != 1) scale(context, context.input(2), params_.beta, c = context.allocate(c.type(), c.shape()));
    dispatch(Types<float, double, std::uint32_t, std::uint64_t>(), without_sign(c.type()),
             [&]<class T>() { map_elements<T, T, T>(context, {&output, &c}, output, scalar::add); });
  }

  std::unique_ptr<Source> source(const ComputeContext& context, bool /*is_channels_last*/) const override {
    const bool has_bias = adds_c(context);
    if (has_bias) {
      const Tensor& c = context.input(2);
      const int64_t columns = context.output_shape().back();
      if (params_.beta != 1 || c.count() != columns || c.rank() == 0 || c.shape().back() != columns) return nullptr;
    }
    return params_.alpha == 1 ? source_of(geometry(context), has_bias) : nullptr;
  }

  double flops(const ComputeContext& context) const override {
    return 2 * static_cast<double>(context.input(0).count()) * static_cast<double>(context.output_shape().back());
  }

 private:
  Shape a_view(size_t rank) const {
    if (!params_.transposes_a || rank < 2) return {};
    Shape view = first_axes(rank);
    std::swap(view[rank - 2], view[rank - 1]);
    return view;
  }

  // Integers are scaled in float64, and converted back as by Cast.
  static void scale(const ComputeContext& context, const Tensor& x, float factor, Tensor& result) {
    Tensor wide = is_integer(x.type()) ? converted(context, x, DataType::float64) : result;
    dispatch(FloatTypes(), wide.type(), [&]<class T>() {
      map_elements<T, T>(context, {is_integer(x.type()) ? &wide : &x}, wide,
                         [=](T value) { return value * T{factor}; });
    });
    if (is_integer(x.type())) convert_elements(context, wide, result);
  }

  bool adds_c(const ComputeContext& context) const { return params_.beta != 0 && context.has_input(2); }

  BatchedProduct geometry(const ComputeContext& context) const {
    const Shape& a = context.input(0).shape();
    return {view_of(a, a_view(a.size())), view_of(context.input(1).shape(), b_view_)};
  }

  GemmParams params_;
  Shape b_view_;
};

}  // namespace

GemmParams GemmParams::of(const Node& node) {
  if (!reaches_opset(node, 7)) node.accept_attribute("broadcast");  // C broadcasts in any case
  return {node.get<float>("alpha", 1), node.get<float>("beta", 1), node.get<int64_t>("transA", 0) != 0,
          node.get<int64_t>("transB", 0) != 0, node.opset >= 29};
}

Dims matmul_shape(const Dims& a, const Dims& b) {
  require(!a.empty() && !b.empty(), "a scalar is no matrix: the operands are ", a, " and ", b);
  require(may_equal(a.back(), b[b.size() > 1 ? b.size() - 2 : 0]), "the inner sizes of ", a, " and ", b, " differ");
  const auto batch = [](const Dims& dims) { return Dims(dims.begin(), dims.end() - (dims.size() > 1 ? 2 : 1)); };
  Dims shape = broadcast_shapes(batch(a), batch(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

Tensor multiplied(const ComputeContext& context, const Tensor& a, const Tensor& b) {
  return compute_inside(context, MatMul(), {a, b});
}

std::unique_ptr<Operator> make_matmul(const MatMulViews& views) { return std::make_unique<MatMul>(views); }

void define_matmul(OperatorRegistry& registry) {
  registry.add<MatMul>({.name = "MatMul", .inputs = {2}, .widens_halves = true, .range = bounds::of_product});
  registry.add<Gemm>({.name = "Gemm", .inputs = {2, 3}, .widens_halves = true});
}

}  // namespace isonnx::ops
