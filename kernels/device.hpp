#pragma once

#include <algorithm>
#include <memory>

#include "kernels/kernel_table.hpp"
#include "kernels/threads/thread_pool.hpp"

namespace isonnx::kernels {

/// An instruction set and the threads of one run. One thread at a time may drive it.
class Device {
 public:
  /// Without a pool, all work stays on the calling thread.
  explicit Device(Isa isa, ThreadPool* pool = nullptr)
      : isa_(isa),
        threads_(pool ? pool->threads() : 1),
        crew_(threads_ > 1 ? std::make_unique<Crew>(*pool) : nullptr) {}

  Isa isa() const { return isa_; }

  /// The threads that a loop started here would get: one, inside another parallel loop.
  int threads() const { return crew_ && !crew_->is_busy() ? threads_ : 1; }

  template <class Table>
  const Table& kernels() const {
    return kernel_table_for<Table>(isa_);
  }

  /// Calls `body(begin, end)` on ranges that cover [0, count), on several threads if that pays. `cost` is roughly the
  /// CPU cycles per item. The split varies, so no result may depend on it.
  void parallel_for(int64_t count, int64_t cost, RangeBody body) const {
    if (count <= 0) return;
    if (threads() == 1 && !passes_checkpoints(count, cost)) return body(0, count);
    share_out(count, cost, [&](Tasks& tasks) {
      for (; tasks.remain(); tasks.begin = tasks.end) body(tasks.begin, tasks.end);
    });
  }

  /// The same for a body that keeps something from one piece to the next, such as the rows that it has prepared.
  void share_out(int64_t count, int64_t cost, ThreadBody body) const;

  /// From now on, the threads of a long loop call this every few milliseconds, and it ends the loop by throwing. Null
  /// stops the calls.
  void set_checkpoint(const FunctionRef<void()>* checkpoint) { checkpoint_ = checkpoint; }

  /// Calls that function, if there is one. It is for a single item of a loop that takes long: see `Pace`.
  void pass_checkpoint() const {
    if (checkpoint_) (*checkpoint_)();
  }

  static constexpr int64_t cycles_between_checkpoints = 10'000'000;

  /// Lets the workers sleep. Call it when a run ends.
  void rest() const {
    if (crew_) crew_->dismiss();
  }

 private:
  bool passes_checkpoints(int64_t count, int64_t cost) const {
    return checkpoint_ && cost > cycles_between_checkpoints / count;
  }
  void spread(int64_t count, int64_t cost, ThreadBody body) const;

  Isa isa_;
  int threads_;
  std::unique_ptr<Crew> crew_;
  const FunctionRef<void()>* checkpoint_ = nullptr;
};

/// `a / b`, rounded up, for a positive `b`.
constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace isonnx::kernels
