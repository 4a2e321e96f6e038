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

  // From [-1, 1] to elements, in the grid's own type.
  template <class G>
  G unnormalized(G coordinate, G length) const {
    return align_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
  }

  // A NaN counts as far below the first element.
  template <class G>
  double position_of(G coordinate, int64_t size) const {
    const G position = unnormalized(coordinate, static_cast<G>(size));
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

  // The points of a block, as far as they are bilinear and need no padding. That is the usual case.
  struct Squares {
    /// The top left element; -1 for any other point.
    std::int32_t corners[points_per_block];
    float weights[4][points_per_block];
  };

  bool has_squares(const Tensor& x, const Tensor& grid) const {
    return filter_ == Filter::linear && x.rank() == 4 && x.type() == DataType::float32 &&
           grid.type() == DataType::float32 && x.shape().count(2, 4) <= 1 << 24;
  }

  void find_squares(const float* grid, int64_t count, const Shape& sizes, Squares& squares) const {
    const auto width = static_cast<std::int32_t>(sizes[1]);
    float positions[2][points_per_block];
    for (int axis = 0; axis < 2; ++axis) {
      const auto length = static_cast<float>(sizes[axis]);
      for (int64_t i = 0; i < count; ++i) positions[axis][i] = grid[2 * i + 1 - axis];
      for (int64_t i = 0; i < count; ++i) {
        const float position = unnormalized(positions[axis][i], length);
        positions[axis][i] = (position >= 0) & (position < length - 1) ? position : -1;
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      const auto top = static_cast<std::int32_t>(positions[0][i]);
      const auto left = static_cast<std::int32_t>(positions[1][i]);
      squares.corners[i] = (top * width + left) | (top | left) >> 31;
      // As `linear_weight`, for distances of at most 1.
      const double above = 1 - (double{positions[0][i]} - top);
      const double below = 1 - (top + 1 - double{positions[0][i]});
      const double before = 1 - (double{positions[1][i]} - left);
      const double after = 1 - (left + 1 - double{positions[1][i]});
      squares.weights[0][i] = static_cast<float>(above * before);
      squares.weights[1][i] = static_cast<float>(above * after);
      squares.weights[2][i] = static_cast<float>(below * before);
      squares.weights[3][i] = static_cast<float>(below * after);
    }
  }

  static void blend_squares(const float* plane, int64_t width, const Squares& squares, int64_t count, float* target) {
    for (int64_t i = 0; i < count; ++i) {
      if (squares.corners[i] < 0) continue;
      const float* const corner = plane + squares.corners[i];
      target[i] = 0.0F + squares.weights[0][i] * corner[0] + squares.weights[1][i] * corner[1] +
                  squares.weights[2][i] * corner[width] + squares.weights[3][i] * corner[width + 1];
    }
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
    const bool uses_squares = has_squares(x, grid);
    const int64_t cost = points_per_block * most_taps * (channels + 20);
    context.parallel_for(x.shape()[0] * blocks, cost, [&](int64_t begin, int64_t end) {
      const kernels::Scratch<Tap> taps(points_per_block * most_taps);
      std::array<int64_t, points_per_block> others{};
      std::array<int64_t, points_per_block> counts{};
      Squares squares{};
      for (int64_t block = begin; block < end; ++block) {
        const int64_t image = block / blocks;
        const int64_t first = block % blocks * points_per_block;
        const int64_t length = std::min(points_per_block, points - first);
        int64_t other_count = 0;
        // The baseline of x86-64 has no instruction for `floor`.
        kernels::run_widest(device_of(context).isa(), [&] {
          if (uses_squares) find_squares(grid.data<float>() + 2 * (image * points + first), length, sizes, squares);
          for (int64_t i = 0; i < length; ++i) {
            if (uses_squares && squares.corners[i] >= 0) continue;
            counts[other_count] = find_taps(grid, image * points + first + i, sizes, &taps[other_count * most_taps]);
            others[other_count++] = i;
          }
        });
        for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
          if (most_taps > 64) context.host().check_cancelled();
          T* target = y.mutable_data<T>() + plane * points + first;
          const T* source = x.data<T>() + plane * plane_size;
          if constexpr (std::same_as<T, float>) {
            if (uses_squares) blend_squares(source, sizes[1], squares, length, target);
          }
          for (int64_t i = 0; i < other_count; ++i) target[others[i]] = blend(source, &taps[i * most_taps], counts[i]);
        }
      }
    });
  }

  Filter filter_;
  Padding padding_;
  bool align_corners_;
};

}  // namespace

void define_grid_sample(OperatorRegistry& registry) {
  registry.add<GridSample>({.name = "GridSample", .since = 16, .inputs = {2}, .widens_halves = true});
}

}  // namespace isonnx::ops
