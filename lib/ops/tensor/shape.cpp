#include "lib/ops/tensor/shape.hpp"

#include "lib/ops/base/permutation.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

class ShapeOf : public OperatorWithTraits {
 public:
  explicit ShapeOf(const Node& node) : params_(ShapeParams::of(node)) {}

  std::optional<AxisEdit> follow_transpose(const Node& /*node*/, const Shape& perm) const override {
    const auto [first, last] = params_.axes(perm.size());
    return AxisEdit{.lists = std::vector<Shape>(), .picks = inverse(perm).slice(first, last)};
  }

  void infer(InferContext& context) const override {
    Dims length(1);
    if (context.has_shapes()) {
      const auto [first, last] = params_.axes(context.shape(0).size());
      length[0] = last - first;
    }
    context.set_output(0, DataType::int64, std::move(length));
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.input(0).shape();
    const auto [first, last] = params_.axes(shape.size());
    std::copy(shape.begin() + first, shape.begin() + last, context.output().mutable_data<int64_t>());
  }

 private:
  ShapeParams params_;
};

class Size : public OperatorWithTraits {
 public:
  std::optional<AxisEdit> follow_transpose(const Node& /*node*/, const Shape& /*perm*/) const override {
    return AxisEdit();
  }
  void infer(InferContext& context) const override { context.set_output(0, DataType::int64, Dims()); }
  void compute(ComputeContext& context) const override {
    *context.output().mutable_data<int64_t>() = context.input(0).count();
  }
};

std::optional<Dims> elements_of_shape(const ElementQuery& q) {
  const std::optional<Dims>& shape = q.inputs[0]->shape;
  if (!shape) return std::nullopt;
  const auto [first, last] = ShapeParams::of(q.node).axes(shape->size());
  const std::span<const Dim> sizes = std::span(*shape).subspan(first, last - first);
  return Dims(sizes.begin(), sizes.end());
}

std::optional<Dims> elements_of_size(const ElementQuery& q) {
  if (!q.inputs[0]->shape) return std::nullopt;
  return Dims{product(*q.inputs[0]->shape)};
}

}  // namespace

void define_shape(OperatorRegistry& registry) {
  registry.add<ShapeOf>(
      {.name = "Shape", .uses = {InputUse::measured}, .range = bounds::of_count, .elements = elements_of_shape});
  registry.add<Size>(
      {.name = "Size", .uses = {InputUse::measured}, .range = bounds::of_count, .elements = elements_of_size});
}

}  // namespace isonnx::ops
