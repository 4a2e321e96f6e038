#pragma once

#include "kernels/simd/vector.hpp"

namespace isonnx::kernels::simd {
namespace {

template <class Function>
Floats in_double(Floats x, Function function) {
  float lanes[width];
  store(lanes, x);
  for (float& lane : lanes) lane = static_cast<float>(function(static_cast<double>(lane)));
  return load(lanes);
}

inline Floats exp(Floats x) {
  return in_double(x, [](double v) { return __builtin_exp(v); });
}
inline Floats log(Floats x) {
  return in_double(x, [](double v) { return __builtin_log(v); });
}
inline Floats tanh(Floats x) {
  return in_double(x, [](double v) { return __builtin_tanh(v); });
}
inline Floats erf(Floats x) {
  return in_double(x, [](double v) { return __builtin_erf(v); });
}
inline Floats sigmoid(Floats x) {
  return in_double(x, [](double v) { return 1 / (1 + __builtin_exp(-v)); });
}

}  // namespace
}  // namespace isonnx::kernels::simd
