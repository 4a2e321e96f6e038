#include "kernels/fourier.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

#include "kernels/formula/elementwise.hpp"

namespace isonnx::kernels {
namespace {

using Complex = FourierTransform::Complex;
using std::int64_t;

constexpr int radices[] = {2, 3, 5, 7, 11, 13};
constexpr int64_t cycles_per_root = 100;
constexpr int64_t cycles_per_product = 10;

bool is_smooth(int64_t length) {
  for (const int radix : radices)
    while (length % radix == 0) length /= radix;
  return length == 1;
}

// The library's product is free to treat infinities and to round as it likes.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// Stores e^(-2 pi i k / n), exact at the quarter turns, for `count` values of k in [0, n) that `next()` gives.
template <class Next>
void find_roots_of_unity(const Device& device, Complex* roots, int64_t count, int64_t n, Next next) {
  constexpr int64_t block_size = 256;
  int64_t quarters[block_size];
  double sines[block_size];
  double cosines[block_size];
  Pace pace(device);
  for (int64_t start = 0; start < count; start += block_size) {
    const int64_t size = std::min(block_size, count - start);
    pace.spend(size * cycles_per_root);
    for (int64_t i = 0; i < size; ++i) {
      const int64_t k = next();
      quarters[i] = 4 * k / n;
      sines[i] = std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
    }
    const DoubleOperand angles = {sines, false};
    device.kernels<ElementwiseKernels>().apply_to_doubles(Opcode::cos, &angles, cosines, size);
    device.kernels<ElementwiseKernels>().apply_to_doubles(Opcode::sin, &angles, sines, size);
    for (int64_t i = 0; i < size; ++i) {
      Complex root = {cosines[i], -sines[i]};
      for (; quarters[i] > 0; --quarters[i]) root = {root.imag(), -root.real()};
      roots[start + i] = root;
    }
  }
}

// One stage: `stride` interleaved signals each split into `radix` shorter ones.
void split(const Complex* from, Complex* to, int64_t length, int radix, int64_t stride, const Complex* roots,
           Pace& pace) {
  const int64_t part = length / radix;
  if (radix == 2) {
    const int shift = std::countr_zero(static_cast<std::uint64_t>(stride));  // only twos come before a two
    return pace.for_each(0, part, 2 * cycles_per_product, [=](int64_t i) {
      const int64_t start = i >> shift << shift;
      to[i + start] = from[i] + from[part + i];
      to[i + start + stride] = times(from[i] - from[part + i], roots[start]);
    });
  }
  for (int64_t start = 0; start < part; start += stride) {
    for (int k = 0; k < radix; ++k) {
      const Complex* first = from + start;
      Complex* target = to + start * radix + k * stride;
      const Complex twiddle = roots[start * k];
      pace.for_each(0, stride, cycles_per_product * radix, [=](int64_t i) {
        Complex sum = first[i];
        for (int term = 1, turn = k; term < radix; ++term, turn += k - (turn + k >= radix ? radix : 0))
          sum += times(first[term * part + i], roots[turn * part]);
        target[i] = k == 0 ? sum : times(sum, twiddle);
      });
    }
  }
}

}  // namespace

FourierTransform::FourierTransform(int64_t length)
    : length_(length),
      padded_(is_smooth(length) ? length
                                : static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length)))) {}

void FourierTransform::prepare(const Device& device, Complex* tables, Complex* workspace) {
  find_roots_of_unity(device, tables, padded_, padded_, [k = int64_t{0}]() mutable { return k++; });
  roots_ = tables;
  if (padded_ == length_) return;

  Complex* spectrum = tables + padded_;
  Complex* chirp = spectrum + padded_;
  Pace pace(device);
  pace.for_each(0, padded_, cycles_per_product, [&](int64_t k) { spectrum[k] = 0; });
  const auto next_square = [this, k = int64_t{0}, square = int64_t{0}]() mutable {
    return std::exchange(square, (square + 2 * k++ + 1) % (2 * length_));
  };
  find_roots_of_unity(device, chirp, length_, 2 * length_, next_square);
  pace.for_each(0, length_, cycles_per_root, [&](int64_t k) {
    spectrum[k] = spectrum[(padded_ - k) % padded_] = std::conj(chirp[k]) / static_cast<double>(padded_);
  });
  run_smooth(spectrum, workspace, pace);
  chirp_ = chirp;
  chirp_spectrum_ = spectrum;
}

void FourierTransform::run_smooth(Complex* values, Complex* spare, Pace& pace) const {
  Complex* current = values;
  int64_t stride = 1;
  for (const int radix : radices) {
    for (; padded_ / stride % radix == 0; stride *= radix) {
      split(current, spare, padded_, radix, stride, roots_, pace);
      std::swap(current, spare);
    }
  }
  if (current != values) pace.for_each(0, padded_, cycles_per_product, [&](int64_t k) { values[k] = current[k]; });
}

void FourierTransform::run(Complex* workspace, Pace& pace) const {
  Complex* spare = workspace + padded_;
  if (padded_ == length_) return run_smooth(workspace, spare, pace);
  const auto set = [&](int64_t begin, int64_t end, auto value_at) {
    pace.for_each(begin, end, cycles_per_product, [&](int64_t k) { workspace[k] = value_at(k); });
  };
  set(0, length_, [&](int64_t k) { return times(workspace[k], chirp_[k]); });
  set(length_, padded_, [](int64_t /*k*/) { return Complex(); });
  run_smooth(workspace, spare, pace);
  // Between two conjugations, the forward transform is the inverse one.
  set(0, padded_, [&](int64_t k) { return std::conj(times(workspace[k], chirp_spectrum_[k])); });
  run_smooth(workspace, spare, pace);
  set(0, length_, [&](int64_t k) { return times(std::conj(workspace[k]), chirp_[k]); });
}

}  // namespace isonnx::kernels
