// Any bytes as a .npy file or a TensorProto. Reading it gives a sound tensor, or throws an isonnx::Error.

#include <cstdlib>
#include <isonnx/compare.hpp>
#include <isonnx/io.hpp>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const isonnx::Tensor tensor = isonnx::load_tensor(std::as_bytes(std::span(data, size)), {.memory = 1 << 20});
    if (isonnx::digest(tensor) != isonnx::digest(tensor.clone())) std::abort();  // both read every element
  } catch (const isonnx::Error& error) {
    if (error.code() == isonnx::ErrorCode::internal) std::abort();
  }
  return 0;
}
