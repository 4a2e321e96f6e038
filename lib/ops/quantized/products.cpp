#include "lib/ops/quantized/products.hpp"

#include <algorithm>

#include "kernels/memory/scratch.hpp"
#include "kernels/movement/odometer.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/product/weights.hpp"
#include "lib/ops/tensor/views.hpp"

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

// Writes blocks of sums into a matrix: as they are, as float32, or for the QLinear operators requantized.
class SumWriter {
 public:
  SumWriter(const ComputeContext& context, const Operands& at, Tensor& output, int64_t columns)
      : kernels_(device_of(context).kernels<QuantizationKernels>()), output_(output), columns_(columns) {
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
    if (output_.type() == DataType::float32)
      return kernels_.sums_to_floats(sums, nullptr, nullptr, output_.mutable_data<float>() + first, columns_);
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
      kernels_.requantize(
          {sums.data + i * sums.row_stride, sums.row_stride, rows_at_once, sums.columns},
          {factors.data(), nullptr, rounding_, output_.mutable_data<uint8_t>() + first + i * columns_, columns_});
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

// Packs and releases the weights, if they and their zero points are constants that fit each other. The shape function
// has not seen them yet.
kernels::PackedWeights pack_constant_bytes(PrepareContext& context, const Operands& at, bool has_zero_point,
                                           FunctionRef<std::optional<WeightView>(const Shape&)> view_of) {
  const Tensor* weights = context.constant(at.weights);
  if (!weights || !is_byte_integer(weights->type()) || weights->count() == 0) return {};
  const std::optional<WeightView> view = view_of(weights->shape());
  const Tensor* zero_point = context.constant(at.weight_zero_point);
  if (!view || has_zero_point != (zero_point != nullptr)) return {};
  if (zero_point && (zero_point->type() != weights->type() ||
                     (zero_point->count() != 1 && zero_point->count() != view->shape.groups * view->shape.columns)))
    return {};
  context.release(at.weights);
  return {device_of(context), stored_bytes(*weights, *view, zero_point), view->shape};
}

Tensor matrix_of(const Tensor& tensor, int64_t index, int64_t rows, int64_t columns) {
  return {tensor.type(), {rows, columns}, tensor.bytes() + index * rows * columns};
}

class IntegerMatMul : public OperatorWithTraits {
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
    packed_ = pack_constant_bytes(context, at_, has_weight_zero_point_, [](const Shape& b) {
      return b.size() == 2 ? std::optional(WeightView{{b[0], b[1]}}) : std::nullopt;
    });
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const int64_t columns = context.input(at_.weights).rank() > 1 ? output.shape().back() : 1;
    multiply(context, columns, SumWriter(context, at_, output, columns));
  }

  SourceKind source_kind() const override { return gives_floats_ ? SourceKind::product : SourceKind::none; }
  std::unique_ptr<Source> source(const ComputeContext& context, bool /*is_channels_last*/) const override {
    if (!packed_) return nullptr;
    const Shape matrix = {context.output_shape().count() / packed_.columns(), packed_.shape().depth};
    return std::make_unique<Source>(Source{IntegerSource{&packed_, matrix}});
  }

  double flops(const ComputeContext& context) const override {
    return 2 * static_cast<double>(context.output_shape().count()) *
           static_cast<double>(context.input(at_.x).shape().back());
  }

 private:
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

  void multiply(ComputeContext& context, int64_t columns, const SumWriter& write) const {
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
      const WeightView view = {{depth, columns}};
      const kernels::StoredWeights stored =
          stored_bytes(matrix_of(b, b_index, depth, columns), view, context.optional_input(at_.weight_zero_point),
                       b_index * columns);
      Tensor memory;
      multiply_bytes(context,
                     {matrix_of(a, a_index, rows, depth), {}, context.optional_input(at_.x_zero_point), a_index * rows},
                     packed_ ? packed_ : pack_for_step(context.host(), stored, view.shape, memory), nullptr,
                     [&](int64_t row, int64_t column, const SumTile& sums) {
                       write(index * rows + row, column, sums, a_index * rows + row, b_index * columns + column);
                     });
    }
  }

  Operands at_;
  bool has_weight_zero_point_;
  bool gives_floats_;
  kernels::PackedWeights packed_;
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
    packed_ = pack_constant_bytes(context, at_, has_weight_zero_point_,
                                  [&](const Shape& filters) { return view_of_filters(filters, params_, true); });
  }

  void compute(ComputeContext& context) const override {
    if (context.output_shape().count() == 0) return static_cast<void>(context.output());
    const Shape& x = context.input(at_.x).shape();
    const Tensor& filters = context.input(at_.weights);
    const WeightView view = view_of_filters(filters.shape(), params_, false).value();
    const kernels::StoredWeights stored = stored_bytes(filters, view, context.optional_input(at_.weight_zero_point));
    const kernels::Window window = window_of(params_.window, x.slice(2, x.size()), filters.shape().slice(2, x.size()));
    through_channels_last(context, [&](const Tensor& image, Tensor& result) {
      const SumWriter write(context, at_, result, result.shape().back());
      Tensor memory;
      multiply_bytes(context, {image, window, context.optional_input(at_.x_zero_point)},
                     packed_ ? packed_ : pack_for_step(context.host(), stored, view.shape, memory),
                     context.has_input(at_.bias) ? context.input(at_.bias).data<int32_t>() : nullptr,
                     [&](int64_t row, int64_t column, const SumTile& sums) { write(row, column, sums, 0, column); });
    });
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
  kernels::PackedWeights packed_;
};

}  // namespace

kernels::ByteRounding rounding_into(DataType type, const Tensor* zero_point) {
  const uint8_t flip = kernels::unsigned_flip(type);
  return {((zero_point ? *zero_point->data<uint8_t>() : 0) ^ flip) - flip, -flip, 255 - flip};
}

std::optional<WeightView> view_of_filters(const Shape& filters, const ConvParams& params, bool may_take_winograd) {
  if (filters.size() < 3 || filters[0] % params.groups != 0) return std::nullopt;
  WeightView view = {kernels::PackedFilters::matrix_shape(filters, params.groups), true};
  const Shape& dilations = params.window.dilations;
  const bool taps_adjoin = params.groups == 1 && filters[1] > 0 && (dilations.empty() || dilations.back() == 1);
  if (taps_adjoin) view.shape.taps_per_segment = filters.back();
  view.shape.takes_winograd = may_take_winograd && filters.slice(2, filters.size()) == Shape{3, 3} &&
                              params.groups == 1 && params.window.strides.count() == 1 && dilations.count() == 1;
  return view;
}

kernels::StoredWeights stored_bytes(const Tensor& weights, const WeightView& view, const Tensor* zero_points,
                                    int64_t first) {
  kernels::StoredWeights stored = stored_as(weights, view);
  if (!zero_points) return stored;
  stored.zero_points = zero_points->data<uint8_t>() + first % zero_points->count();
  stored.parameters.column_stride = zero_points->count() == 1 ? 0 : 1;
  return stored;
}

void multiply_bytes(const ComputeContext& context, const kernels::ByteImage& a, const kernels::PackedWeights& b,
                    const int32_t* bias, kernels::SumSink sink) {
  const auto allocate = [&](DataType type, const Shape& shape) { return context.allocate(type, shape); };
  kernels::integer_gemm(device_of(context), allocate, a, b, bias, sink);
}

std::unique_ptr<Operator> make_matmul_integer_to_float(const Node& node) {
  return std::make_unique<IntegerMatMul>(node, integer_operands, true);
}

void define_quantized_products(OperatorRegistry& registry) {
  registry.add<IntegerMatMul>({.name = "MatMulInteger", .since = 10, .inputs = {2, 4}}, integer_operands);
  registry.add<IntegerMatMul>({.name = "QLinearMatMul", .since = 10, .inputs = {8}}, linear_operands);
  registry.add<IntegerConv>({.name = "ConvInteger", .since = 10, .inputs = {2, 4}}, integer_operands);
  registry.add<IntegerConv>({.name = "QLinearConv", .since = 10, .inputs = {8, 9}}, linear_operands);
}

}  // namespace isonnx::ops
