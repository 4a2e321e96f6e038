#include "lib/verify/elements.hpp"

#include <bit>
#include <cmath>
#include <isonnx/compare.hpp>

#include "kernels/quantized/half.hpp"
#include "kernels/quantized/minifloat.hpp"

namespace isonnx {
namespace verification {
namespace {

bool is_complex(DataType type) { return type == DataType::complex64 || type == DataType::complex128; }

std::int64_t sign_extended(std::uint64_t bits, DataType type) {
  const auto unused = static_cast<int>(64 - 8 * element_size(type));
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::uint64_t bits_for(DataType type, double value) {
  if (!is_floating(type)) return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  const auto single = static_cast<float>(value);
  switch (type) {
    case DataType::float64: return std::bit_cast<std::uint64_t>(value);
    case DataType::float32: return std::bit_cast<std::uint32_t>(single);
    case DataType::float16: return kernels::float_to_float16(single);
    case DataType::bfloat16: return kernels::float_to_bfloat16(single);
    case DataType::float8e8m0: return kernels::float_to_e8m0(single, kernels::PowerRounding::nearest, true);
    default: return kernels::float_to_minifloat(kernels::MinifloatFormat::of(type), single, true);
  }
}

void check_position(const Tensor& tensor, std::int64_t position) {
  if (position < 0 || position >= tensor.count())
    fail(ErrorCode::invalid_argument, tensor, " has no element ", position);
}

}  // namespace

Tensor as_real(const Tensor& tensor) {
  if (!is_complex(tensor.type())) return tensor;
  Shape shape = tensor.shape();
  shape.push_back(2);
  return {tensor.type() == DataType::complex64 ? DataType::float32 : DataType::float64, shape, tensor.bytes(),
          tensor.owner()};
}

void set_element(Tensor& tensor, std::int64_t position, double value) {
  const std::size_t size = element_size(tensor.type());
  const std::uint64_t bits = bits_for(tensor.type(), value);
  std::memcpy(tensor.mutable_bytes() + static_cast<std::size_t>(position) * size, &bits, size);
}

}  // namespace verification

double element_value(const Tensor& tensor, std::int64_t position) {
  const DataType type = tensor.type();
  verification::check_position(tensor, position);
  if (type == DataType::string || verification::is_complex(type))
    fail(ErrorCode::invalid_argument, "an element of ", type, " is not a real number");
  const std::uint64_t bits = verification::element_bits(tensor, position);
  if (is_signed_integer(type)) return static_cast<double>(verification::sign_extended(bits, type));
  if (!is_floating(type)) return static_cast<double>(bits);
  switch (type) {
    case DataType::float64: return std::bit_cast<double>(bits);
    case DataType::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DataType::float16: return kernels::float16_to_float(static_cast<std::uint16_t>(bits));
    case DataType::bfloat16: return kernels::bfloat16_to_float(static_cast<std::uint16_t>(bits));
    case DataType::float8e8m0: return kernels::e8m0_to_float(static_cast<std::uint8_t>(bits));
    default: return kernels::minifloat_to_float(kernels::MinifloatFormat::of(type), static_cast<std::uint8_t>(bits));
  }
}

std::string element_text(const Tensor& tensor, std::int64_t position) {
  const DataType type = tensor.type();
  verification::check_position(tensor, position);
  if (type == DataType::string) return join_text('"', tensor.data<std::string_view>()[position], '"');
  if (verification::is_complex(type)) {
    const Tensor parts = verification::as_real(tensor);
    return join_text("(", element_text(parts, 2 * position), ", ", element_text(parts, 2 * position + 1), ")");
  }
  const std::uint64_t bits = verification::element_bits(tensor, position);
  if (type == DataType::boolean) return bits != 0 ? "true" : "false";
  if (is_integer(type))
    return is_signed_integer(type) ? join_text(verification::sign_extended(bits, type)) : join_text(bits);
  const double value = element_value(tensor, position);
  if (std::isnan(value)) return "nan";
  return type == DataType::float64 ? join_text(value) : join_text(static_cast<float>(value));
}

}  // namespace isonnx
