#include "kernels/batched_product.hpp"
#include "kernels/plain_product.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/dispatch.hpp"
#include "lib/ops/evaluate.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

using kernels::BatchedProduct;
using kernels::StridedShape;
using ProductTypes = Types<double, std::int32_t, std::int64_t, std::uint32_t, std::uint64_t>;

DataType product_type(const InferContext& context) {
  require_type(context, 0,
               {DataType::float32, DataType::float64, DataType::float16, DataType::bfloat16, DataType::int32,
                DataType::int64, DataType::uint32, DataType::uint64});
  return common_type(context);
}

StridedShape view_of(const Shape& shape, const Shape& perm) {
  return {permuted(shape, perm), permuted(shape.strides(), perm)};
}

// Packs and releases input 1 if it is a constant float32 matrix. Otherwise the result is empty.
kernels::PackedMatrix pack_constant(PrepareContext& context, const Shape& perm) {
  const Tensor* b = context.constant(1);
  if (!b || b->type() != DataType::float32 || b->rank() != 2 || b->count() == 0 || perm.size() > 2) return {};
  const StridedShape view = view_of(b->shape(), perm);
  context.release(1);
  return {context.device(), {b->data<float>(), view.strides[0], view.strides[1]}, {view.sizes[0], view.sizes[1]}};
}

void multiply(ComputeContext& context, const BatchedProduct& product, const kernels::PackedMatrix& packed,
              const kernels::Epilogue& epilogue, Tensor& output) {
  const Tensor& a = context.input(0);
  const Tensor& b = context.input(1);
  if (a.type() == DataType::float32) {
    if (packed) return product.run(context.device(), a.data<float>(), packed, output.mutable_data<float>(), epilogue);
    return product.run(context.device(), a.data<float>(), b.data<float>(), output.mutable_data<float>(), epilogue);
  }
  dispatch(ProductTypes(), a.type(), [&]<class T>() {
    context.parallel_for(
        product.batches() * product.rows, 4 * product.depth * product.columns, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const BatchedProduct::Offsets at = product.offsets(i / product.rows);
            const T* row = a.data<T>() + at.a + i % product.rows * product.a.row_stride;
            kernels::plain_product_row([&](int64_t k) { return row[k * product.a.column_stride]; }, b.data<T>() + at.b,
                                       product.b.row_stride, product.b.column_stride, product.depth, product.columns,
                                       output.mutable_data<T>() + i * product.columns);
          }
        });
  });
}

class MatMul : public ProductOperator {
 public:
  explicit MatMul(MatMulViews views = {}) : views_(std::move(views)) {}

  void infer(InferContext& context) const override {
    const DataType type = product_type(context);
    if (!context.has_shapes()) return context.set_output(0, type);
    const Dims shape = matmul_shape(permuted(context.shape(0), views_.a), permuted(context.shape(1), views_.b));
    context.set_output(0, type, permuted(shape, views_.result));
  }

  void prepare(PrepareContext& context) override { packed_ = pack_constant(context, views_.b); }

  void compute_with(ComputeContext& context, const Tail* tail) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const BatchedProduct product = views_.geometry(context.input(0).shape(), context.input(1).shape(), output.shape());
    // Times a vector, the output's last axis is not the product's columns.
    const bool is_fused = context.input(1).rank() > 1;
    multiply(context, product, packed_, BoundTail(context, nullptr, is_fused ? tail : nullptr).epilogue(), output);
    if (!is_fused) apply_tail(context, tail);
  }

  double flops(const ComputeContext& context) const override {
    const int64_t depth = permuted(context.input(0).shape(), views_.a).back();
    return 2 * static_cast<double>(context.output_shape().count()) * static_cast<double>(depth);
  }

  const MatMulViews* matmul_views() const override { return &views_; }

 private:
  MatMulViews views_;
  kernels::PackedMatrix packed_;
};

class Gemm : public ProductOperator {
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

  void prepare(PrepareContext& context) override { packed_ = pack_constant(context, b_view_); }

  void compute_with(ComputeContext& context, const Tail* tail) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const BatchedProduct product(view_of(context.input(0).shape(), a_view(context.input(0).rank())),
                                 view_of(context.input(1).shape(), b_view_));
    const Tensor* c = params_.beta == 0 ? nullptr : context.optional_input(2);
    const bool is_bias =
        c && params_.beta == 1 && c->count() == product.columns && c->rank() > 0 && c->shape().back() == c->count();
    if (output.type() == DataType::float32 && params_.alpha == 1 && (!c || is_bias))
      return multiply(context, product, packed_, BoundTail(context, c ? c->data<float>() : nullptr, tail).epilogue(),
                      output);

    multiply(context, product, packed_, {}, output);
    const Eager op(context);
    const auto scaled = [&](const Tensor& x, float factor) {
      if (factor == 1) return x;
      const DataType wide = is_integer(x.type()) ? DataType::float64 : x.type();
      const auto cast = [&](const Tensor& from, DataType to) { return op("Cast", {from}, {{"to", to}}); };
      return cast(op("Mul", {cast(x, wide), cast(Tensor::scalar(factor), wide)}), x.type());
    };
    const Tensor total = scaled(output, params_.alpha);
    context.set_output(0, c ? op("Add", {total, scaled(*c, params_.beta)}) : total);
    apply_tail(context, tail);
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

  GemmParams params_;
  Shape b_view_;
  kernels::PackedMatrix packed_;
};

}  // namespace

void apply_tail(ComputeContext& context, const Tail* tail) {
  if (!tail) return;
  Tensor& output = context.output();
  std::vector<kernels::FormulaOperand> operands(tail->operands.begin(), tail->operands.end());
  operands[0] = {output.data<float>(), &output.shape()};
  kernels::evaluate(context.device(), tail->formula, operands, output.shape(), output.mutable_data<float>());
}

BatchedProduct MatMulViews::geometry(const Shape& left, const Shape& right, const Shape& output) const {
  return {view_of(left, a), view_of(right, b), result.empty() ? Shape() : permuted(output.strides(), inverse(result))};
}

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

std::unique_ptr<ProductOperator> make_matmul(const MatMulViews& views) { return std::make_unique<MatMul>(views); }

void define_matmul(OperatorRegistry& registry) {
  registry.add<MatMul>({.name = "MatMul", .inputs = {2}, .widens_halves = true});
  registry.add<Gemm>({.name = "Gemm", .inputs = {2, 3}, .widens_halves = true});
}

}  // namespace isonnx::ops
