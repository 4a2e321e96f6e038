#include "lib/ops/ml/distances.hpp"

#include <cmath>

#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

// The distance from each row of one matrix to each row of another.
class CDist : public Operator {
 public:
  explicit CDist(const Node& node)
      : takes_root_(read_keyword<size_t>(node, "metric", {"sqeuclidean", "euclidean"}) == 1) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32, DataType::float64});
    require_rank(context, 0, 2);
    require_rank(context, 1, 2);
    if (context.has_shapes()) unify(context.shape(0)[1], context.shape(1)[1], "the inputs' features");
    const auto rows = [&](size_t input) { return context.has_shape(input) ? context.shape(input)[0] : Dim(); };
    context.set_output(0, common_type(context), Dims{rows(0), rows(1)});
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const int64_t points = output.shape()[1];
    const int64_t features = context.input(0).shape()[1];
    Tensor by_feature = context.allocate(output.type(), {features, points});
    dispatch(FloatTypes(), output.type(), [&]<class T>() {
      arrange_by_feature(context.input(1).data<T>(), points, features, by_feature.mutable_data<T>());
      context.parallel_for(output.shape()[0], points * (2 + features / 2), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const std::span<T> distances(output.mutable_data<T>() + row * points, static_cast<size_t>(points));
          squared_distances(context.input(0).data<T>() + row * features, by_feature.data<T>(), features, distances);
          if (takes_root_)
            for (T& distance : distances) distance = std::sqrt(distance);
        }
      });
    });
  }

 private:
  bool takes_root_;
};

}  // namespace

void define_distances(OperatorRegistry& registry) {
  registry.add<CDist>({.name = "CDist", .domain = "com.microsoft", .inputs = {2}});
}

}  // namespace isonnx::ops
