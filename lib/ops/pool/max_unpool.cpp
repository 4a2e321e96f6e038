#include <algorithm>

#include "kernels/strided_copy.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/dispatch.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/pool/pool.hpp"

namespace isonnx::ops {
namespace {

// The indices count positions in the smallest tensor that pools to the input. A larger `output_shape` adds zeros at the
// end of each axis, as in ONNX's conformance cases.
class MaxUnpool : public Operator {
 public:
  explicit MaxUnpool(const Node& node) : params_(PoolParams::of(node)) {}

  void infer(InferContext& context) const override {
    const size_t rank = params_.kernel.size() + 2;
    require_type(context, 0, is_real_type);
    for (size_t i = 0; i < 2; ++i) {
      require_type(context, i + 1, {DataType::int64});
      require_rank(context, i, rank);
    }
    const Dims input = context.input(0).shape.value_or(Dims(rank));
    if (context.has_shape(1))
      require(std::ranges::equal(input, context.shape(1), may_equal), "the indices must have the input's shape ", input,
              ", got ", context.shape(1));
    Dims shape = unpooled(input);
    if (context.has_input(2)) {
      const Dims asked = context.elements(2).value_or(Dims(rank));
      const auto holds = [](const Dim& a, const Dim& b) { return !(b - a - 1).is_non_negative(); };
      require(std::ranges::equal(asked, shape, holds), "output_shape must be at least ", shape, ", got ", asked);
      shape = asked;
    }
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    kernels::fill(context.device(), nullptr, y.mutable_bytes(), element_size(y.type()), y.count());
    const Shape counted = to_shape(unpooled(to_dims(x.shape()))).value();
    const int64_t positions = counted.count();
    const Shape strides = y.shape().strides();
    dispatch_size(x.type(), [&]<class T>() {
      for (int64_t i = 0; i < x.count(); ++i) {
        int64_t index = context.input(1).data<int64_t>()[i];
        require(index >= 0 && index < positions, "index ", index, " is out of range for the shape ", counted);
        int64_t offset = 0;
        for (size_t axis = counted.size(); axis-- > 0; index /= counted[axis])
          offset += index % counted[axis] * strides[axis];
        y.mutable_data<T>()[offset] = x.data<T>()[i];
      }
    });
  }

 private:
  Dims unpooled(Dims shape) const {
    for (size_t axis = 0; axis < params_.kernel.size(); ++axis) {
      Dim& size = shape[axis + 2];
      size =
          (size - 1) * params_.stride(axis) + (params_.kernel[axis] - params_.pad_begin(axis) - params_.pad_end(axis));
      require(!size.is_number() || size.number() >= 0, "the pads leave spatial axis ", axis, " a size of ", size);
    }
    return shape;
  }

  PoolParams params_;
};

}  // namespace

void define_max_unpool(OperatorRegistry& registry) {
  registry.add<MaxUnpool>({.name = "MaxUnpool", .since = 9, .inputs = {2, 3}});
}

}  // namespace isonnx::ops
