#include "lib/ops/math/tensor_math.hpp"

#include "lib/ops/base/block.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {

Tensor TensorMath::constant(float value) const { return converted(context_, Tensor::scalar(value), type_); }

Tensor TensorMath::operator()(Opcode opcode, const Tensor& a, const Tensor& b) const {
  if (kernels::reduces_rows(opcode)) return reduce_rows(opcode, a);
  require(a.type() == type_ && (!b || b.type() == type_), "expected operands of ", type_, ", got ", a.type(), " and ",
          b.type());
  const Shape shape = b ? to_shape(broadcast_shapes(to_dims(a.shape()), to_dims(b.shape()))).value() : a.shape();
  Tensor result = context_.allocate(type_, shape);
  const auto& primitives = device_of(context_).kernels<kernels::ElementwiseKernels>();
  dispatch(FloatTypes(), type_, [&]<class T>() {
    broadcast_map(context_, {&a, b ? &b : &a}, result, 1, [&](const ElementRun& run) {
      const auto operand = [&](size_t index) { return Block<const T>{static_cast<const T*>(run.operands[index])}; };
      BlockArithmetic<T>{primitives, 1, run.count}({static_cast<T*>(run.result)}, opcode, operand(0), operand(1));
    });
  });
  return result;
}

Tensor TensorMath::reduce_rows(Opcode opcode, const Tensor& x) const {
  const size_t axis = normalize_axis(axis_, x.rank());
  if (opcode == Opcode::row_length) return converted(context_, Tensor::scalar(x.shape()[axis]), type_);
  Shape shape = x.shape();
  shape[axis] = 1;
  Tensor result = context_.allocate(type_, shape);
  reduce_lines(context_, opcode == Opcode::row_max ? Reduction::max : Reduction::sum, x,
               lines_over(x.shape(), axis, axis + 1), result);
  return result;
}

}  // namespace isonnx::ops
