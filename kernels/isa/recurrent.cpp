#include "kernels/recurrent.hpp"

#include "kernels/simd/functions.hpp"
#include "kernels/simd/register_tile.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

void finish_lstm(const float* inputs, const float* recurrences, int64_t size, float* memory, float* hidden) {
  const auto gate = [&](int number, int64_t i) ISONNX_LAMBDA {
    return load_up_to(inputs + number * size + i, size - i) + load_up_to(recurrences + number * size + i, size - i);
  };
  for (int64_t i = 0; i < size; i += width) {
    const Floats gates[] = {gate(0, i), gate(2, i), gate(3, i)};
    const Floats old = load_up_to(memory + i, size - i);
    store_up_to(memory + i, sigmoid(gates[1]) * old + sigmoid(gates[0]) * tanh(gates[2]), size - i);
  }
  for (int64_t i = 0; i < size; i += width) {
    const Floats operands[] = {gate(1, i), load_up_to(memory + i, size - i)};
    store_up_to(hidden + i, sigmoid(operands[0]) * tanh(operands[1]), size - i);
  }
}

}  // namespace
}  // namespace simd

template <>
const RecurrentKernels& kernel_table<RecurrentKernels, simd::isa>() {
  static constexpr RecurrentKernels table = {simd::finish_lstm};
  return table;
}

}  // namespace isonnx::kernels
