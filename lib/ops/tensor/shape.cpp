#include "lib/ops/tensor/shape.hpp"

#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

class ShapeOf : public Operator {
 public:
  explicit ShapeOf(const Node& node) : params_(ShapeParams::of(node)) {}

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

class Size : public Operator {
 public:
  void infer(InferContext& context) const override { context.set_output(0, DataType::int64, Dims()); }
  void compute(ComputeContext& context) const override {
    *context.output().mutable_data<int64_t>() = context.input(0).count();
  }
};

}  // namespace

void define_shape(OperatorRegistry& registry) {
  registry.add<ShapeOf>({.name = "Shape"});
  registry.add<Size>({.name = "Size"});
}

}  // namespace isonnx::ops
