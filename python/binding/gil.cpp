#include "python/binding/gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <thread>
#include <utility>

namespace isonnx::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::int64_t ms_between_polls = 50;
// A load or a save does not poll.
constexpr std::int64_t longest_wait_at_exit_ms = 2000;

std::atomic<bool> is_exiting = false;
std::atomic<int> calls_under_way = 0;
bool has_forked = false;
thread_local int own_calls = 0;
// Null while this thread holds the GIL.
thread_local PyThreadState* released_state = nullptr;

// It is read before each step of a run, and the coarse clock costs a fraction of the others.
std::int64_t now_ms() {
  std::timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

[[noreturn]] void sleep_until_the_process_ends() {
  calls_under_way -= own_calls;
  while (true) pause();
}

// Before 3.14, an exiting Python ends a daemon thread that asks for the GIL by unwinding its stack, which aborts the
// process at the first `noexcept`. The thread stops here instead, as it does in later versions.
[[gnu::noinline]] void stopping_here_on_exit(FunctionRef<void()> action) {
  struct Guard {
    bool is_armed = true;
    ~Guard() {
      if (is_armed) sleep_until_the_process_ends();
    }
  } guard;
  try {
    action();
  } catch (const std::exception&) {
    guard.is_armed = false;
    throw;
  }
  guard.is_armed = false;
}

void take_gil() {
  if (is_exiting) sleep_until_the_process_ends();
  stopping_here_on_exit([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

// The library's tables are about to be destroyed, and daemon threads must be out of it by then.
void stop_calls() {
  is_exiting = true;
  const std::int64_t end = now_ms() + longest_wait_at_exit_ms;
  while (calls_under_way > own_calls && now_ms() < end) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

LibraryCall::LibraryCall() : next_poll_ms_(now_ms() + ms_between_polls), interrupt_([this] { poll(); }) {
  ++own_calls;
  ++calls_under_way;
  released_state = PyEval_SaveThread();
}

LibraryCall::~LibraryCall() {
  take_gil();
  --own_calls;
  --calls_under_way;
}

void LibraryCall::poll() {
  struct Exit : std::exception {};
  if (is_exiting.load(std::memory_order_relaxed)) throw Exit();
  if (now_ms() < next_poll_ms_) return;
  if (gettid() == getpid()) {
    with_gil([] {
      if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
    });
  }
  next_poll_ms_ = now_ms() + ms_between_polls;
}

void with_gil(FunctionRef<void()> action) {
  if (!released_state) return stopping_here_on_exit(action);
  struct Release {
    ~Release() { released_state = PyEval_SaveThread(); }
  };
  take_gil();
  const Release release;
  stopping_here_on_exit(action);
}

bool is_forked_child() { return has_forked; }

void watch_forks_and_exit() {
  pthread_atfork(nullptr, nullptr, [] {
    has_forked = true;
    calls_under_way = own_calls;
  });
  is_exiting = false;
  Py_AtExit(stop_calls);
}

}  // namespace isonnx::python
