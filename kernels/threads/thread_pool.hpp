#pragma once

#include <cstdint>
#include <isonnx/detail/function_ref.hpp>
#include <memory>

namespace isonnx::kernels {

using RangeBody = FunctionRef<void(std::int64_t begin, std::int64_t end)>;

/// The items of a loop that fall to one thread. They come in pieces, of which it has [`begin`, `end`) in hand.
struct Tasks {
  /// Whether it has an item in hand, after taking another piece if it had none.
  bool remain() { return begin < end || take_more(*this); }

  FunctionRef<bool(Tasks&)> take_more;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Is called once by each thread that gets work, and moves `begin` on until no tasks remain.
using ThreadBody = FunctionRef<void(Tasks& tasks)>;

/// A oneTBB arena, which all runs of a session share. oneTBB does not survive a fork, so in a forked child plain
/// threads take the place of its workers.
class ThreadPool {
 public:
  /// `threads` counts the calling thread. Zero stands for the cores that the process may use.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  /// The most shares of a loop. oneTBB may allow fewer workers, which then take over the shares of the others.
  int threads() const { return threads_; }

 private:
  friend class Crew;
  struct Arena;

  /// Has a worker call `job(argument)`. At the latest, the pool's destructor does.
  void enqueue(void (*job)(void*), void* argument);

  int threads_;
  std::unique_ptr<Arena> arena_;
};

/// The pool's workers that serve one run.
///
/// Handing each loop to oneTBB costs microseconds, and a model has hundreds of short loops. So a worker is enlisted
/// once, and then polls for the next loop until it is dismissed or has been idle for a while. The calling thread takes
/// whatever work no worker comes for, so a loop never waits for the pool.
class Crew {
 public:
  explicit Crew(ThreadPool& pool);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { dismiss(); }

  /// Hands out [0, count) in pieces, of `grain` items or more until a share runs out. The range is cut into
  /// equal shares, and thread t starts on share t, so that successive loops find their data in that core's cache. An
  /// exception is passed on to the caller, which keeps calling `checkpoint`, if given, while it waits for the workers.
  void run(std::int64_t count, std::int64_t grain, ThreadBody body, const FunctionRef<void()>* checkpoint = nullptr);

  /// Whether a loop is under way.
  bool is_busy() const { return is_busy_; }

  /// Gives the workers back to the pool, until the next loop.
  void dismiss();

 private:
  struct State;

  ThreadPool& pool_;
  std::shared_ptr<State> state_;
  bool is_busy_ = false;
};

}  // namespace isonnx::kernels
