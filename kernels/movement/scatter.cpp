#include "kernels/movement/scatter.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "kernels/device.hpp"
#include "kernels/movement/cells.hpp"
#include "kernels/threads/pace.hpp"

namespace isonnx::kernels {
namespace {

// The places of a batch stay in the L1 cache.
constexpr int64_t batch_size = 512;
constexpr int64_t cache_line_bytes = 64;
// A thread that owns columns needs this many bytes of each slice, to stream them.
constexpr int64_t narrowest_columns = 2048;
// In a target up to this size, applying a short slice takes no longer than looking at its place, and threads would
// fight over its cache lines.
constexpr int64_t cached_target = 256 * 1024;
constexpr int64_t samples_per_owner = 32;

constexpr auto in_order = [] {
  std::array<std::int32_t, batch_size> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

class Scatter {
 public:
  Scatter(const Device& device, const ScatterProblem& problem, Locate locate, ApplyBatch apply)
      : device_(device), problem_(problem), locate_(locate), apply_(apply) {}

  void run() const {
    const Interval updates{0, problem_.update_slices};
    const Interval places{0, problem_.target_slices};
    const Interval columns{0, problem_.slice};
    const int64_t slice_bytes = problem_.slice * problem_.element_size;
    const int64_t cost = 2 + cycles_to_move(slice_bytes);
    const int64_t threads = device_.threads();
    const int64_t share = updates.size() * cost / threads;

    if (problem_.independent_runs >= threads) {
      const int64_t run = updates.size() / problem_.independent_runs;
      device_.parallel_for(problem_.independent_runs, run * cost,
                           [&](int64_t begin, int64_t end) { apply_part({begin * run, end * run}, places, columns); });
    } else if (slice_bytes >= threads * narrowest_columns) {
      const int64_t width =
          divide_up(slice_bytes, threads * cache_line_bytes) * cache_line_bytes / problem_.element_size;
      device_.parallel_for(divide_up(columns.end, width), share, [&](int64_t begin, int64_t end) {
        apply_part(updates, places, {begin * width, std::min(columns.end, end * width)});
      });
    } else if (updates.size() >= 4 * threads * samples_per_owner &&
               (slice_bytes >= 2 * cache_line_bytes || places.size() * slice_bytes > cached_target)) {
      const std::vector<int64_t> borders = balanced_borders(threads);
      device_.parallel_for(threads, share, [&](int64_t begin, int64_t end) {
        apply_part(updates, {borders[static_cast<std::size_t>(begin)], borders[static_cast<std::size_t>(end)]},
                   columns);
      });
    } else {
      apply_part(updates, places, columns);
    }
  }

 private:
  // Cuts the target into parts that get about equally many updates, judging by a sample of them.
  std::vector<int64_t> balanced_borders(int64_t owners) const {
    std::vector<int64_t> sample(static_cast<std::size_t>(owners * samples_per_owner));
    const int64_t spacing = problem_.update_slices / std::ssize(sample);
    for (int64_t i = 0; i < std::ssize(sample); ++i) locate_(spacing * i, 1, sample.data() + i);
    std::ranges::sort(sample);
    std::vector<int64_t> borders = {0};
    for (std::size_t i = samples_per_owner; i < sample.size(); i += samples_per_owner) borders.push_back(sample[i]);
    borders.push_back(problem_.target_slices);
    return borders;
  }

  // Applies some columns of those of `updates` whose places are `owned`.
  void apply_part(Interval updates, Interval owned, Interval columns) const {
    if (owned.size() == 0 && problem_.target_slices > 0) return;
    const int64_t size = problem_.element_size;
    int64_t places[batch_size];
    std::int32_t sources[batch_size];
    Pace pace(device_);
    for (int64_t first = updates.begin; first < updates.end; first += batch_size) {
      UpdateBatch batch{
          .target = static_cast<std::byte*>(problem_.target) + columns.begin * size,
          .updates = static_cast<const std::byte*>(problem_.updates) + (first * problem_.slice + columns.begin) * size,
          .places = places,
          .sources = in_order.data(),
          .count = std::min(batch_size, updates.end - first),
          .slice = problem_.slice,
          .length = columns.size()};
      locate_(first, batch.count, places);
      if (owned.size() < problem_.target_slices) {
        batch.sources = sources;
        batch.count = keep_owned(owned, batch.count, places, sources);
      }
      apply_(batch);
      pace.spend(batch_size * (10 + cycles_to_move(batch.length * size)));
    }
  }

  // Without a branch, which would be taken at random.
  static int64_t keep_owned(Interval owned, int64_t count, int64_t* places, std::int32_t* sources) {
    int64_t kept = 0;
    for (std::int32_t i = 0; i < count; ++i) {
      const int64_t place = places[i];
      places[kept] = place;
      sources[kept] = i;
      kept += static_cast<std::uint64_t>(place - owned.begin) < static_cast<std::uint64_t>(owned.size()) ? 1 : 0;
    }
    return kept;
  }

  const Device& device_;
  const ScatterProblem& problem_;
  Locate locate_;
  ApplyBatch apply_;
};

}  // namespace

void scatter(const Device& device, const ScatterProblem& problem, Locate locate, ApplyBatch apply) {
  if (problem.update_slices > 0) Scatter(device, problem, locate, apply).run();
}

}  // namespace isonnx::kernels
