#pragma once

#include <isonnx/datum.hpp>
#include <optional>
#include <string>

namespace isonnx {

/// A floating-point element passes if `|actual - expected| <= atol + rtol * |expected|`. A NaN equals only a NaN, and
/// an infinity only itself. Elements of other types must be equal.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

/// How two values differ.
struct Difference {
  /// All of the below in a sentence, or how the kinds, types or shapes differ.
  std::string message{};
  /// The elements that differ; zero if the kinds, types or shapes do.
  std::int64_t count = 0;
  /// The row-major position of the first.
  std::int64_t first = 0;
  /// The largest errors among them. Where just one side is NaN, each is as large as its type allows.
  double absolute = 0;
  double relative = 0;
  std::uint64_t ulps = 0;
};

/// Nothing if the two agree within `tolerance`, or without one, bit for bit: 0 is not -0, and all NaNs are one value.
/// For sequences it describes the first pair of tensors that differ.
ISONNX_API std::optional<Difference> compare(const Datum& actual, const Datum& expected,
                                             std::optional<Tolerance> tolerance = std::nullopt);

/// Sixteen hexadecimal digits, from the type, the shape and the bits. Values that `compare` finds the same bit for bit
/// have one digest, on every machine.
ISONNX_API std::string digest(const Datum& datum);

/// The element at a row-major position as a number, exact but for the widest integers. Throws for strings and complex
/// numbers.
ISONNX_API double element_value(const Tensor& tensor, std::int64_t position);

/// The element at a row-major position as the shortest text that tells it from every other.
ISONNX_API std::string element_text(const Tensor& tensor, std::int64_t position);

}  // namespace isonnx
