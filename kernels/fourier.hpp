#pragma once

#include <complex>
#include <cstdint>

#include "kernels/threads/pace.hpp"

namespace isonnx::kernels {

/// The forward discrete Fourier transform of one length, in double and in O(n log n) steps: Stockham's mixed-radix
/// scheme, and Bluestein's convolution on top of it for lengths with a large prime factor.
class FourierTransform {
 public:
  using Complex = std::complex<double>;

  /// The length must be from 1 to 2^58.
  explicit FourierTransform(std::int64_t length);

  /// The numbers that `prepare` and `run` need as their memory.
  std::int64_t table_size() const { return padded_ == length_ ? length_ : 2 * padded_ + length_; }
  std::int64_t workspace_size() const { return 2 * padded_; }

  /// Fills the tables, which must outlive every `run`.
  void prepare(const Device& device, Complex* tables, Complex* workspace);

  /// Transforms the signal at the start of the workspace, in place. Any number of threads may call this at once.
  void run(Complex* workspace, Pace& pace) const;

 private:
  void run_smooth(Complex* values, Complex* spare, Pace& pace) const;

  std::int64_t length_;
  /// The length that Stockham's scheme runs on.
  std::int64_t padded_;
  const Complex* roots_ = nullptr;
  const Complex* chirp_ = nullptr;
  const Complex* chirp_spectrum_ = nullptr;
};

}  // namespace isonnx::kernels
