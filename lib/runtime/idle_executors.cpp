#include "lib/runtime/idle_executors.hpp"

#include <condition_variable>
#include <system_error>

namespace isonnx::runtime {
namespace {

constexpr int sweeps_of_a_stay = 4;

// Returns false as soon as it is told to stop.
bool wait_for_next_sweep(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const auto pause = std::chrono::milliseconds(spare_memory_stays) / sweeps_of_a_stay;
  return !std::condition_variable_any().wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
}

}  // namespace

std::unique_ptr<Executor> IdleExecutors::take() {
  const std::scoped_lock lock(mutex_);
  if (entries_.empty()) return nullptr;
  std::unique_ptr<Executor> executor = std::move(entries_.back().executor);
  bytes_ -= entries_.back().bytes;
  entries_.pop_back();
  return executor;
}

void IdleExecutors::put(std::unique_ptr<Executor> executor) {
  const std::size_t bytes = executor->held_bytes();
  const std::scoped_lock lock(mutex_);
  entries_.push_back({std::move(executor), bytes});
  bytes_ += bytes;
  if (bytes_ > most_spare_bytes) start_sweeper();
}

void IdleExecutors::start_sweeper() {
  forget_parents_sweeper();
  if (is_sweeping_) return;
  try {
    sweeper_ = std::make_unique<std::jthread>([this](const std::stop_token& stop) {
      while (wait_for_next_sweep(stop) && sweep()) continue;
    });
    is_sweeping_ = true;
  } catch (const std::system_error&) {  // the run has succeeded, and the next one tries again
    return;
  }
}

// A thread that does not exist cannot be joined.
void IdleExecutors::forget_parents_sweeper() {
  if (process_ == kernels::fork_count()) return;
  process_ = kernels::fork_count();
  is_sweeping_ = false;
  [[maybe_unused]] const std::jthread* abandoned = sweeper_.release();
}

// Returns whether there may be more to free. Runs need not wait while the executors are destroyed.
bool IdleExecutors::sweep() {
  std::vector<std::unique_ptr<Executor>> stale;
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    if (++entry.sweeps_seen <= sweeps_of_a_stay) continue;
    bytes_ -= entry.bytes;
    stale.push_back(std::move(entry.executor));
  }
  std::erase_if(entries_, [](const Entry& entry) { return !entry.executor; });
  is_sweeping_ = !entries_.empty() && (bytes_ > most_spare_bytes || !stale.empty());
  return is_sweeping_;
}

}  // namespace isonnx::runtime
