#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <isonnx/error.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/threads/float_environment.hpp"
#include "kernels/threads/fork.hpp"
#include "kernels/threads/thread_pool.hpp"

namespace isonnx::kernels {
namespace {

constexpr std::size_t cache_line = 64;
constexpr auto idle_limit = std::chrono::microseconds(500);

// Waits a moment. Returns true every so often, after letting another thread have the core.
bool back_off(unsigned& spins) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
  if (++spins % 256 != 0) return false;
  std::this_thread::yield();
  return true;
}

}  // namespace

struct Crew::State {
  struct alignas(cache_line) Seat {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
    std::atomic<bool> is_taken = false;
    /// Held from when a worker is called for until it comes, which may be after the crew has gone.
    std::shared_ptr<State> keep_alive;
  };

  // `gate` holds the loop's number, whether workers may still join it, and how many are inside.
  static constexpr std::uint64_t open = std::uint64_t{1} << 20;
  static constexpr std::uint64_t inside_mask = open - 1;
  static constexpr std::uint64_t next_loop = open << 1;

  explicit State(int threads) : seats(static_cast<std::size_t>(threads)) {}

  // Takes a share of what is left, so that pieces start large and end small.
  bool take_piece(Seat& seat, Tasks& tasks) const {
    for (std::int64_t begin = seat.next.load(std::memory_order_relaxed); begin < seat.end;) {
      const std::int64_t end = std::min(seat.end, begin + std::max(grain, (seat.end - begin) / 2));
      if (!seat.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      tasks.begin = begin;
      tasks.end = end;
      return true;
    }
    return false;
  }

  void attempt(FunctionRef<void()> action) {
    try {
      action();
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  }

  void work(std::size_t home) {
    std::size_t drained = 0;
    const auto take_more = [&](Tasks& tasks) {
      while (drained < seats.size() && !take_piece(seats[(home + drained) % seats.size()], tasks)) ++drained;
      return drained < seats.size();
    };
    Tasks tasks = {take_more};
    if (tasks.remain()) attempt([&] { (*body)(tasks); });
  }

  // A checkpoint may run a signal's handler, which may fork. The child would wait for its parent's workers for ever.
  void wait_for_workers(const FunctionRef<void()>* checkpoint) {
    for (unsigned spins = 0; process == fork_count() && (gate.load(std::memory_order_acquire) & inside_mask);)
      if (back_off(spins) && checkpoint && !has_failed.load(std::memory_order_relaxed)) attempt(*checkpoint);
  }

  // oneTBB has ordered this after the call already. The load is for ThreadSanitizer, which cannot see that.
  static void take_seat(void* address) {
    Seat& seat = *static_cast<Seat*>(address);
    static_cast<void>(seat.is_taken.load(std::memory_order_acquire));
    const std::shared_ptr<State> state = std::move(seat.keep_alive);
    state->serve(static_cast<std::size_t>(&seat - state->seats.data()));
  }

  void serve(std::size_t home) {
    using Clock = std::chrono::steady_clock;
    const DefaultFloatEnvironment environment;
    std::uint64_t last_loop = 0;
    Clock::time_point idle_since;
    unsigned spins = 0;
    while (!is_dismissed.load(std::memory_order_relaxed)) {
      std::uint64_t seen = gate.load(std::memory_order_relaxed);
      if ((seen & open) && seen / next_loop != last_loop) {
        if (!gate.compare_exchange_weak(seen, seen + 1, std::memory_order_acquire)) continue;
        work(home);
        gate.fetch_sub(1, std::memory_order_release);
        last_loop = seen / next_loop;
        idle_since = {};
        spins = 0;
      } else if (back_off(spins)) {
        if (idle_since == Clock::time_point()) idle_since = Clock::now();
        if (Clock::now() - idle_since > idle_limit) break;
      }
    }
    seats[home].is_taken.store(false, std::memory_order_release);
  }

  alignas(cache_line) std::atomic<std::uint64_t> gate = 0;
  const ThreadBody* body = nullptr;
  std::int64_t grain = 1;
  std::atomic<bool> is_dismissed = false;
  std::atomic<bool> has_failed = false;
  std::vector<Seat> seats;
  std::exception_ptr failure;
  std::uint32_t process = fork_count();
};

Crew::Crew(ThreadPool& pool) : pool_(pool), state_(std::make_shared<State>(pool.threads())) {}

void Crew::run(std::int64_t count, std::int64_t grain, ThreadBody body, const FunctionRef<void()>* checkpoint) {
  if (state_->process != fork_count()) state_ = std::make_shared<State>(pool_.threads());
  State& state = *state_;
  state.is_dismissed.store(false, std::memory_order_relaxed);
  const std::int64_t threads = std::min<std::int64_t>(pool_.threads(), (count + grain - 1) / grain);
  for (std::int64_t home = 0; home < pool_.threads(); ++home) {
    State::Seat& seat = state.seats[static_cast<std::size_t>(home)];
    const auto boundary = [&](std::int64_t t) { return count / threads * t + std::min(t, count % threads); };
    seat.next.store(boundary(std::min(home, threads)), std::memory_order_relaxed);
    seat.end = boundary(std::min(home + 1, threads));
    if (home == 0 || home >= threads || seat.is_taken.load(std::memory_order_acquire)) continue;
    seat.keep_alive = state_;
    seat.is_taken.store(true, std::memory_order_release);
    pool_.enqueue(State::take_seat, &seat);
  }
  state.body = &body;
  state.grain = grain;
  is_busy_ = true;
  state.gate.fetch_add(State::next_loop | State::open, std::memory_order_release);
  state.work(0);
  state.gate.fetch_and(~State::open, std::memory_order_relaxed);
  state.wait_for_workers(checkpoint);
  is_busy_ = false;
  if (state.process != fork_count()) fail(ErrorCode::cancelled, "the process forked inside the run");
  if (!state.has_failed.load(std::memory_order_relaxed)) return;
  state.has_failed.store(false, std::memory_order_relaxed);
  std::rethrow_exception(std::exchange(state.failure, nullptr));
}

void Crew::dismiss() { state_->is_dismissed.store(true, std::memory_order_relaxed); }

}  // namespace isonnx::kernels
