#include "kernels/threads/plain_workers.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "kernels/threads/fork.hpp"

namespace isonnx::kernels {
namespace {

// It is never destroyed: its threads live as long as the process, and a child may find its mutex held.
class PlainWorkers {
 public:
  static PlainWorkers& of_this_process() {
    static constinit std::atomic<PlainWorkers*> newest = nullptr;
    PlainWorkers* found = newest.load();
    if (found && found->process_ == fork_count()) return *found;
    auto own = std::make_unique<PlainWorkers>();
    return newest.compare_exchange_strong(found, own.get()) ? *own.release() : *found;
  }

  void enqueue(void (*job)(void*), void* argument, int most_workers) {
    {
      const std::scoped_lock lock(mutex_);
      jobs_.emplace_back(job, argument);
      if (++waiting_jobs_ > workers_ - busy_workers_ && workers_ < most_workers) add_worker();
    }
    has_jobs_.notify_one();
  }

 private:
  // The next run often follows at once, and waking a thread would take as long as a small one.
  static constexpr auto stays_awake = std::chrono::microseconds(200);

  void add_worker() {
    try {
      std::thread([this] { serve(); }).detach();
      ++workers_;
    } catch (const std::system_error&) {  // the callers do the work that no worker comes for
      return;
    }
  }

  [[noreturn]] void serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      has_jobs_.wait(lock, [&] { return !jobs_.empty(); });
      const auto [job, argument] = jobs_.front();
      jobs_.pop_front();
      --waiting_jobs_;
      ++busy_workers_;
      lock.unlock();
      job(argument);
      --busy_workers_;
      const auto bedtime = std::chrono::steady_clock::now() + stays_awake;
      while (waiting_jobs_ == 0 && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    }
  }

  const std::uint32_t process_ = fork_count();
  std::mutex mutex_;
  std::condition_variable has_jobs_;
  std::deque<std::pair<void (*)(void*), void*>> jobs_;
  std::atomic<int> waiting_jobs_ = 0;
  std::atomic<int> busy_workers_ = 0;
  int workers_ = 0;
};

}  // namespace

void enqueue_for_plain_worker(void (*job)(void*), void* argument, int most_workers) {
  PlainWorkers::of_this_process().enqueue(job, argument, most_workers);
}

}  // namespace isonnx::kernels
