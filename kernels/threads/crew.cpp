#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <isonnx/error.hpp>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/threads/float_environment.hpp"
#include "kernels/threads/fork.hpp"
#include "kernels/threads/thread_pool.hpp"

namespace isonnx::kernels {
namespace {

// CPUs fetch cache lines in pairs.
constexpr std::size_t line_pair = 128;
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

// A cache line takes up to a quarter of a microsecond from one core to another. So all that passes between the caller
// and a worker lies in one, their seat.
struct alignas(line_pair) Crew::State {
  enum class Phase : std::uint8_t { idle, offered, working };

  struct alignas(line_pair) Seat {
    // Takes a share of what is left, so that pieces start large and end small.
    bool take_piece(Tasks& tasks) {
      for (std::int64_t begin = next.load(std::memory_order_relaxed); begin < end;) {
        const std::int64_t stop = std::min(end, begin + std::max(grain, (end - begin) / 2));
        if (!next.compare_exchange_weak(begin, stop, std::memory_order_relaxed)) continue;
        tasks.begin = begin;
        tasks.end = stop;
        return true;
      }
      return false;
    }

    // The worker takes up an offer, or the caller withdraws it.
    bool answer_offer(Phase answer) {
      Phase offered = Phase::offered;
      return phase.load(std::memory_order_relaxed) == offered &&
             phase.compare_exchange_strong(offered, answer, std::memory_order_acquire);
    }

    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
    std::int64_t grain = 1;
    const ThreadBody* body = nullptr;
    /// The seats that have a share of this loop.
    std::uint32_t shares = 0;
    std::atomic<Phase> phase = Phase::idle;
    std::atomic<bool> is_taken = false;
    /// Held from when a worker is called for until it comes, which may be after the crew has gone.
    std::shared_ptr<State> keep_alive;
  };

  explicit State(int threads) : seats(static_cast<std::size_t>(threads)) {}

  void attempt(FunctionRef<void()> action) {
    try {
      action();
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  }

  void work(std::size_t home) {
    const std::size_t shares = seats[home].shares;
    const ThreadBody& body = *seats[home].body;
    std::size_t drained = 0;
    const auto take_more = [&](Tasks& tasks) {
      while (drained < shares && !seats[(home + drained) % shares].take_piece(tasks)) ++drained;
      return drained < shares;
    };
    Tasks tasks = {take_more};
    if (tasks.remain()) attempt([&] { body(tasks); });
  }

  // A checkpoint may run a signal's handler, which may fork. The child would wait for its parent's workers for ever.
  void wait_for_worker(Seat& seat, const FunctionRef<void()>* checkpoint) {
    if (seat.answer_offer(Phase::idle)) return;
    for (unsigned spins = 0; process == fork_count() && seat.phase.load(std::memory_order_acquire) != Phase::idle;)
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
    Seat& seat = seats[home];
    Clock::time_point idle_since;
    unsigned spins = 0;
    while (!is_dismissed.load(std::memory_order_relaxed)) {
      if (seat.answer_offer(Phase::working)) {
        work(home);
        seat.phase.store(Phase::idle, std::memory_order_release);
        idle_since = {};
        spins = 0;
      } else if (back_off(spins)) {
        if (idle_since == Clock::time_point()) idle_since = Clock::now();
        if (Clock::now() - idle_since > idle_limit) break;
      }
    }
    seat.is_taken.store(false, std::memory_order_release);
  }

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
  if (state.is_dismissed.load(std::memory_order_relaxed)) state.is_dismissed.store(false, std::memory_order_relaxed);
  const std::int64_t shares = std::min<std::int64_t>(pool_.threads(), (count + grain - 1) / grain);
  const auto boundary = [&](std::int64_t t) { return count / shares * t + std::min(t, count % shares); };
  const std::span seats(state.seats.data(), static_cast<std::size_t>(shares));
  for (std::int64_t home = 0; State::Seat & seat : seats) {
    seat.next.store(boundary(home), std::memory_order_relaxed);
    seat.end = boundary(++home);
    seat.grain = grain;
    seat.body = &body;
    seat.shares = static_cast<std::uint32_t>(shares);
    if (&seat == seats.data() || seat.is_taken.load(std::memory_order_acquire)) continue;
    seat.keep_alive = state_;
    seat.is_taken.store(true, std::memory_order_release);
    pool_.enqueue(State::take_seat, &seat);
  }
  is_busy_ = true;
  for (State::Seat& seat : seats.subspan(1)) seat.phase.store(State::Phase::offered, std::memory_order_release);
  state.work(0);
  for (State::Seat& seat : seats.subspan(1)) state.wait_for_worker(seat, checkpoint);
  is_busy_ = false;
  if (state.process != fork_count()) fail(ErrorCode::cancelled, "the process forked inside the run");
  if (!state.has_failed.load(std::memory_order_relaxed)) return;
  state.has_failed.store(false, std::memory_order_relaxed);
  std::rethrow_exception(std::exchange(state.failure, nullptr));
}

void Crew::dismiss() { state_->is_dismissed.store(true, std::memory_order_relaxed); }

}  // namespace isonnx::kernels
