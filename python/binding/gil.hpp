#pragma once

// Giving up the GIL and taking it back, in a way that heeds Ctrl-C and survives the interpreter's exit.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <isonnx/detail/function_ref.hpp>
#include <isonnx/interrupt.hpp>

namespace isonnx::python {

/// Releases the GIL for a call of the library. On the main thread, Python's signal handlers run meanwhile, and what
/// they raise ends the call.
class LibraryCall {
 public:
  LibraryCall();
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;
  ~LibraryCall();

 private:
  void poll();

  std::int64_t next_poll_ms_;
  InterruptScope interrupt_;
};

/// Calls `action` with the GIL, which this thread holds already or has given up for a `LibraryCall`.
void with_gil(FunctionRef<void()> action);

/// Whether this process is a forked child of the one that imported the module.
bool is_forked_child();

/// Call it when the module is imported.
void watch_forks_and_exit();

}  // namespace isonnx::python
