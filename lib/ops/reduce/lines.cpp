#include "lib/ops/reduce/lines.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/device.hpp"
#include "kernels/formula/elementwise.hpp"
#include "kernels/formula/functions.hpp"
#include "kernels/formula/sum_order.hpp"
#include "kernels/threads/pace.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {
namespace {

using kernels::sum_block;
using kernels::sum_lanes;

template <class T>
T sum_of(const T* x, int64_t length, int64_t stride) {
  if constexpr (std::is_integral_v<T>) {
    T sum = 0;
    for (int64_t i = 0; i < length; ++i) sum = scalar::add(sum, x[i * stride]);
    return sum;
  } else if (length > sum_block) {
    int64_t left = sum_block;
    while (2 * left < length) left *= 2;
    return sum_of(x, left, stride) + sum_of(x + left * stride, length - left, stride);
  } else {
    T lanes[sum_lanes];
    std::fill_n(lanes, sum_lanes, -T{0});
    int64_t i = 0;
    for (; stride == 1 && i + sum_lanes <= length; i += sum_lanes) {
#pragma GCC unroll 16
      for (int lane = 0; lane < sum_lanes; ++lane) lanes[lane] += x[i + lane];
    }
    for (; i < length; i += sum_lanes) {
#pragma GCC unroll 16
      for (int lane = 0; lane < sum_lanes; ++lane) lanes[lane] += i + lane < length ? x[(i + lane) * stride] : -T{0};
    }
#pragma GCC unroll 4
    for (int half = sum_lanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
      for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
    }
    return length > 0 ? lanes[0] : 0;
  }
}

// The mean of integers lies among them, though their sum need not fit their type.
template <class T>
T mean_of(const T* x, int64_t length, int64_t stride) {
  if constexpr (std::is_integral_v<T>) {
    Int128 sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += x[i * stride];
    return static_cast<T>(sum / length);
  } else {
    return sum_of(x, length, stride) / static_cast<T>(length);
  }
}

template <class T>
T reduce_line(Isa isa, Reduction reduction, const T* x, int64_t length, int64_t stride) {
  if (reduction == Reduction::sum) return sum_of(x, length, stride);
  if (reduction == Reduction::mean) return mean_of(x, length, stride);
  const auto fold = [&](T result, auto combine) {
    if (stride != 1 || !std::is_integral_v<T>) {
      for (int64_t i = 0; i < length; ++i) result = combine(result, x[i * stride]);
    } else if constexpr (std::is_integral_v<T>) {
      kernels::run_widest(isa, [=, &result] { result = std::accumulate(x, x + length, result, combine); });
    }
    return result;
  };
  if (reduction == Reduction::product) return fold(1, scalar::multiply);
  return reduction == Reduction::max ? fold(least_value<T>(), scalar::maximum)
                                     : fold(greatest_value<T>(), scalar::minimum);
}

void divide(const kernels::Device& device, float* sums, int64_t count, int64_t length) {
  const auto divisor = static_cast<float>(length);
  const kernels::TileOperand operands[] = {{sums, 0, false}, {&divisor, 0, true}};
  device.kernels<kernels::ElementwiseKernels>().apply(kernels::Opcode::div, operands, {sums, 0, 1, count});
}

void reduce_floats(const kernels::Device& device, Reduction reduction, const float* x, const Lines& lines, float* y) {
  using kernels::Fold;
  const Fold fold = reduction == Reduction::max ? Fold::max : reduction == Reduction::min ? Fold::min : Fold::sum;
  kernels::fold_lines(device, fold, x, lines, y);
  if (reduction == Reduction::mean) divide(device, y, lines.count(), lines.length);
}

template <class T>
void raise_to(const kernels::Device& device, const T* x, int64_t count, double p, T* y) {
  if constexpr (std::is_integral_v<T>) {
    for (int64_t i = 0; i < count; ++i)
      y[i] = p == 2 ? scalar::multiply(x[i], x[i]) : x[i] > 0 ? x[i] : scalar::negate(x[i]);
  } else if (p == 1) {
    for (int64_t i = 0; i < count; ++i) y[i] = std::abs(x[i]);
  } else if (p == 2) {
    for (int64_t i = 0; i < count; ++i) y[i] = x[i] * x[i];
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = std::abs(x[i]);
    kernels::raise_to_power(device, y, count, p);
  }
}

}  // namespace

void reduce_lines(const ComputeContext& context, Reduction reduction, const Tensor& x, const Lines& lines, Tensor& y) {
  if (lines.count() == 0) return;
  if (x.type() == DataType::float32 && reduction != Reduction::product && lines.length > 0)
    return reduce_floats(device_of(context), reduction, x.data<float>(), lines, y.mutable_data<float>());
  require(reduction != Reduction::mean || lines.length > 0 || !is_integer(x.type()),
          "the mean of no integers is a division by zero");
  const bool is_bool = x.type() == DataType::boolean;
  dispatch(NumberTypes(), is_bool ? DataType::uint8 : x.type(), [&]<class T>() {
    context.parallel_for(lines.count(), 30 + lines.length, [&](int64_t begin, int64_t end) {
      const Isa isa = device_of(context).isa();
      const T* const values = x.data<T>();
      T* const results = y.mutable_data<T>();
      const Lines own = lines;
      for (int64_t line = begin; line < end; ++line) {
        const T result =
            reduce_line(isa, reduction, values + (own.length > 0 ? own.start(line) : 0), own.length, own.inner);
        results[line] = is_bool ? static_cast<T>(result != 0) : result;
      }
    });
  });
}

bool reduce_to_channels(const ComputeContext& context, Reduction reduction, const Tensor& x, const Shape& is_reduced,
                        Tensor& y) {
  if (x.type() != DataType::float32 || (reduction != Reduction::sum && reduction != Reduction::mean)) return false;
  const auto first = static_cast<size_t>(std::ranges::find(is_reduced, 0) - is_reduced.begin());
  const auto last =
      static_cast<size_t>(std::find(is_reduced.begin() + first, is_reduced.end(), 1) - is_reduced.begin());
  const Lines images = {x.shape().count(0, first), x.shape().count(first, last), x.shape().count(last, x.rank())};
  if (x.count() == 0 || images.outer == 1 || images.length == 1 || images.length != y.count() || images.inner < 64)
    return false;
  kernels::sum_channels(device_of(context), x.data<float>(), images, y.mutable_data<float>());
  if (reduction == Reduction::mean) divide(device_of(context), y.mutable_data<float>(), y.count(), images.count());
  return true;
}

void search_lines(const ComputeContext& context, kernels::Contest contest, const Tensor& x, const Lines& lines,
                  int64_t* y) {
  if (lines.count() == 0) return;
  if (x.type() == DataType::float32 && lines.length <= INT32_MAX)
    return kernels::search_lines(device_of(context), contest, x.data<float>(), lines, y);
  dispatch(NumberTypes(), x.type(), [&]<class T>() {
    context.parallel_for(lines.count(), 30 + 2 * lines.length, [&](int64_t begin, int64_t end) {
      kernels::Pace pace(device_of(context));
      for (int64_t line = begin; line < end; ++line) {
        const T* values = x.data<T>() + lines.start(line);
        T best = values[0];
        y[line] = 0;
        pace.for_each(1, lines.length, 4, [&](int64_t i) {
          if (!contest.overtakes(values[i * lines.inner], best)) return;
          best = values[i * lines.inner];
          y[line] = i;
        });
      }
    });
  });
}

Tensor absolute_powers(const ComputeContext& context, const Tensor& x, double p) {
  Tensor powers = context.allocate(x.type(), x.shape());
  dispatch(NumberTypes(), x.type(), [&]<class T>() {
    context.parallel_for(x.count(), p == 1 || p == 2 ? 1 : 60, [&](int64_t begin, int64_t end) {
      raise_to(device_of(context), x.data<T>() + begin, end - begin, p, powers.mutable_data<T>() + begin);
    });
  });
  return powers;
}

void take_roots(const ComputeContext& context, Tensor& sums, double p) {
  if (p == 1) return;
  dispatch(FloatTypes(), sums.type(), [&]<class T>() {
    T* y = sums.mutable_data<T>();
    context.parallel_for(sums.count(), p == 2 ? 4 : 60, [&](int64_t begin, int64_t end) {
      if (p != 2) return kernels::raise_to_power(device_of(context), y + begin, end - begin, 1 / p);
      for (int64_t i = begin; i < end; ++i) y[i] = std::sqrt(y[i]);
    });
  });
}

void norm_of_lines(const ComputeContext& context, const Tensor& x, const Lines& lines, double p, Tensor& y) {
  reduce_lines(context, Reduction::sum, absolute_powers(context, x, p), lines, y);
  take_roots(context, y, p);
}

}  // namespace isonnx::ops
