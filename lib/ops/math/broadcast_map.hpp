#pragma once

// Applying a function to the elements of tensors that broadcast as in NumPy.

#include <array>
#include <cstring>
#include <isonnx/operator.hpp>
#include <utility>

#include "kernels/widest.hpp"

namespace isonnx::ops {

/// Consecutive elements of a result, and as many consecutive elements of each operand.
struct ElementRun {
  static constexpr std::size_t most_operands = 3;

  void* result;
  std::array<const void*, most_operands> operands;
  std::int64_t count;
  Isa isa = Isa::scalar;
};

/// Covers `result` with calls of `loop`, on several threads if that pays; `cost` is roughly the cycles per element.
/// An operand that repeats along a run is spelled out, so each type and function needs only one dense loop.
void broadcast_map(const ComputeContext& context, std::initializer_list<const Tensor*> operands, Tensor& result,
                   std::int64_t cost, FunctionRef<void(const ElementRun&)> loop);

/// `result[i] = function(operands[i]...)`. The result may be one of the operands.
template <class Result, class Function, class... Operands>
void map_dense(Result* result, std::int64_t count, Function function, const Operands*... operands) {
  ISONNX_INDEPENDENT for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<Result>(function(operands[i]...));
}

/// The same on the widest vectors.
template <class Result, class Function, class... Operands>
void map_dense(Isa isa, Result* result, std::int64_t count, Function function, const Operands*... operands) {
  kernels::run_widest(isa, [=] { map_dense(result, count, function, operands...); });
}

/// Fills `result` with `function` of the operands' elements, which are read as the types given:
///
///     map_elements<bool, float, float>(context, {&a, &b}, context.output(), std::less());
template <class Result, class... Operands, class Function>
void map_elements(const ComputeContext& context, std::initializer_list<const Tensor*> operands, Tensor& result,
                  Function function, std::int64_t cost = 1) {
  broadcast_map(context, operands, result, cost, [&](const ElementRun& run) {
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      map_dense(run.isa, static_cast<Result*>(run.result), run.count, function,
                static_cast<const Operands*>(run.operands[index])...);
    }(std::index_sequence_for<Operands...>());
  });
}

}  // namespace isonnx::ops
