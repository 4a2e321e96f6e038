#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <isonnx/export.hpp>

namespace isonnx {

/// Lets a program stop the library's long calls, say on Ctrl-C. While it lives, the calls on this thread that run,
/// optimize or verify a model, or create a session, keep calling `poll` on this thread. What that throws ends the call,
/// and every later one in the scope. Throw a type of your own: the verifier takes an `Error` for a finding.
class ISONNX_API InterruptScope {
 public:
  /// `poll` is called before each step of a run too, so it must be quick.
  explicit InterruptScope(std::function<void()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// The innermost scope of this thread, or null.
  static InterruptScope* current();

  /// Polls, on the scope's own thread. On any thread, it throws what a poll has thrown.
  void check();

 private:
  std::function<void()> poll_;
  InterruptScope* outer_;
  std::exception_ptr thrown_;
  std::atomic<bool> has_thrown_ = false;
};

/// Checks this thread's innermost scope, if it has one. A long pass of your own can call this.
ISONNX_API void check_interrupt();

}  // namespace isonnx
