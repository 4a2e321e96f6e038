#include "kernels/fourier.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace isonnx::kernels {
namespace {

using Complex = FourierTransform::Complex;
using std::int64_t;

constexpr int radices[] = {2, 3, 5, 7, 11, 13};

bool is_smooth(int64_t length) {
  for (const int radix : radices)
    while (length % radix == 0) length /= radix;
  return length == 1;
}

// The library's product is free to treat infinities and to round as it likes.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// e^(-2 pi i k / n) for k in [0, n), exact at the quarter turns.
Complex root_of_unity(int64_t k, int64_t n) {
  const double angle = std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  Complex root = {std::cos(angle), -std::sin(angle)};
  for (int64_t quarters = 4 * k / n; quarters > 0; --quarters) root = {root.imag(), -root.real()};
  return root;
}

// One stage: `stride` interleaved signals each split into `radix` shorter ones.
void split(const Complex* from, Complex* to, int64_t length, int radix, int64_t stride, const Complex* roots) {
  const int64_t part = length / radix;
  for (int64_t start = 0; start < part; start += stride) {
    for (int k = 0; k < radix; ++k) {
      const Complex* first = from + start;
      Complex* target = to + start * radix + k * stride;
      const Complex twiddle = roots[start * k];
      for (int64_t i = 0; i < stride; ++i) {
        Complex sum = first[i];
        if (radix == 2) {
          sum = k == 0 ? sum + first[part + i] : sum - first[part + i];
        } else {
          for (int term = 1, turn = k; term < radix; ++term, turn += k - (turn + k >= radix ? radix : 0))
            sum += times(first[term * part + i], roots[turn * part]);
        }
        target[i] = k == 0 ? sum : times(sum, twiddle);
      }
    }
  }
}

}  // namespace

FourierTransform::FourierTransform(int64_t length)
    : length_(length),
      padded_(is_smooth(length) ? length
                                : static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length)))) {}

void FourierTransform::prepare(Complex* tables, Complex* workspace) {
  for (int64_t k = 0; k < padded_; ++k) tables[k] = root_of_unity(k, padded_);
  roots_ = tables;
  if (padded_ == length_) return;

  Complex* spectrum = tables + padded_;
  Complex* chirp = spectrum + padded_;
  std::fill_n(spectrum, padded_, 0);
  for (int64_t k = 0, square = 0; k < length_; square = (square + 2 * k + 1) % (2 * length_), ++k) {
    chirp[k] = root_of_unity(square, 2 * length_);
    spectrum[k] = spectrum[(padded_ - k) % padded_] = std::conj(chirp[k]) / static_cast<double>(padded_);
  }
  run_smooth(spectrum, workspace);
  chirp_ = chirp;
  chirp_spectrum_ = spectrum;
}

void FourierTransform::run_smooth(Complex* values, Complex* spare) const {
  Complex* current = values;
  int64_t stride = 1;
  for (const int radix : radices) {
    for (; padded_ / stride % radix == 0; stride *= radix) {
      split(current, spare, padded_, radix, stride, roots_);
      std::swap(current, spare);
    }
  }
  if (current != values) std::copy_n(current, padded_, values);
}

void FourierTransform::run(Complex* workspace) const {
  Complex* spare = workspace + padded_;
  if (padded_ == length_) return run_smooth(workspace, spare);
  for (int64_t k = 0; k < length_; ++k) workspace[k] = times(workspace[k], chirp_[k]);
  std::fill(workspace + length_, spare, 0);
  run_smooth(workspace, spare);
  // Between two conjugations, the forward transform is the inverse one.
  for (int64_t k = 0; k < padded_; ++k) workspace[k] = std::conj(times(workspace[k], chirp_spectrum_[k]));
  run_smooth(workspace, spare);
  for (int64_t k = 0; k < length_; ++k) workspace[k] = times(std::conj(workspace[k]), chirp_[k]);
}

}  // namespace isonnx::kernels
