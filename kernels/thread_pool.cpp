#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <unistd.h>

#include <algorithm>

#include "kernels/thread_arena.hpp"

namespace isonnx::kernels {
namespace {

// Asked for more workers than it may start, oneTBB prints a warning. Those that come take over the others' shares.
int allowed_threads(int wanted) {
  const std::size_t most = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::min(static_cast<std::size_t>(wanted), most));
}

}  // namespace

ThreadPool::Arena::Arena(int threads) : tasks(allowed_threads(threads)), process(getpid()) {}

void ThreadPool::Arena::enqueue(void (*job)(void*), void* argument) {
  tasks.enqueue(jobs.defer([job, argument] { job(argument); }));
}

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : tbb::info::default_concurrency()),
      arena_(threads_ > 1 ? std::make_unique<Arena>(threads_) : nullptr) {}

// Jobs that no worker has come for would outlive the session, and keep workers from the next one. Their crews are
// dismissed, so running them takes no time. In the child of a fork, a worker that was inside one would never finish it.
ThreadPool::~ThreadPool() {
  if (!arena_) return;
  if (arena_->process != getpid()) {
    [[maybe_unused]] const Arena* abandoned = arena_.release();
  } else if (arena_->tasks.is_active()) {
    arena_->tasks.execute([&] { arena_->jobs.wait(); });
  }
}

}  // namespace isonnx::kernels
