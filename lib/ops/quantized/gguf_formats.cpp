#include "lib/ops/quantized/gguf_formats.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/quantized/half.hpp"
#include "kernels/quantized/minifloat.hpp"

namespace isonnx::ops {
namespace {
namespace gguf {

using Bytes = const std::uint8_t*;

float half(Bytes at) { return kernels::float16_to_float(static_cast<std::uint16_t>(at[0] | at[1] << 8)); }
int signed_byte(Bytes at) { return static_cast<std::int8_t>(*at); }
float times(float scale, int code) { return scale * static_cast<float>(code); }

// Code `i` of `bits` bits. The codes fill the lowest bits of `run` bytes, then the next bits of those, and so on.
int code(Bytes codes, int bits, int run, int i) {
  const int per_run = run * 8 / bits;
  return codes[i / per_run * run + i % run] >> (i % per_run / run * bits) & ((1 << bits) - 1);
}

int nibble(Bytes codes, int i) { return code(codes, 4, 16, i); }
int five_bits(Bytes codes, int i) { return nibble(codes + 4, i) | code(codes, 1, 1, i) << 4; }

int nonlinear_level(int code) {
  constexpr int levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return levels[code];
}

// Twice the value of a float4e2m1, and without its -0.
int doubled_float4(int code) {
  constexpr auto format = kernels::MinifloatFormat::of(DataType::float4e2m1);
  return static_cast<int>(2 * kernels::minifloat_to_float(format, static_cast<std::uint8_t>(code)));
}

float q4_0(Bytes b, int i) { return times(half(b), nibble(b + 2, i) - 8); }
float q4_1(Bytes b, int i) { return times(half(b), nibble(b + 4, i)) + half(b + 2); }
float q5_0(Bytes b, int i) { return times(half(b), five_bits(b + 2, i) - 16); }
float q5_1(Bytes b, int i) { return times(half(b), five_bits(b + 4, i)) + half(b + 2); }
float q8_0(Bytes b, int i) { return times(half(b), signed_byte(b + 2 + i)); }
float q8_1(Bytes b, int i) { return times(half(b), signed_byte(b + 4 + i)); }
float q1_0(Bytes b, int i) { return code(b + 2, 1, 1, i) != 0 ? half(b) : -half(b); }
float q2_0(Bytes b, int i) { return times(half(b), code(b + 2, 2, 1, i) - 1); }
float tq2_0(Bytes b, int i) { return times(half(b + 64), code(b, 2, 32, i) - 1); }
float iq4_nl(Bytes b, int i) { return times(half(b), nonlinear_level(nibble(b + 2, i))); }
float mxfp4(Bytes b, int i) { return times(std::ldexp(1.0F, b[0] - 128), doubled_float4(nibble(b + 1, i))); }

float q2_k(Bytes b, int i) {
  const int scales = b[i / 16];
  return times(times(half(b + 80), scales & 15), code(b + 16, 2, 32, i)) - times(half(b + 82), scales >> 4);
}

float q3_k(Bytes b, int i) {
  const int scale = (code(b + 96, 4, 8, i / 16) | code(b + 104, 2, 4, i / 16) << 4) - 32;
  return times(times(half(b + 108), scale), (code(b + 32, 2, 32, i) | code(b, 1, 32, i) << 2) - 4);
}

// Each 32 elements have a scale and an offset of 6 bits. Those of the last four parts borrow the spare bits of the
// first.
float scaled_by_part(Bytes b, int i, int level) {
  const int part = i / 32;
  const auto six_bits = [&](Bytes first, int shift) {
    return part < 4 ? first[part] & 63 : (b[8 + part] >> shift & 15) | (first[part - 4] >> 6) << 4;
  };
  return times(times(half(b), six_bits(b + 4, 0)), level) - times(half(b + 2), six_bits(b + 8, 4));
}

float q4_k(Bytes b, int i) { return scaled_by_part(b, i, code(b + 16, 4, 32, i)); }
float q5_k(Bytes b, int i) { return scaled_by_part(b, i, code(b + 48, 4, 32, i) | code(b + 16, 1, 32, i) << 4); }

float q6_k(Bytes b, int i) {
  const int level = (code(b, 4, 64, i) | code(b + 128, 2, 32, i) << 4) - 32;
  return times(times(half(b + 208), signed_byte(b + 192 + i / 16)), level);
}

float q8_k(Bytes b, int i) {
  float scale = 0;
  std::memcpy(&scale, b, sizeof scale);
  return times(scale, signed_byte(b + 4 + i));
}

float iq4_xs(Bytes b, int i) {
  const int scale = (code(b + 4, 4, 1, i / 32) | code(b + 2, 2, 1, i / 32) << 4) - 32;
  return times(times(half(b), scale), nonlinear_level(nibble(b + 8, i)));
}

// A byte is a fraction with five ternary digits. The bytes come in runs of 32, 16 and 4.
float tq1_0(Bytes b, int i) {
  const int start = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  int fraction = b[start + i % run];
  for (int digit = (i - 5 * start) / run; digit > 0; --digit) fraction = fraction * 3 % 256;
  return times(half(b + 52), fraction * 3 / 256 - 1);
}

// Each 16 elements have a scale: a float8e4m3fn whose sign is passed over, and whose positive NaN stands for zero.
float nvfp4(Bytes b, int i) {
  const int byte = b[i / 16];
  const int exponent = byte >> 3 & 15;
  const int significand = byte == 127 ? 0 : (byte & 7) + (exponent > 0 ? 8 : 0);
  return times(std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 11),
               doubled_float4(code(b + 4, 4, 8, i)));
}

constexpr GgufFormat formats[] = {
    {"gguf:q1_0", 128, 18, q1_0},     {"gguf:q2_0", 64, 18, q2_0},        {"gguf:q4_0", 32, 18, q4_0},
    {"gguf:q4_1", 32, 20, q4_1},      {"gguf:q5_0", 32, 22, q5_0},        {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},      {"gguf:q8_1", 32, 36, q8_1},        {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},    {"gguf:q4_k", 256, 144, q4_k},      {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},    {"gguf:q8_k", 256, 292, q8_k},      {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, tq2_0},   {"gguf:mxfp4", 32, 17, mxfp4},      {"gguf:nvfp4", 64, 36, nvfp4},
    {"gguf:iq4_nl", 32, 18, iq4_nl},  {"gguf:iq4_xs", 256, 136, iq4_xs},  {"gguf:iq1_s", 256, 50, nullptr},
    {"gguf:iq1_m", 256, 56, nullptr}, {"gguf:iq2_xxs", 256, 66, nullptr}, {"gguf:iq2_xs", 256, 74, nullptr},
    {"gguf:iq2_s", 256, 82, nullptr}, {"gguf:iq3_xxs", 256, 98, nullptr}, {"gguf:iq3_s", 256, 110, nullptr}};

}  // namespace gguf
}  // namespace

const GgufFormat* find_gguf_format(std::string_view name) {
  const GgufFormat* found = std::ranges::find(gguf::formats, name, &GgufFormat::name);
  return found != std::end(gguf::formats) ? found : nullptr;
}

}  // namespace isonnx::ops
