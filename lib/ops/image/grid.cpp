// GridSample, and AffineGrid, which makes grids for it.

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/device.hpp"
#include "kernels/memory/scratch.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/image/filters.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

class GridSample : public Operator {
 public:
  explicit GridSample(const Node& node)
      : filter_(node.opset < 20 ? read_keyword<Filter>(node, "mode", {"bilinear", "nearest", "bicubic"})
                                : read_keyword<Filter>(node, "mode", {"linear", "nearest", "cubic"})),
        padding_(read_keyword<Padding>(node, "padding_mode", {"zeros", "border", "reflection"})),
        align_corners_(node.get<int64_t>("align_corners", 0) != 0) {}

  void infer(InferContext& context) const override {
    if (filter_ != Filter::nearest) require_type(context, 0, is_arithmetic_type);
    require_type(context, 1, is_floating);
    context.set_output(0, context.type(0));
    if (!context.has_shapes()) return;
    const Dims& x = context.shape(0);
    const Dims& grid = context.shape(1);
    require(x.size() >= 3, "the input needs a spatial axis, got shape ", x);
    if (x.size() - 2 > most_axes) fail(ErrorCode::unsupported, "at most ", most_axes, " axes are sampled, got ", x);
    require_rank(context, 1, x.size());
    unify(grid.back(), x.size() - 2, "the grid's last dimension and the number of spatial axes");
    Dims output = {unify(x[0], grid[0], "the batch sizes of input and grid"), x[1]};
    output.insert(output.end(), grid.begin() + 1, grid.end() - 1);
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (context.output_shape().count() == 0) return static_cast<void>(context.output());
    require(x.count() > 0, "cannot sample the empty ", x);
    if (filter_ == Filter::nearest) {
      dispatch_size(x.type(), [&]<class T>() { sample<T>(context, x, context.output()); });
    } else if (is_integer(x.type())) {
      Tensor wide = context.allocate(DataType::float64, context.output_shape());
      sample<double>(context, converted(context, x, DataType::float64), wide);
      convert_elements(context, wide, context.output());
    } else {
      dispatch(FloatTypes(), x.type(), [&]<class T>() { sample<T>(context, x, context.output()); });
    }
  }

 private:
  enum class Filter { linear, nearest, cubic };
  enum class Padding { zeros, border, reflection };

  struct Tap {
    int64_t offset;
    double weight;
  };

  // The taps of a point multiply with each axis.
  static constexpr size_t most_axes = 6;
  // So many points' taps are worked out at a time, and serve all channels.
  static constexpr int64_t points_per_block = 64;

  int taps_per_axis() const { return filter_ == Filter::nearest ? 1 : filter_ == Filter::linear ? 2 : 4; }

  // From [-1, 1] to elements, in the grid's own type. A NaN counts as far below the first element.
  template <class G>
  double position_of(G coordinate, int64_t size) const {
    const auto length = static_cast<G>(size);
    const G position = align_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    return position > -0x1p50 ? std::min(double{position}, 0x1p50) : -0x1p50;
  }

  // The element that stands for `index`, or -1 for a zero.
  int64_t padded_index(int64_t index, int64_t size) const {
    if (index >= 0 && index < size) return index;
    if (padding_ == Padding::zeros) return -1;
    if (padding_ == Padding::border || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = 2 * (align_corners_ ? size - 1 : size);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (align_corners_ ? 0 : 1);
  }

  // Replaces each of `count` taps by its taps along one more axis, and returns their number.
  int64_t extend_taps(Tap* taps, int64_t count, double position, int64_t size) const {
    const int64_t first = filter_ == Filter::nearest
                              ? static_cast<int64_t>(std::nearbyint(position))
                              : static_cast<int64_t>(std::floor(position)) + 1 - taps_per_axis() / 2;
    std::array<Tap, 4> along{};
    int64_t found = 0;
    for (int64_t index = first; index < first + taps_per_axis(); ++index) {
      const double distance = static_cast<double>(index) - position;
      const double weight = filter_ == Filter::cubic ? cubic_weight(distance, -0.75) : linear_weight(distance);
      if (const int64_t element = padded_index(index, size); element >= 0) along[found++] = {element, weight};
    }
    for (int64_t i = count; i-- > 0;) {
      const Tap outer = taps[i];
      for (int64_t j = 0; j < found; ++j)
        taps[i * found + j] = {outer.offset * size + along[j].offset, outer.weight * along[j].weight};
    }
    return count * found;
  }

  // The taps of one point of the grid, in row-major order. A grid lists the axes from the last to the first.
  int64_t find_taps(const Tensor& grid, int64_t point, const Shape& sizes, Tap* taps) const {
    if (filter_ == Filter::linear && sizes.size() == 2 && grid.type() == DataType::float32) {
      const double y = position_of(grid.data<float>()[2 * point + 1], sizes[0]);
      const double x = position_of(grid.data<float>()[2 * point], sizes[1]);
      if (y >= 0 && y < static_cast<double>(sizes[0] - 1) && x >= 0 &&
          x < static_cast<double>(sizes[1] - 1)) {  // no padding
        const auto top = static_cast<int64_t>(y);
        const auto left = static_cast<int64_t>(x);
        const auto tap = [&](int64_t row, int64_t column) {
          return Tap{row * sizes[1] + column,
                     linear_weight(static_cast<double>(row) - y) * linear_weight(static_cast<double>(column) - x)};
        };
        std::ranges::copy(std::array{tap(top, left), tap(top, left + 1), tap(top + 1, left), tap(top + 1, left + 1)},
                          taps);
        return 4;
      }
    }
    int64_t count = 1;
    taps[0] = {0, 1};
    int64_t at = (point + 1) * std::ssize(sizes);
    for (const int64_t size : sizes) {
      --at;
      const double position = grid.type() == DataType::float32 ? position_of(grid.data<float>()[at], size)
                                                               : position_of(grid.data<double>()[at], size);
      count = extend_taps(taps, count, position, size);
    }
    return count;
  }

  // The baseline of x86-64 has no instruction for `floor`.
  void find_all_taps(Isa isa, const Tensor& grid, int64_t first, std::span<int64_t> counts, const Shape& sizes,
                     Tap* taps, int64_t most_taps) const {
    kernels::run_widest(isa, [&] {
      for (int64_t i = 0; int64_t& count : counts) {
        count = find_taps(grid, first + i, sizes, taps + i * most_taps);
        ++i;
      }
    });
  }

  // Nearest sampling moves elements as plain bits, and so never has a floating-point `T`.
  template <class T>
  static T blend(const T* plane, const Tap* taps, int64_t count) {
    if constexpr (std::floating_point<T>) {
      T sum = 0;
      for (int64_t i = 0; i < count; ++i) sum += static_cast<T>(taps[i].weight) * plane[taps[i].offset];
      return sum;
    } else {
      return count > 0 ? plane[taps->offset] : T{};
    }
  }

  template <class T>
  void sample(const ComputeContext& context, const Tensor& x, Tensor& y) const {
    const Tensor& grid = context.input(1);
    if (grid.type() != DataType::float32 && grid.type() != DataType::float64) reject_type(grid.type());
    const Shape sizes = x.shape().slice(2, x.rank());
    const int64_t plane_size = sizes.count();
    const int64_t channels = x.shape()[1];
    const int64_t points = y.shape().count(2, y.rank());
    const int64_t blocks = kernels::divide_up(points, points_per_block);
    const int64_t most_taps = Shape::filled(sizes.size(), taps_per_axis()).count();
    const int64_t cost = points_per_block * most_taps * (channels + 20);
    context.parallel_for(x.shape()[0] * blocks, cost, [&](int64_t begin, int64_t end) {
      const kernels::Scratch<Tap> taps(points_per_block * most_taps);
      std::array<int64_t, points_per_block> counts{};
      for (int64_t block = begin; block < end; ++block) {
        const int64_t image = block / blocks;
        const int64_t first = block % blocks * points_per_block;
        const int64_t length = std::min(points_per_block, points - first);
        find_all_taps(device_of(context).isa(), grid, image * points + first,
                      {counts.data(), static_cast<size_t>(length)}, sizes, taps.data(), most_taps);
        for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
          if (most_taps > 64) context.host().check_cancelled();
          T* target = y.mutable_data<T>() + plane * points + first;
          const T* source = x.data<T>() + plane * plane_size;
          for (int64_t i = 0; i < length; ++i) {
            const Tap* own = &taps[i * most_taps];
            target[i] =
                counts[i] == 4 ? blend(source, own, 4) : blend(source, own, counts[i]);  // unrolled for bilinear
          }
        }
      }
    });
  }

  Filter filter_;
  Padding padding_;
  bool align_corners_;
};

class AffineGrid : public Operator {
 public:
  explicit AffineGrid(const Node& node) : align_corners_(node.get<int64_t>("align_corners", 0) != 0) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_type(context, 1, {DataType::int64});
    require_rank(context, 0, 3);
    context.set_output(0, context.type(0));
    const std::optional<Dims> size = context.elements(1);
    if (!size) return;
    require(size->size() == 4 || size->size() == 5, "size must have 4 or 5 elements, got ", *size);
    const size_t axes = size->size() - 2;
    Dims output = {size->front()};
    output.insert(output.end(), size->begin() + 2, size->end());
    output.emplace_back(axes);
    if (context.has_shape(0)) {
      const Dims& theta = context.shape(0);
      require(may_equal(theta[1], axes) && may_equal(theta[2], axes + 1), "theta must hold matrices of ", axes, " by ",
              axes + 1, ", got shape ", theta);
      output[0] = unify(theta[0], output[0], "the batch sizes of theta and size");
    }
    for (const Dim& dim : output) require(!dim.is_number() || dim.number() >= 0, "the size ", *size, " is negative");
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    dispatch(FloatTypes(), context.input(0).type(), [&]<class T>() { transform<T>(context); });
  }

 private:
  double coordinate(int64_t index, int64_t size) const {
    if (align_corners_) return size > 1 ? static_cast<double>(2 * index) / static_cast<double>(size - 1) - 1 : -1;
    return static_cast<double>(2 * index + 1) / static_cast<double>(size) - 1;
  }

  template <class T>
  void transform(ComputeContext& context) const {
    const Shape& shape = context.output_shape();
    const int64_t axes = shape.back();
    T* grid = context.output().mutable_data<T>();
    context.parallel_for(shape.count() / axes, 80, [&](int64_t begin, int64_t end) {
      for (int64_t point = begin; point < end; ++point) {
        std::array<double, 4> position = {1, 1, 1, 1};
        int64_t rest = point;
        for (int64_t i = 0; i < axes; rest /= shape[axes - i], ++i)
          position[i] = coordinate(rest % shape[axes - i], shape[axes - i]);
        const T* theta = context.input(0).data<T>() + rest * axes * (axes + 1);
        for (int64_t row = 0; row < axes; ++row) {
          double sum = 0;
          for (int64_t i = 0; i <= axes; ++i) sum += *theta++ * position[i];
          grid[point * axes + row] = static_cast<T>(sum);
        }
      }
    });
  }

  bool align_corners_;
};

}  // namespace

void define_grid(OperatorRegistry& registry) {
  registry.add<GridSample>({.name = "GridSample", .since = 16, .inputs = {2}, .widens_halves = true});
  registry.add<AffineGrid>({.name = "AffineGrid", .since = 20, .inputs = {2}, .widens_halves = true});
}

}  // namespace isonnx::ops
