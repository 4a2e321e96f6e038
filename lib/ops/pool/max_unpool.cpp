#include <algorithm>

#include "kernels/movement/strided_copy.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/window.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

// The indices count positions in the output. Without `output_shape` that is the smallest tensor that pools to the
// input.
class MaxUnpool : public Operator {
 public:
  explicit MaxUnpool(const Node& node)
      : params_(WindowParams::of(node, {.dilations = false, .auto_pad = false, .ceil_mode = false})) {
    require_valid(!params_.kernel.empty(), "attribute 'kernel_shape' is missing or empty");
  }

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
    if (!context.has_input(2)) return context.set_output(0, context.type(0), unpooled(input));
    Dims shape = size_list(context, 2).value_or(Dims(rank));
    require(shape.size() == rank, "output_shape must hold ", rank, " sizes, got ", shape);
    require_sizes(shape, "output_shape");
    for (size_t axis = 0; axis < 2; ++axis)
      shape[axis] = unify(shape[axis], input[axis], "the batch and channel sizes of output_shape and the input");
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    const int64_t positions = y.count();
    kernels::fill(device_of(context), nullptr, y.mutable_bytes(), element_size(y.type()), positions);
    dispatch_size(x.type(), [&]<class T>() {
      const T* values = x.data<T>();
      kernels::Pace pace(device_of(context));
      for (const int64_t index : context.input(1).values<int64_t>()) {
        pace.spend(20);
        require(index >= 0 && index < positions, "index ", index, " is out of range for the shape ", y.shape());
        y.mutable_data<T>()[index] = *values++;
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

  WindowParams params_;
};

}  // namespace

void define_max_unpool(OperatorRegistry& registry) {
  registry.add<MaxUnpool>({.name = "MaxUnpool", .since = 9, .inputs = {2, 3}});
}

}  // namespace isonnx::ops
