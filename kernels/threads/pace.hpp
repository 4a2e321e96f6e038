#pragma once

#include "kernels/device.hpp"

namespace isonnx::kernels {

/// Lets a run stop inside work that `parallel_for` cannot cut up, such as a sort or one long line. It counts the work
/// of one thread, and passes the device's checkpoint, which may throw, every few milliseconds' worth.
class Pace {
 public:
  explicit Pace(const Device& device) : device_(device) {}

  /// Counts about so many CPU cycles.
  void spend(int64_t cycles) {
    left_ -= cycles;
    if (left_ > 0) return;
    left_ = Device::cycles_between_checkpoints;
    device_.pass_checkpoint();
  }

  /// Calls `body(i)` for each i from `begin` up to `end`, in order. `cost` is roughly the cycles of one call.
  template <class Body>
  void for_each(int64_t begin, int64_t end, int64_t cost, const Body& body) {
    constexpr int64_t cycles_per_stretch = 1 << 20;
    const int64_t stretch = cost > short_item ? 1 + cycles_per_stretch / cost : cycles_per_stretch / short_item;
    while (begin < end) {
      const int64_t stop = end - begin > stretch ? begin + stretch : end;
      spend((stop - begin) * cost);
      for (; begin < stop; ++begin) body(begin);
    }
  }

  /// The comparison `less`, counted at `cost` cycles a call.
  template <class Less>
  auto counting(int64_t cost, Less less) {
    return [this, cost, less](const auto& a, const auto& b) {
      spend(cost);
      return less(a, b);
    };
  }

 private:
  static constexpr int64_t short_item = 256;

  const Device& device_;
  int64_t left_ = Device::cycles_between_checkpoints;
};

}  // namespace isonnx::kernels
