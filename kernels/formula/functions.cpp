#include "kernels/formula/functions.hpp"

#include <algorithm>

namespace isonnx::kernels {

double apply_to_double(Opcode opcode, double a, double b) {
  // All instruction sets give the same bits, and the baseline has no instruction for `fma`.
  static const Isa fastest = supported_isas().back();
  const DoubleOperand operands[] = {{&a, true}, {&b, true}};
  double result = 0;
  kernel_table_for<ElementwiseKernels>(fastest).apply_to_doubles(opcode, operands, &result, 1);
  return result;
}

void raise_to_power(const Device& device, double* values, int64_t count, double exponent) {
  const DoubleOperand operands[] = {{values, false}, {&exponent, true}};
  device.kernels<ElementwiseKernels>().apply_to_doubles(Opcode::pow, operands, values, count);
}

void raise_to_power(const Device& device, float* values, int64_t count, double exponent) {
  if (const auto narrow = static_cast<float>(exponent); narrow == exponent) {
    const TileOperand operands[] = {{values, 0, false}, {&narrow, 0, true}};
    return device.kernels<ElementwiseKernels>().apply(Opcode::pow, operands, {values, 0, 1, count});
  }
  constexpr int64_t block_size = 256;
  double block[block_size];
  for (int64_t start = 0; start < count; start += block_size) {
    const int64_t size = std::min(block_size, count - start);
    std::copy_n(values + start, size, block);
    raise_to_power(device, block, size, exponent);
    std::copy_n(block, size, values + start);
  }
}

}  // namespace isonnx::kernels
