#pragma once

// What Cast does to elements.

#include <isonnx/operator.hpp>

#include "kernels/quantized/minifloat.hpp"

namespace isonnx::ops {

/// How values become one of the float8 kinds.
struct Float8Rules {
  bool saturate = true;
  /// Before opset 24 an infinity became NaN in the kinds without -0, even with `saturate`.
  bool saturate_infinity = true;
  kernels::PowerRounding rounding = kernels::PowerRounding::up;
};

/// Fills `target` with the elements of `source`, each rounded once. Neither may hold strings or complex numbers.
void convert_elements(const ComputeContext& context, const Tensor& source, Tensor& target,
                      const Float8Rules& rules = {});

/// The tensor itself if it has this type; otherwise a temporary with its converted elements.
Tensor converted(const ComputeContext& context, const Tensor& source, DataType type);

/// Gives output 0 the elements of `values`, converted to its type.
void set_converted_output(ComputeContext& context, const Tensor& values);

/// Numbers as the shortest decimal text that reads back the same, or "NaN", "INF" and "-INF".
Tensor numbers_to_strings(const ComputeContext& context, const Tensor& numbers);

/// Fills `target` with the numbers that the strings spell. Throws if one spells none.
void strings_to_numbers(const ComputeContext& context, const Tensor& strings, Tensor& target, const Float8Rules& rules);

}  // namespace isonnx::ops
