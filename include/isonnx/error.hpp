#pragma once

#include <isonnx/detail/text.hpp>
#include <isonnx/export.hpp>
#include <stdexcept>
#include <string>

namespace isonnx {

/// What kind of thing went wrong.
enum class ErrorCode {
  invalid_argument,  ///< The API was called wrongly.
  invalid_model,     ///< The model breaks the ONNX specification.
  invalid_input,     ///< The data does not fit the model or an operator.
  unsupported,       ///< Valid, but not implemented.
  io,                ///< A file could not be read or written.
  limit_exceeded,    ///< One of the `Limits` would be passed, or a size overflows.
  cancelled,         ///< The run was cancelled, or passed its deadline.
  internal,          ///< A fault in the library or in a pass.
};

/// The one exception that the library throws. Its message names the place, what was expected and what came.
class ISONNX_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  /// The same error with `place` in front of its message.
  Error within(const std::string& place) const { return {code_, place + ": " + what()}; }

 private:
  ErrorCode code_;
};

/// Throws an `Error` whose message is the parts, joined by `join_text`.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, join_text(parts...));
}

}  // namespace isonnx
