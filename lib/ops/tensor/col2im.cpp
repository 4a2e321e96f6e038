#include <algorithm>

#include "kernels/movement/odometer.hpp"
#include "kernels/movement/strided_copy.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

// Where the blocks of one image lie.
struct Blocks {
  Shape image;
  Shape taps;
  Shape strides;
  Shape dilations;
  Shape pads;
  /// How many blocks fit along each axis.
  Shape grid{};

  // Calls `body(first, place, count)` for each run of `count` column values from number `first` on that go into one
  // row of the image: to `place`, and from there a stride apart. Taps come in row-major order.
  void for_each_run(FunctionRef<void(int64_t, int64_t, int64_t)> body) const {
    const size_t last = image.size() - 1;
    const Shape grid_rows = grid.slice(0, last);
    const int64_t row_count = grid_rows.count();
    const int64_t tap_count = taps.count();
    kernels::Odometer tap(taps, 0);
    for (int64_t t = 0; t < tap_count; ++t, tap.advance()) {
      const int64_t shift = tap[last] * dilations[last] - pads[last];
      const int64_t begin = shift >= 0 ? 0 : (-shift - 1) / strides[last] + 1;
      const int64_t room = image[last] - 1 - shift;
      const int64_t end = room < 0 ? 0 : std::min(grid[last], room / strides[last] + 1);
      kernels::Odometer row(grid_rows, 0);
      for (int64_t r = 0; r < row_count && begin < end; ++r, row.advance()) {
        int64_t place = 0;
        size_t axis = 0;
        for (; axis < last; ++axis) {
          const int64_t position = row[axis] * strides[axis] + tap[axis] * dilations[axis] - pads[axis];
          if (position < 0 || position >= image[axis]) break;
          place = (place + position) * image[axis + 1];
        }
        if (axis == last)
          body((t * row_count + r) * grid[last] + begin, place + (begin * strides[last] + shift), end - begin);
      }
    }
  }
};

class Col2Im : public Operator {
 public:
  explicit Col2Im(const Node& node)
      : strides_(read_list(node, "strides", 1)),
        dilations_(read_list(node, "dilations", 1)),
        pads_(read_list(node, "pads", 0)) {}

  void infer(InferContext& context) const override {
    context.set_output(0, context.type(0));
    require_rank(context, 0, 3);
    const std::optional<Dims> image = size_list(context, 1);
    const std::optional<Dims> taps = size_list(context, 2);
    if (!image || !taps) return;
    require(!image->empty() && image->size() == taps->size(), "the image shape ", *image, " and the block shape ",
            *taps, " must have the same axes");
    require_sizes(*image, "the image shape");
    for (const Dim& size : *taps)
      require(!size.is_number() || size.number() > 0, "the block shape must be positive, got ", *taps);
    const Dims input = context.input(0).shape.value_or(Dims(3));
    const Dim channels = floor_div(input[1], product(*taps));
    require(may_equal(channels * product(*taps), input[1]), "the size ", input[1], " is no multiple of the block ",
            *taps);
    const std::optional<Shape> fixed_image = to_shape(*image);
    const std::optional<Shape> fixed_taps = to_shape(*taps);
    if (fixed_image && fixed_taps)
      unify(blocks_of(*fixed_image, *fixed_taps).grid.count(), input[2], "the blocks that fit and those given");
    Dims output = {input[0], channels};
    output.insert(output.end(), image->begin(), image->end());
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output();
    kernels::fill(device_of(context), nullptr, output.mutable_bytes(), element_size(output.type()), output.count());
    if (input.count() == 0 || output.count() == 0) return;
    const Blocks blocks = blocks_of(read_ints(context.input(1)), read_ints(context.input(2)));
    const int64_t images = output.shape().count(0, 2);
    const int64_t values = input.count() / images;
    const int64_t pixels = output.count() / images;
    const int64_t stride = blocks.strides.back();
    dispatch(NumberTypes(), input.type(), [&]<class T>() {
      context.parallel_for(images, 2 * values, [&](int64_t begin, int64_t end) {
        kernels::Pace pace(device_of(context));
        // Images share the work of finding the runs, as many as stay in the cache.
        const int64_t group = std::clamp<int64_t>((32 << 10) / pixels, 1, 32);
        for (int64_t image = begin; image < end; image += group) {
          blocks.for_each_run([&](int64_t first, int64_t place, int64_t count) {
            pace.spend(20 + group * 2 * count);
            const T* from = input.data<T>() + image * values + first;
            T* to = output.mutable_data<T>() + image * pixels + place;
            kernels::run_widest(device_of(context).isa(), [=, left = std::min(group, end - image)]() mutable {
              for (; left > 0; --left, from += values, to += pixels) {
                if (stride == 1) map_dense(to, count, scalar::add, static_cast<const T*>(to), from);
                for (int64_t j = 0; stride > 1 && j < count; ++j) to[j * stride] = scalar::add(to[j * stride], from[j]);
              }
            });
          });
        }
      });
    });
  }

 private:
  static Shape read_list(const Node& node, std::string_view attribute, int64_t least) {
    Shape list = node.get<Attribute::Ints>(attribute, {});
    for (const int64_t each : list)
      require_valid(each >= least, attribute, " must be at least ", least, ", got ", list);
    return list;
  }

  Blocks blocks_of(const Shape& image, const Shape& taps) const {
    const size_t rank = image.size();
    const auto complete = [&](const Shape& list, size_t length, int64_t fallback) {
      require(list.empty() || list.size() == length, "the attribute ", list, " does not fit ", rank, " axes");
      return list.empty() ? Shape::filled(length, fallback) : list;
    };
    Blocks blocks{image, taps, complete(strides_, rank, 1), complete(dilations_, rank, 1),
                  complete(pads_, 2 * rank, 0)};
    for (size_t axis = 0; axis < rank; ++axis) {
      const Dim padded = Dim(image[axis]) + blocks.pads[axis] + blocks.pads[axis + rank];
      const Dim room = padded - Dim(taps[axis] - 1) * blocks.dilations[axis] - 1;
      blocks.grid.push_back(room.number() < 0 ? 0 : room.number() / blocks.strides[axis] + 1);
    }
    return blocks;
  }

  Shape strides_;
  Shape dilations_;
  Shape pads_;
};

}  // namespace

void define_col2im(OperatorRegistry& registry) {
  registry.add<Col2Im>({.name = "Col2Im", .since = 18, .inputs = {3}, .widens_halves = true});
}

}  // namespace isonnx::ops
