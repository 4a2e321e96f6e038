#include "lib/ops/base/arguments.hpp"

#include <algorithm>

#include "kernels/quantized/half.hpp"
#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {
namespace {

void require_one_element(const Tensor& tensor) { require(tensor.count() == 1, "expected one element, got ", tensor); }

}  // namespace

void reject_type(DataType type) { fail(ErrorCode::invalid_input, "the element type ", type, " is not accepted"); }

void require_type(const InferContext& context, size_t index, bool (*accepts)(DataType)) {
  if (!context.has_input(index) || context.type(index) == DataType::undefined) return;
  require(accepts(context.type(index)), "input ", index, " cannot be of type ", context.type(index));
}

void require_type(const InferContext& context, size_t index, std::initializer_list<DataType> types) {
  if (!context.has_input(index) || context.type(index) == DataType::undefined) return;
  require(std::ranges::find(types, context.type(index)) != types.end(), "input ", index, " must be of a type in ",
          types, ", got ", context.type(index));
}

DataType common_type(const InferContext& context, size_t first, size_t last) {
  DataType type = DataType::undefined;
  for (size_t i = first; i < std::min(last, context.input_count()); ++i) {
    if (!context.has_input(i) || context.type(i) == DataType::undefined) continue;
    require(type == DataType::undefined || type == context.type(i), "input ", i, " must be ", type,
            " like those before it, got ", context.type(i));
    type = context.type(i);
  }
  return type;
}

void require_rank(const InferContext& context, size_t index, size_t rank) {
  if (!context.has_shape(index)) return;
  require(context.shape(index).size() == rank, "input ", index, " must have rank ", rank, ", got shape ",
          context.shape(index));
}

Dim unify(const Dim& a, const Dim& b, std::string_view what) {
  require(may_equal(a, b), what, " must be equal, got ", a, " and ", b);
  return better_known(a, b);
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Shape normalize_axes(std::span<const int64_t> axes, size_t rank) {
  Shape result;
  for (const int64_t axis : axes) {
    const auto normal = static_cast<int64_t>(normalize_axis(axis, rank));
    require(std::ranges::find(result, normal) == result.end(), "the axes ", axes, " name axis ", normal, " twice");
    result.push_back(normal);
  }
  return result;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    std::optional<Dim> dim = broadcast(a[a.size() - back], b[b.size() - back]);
    if (!dim) fail(ErrorCode::invalid_input, "the shapes ", a, " and ", b, " do not broadcast");
    result[result.size() - back] = std::move(*dim);
  }
  return result;
}

std::optional<Dims> broadcast_inputs(const InferContext& context) {
  if (!context.has_shapes()) return std::nullopt;
  Dims result;
  for (size_t i = 0; i < context.input_count(); ++i)
    if (context.has_input(i)) result = broadcast_shapes(result, context.shape(i));
  return result;
}

Shape read_ints(const Tensor& tensor) {
  require(is_integer(tensor.type()), "expected integers, got ", tensor);
  Shape result;
  dispatch(IntegerTypes(), storage_type(tensor.type()), [&]<class T>() {
    for (int64_t i = 0; i < tensor.count(); ++i) result.push_back(static_cast<int64_t>(tensor.data<T>()[i]));
  });
  return result;
}

int64_t read_int(const Tensor& tensor) {
  require_one_element(tensor);
  return tensor.type() == DataType::boolean ? int64_t{*tensor.data<std::uint8_t>() != 0} : read_ints(tensor)[0];
}

double read_number(const Tensor& tensor) {
  require_one_element(tensor);
  switch (tensor.type()) {
    case DataType::float32: return *tensor.data<float>();
    case DataType::float64: return *tensor.data<double>();
    case DataType::float16: return kernels::float16_to_float(*tensor.data<std::uint16_t>());
    case DataType::bfloat16: return kernels::bfloat16_to_float(*tensor.data<std::uint16_t>());
    case DataType::uint64: return static_cast<double>(*tensor.data<std::uint64_t>());
    default: return static_cast<double>(read_int(tensor));
  }
}

IntsArgument::IntsArgument(const Node& node, std::string_view attribute, size_t input, int input_since)
    : input_(input),
      is_input_(node.opset >= input_since),
      is_given_(is_input_ ? node.input(input) != nullptr : node.attribute(attribute) != nullptr),
      attribute_(is_input_ ? Shape() : Shape(node.get<Attribute::Ints>(attribute, {}))) {
  require_valid(is_input_ || !node.input(input), "at opset ", node.opset, ", '", attribute,
                "' is an attribute, not an input");
}

std::optional<Shape> IntsArgument::get(const InferContext& context) const {
  return is_input_ && is_given_ ? context.ints(input_) : attribute_;
}

std::optional<Shape> IntsArgument::get(const Node& node) const {
  if (!is_input_ || !is_given_) return attribute_;
  const Tensor* contents = node.input(input_)->constant();
  return contents && is_integer(contents->type()) ? std::optional(read_ints(*contents)) : std::nullopt;
}

Shape IntsArgument::get(const ComputeContext& context) const {
  return is_input_ && is_given_ ? read_ints(context.input(input_)) : attribute_;
}

}  // namespace isonnx::ops
