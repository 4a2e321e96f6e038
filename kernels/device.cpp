#include "kernels/device.hpp"

namespace isonnx::kernels {

void Device::spread(int64_t count, int64_t cost, ThreadBody body) const {
  // Less work than this costs more to hand over, with its data, than to do.
  constexpr int64_t cycles_per_piece = 6000;
  const int64_t grain = threads() > 1 ? std::max<int64_t>(1, cycles_per_piece / std::max<int64_t>(1, cost)) : count;
  if (count / 2 >= grain) return crew_->run(count, grain, body, checkpoint_);
  const auto no_more = [](Tasks& /*tasks*/) { return false; };
  Tasks all = {no_more, 0, count};
  body(all);
}

void Device::share_out(int64_t count, int64_t cost, ThreadBody body) const {
  if (count <= 0) return;
  if (!passes_checkpoints(count, cost)) return spread(count, cost, body);
  const int64_t longest = std::max<int64_t>(1, cycles_between_checkpoints / cost);
  spread(count, cost, [&](Tasks& pieces) {
    const auto take_slice = [&](Tasks& slice) {
      if (!pieces.remain()) return false;
      (*checkpoint_)();
      slice.begin = pieces.begin;
      slice.end = pieces.begin = std::min(pieces.end, pieces.begin + longest);
      return true;
    };
    Tasks slices = {take_slice};
    if (slices.remain()) body(slices);
  });
}

}  // namespace isonnx::kernels
