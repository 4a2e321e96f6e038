#include "lib/ops/pool/plain_pool.hpp"

#include <algorithm>
#include <array>

#include "kernels/device.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

using kernels::Pooling;
using kernels::Window;

// One window of any rank.
class Taps {
 public:
  Taps(Pooling pooling, const Window& window, int64_t output)
      : window_(window), firsts_(window.input), counts_(window.input) {
    for (size_t axis = window.rank(); axis-- > 0; output /= window.output[axis]) {
      const kernels::Reach reach = kernels::reach_of(pooling, window, axis, output % window.output[axis]);
      firsts_[axis] = reach.first;
      counts_[axis] = reach.taps;
      divisor_ *= static_cast<double>(reach.weight);
    }
    // A window that misses the input on one axis is not worth walking along the others.
    if (counts_.count() == 0) counts_[0] = 0;
    if (counts_.count() > std::ssize(offsets_)) return;
    listed_ = 0;
    walk([this](int64_t offset) { offsets_[listed_++] = offset; }, 0, 0);
  }

  double divisor() const { return divisor_; }

  /// Visits the offset in its plane of each input element, in row-major order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (listed_ < 0) return walk(visit, 0, 0);
    for (int64_t i = 0; i < listed_; ++i) visit(offsets_[i]);
  }

 private:
  void walk(FunctionRef<void(int64_t)> visit, size_t axis, int64_t outer) const {
    for (int64_t tap = 0; tap < counts_[axis]; ++tap) {
      const int64_t offset = outer * window_.input[axis] + firsts_[axis] + tap * window_.dilations[axis];
      axis + 1 == window_.rank() ? visit(offset) : walk(visit, axis + 1, offset);
    }
  }

  const Window& window_;
  Shape firsts_;
  Shape counts_;
  double divisor_ = 1;
  /// The offsets of a small window, and their number; else -1.
  std::array<int64_t, 256> offsets_;
  int64_t listed_ = -1;
};

// Neighbouring windows that are alike but for their place.
struct Run {
  static constexpr int64_t longest = 64;

  const Taps& taps;
  /// The first element of the input plane, and the first output.
  int64_t plane;
  int64_t output;
  int64_t count;
  /// From one window to the next.
  int64_t stride;
};

template <class Body>
void for_each_run(const ComputeContext& context, Pooling pooling, const Window& window, int64_t planes,
                  const Body& body) {
  const int64_t inputs = window.input.count();
  const int64_t outputs = window.output.count();
  constexpr int64_t group = 8;  // planes that share the work of finding a window
  int64_t most_taps = inputs > 0 ? 1 : 0;
  for (size_t axis = 0; axis < window.rank(); ++axis) most_taps *= std::min(window.kernel[axis], window.input[axis]);
  const int64_t cost = 50 + 4 * std::min(planes, group) * most_taps;
  const size_t last = window.rank() - 1;
  const int64_t stride = window.strides[last];
  const auto is_whole = [&](int64_t x) {
    return kernels::reach_of(pooling, window, last, x).taps == window.kernel[last];
  };
  context.parallel_for(kernels::divide_up(planes, group) * outputs, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin, run = 0; task < end; task += run) {
      const int64_t output = task % outputs;
      const Taps taps(pooling, window, output);
      // Neighbours that lie inside the input's line are the same window, moved along.
      const int64_t x = output % window.output[last];
      const int64_t longest = is_whole(x) ? std::min({end - task, window.output[last] - x, Run::longest}) : 1;
      for (run = 1; run < longest && is_whole(x + run);) ++run;
      const int64_t first = task / outputs * group;
      for (int64_t plane = first; plane < std::min(planes, first + group); ++plane)
        body(Run{taps, plane * inputs, plane * outputs + output, run, stride});
    }
  });
}

int64_t column_major_offset(int64_t offset, const Shape& shape) {
  int64_t reversed = 0;
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis])
    reversed = reversed * shape[axis] + offset % shape[axis];
  return reversed;
}

// Writes each window's maximum, and the place in its plane that ArgMax would pick: -1 if the window holds no element.
template <class T>
void find_maxima(const Run& run, const T* plane, T* __restrict maxima, int64_t* __restrict places) {
  const auto [count, stride] = std::pair(run.count, run.stride);
  std::fill_n(maxima, count, least_value<T>());
  std::fill_n(places, count, -1);
  run.taps.for_each([=](int64_t offset) {
    for (int64_t i = 0, place = offset; i < count; ++i, place += stride) {
      const bool overtakes = (places[i] < 0) | (!(plane[place] <= maxima[i]) & !std::isnan(maxima[i]));
      places[i] ^= (places[i] ^ place) & -int64_t{overtakes};  // a branch could not be predicted
      maxima[i] = plane[places[i]];
    }
  });
  for (int64_t i = 0; i < count; ++i)
    if (maxima[i] == 0)
      run.taps.for_each([&](int64_t offset) { maxima[i] = scalar::maximum(maxima[i], plane[offset + i * stride]); });
}

}  // namespace

void take_maxima(const ComputeContext& context, const Window& window, int64_t planes, const Tensor& x, Tensor& y,
                 int64_t* indices, bool is_column_major) {
  dispatch(Types<float, double, std::int8_t, std::uint8_t>(), x.type(), [&]<class T>() {
    for_each_run(context, Pooling::max, window, planes, [&](const Run& run) {
      int64_t places[Run::longest];
      find_maxima(run, x.data<T>() + run.plane, y.mutable_data<T>() + run.output, places);
      for (int64_t i = 0; indices && i < run.count; ++i)
        indices[run.output + i] =
            places[i] < 0 ? -1
                          : run.plane + (is_column_major ? column_major_offset(places[i], window.input) : places[i]);
    });
  });
}

void take_means(const ComputeContext& context, Pooling pooling, const Window& window, int64_t planes, const Tensor& x,
                Tensor& y) {
  dispatch(FloatTypes(), x.type(), [&]<class T>() {
    for_each_run(context, pooling, window, planes, [&](const Run& run) {
      const T* const plane = x.data<T>() + run.plane;
      T* const means = y.mutable_data<T>() + run.output;
      std::fill_n(means, run.count, T{0});
      run.taps.for_each([&](int64_t offset) {
        for (int64_t i = 0; i < run.count; ++i) means[i] += plane[offset + i * run.stride];
      });
      for (int64_t i = 0; i < run.count; ++i) means[i] /= static_cast<T>(run.taps.divisor());
    });
  });
}

}  // namespace isonnx::ops
