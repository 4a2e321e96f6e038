#include "lib/ops/quantized/products.hpp"

#include <algorithm>

#include "kernels/odometer.hpp"
#include "kernels/scratch.hpp"
#include "kernels/strided_copy.hpp"
#include "lib/ops/arguments.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/permutation.hpp"
#include "lib/ops/quantized/integer_weights.hpp"

namespace isonnx::ops {
namespace {

using kernels::QuantizationKernels;
using kernels::SumTile;
using std::int32_t;
using std::uint8_t;

// Which input is what. Only the QLinear operators have scales, and only QLinearConv has a bias.
struct Operands {
  size_t x_zero_point;
  size_t weights;
  size_t weight_zero_point;
  bool is_scaled;

  static constexpr size_t x = 0;
  static constexpr size_t x_scale = 1;
  static constexpr size_t weight_scale = 4;
  static constexpr size_t y_scale = 6;
  static constexpr size_t y_zero_point = 7;
  static constexpr size_t bias = 8;
};
constexpr Operands integer_operands = {2, 1, 3, false};
constexpr Operands linear_operands = {2, 3, 5, true};

// Throws unless the parameter is omitted, has one element, or has one of the shapes.
void require_parameter(const InferContext& context, size_t index, std::initializer_list<Dims> shapes = {}) {
  if (!context.has_shape(index)) return;
  const Dims& shape = context.shape(index);
  const auto fits = [&](const Dims& allowed) { return std::ranges::equal(shape, allowed, may_equal); };
  if (may_equal(product(shape), 1) || std::ranges::any_of(shapes, fits)) return;
  require(shapes.size() > 0, "input ", index, " must have one element, got shape ", shape);
  fail(ErrorCode::invalid_input, "input ", index, " must have one element or a shape in ", shapes, ", got ", shape);
}

// Checks the types, and returns the output's.
DataType check_types(const InferContext& context, const Operands& at) {
  for (const auto& [operand, zero_point] : {std::pair(at.x, at.x_zero_point), {at.weights, at.weight_zero_point}}) {
    require_type(context, operand, is_byte_integer);
    if (context.type(operand) != DataType::undefined) require_type(context, zero_point, {context.type(operand)});
  }
  if (!at.is_scaled) return DataType::int32;
  for (const size_t scale : {at.x_scale, at.weight_scale, at.y_scale})
    require_type(context, scale, {DataType::float32, DataType::float16, DataType::bfloat16, DataType::float64});
  require_type(context, at.y_zero_point, is_byte_integer);
  for (const size_t parameter : {at.y_scale, at.y_zero_point}) require_parameter(context, parameter);
  return context.type(at.y_zero_point);
}

// Writes blocks of sums into a matrix: as they are, or for the QLinear operators requantized.
class SumWriter {
 public:
  SumWriter(const ComputeContext& context, const Operands& at, Tensor& output, int64_t columns)
      : kernels_(context.device().kernels<QuantizationKernels>()), output_(output), columns_(columns) {
    if (!at.is_scaled) return;
    const auto scale = [&](size_t index) { return converted(context, context.input(index), DataType::float32); };
    x_scales_ = scale(at.x_scale);
    weight_scales_ = scale(at.weight_scale);
    y_scale_ = *scale(at.y_scale).data<float>();
    rounding_ = rounding_into(output.type(), &context.input(at.y_zero_point));
  }

  /// `x_row` and `weight_column` count the rows and columns of all of an operand's matrices, as its scales do.
  void operator()(int64_t row, int64_t column, const SumTile& sums, int64_t x_row, int64_t weight_column) const {
    const int64_t first = row * columns_ + column;
    if (!x_scales_) {
      for (int64_t i = 0; i < sums.rows; ++i)
        std::copy_n(sums.data + i * sums.row_stride, sums.columns,
                    output_.mutable_data<int32_t>() + first + i * columns_);
      return;
    }
    const kernels::Scratch<float> factors(sums.columns);
    const int64_t rows_at_once = x_scales_.count() == 1 ? sums.rows : 1;
    for (int64_t i = 0; i < sums.rows; i += rows_at_once) {
      const float x_scale = x_scales_.data<float>()[(x_row + i) % x_scales_.count()];
      const int64_t step = weight_scales_.count() == 1 ? 0 : 1;
      const float* weight_scales = weight_scales_.data<float>() + weight_column % weight_scales_.count();
      for (int64_t j = 0; j < sums.columns; ++j) factors[j] = x_scale * weight_scales[j * step] / y_scale_;
      kernels_.requantize({sums.data + i * sums.row_stride, sums.row_stride, rows_at_once, sums.columns},
                          factors.data(), nullptr, rounding_, output_.mutable_data<uint8_t>() + first + i * columns_,
                          columns_);
    }
  }

 private:
  const QuantizationKernels& kernels_;
  Tensor& output_;
  int64_t columns_;
  Tensor x_scales_;
  Tensor weight_scales_;
  float y_scale_ = 1;
  kernels::ByteRounding rounding_{};
};

// The weights, if they and their zero points are constants that can be packed before the shape function has seen them.
const Tensor* packable_weights(const PrepareContext& context, const Operands& at, bool has_zero_point) {
  const Tensor* weights = context.constant(at.weights);
  const Tensor* zero_point = context.constant(at.weight_zero_point);
  if (!weights || !is_byte_integer(weights->type()) || weights->count() == 0) return nullptr;
  const bool is_known =
      !has_zero_point || (zero_point && zero_point->type() == weights->type() && zero_point->count() > 0);
  return is_known ? weights : nullptr;
}

Tensor matrix_of(const Tensor& tensor, int64_t index, int64_t rows, int64_t columns) {
  return {tensor.type(), {rows, columns}, tensor.bytes() + index * rows * columns};
}

class IntegerMatMul : public ProductOperator {
 public:
  IntegerMatMul(const Node& node, const Operands& at, bool gives_floats = false)
      : at_(at), has_weight_zero_point_(node.input(at.weight_zero_point) != nullptr), gives_floats_(gives_floats) {}

  void infer(InferContext& context) const override {
    const DataType checked = check_types(context, at_);
    const DataType type = gives_floats_ ? DataType::float32 : checked;
    if (!context.has_shape(at_.x) || !context.has_shape(at_.weights)) return context.set_output(0, type);
    context.set_output(0, type, matmul_shape(context.shape(at_.x), context.shape(at_.weights)));
    check_per_line(context, at_.x, at_.x_zero_point, 1);
    check_per_line(context, at_.weights, at_.weight_zero_point, 2);
    if (!at_.is_scaled) return;
    check_per_line(context, at_.x, at_.x_scale, 1);
    check_per_line(context, at_.weights, at_.weight_scale, 2);
  }

  void prepare(PrepareContext& context) override {
    const Tensor* b = packable_weights(context, at_, has_weight_zero_point_);
    if (!b || b->rank() != 2) return;
    packed_.emplace(context.device(), *b, WeightLayout::of_matrix(b->shape()[0], b->shape()[1], false),
                    ZeroPoints(b->type(), context.constant(at_.weight_zero_point)));
    context.release(at_.weights);
  }

  void compute_with(ComputeContext& context, const Tail* tail) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const int64_t columns = context.input(at_.weights).rank() > 1 ? output.shape().back() : 1;
    if (!gives_floats_) return multiply(context, columns, SumWriter(context, at_, output, columns));

    const FloatSumWriter write(context, tail, columns);
    multiply(context, columns,
             [&](int64_t row, int64_t column, const SumTile& sums, int64_t, int64_t) { write(row, column, sums); });
    write.finish();
  }

  double flops(const ComputeContext& context) const override {
    return 2 * static_cast<double>(context.output_shape().count()) *
           static_cast<double>(context.input(at_.x).shape().back());
  }

 private:
  using Writer = FunctionRef<void(int64_t row, int64_t column, const SumTile&, int64_t x_row, int64_t weight_column)>;

  // A parameter may have a value for each row of A or column of B. The summed axis is `summed_back` from the end.
  static void check_per_line(const InferContext& context, size_t operand, size_t parameter, size_t summed_back) {
    Dims all = context.shape(operand);
    if (all.size() < 2) return require_parameter(context, parameter);
    all[all.size() - summed_back] = 1;
    require_parameter(context, parameter, {{all[all.size() + summed_back - 3]}, {all.end() - 2, all.end()}, all});
  }

  // How far an operand's matrices lie apart along each axis of the batch.
  static Shape batch_steps(const Shape& operand, const Shape& batch) {
    Shape steps = Shape::filled(batch.size(), 0);
    int64_t step = 1;
    for (size_t back = 1; back + 2 <= operand.size(); ++back) {
      const int64_t size = operand[operand.size() - 2 - back];
      steps[batch.size() - back] = size == 1 ? 0 : step;
      step *= size;
    }
    return steps;
  }

  void multiply(ComputeContext& context, int64_t columns, Writer write) const {
    const Tensor& a = context.input(at_.x);
    const Tensor& b = context.input(at_.weights);
    const Shape& shape = context.output_shape();
    // With a single B, all of A's rows make one matrix.
    const Shape batch = b.rank() > 2 ? shape.slice(0, shape.size() - (a.rank() > 1 ? 2 : 1)) : Shape();
    const Shape a_steps = batch.empty() ? batch : batch_steps(a.shape(), batch);
    const Shape b_steps = batch_steps(b.shape(), batch);
    const int64_t rows = shape.count() / batch.count() / columns;
    const int64_t depth = a.shape().back();
    kernels::Odometer at(batch, 0);
    for (int64_t index = 0; index < batch.count(); ++index, at.advance()) {
      context.host().check_cancelled();
      const int64_t a_index = at.offset(a_steps);
      const int64_t b_index = at.offset(b_steps);
      std::optional<IntegerWeights> fresh;
      if (!packed_)
        fresh.emplace(
            context.device(), matrix_of(b, b_index, depth, columns), WeightLayout::of_matrix(depth, columns, false),
            ZeroPoints(b.type(), context.optional_input(at_.weight_zero_point), b_index * columns), &context.host());
      const IntegerWeights& weights = packed_ ? *packed_ : *fresh;
      weights.multiply(context.host(), matrix_of(a, a_index, rows, depth), {},
                       {a.type(), context.optional_input(at_.x_zero_point), a_index * rows}, nullptr,
                       [&](int64_t row, int64_t column, const SumTile& sums) {
                         write(index * rows + row, column, sums, a_index * rows + row, b_index * columns + column);
                       });
    }
  }

  Operands at_;
  bool has_weight_zero_point_;
  bool gives_floats_;
  std::optional<IntegerWeights> packed_;
};

class IntegerConv : public Operator {
 public:
  IntegerConv(const Node& node, const Operands& at)
      : params_(ConvParams::of(node)), at_(at), has_weight_zero_point_(node.input(at.weight_zero_point) != nullptr) {}

  void infer(InferContext& context) const override {
    const DataType type = check_types(context, at_);
    require_type(context, at_.bias, {DataType::int32});
    require_rank(context, at_.bias, 1);
    if (!context.has_shape(at_.x) || !context.has_shape(at_.weights)) return context.set_output(0, type);
    const Dims shape = params_.output_shape(context.shape(at_.x), context.shape(at_.weights));
    context.set_output(0, type, shape);
    if (context.has_shape(at_.bias)) unify(context.shape(at_.bias)[0], shape[1], "the numbers of biases and filters");
    require_parameter(context, at_.x_zero_point);
    require_parameter(context, at_.weight_zero_point, {{shape[1]}});
    if (!at_.is_scaled) return;
    require_parameter(context, at_.x_scale);
    require_parameter(context, at_.weight_scale, {{shape[1]}});
  }

  void prepare(PrepareContext& context) override {
    const Tensor* filters = packable_weights(context, at_, has_weight_zero_point_);
    const std::optional<WeightLayout> layout =
        filters ? WeightLayout::of_filters(filters->shape(), params_) : std::nullopt;
    if (!layout) return;
    packed_.emplace(context.device(), *filters, *layout,
                    ZeroPoints(filters->type(), context.constant(at_.weight_zero_point)));
    context.release(at_.weights);
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const Tensor& x = context.input(at_.x);
    const Tensor& filters = context.input(at_.weights);
    std::optional<IntegerWeights> fresh;
    if (!packed_)
      fresh.emplace(context.device(), filters, WeightLayout::of_filters(filters.shape(), params_).value(),
                    ZeroPoints(filters.type(), context.optional_input(at_.weight_zero_point)), &context.host());

    const Shape perm = to_channels_last(x.rank());
    Tensor image = context.allocate(x.type(), permuted(x.shape(), perm));
    kernels::transpose(context.device(), x.bytes(), image.mutable_bytes(), 1, x.shape(), perm);
    Tensor result = context.allocate(output.type(), permuted(output.shape(), perm));
    const SumWriter write(context, at_, result, result.shape().back());
    const IntegerWeights& weights = packed_ ? *packed_ : *fresh;
    weights.multiply(context.host(), image,
                     params_.window.resolve(x.shape().slice(2, x.rank()), filters.shape().slice(2, x.rank())),
                     {x.type(), context.optional_input(at_.x_zero_point)},
                     context.has_input(at_.bias) ? context.input(at_.bias).data<int32_t>() : nullptr,
                     [&](int64_t row, int64_t column, const SumTile& sums) { write(row, column, sums, 0, column); });
    kernels::transpose(context.device(), result.bytes(), output.mutable_bytes(), element_size(output.type()),
                       result.shape(), inverse(perm));
  }

  double flops(const ComputeContext& context) const override {
    const Shape& filters = context.input(at_.weights).shape();
    return 2 * static_cast<double>(context.output_shape().count()) *
           static_cast<double>(filters.count(1, filters.size()));
  }

 private:
  ConvParams params_;
  Operands at_;
  bool has_weight_zero_point_;
  std::optional<IntegerWeights> packed_;
};

}  // namespace

kernels::ByteRounding rounding_into(DataType type, const Tensor* zero_point) {
  const int32_t low = -unsigned_flip(type);
  return {low + ZeroPoints(type, zero_point)[0], low, low + 255};
}

FloatSumWriter::FloatSumWriter(ComputeContext& context, const Tail* tail, int64_t columns, const float* factors,
                               const float* offsets)
    : context_(context),
      tail_(tail),
      output_(context.output().mutable_data<float>()),
      columns_(columns),
      factors_(factors),
      offsets_(offsets) {
  const Shape& shape = context.output_shape();
  if (tail && !shape.empty() && shape.back() == columns && !tail->formula.needs_whole_rows())
    loop_.emplace(context.device(), tail->formula, tail->operands, shape, false);
}

void FloatSumWriter::operator()(int64_t row, int64_t column, const SumTile& sums) const {
  float* block = output_ + row * columns_ + column;
  context_.device().kernels<QuantizationKernels>().sums_to_floats(
      sums, factors_ ? factors_ + column : nullptr, offsets_ ? offsets_ + column : nullptr, block, columns_);
  if (loop_) loop_->run(row, column, {block, columns_, sums.rows, sums.columns}, true);
}

void FloatSumWriter::finish() const {
  if (!loop_) apply_tail(context_, tail_);
}

std::unique_ptr<ProductOperator> make_matmul_integer_to_float(const Node& node) {
  return std::make_unique<IntegerMatMul>(node, integer_operands, true);
}

void define_quantized_products(OperatorRegistry& registry) {
  registry.add<IntegerMatMul>({.name = "MatMulInteger", .since = 10, .inputs = {2, 4}}, integer_operands);
  registry.add<IntegerMatMul>({.name = "QLinearMatMul", .since = 10, .inputs = {8}}, linear_operands);
  registry.add<IntegerConv>({.name = "ConvInteger", .since = 10, .inputs = {2, 4}}, integer_operands);
  registry.add<IntegerConv>({.name = "QLinearConv", .since = 10, .inputs = {8, 9}}, linear_operands);
}

}  // namespace isonnx::ops
