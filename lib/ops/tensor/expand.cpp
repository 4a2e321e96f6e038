// Operators that repeat their input.

#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/size_lists.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

class Expand : public Operator {
 public:
  void infer(InferContext& context) const override {
    const std::optional<Dims> target = size_list(context, 1);
    if (!target || !context.has_shape(0)) return context.set_output(0, context.type(0));
    require_sizes(*target, "the shape");
    context.set_output(0, context.type(0), broadcast_shapes(context.shape(0), *target));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape& shape = context.output_shape();
    Shape strides = Shape::filled(shape.size() - input.rank(), 0);
    const Shape own = input.shape().strides();
    for (size_t axis = 0; axis < input.rank(); ++axis) strides.push_back(input.shape()[axis] == 1 ? 0 : own[axis]);
    set_strided_output(context, 0, input, 0, strides, shape);
  }
};

class Tile : public Operator {
 public:
  explicit Tile(const Node& node) : tiles_one_axis_(node.opset < 6) {
    const size_t count = tiles_one_axis_ ? 3 : 2;
    require_valid(node.inputs().size() == count, "expected ", count, " inputs, got ", node.inputs().size());
    require_valid(node.input(count - 1) != nullptr, "input ", count - 1, " may not be omitted");
  }

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    std::optional<Dims> shape = context.input(0).shape;
    const std::optional<Dims> repeats = tiles_one_axis_ ? repeats_of_one_axis(context) : size_list(context, 1);
    if (!shape && !repeats) return;
    if (!shape || !repeats) return context.set_output(0, context.type(0), Dims((shape ? shape : repeats)->size()));
    require(repeats->size() == shape->size(), "the repeats ", *repeats, " do not fit the shape ", *shape);
    require_sizes(*repeats, "the repeats");
    for (size_t axis = 0; axis < shape->size(); ++axis) (*shape)[axis] = (*shape)[axis] * (*repeats)[axis];
    context.set_output(0, context.type(0), std::move(shape));
  }

  // Each axis of the output is two: the repeat, which does not move in the input, and the input's own.
  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape own = input.shape().strides();
    Shape shape;
    Shape strides;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      const int64_t size = input.shape()[axis];
      shape.append(Shape{size == 0 ? 0 : context.output_shape()[axis] / size, size});
      strides.append(Shape{0, own[axis]});
    }
    set_strided_output(context, 0, input, 0, strides, shape);
  }

 private:
  // Opset 1 gives a count and an axis, as tensors of the data's type.
  static std::optional<Dims> repeats_of_one_axis(const InferContext& context) {
    const Tensor* tiles = context.constant(1);
    const Tensor* axis = context.constant(2);
    if (!tiles || !axis || !context.has_shape(0)) return std::nullopt;
    const auto whole = [](const Tensor& tensor) {
      const double number = read_number(tensor);
      require(number >= INT32_MIN && number <= INT32_MAX, "expected a count or an axis, got ", number);
      return static_cast<int64_t>(number);
    };
    Dims repeats(context.shape(0).size(), 1);
    repeats[normalize_axis(whole(*axis), repeats.size())] = whole(*tiles);
    return repeats;
  }

  bool tiles_one_axis_;
};

}  // namespace

void define_expand(OperatorRegistry& registry) {
  registry.add<Expand>({.name = "Expand", .since = 8, .inputs = {2}, .uses = {InputUse::moved, InputUse::size}});
  registry.add<Tile>({.name = "Tile", .inputs = {2, 3}, .uses = {InputUse::moved, InputUse::size, InputUse::size}});
}

}  // namespace isonnx::ops
