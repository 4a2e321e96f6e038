#include "kernels/threads/thread_pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <sched.h>

#include <algorithm>
#include <array>

#include "kernels/threads/cgroup.hpp"
#include "kernels/threads/fork.hpp"
#include "kernels/threads/plain_workers.hpp"

namespace isonnx::kernels {
namespace {

// In a forked child its workers are gone, and its locks may be held for ever.
bool has_tbb() { return fork_count() == 0; }

// Asked for more workers than it may start, oneTBB prints a warning. Those that come take over the others' shares.
int allowed_threads(int wanted) {
  const std::size_t most = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::min(static_cast<std::size_t>(wanted), most));
}

// oneTBB's own count knows no quota, and keeps the affinity that it saw first.
int usable_cores() {
  std::array<cpu_set_t, 8> cores{};
  sched_getaffinity(0, sizeof cores, cores.data());
  return std::clamp(CPU_COUNT_S(sizeof cores, cores.data()), 1, Cgroup().core_limit());
}

}  // namespace

struct ThreadPool::Arena {
  explicit Arena(int threads) : tasks(allowed_threads(threads)) {}

  tbb::task_arena tasks;
  /// Isolated, so that cancelling the caller's own loops does not reach it.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  tbb::task_group jobs{context};
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : usable_cores()),
      arena_(threads_ > 1 && has_tbb() ? std::make_unique<Arena>(threads_) : nullptr) {}

// Jobs that no worker has come for would outlive the session, and keep workers from the next one. Their crews are
// dismissed, so running them takes no time.
ThreadPool::~ThreadPool() {
  if (!has_tbb()) {
    [[maybe_unused]] const Arena* abandoned = arena_.release();
  } else if (arena_ && arena_->tasks.is_active()) {
    arena_->tasks.execute([&] { arena_->jobs.wait(); });
  }
}

void ThreadPool::enqueue(void (*job)(void*), void* argument) {
  if (!has_tbb()) return enqueue_for_plain_worker(job, argument, threads_ - 1);
  arena_->tasks.enqueue(arena_->jobs.defer([job, argument] { job(argument); }));
}

}  // namespace isonnx::kernels
