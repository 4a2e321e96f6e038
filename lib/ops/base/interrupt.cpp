#include <isonnx/interrupt.hpp>
#include <utility>

namespace isonnx {
namespace {

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

InterruptScope* InterruptScope::current() { return innermost_scope; }

void InterruptScope::check() {
  if (has_thrown_.load(std::memory_order_acquire)) std::rethrow_exception(thrown_);
  if (innermost_scope != this) return;
  try {
    poll_();
  } catch (...) {
    thrown_ = std::current_exception();
    has_thrown_.store(true, std::memory_order_release);
    throw;
  }
}

void check_interrupt() {
  if (innermost_scope) innermost_scope->check();
}

}  // namespace isonnx
