#pragma once

// How a C++ lambda becomes an entry of the table. It takes a reference, or a string_view, for each pointer that must
// not be null, and it throws for a failure.

#include <onnxruntime_c_api.h>

#include <isonnx/error.hpp>
#include <span>

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace isonnx::compat {

/// Is thrown where no `ErrorCode` stands for the code.
struct Refusal {
  OrtStatus status;
};

OrtStatus* new_status(OrtErrorCode code, const char* message) noexcept;
/// For the exception that is being handled.
OrtStatus* current_status() noexcept;

template <class T>
T* required(T* pointer) {
  if (!pointer) fail(ErrorCode::invalid_argument, "an argument is null");
  return pointer;
}

template <class T>
std::span<T> list_of(T* first, std::size_t count) {
  return {count == 0 ? first : required(first), count};
}

template <class T>
struct Pointer {
  operator T*() const { return pointer; }
  operator T&() const { return *required(pointer); }
  operator std::string_view() const
    requires std::is_same_v<T, const char>
  {
    return required(pointer);
  }

  T* pointer;
};

template <class T>
auto checked(T argument) {
  if constexpr (std::is_pointer_v<T> && std::is_object_v<std::remove_pointer_t<T>>) {
    return Pointer<std::remove_pointer_t<T>>{argument};
  } else {
    return argument;
  }
}

/// An entry that returns no status has no way to tell of a failure, and then returns zero.
template <class Body, class Result, class... Arguments, bool is_noexcept>
void serve(Result (*&entry)(Arguments...) noexcept(is_noexcept), Body /*body*/) {
  entry = [](Arguments... arguments) noexcept -> Result {
    constexpr bool returns_status = std::is_same_v<Result, OrtStatus*>;
    try {
      if constexpr (!returns_status) {
        return Body()(checked(arguments)...);
      } else {
        Body()(checked(arguments)...);
      }
    } catch (...) {
      if constexpr (returns_status) return current_status();
    }
    return Result();
  };
}

/// For settings of machinery that isonnx lacks, which cannot change a result.
template <class... Entries>
void accept(Entries&... entries) {
  (serve(entries, [](auto... /*arguments*/) {}), ...);
}

template <class... Objects>
void serve_release(void (*&... entries)(Objects*)) {
  ((entries = [](Objects* object) { delete object; }), ...);
}

void serve_statuses(OrtApi& api);
void serve_environment(OrtApi& api);
void serve_memory(OrtApi& api);
void serve_options(OrtApi& api);
void serve_sessions(OrtApi& api);
void serve_metadata(OrtApi& api);
void serve_runs(OrtApi& api);
void serve_bindings(OrtApi& api);
void serve_tensors(OrtApi& api);
void serve_strings(OrtApi& api);
void serve_containers(OrtApi& api);
void serve_types(OrtApi& api);

}  // namespace isonnx::compat
