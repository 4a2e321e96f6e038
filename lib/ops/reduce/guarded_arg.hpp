#pragma once

#include <isonnx/operator.hpp>
#include <memory>

namespace isonnx::ops {

/// One operator that gives exactly what `arg`, an ArgMax or ArgMin, gives for the output of `function`, but takes the
/// function's input, which must be float32 of this rank. It computes the function only for those lines whose winner
/// and runner-up might round together, or that leave the function's domain.
///
/// Null unless `function` is Exp, Log, Sqrt, Sigmoid, Tanh or Erf, or a Softmax or LogSoftmax along `arg`'s axis.
std::unique_ptr<Operator> make_guarded_arg(const Node& function, const Node& arg, std::size_t rank);

}  // namespace isonnx::ops
