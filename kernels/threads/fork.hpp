#pragma once

// A forked child has its parent's memory, but only the thread that forked.

#include <cstdint>
#include <mutex>

namespace isonnx::kernels {

/// How many forks lie between the process that loaded the library and this one. The threads that were started at
/// another count do not exist here.
std::uint32_t fork_count();

/// A mutex that a fork waits for, so that the child finds it free, and what it guards whole. Whoever holds one must not
/// take, make or destroy another.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  static void lock_all();
  static void unlock_all();
  static const int handlers_;

  std::mutex mutex_;
  ForkSafeMutex* older_ = nullptr;
  ForkSafeMutex* newer_ = nullptr;
};

}  // namespace isonnx::kernels
