#include <array>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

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

void define_affine_grid(OperatorRegistry& registry) {
  registry.add<AffineGrid>({.name = "AffineGrid", .since = 20, .inputs = {2}, .widens_halves = true});
}

}  // namespace isonnx::ops
