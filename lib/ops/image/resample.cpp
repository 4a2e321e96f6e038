#include "lib/ops/image/resample.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/movement/odometer.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/image/filters.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/tensor_math.hpp"

namespace isonnx::ops {
namespace {

using Filter = Sampling::Filter;
using Mapping = Sampling::Mapping;
using Rounding = Sampling::Rounding;

// Below this, float32 still tells quarters apart.
constexpr double float_position_limit = 0x1p21;

// Where output element `index` lies in the input.
double source_position(const Sampling& sampling, const ResizedAxis& axis, int64_t index) {
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  // A float32 scale such as 0.6 is not quite the ratio meant. Rounding the quotient keeps 3 / 0.6 on sample 5.
  const auto unscale = [&](double position) {
    const double quotient = position * axis.scale.denominator / axis.scale.numerator;
    const bool rounds = axis.has_float_scale && sampling.filter == Filter::nearest && quotient < float_position_limit;
    return rounds ? static_cast<float>(quotient) : quotient;
  };
  switch (sampling.mapping) {
    case Mapping::half_pixel: return unscale(x + 0.5) - 0.5;
    case Mapping::half_pixel_symmetric: return (input - unscale(output)) / 2 + unscale(x + 0.5) - 0.5;
    case Mapping::pytorch_half_pixel: return axis.output > 1 ? unscale(x + 0.5) - 0.5 : 0;
    case Mapping::align_corners: return axis.output > 1 ? x * (input - 1) / (output - 1) : 0;
    case Mapping::asymmetric: return unscale(x);
    case Mapping::tf_half_pixel_for_nn: return unscale(x + 0.5);
    case Mapping::tf_crop_and_resize: break;
  }
  if (axis.output == 1) return (axis.start + axis.end) / 2 * (input - 1);
  return axis.start * (input - 1) + x * (axis.end - axis.start) * (input - 1) / (output - 1);
}

bool is_inside(const ResizedAxis& axis, double position) {
  return position >= 0 && position <= static_cast<double>(axis.input - 1);
}

// The same, but 0 for an element that takes the extrapolation value, whose position may be anything.
double sampled_position(const Sampling& sampling, const ResizedAxis& axis, int64_t index) {
  const double position = source_position(sampling, axis, index);
  return sampling.mapping != Mapping::tf_crop_and_resize || is_inside(axis, position) ? position : 0;
}

int64_t nearest_index(const Sampling& sampling, const ResizedAxis& axis, int64_t index) {
  if (axis.is_identity()) return index;
  const double position = sampled_position(sampling, axis, index);
  const double below = std::floor(position);
  bool goes_up = false;
  switch (sampling.rounding) {
    case Rounding::round_prefer_floor: goes_up = position - below > 0.5; break;
    case Rounding::round_prefer_ceil: goes_up = position - below >= 0.5; break;
    case Rounding::floor: break;
    case Rounding::ceil: goes_up = position > below; break;
    case Rounding::by_direction: goes_up = position > below && axis.scale.value() < 1; break;
  }
  return std::clamp<int64_t>(static_cast<int64_t>(below) + goes_up, 0, axis.input - 1);
}

// Copies `count` blocks of `block` elements, which start at `offsets`.
template <class T>
void gather_blocks(const T* source, const int64_t* offsets, int64_t count, int64_t block, T* target) {
  if (block == 1) {
    for (int64_t i = 0; i < count; ++i) target[i] = source[offsets[i]];
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * block, source + offsets[i], block * sizeof(T));
  }
}

// A row runs along the last axis that changes. Where it has the source of the row before, it is a copy of that.
void copy_nearest(ComputeContext& context, const Sampling& sampling, std::span<const ResizedAxis> axes) {
  const Tensor& x = context.input(0);
  Tensor& y = context.output();
  const Shape& shape = y.shape();
  size_t last = 0;
  for (const ResizedAxis& axis : axes)
    if (!axis.is_identity()) last = std::max(last, axis.place);

  Shape table_starts = {0};
  for (size_t place = 0; place <= last; ++place) table_starts.push_back(table_starts.back() + shape[place]);
  Tensor tables = context.allocate(DataType::int64, {table_starts.back()});
  const auto offsets = [&](size_t place) { return tables.mutable_data<int64_t>() + table_starts[place]; };
  const Shape strides = x.shape().strides();
  for (const ResizedAxis& axis : axes)
    for (int64_t i = 0; axis.place <= last && i < axis.output; ++i)
      offsets(axis.place)[i] = nearest_index(sampling, axis, i) * strides[axis.place];

  const Shape rows = shape.slice(0, last);
  const int64_t block = strides[last];
  const int64_t row_size = shape[last] * block;
  dispatch_size(x.type(), [&]<class T>() {
    context.parallel_for(rows.count(), 20 + row_size / 4, [&](int64_t begin, int64_t end) {
      kernels::Odometer index(rows, begin);
      int64_t previous = -1;
      for (int64_t row = begin; row < end; ++row, index.advance()) {
        int64_t source = 0;
        for (size_t place = 0; place < last; ++place) source += offsets(place)[index[place]];
        T* target = y.mutable_data<T>() + row * row_size;
        if (source == std::exchange(previous, source)) {
          std::memcpy(target, target - row_size, row_size * sizeof(T));
        } else {
          gather_blocks(x.data<T>() + source, offsets(last), shape[last], block, target);
        }
      }
    });
  });
}

// For each output element along an axis, the input elements that it blends, and their weights.
struct Taps {
  int64_t count;
  Tensor indices;
  Tensor weights;
};

template <class T>
Taps make_taps(const ComputeContext& context, const Sampling& sampling, const ResizedAxis& axis) {
  const bool is_cubic = sampling.filter == Filter::cubic;
  const double shrink = sampling.antialias ? std::min(axis.scale.value(), 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((is_cubic ? 2 : 1) / shrink));
  const Shape shape = {axis.output, 2 * reach};
  Taps taps = {2 * reach, context.allocate(DataType::int64, shape), context.allocate(data_type_of<T>, shape)};
  kernels::Pace pace(device_of(context));
  for (int64_t i = 0; i < axis.output; ++i) {
    pace.spend(50 + 30 * taps.count);
    const double position = sampled_position(sampling, axis, i);
    const int64_t first = static_cast<int64_t>(std::floor(position)) - reach + 1;
    const auto weight = [&](int64_t index) {
      if (sampling.exclude_outside && (index < 0 || index >= axis.input)) return 0.0;
      const double distance = (static_cast<double>(index) - position) * shrink;
      return is_cubic ? cubic_weight(distance, sampling.cubic_slope) : linear_weight(distance);
    };
    double total = 0;
    if (sampling.antialias || sampling.exclude_outside)
      for (int64_t tap = 0; tap < taps.count; ++tap) total += weight(first + tap);
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      taps.indices.mutable_data<int64_t>()[i * taps.count + tap] = std::clamp<int64_t>(first + tap, 0, axis.input - 1);
      taps.weights.mutable_data<T>()[i * taps.count + tap] =
          static_cast<T>(weight(first + tap) / (total == 0 ? 1 : total));
    }
  }
  return taps;
}

// Some lines along the axis, which share the reading of their taps: the channels of a row of pixels, or several rows of
// the last axis. `rows` has their numbers.
template <int lines, bool are_channels, class T>
void blend_elements(const T* source, const int64_t* rows, const Taps& taps, const ResizedAxis& axis,
                    T* __restrict target) {
  constexpr int step = are_channels ? lines : 1;
  const auto* index = taps.indices.data<int64_t>();
  const T* weight = taps.weights.data<T>();
  const T* sources[lines];
  T* targets[lines];
  _Pragma("GCC unroll 4") for (int r = 0; r < lines; ++r) {
    sources[r] = source + (are_channels ? rows[0] * axis.input * lines + r : rows[r] * axis.input);
    targets[r] = target + (are_channels ? rows[0] * axis.output * lines + r : rows[r] * axis.output);
  }
  for (int64_t i = 0; i < axis.output; ++i, index += taps.count, weight += taps.count) {
    const auto term = [&](int line, int64_t tap) { return weight[tap] * sources[line][index[tap] * step]; };
    T sums[lines];
    _Pragma("GCC unroll 4") for (int r = 0; r < lines; ++r) sums[r] = term(r, 0) + term(r, 1);
    for (int64_t tap = 2; tap < taps.count; ++tap)
      _Pragma("GCC unroll 4") for (int r = 0; r < lines; ++r) sums[r] += term(r, tap);
    _Pragma("GCC unroll 4") for (int r = 0; r < lines; ++r) targets[r][i * step] = sums[r];
  }
}

// Output `position` along another axis: `length` elements that share their taps, of which there is an even number.
template <class T>
void blend_rows(const T* source, const Taps& taps, int64_t position, int64_t length, T* __restrict target) {
  const int64_t* index = taps.indices.data<int64_t>() + position * taps.count;
  const T* weight = taps.weights.data<T>() + position * taps.count;
  for (int64_t tap = 0; tap < taps.count; tap += 2) {
    const T* a = source + index[tap] * length;
    const T* b = source + index[tap + 1] * length;
    const T a_weight = weight[tap];
    const T b_weight = weight[tap + 1];
    if (tap == 0) {
      for (int64_t i = 0; i < length; ++i) target[i] = a_weight * a[i] + b_weight * b[i];
    } else {
      for (int64_t i = 0; i < length; ++i) target[i] = (target[i] + a_weight * a[i]) + b_weight * b[i];
    }
  }
}

// Which elements along an axis any tap reads.
std::vector<bool> elements_read(const Taps& taps, const ResizedAxis& axis) {
  std::vector<bool> is_read(static_cast<size_t>(axis.input));
  for (const int64_t index : taps.indices.values<int64_t>()) is_read[static_cast<size_t>(index)] = true;
  return is_read;
}

// Unless `is_read` is empty, it tells for the axis before this one which rows are wanted. Others may stay unwritten.
template <class T>
void interpolate_axis(const ComputeContext& context, const Taps& taps, const ResizedAxis& axis,
                      const std::vector<bool>& is_read, const Tensor& x, Tensor& y) {
  const int64_t outer = x.shape().count(0, axis.place);
  const int64_t inner = x.shape().count(axis.place + 1, x.rank());
  const T* source = x.data<T>();
  T* target = y.mutable_data<T>();
  if (inner <= 4) {
    const auto blend = inner == 1   ? blend_elements<4, false, T>
                       : inner == 2 ? blend_elements<2, true, T>
                       : inner == 3 ? blend_elements<3, true, T>
                                    : blend_elements<4, true, T>;
    context.parallel_for(outer, axis.output * taps.count * inner, [&](int64_t begin, int64_t end) {
      int64_t rows[4];
      int count = 0;
      for (int64_t row = begin; row < end; ++row) {
        if (!is_read.empty() && !is_read[static_cast<size_t>(row) % is_read.size()]) continue;
        rows[count++] = row;
        if (inner == 1 && count < 4) continue;
        blend(source, rows, taps, axis, target);
        count = 0;
      }
      for (int i = 0; i < count; ++i) blend_elements<1, false>(source, rows + i, taps, axis, target);
    });
    return;
  }
  context.parallel_for(outer * axis.output, 20 + inner * taps.count / 4, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      blend_rows(source + row / axis.output * axis.input * inner, taps, row % axis.output, inner, target + row * inner);
  });
}

// One axis at a time, the last first: its element-wise gathers then run before an enlarged image has grown.
void interpolate(const ComputeContext& context, const Sampling& sampling, std::span<const ResizedAxis> axes, Tensor x,
                 Tensor& y) {
  while (axes.front().is_identity()) axes = axes.subspan(1);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->is_identity()) continue;
    Shape shape = x.shape();
    shape[axis->place] = axis->output;
    Tensor next = &*axis == &axes.front() ? y : context.allocate(x.type(), shape);
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      const auto before = std::next(axis);
      const bool skips_rows =
          before != axes.rend() && before->place + 1 == axis->place && before->output < before->input / 2;
      interpolate_axis<T>(
          context, make_taps<T>(context, sampling, *axis), *axis,
          skips_rows ? elements_read(make_taps<T>(context, sampling, *before), *before) : std::vector<bool>(), x, next);
    });
    x = std::move(next);
  }
}

void interpolate_integers(ComputeContext& context, const Sampling& sampling, std::span<const ResizedAxis> axes) {
  const Tensor& x = context.input(0);
  Tensor wide = context.allocate(DataType::float64, context.output_shape());
  interpolate(context, sampling, axes, converted(context, x, DataType::float64), wide);
  convert_elements(context, TensorMath(context, wide.type())(Opcode::round, wide), context.output());
}

// Overwrites the elements whose position lies outside the input on any axis.
void extrapolate(ComputeContext& context, const Sampling& sampling, std::span<const ResizedAxis> axes) {
  Tensor& y = context.output();
  const bool has_numbers = is_floating(y.type()) || is_integer(y.type()) || y.type() == DataType::boolean;
  const Tensor value = has_numbers ? converted(context, Tensor::scalar(sampling.extrapolation_value), y.type())
                                   : Tensor::zeros(y.type(), {});
  dispatch_size(y.type(), [&]<class T>() {
    for (const ResizedAxis& axis : axes) {
      const int64_t outer = y.shape().count(0, axis.place);
      const int64_t inner = y.shape().count(axis.place + 1, y.rank());
      for (int64_t i = 0; i < axis.output; ++i) {
        if (is_inside(axis, source_position(sampling, axis, i))) continue;
        for (int64_t row = 0; row < outer; ++row)
          std::fill_n(y.mutable_data<T>() + (row * axis.output + i) * inner, inner, *value.data<T>());
      }
    }
  });
}

}  // namespace

void resample(ComputeContext& context, const Sampling& sampling, std::span<const ResizedAxis> axes) {
  if (std::ranges::all_of(axes, &ResizedAxis::is_identity)) return context.set_output(0, context.input(0));
  if (sampling.filter == Filter::nearest) {
    copy_nearest(context, sampling, axes);
  } else if (is_integer(context.input(0).type())) {
    interpolate_integers(context, sampling, axes);
  } else {
    interpolate(context, sampling, axes, context.input(0), context.output());
  }
  if (sampling.mapping == Mapping::tf_crop_and_resize) extrapolate(context, sampling, axes);
}

}  // namespace isonnx::ops
