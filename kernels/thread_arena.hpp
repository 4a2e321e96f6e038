#pragma once

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <sys/types.h>

#include "kernels/thread_pool.hpp"

namespace isonnx::kernels {

/// A pool's share of oneTBB. Only thread_pool.cpp touches its fields.
struct ThreadPool::Arena {
  explicit Arena(int threads);

  /// Has a worker call `job(argument)`. At the latest, the pool's destructor does.
  void enqueue(void (*job)(void*), void* argument);

  tbb::task_arena tasks;
  /// Isolated, so that cancelling the caller's own loops does not reach it.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  tbb::task_group jobs{context};
  pid_t process;
};

}  // namespace isonnx::kernels
