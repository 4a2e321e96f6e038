#pragma once

#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "kernels/threads/fork.hpp"
#include "lib/runtime/executor.hpp"

namespace isonnx::runtime {

/// A session's executors between their runs. While they hold more than `most_spare_bytes`, a thread frees those that
/// have not run for a while, so the memory of a burst of callers returns even if no run follows it.
class IdleExecutors {
 public:
  IdleExecutors() = default;
  IdleExecutors(const IdleExecutors&) = delete;
  IdleExecutors& operator=(const IdleExecutors&) = delete;
  ~IdleExecutors() { forget_parents_sweeper(); }

  /// The one that ran last, whose memory is warmest; null if there is none.
  std::unique_ptr<Executor> take();
  void put(std::unique_ptr<Executor> executor);

 private:
  struct Entry {
    std::unique_ptr<Executor> executor;
    std::size_t bytes = 0;
    int sweeps_seen = 0;
  };

  void start_sweeper();
  void forget_parents_sweeper();
  bool sweep();

  kernels::ForkSafeMutex mutex_;
  /// In the order in which they came.
  std::vector<Entry> entries_;
  std::size_t bytes_ = 0;
  bool is_sweeping_ = false;
  std::uint32_t process_ = kernels::fork_count();
  std::unique_ptr<std::jthread> sweeper_;
};

}  // namespace isonnx::runtime
