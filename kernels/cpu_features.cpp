#include <isonnx/options.hpp>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace isonnx {

#if defined(__x86_64__)
// Not every compiler's __builtin_cpu_supports knows it. Asking the CPU is slow in a virtual machine.
static bool has_f16c() {
  static const bool has = [] {
    unsigned registers[4] = {};
    return __get_cpuid(1, registers, registers + 1, registers + 2, registers + 3) && (registers[2] & bit_F16C);
  }();
  return has;
}
#endif

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::scalar};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c()) return isas;
  isas.push_back(Isa::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    isas.push_back(Isa::avx512);
#elif defined(__aarch64__)
  isas.push_back(Isa::neon);
#endif
  return isas;
}

}  // namespace isonnx
