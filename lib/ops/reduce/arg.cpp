#include "lib/ops/reduce/arg.hpp"

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

class Arg : public Operator {
 public:
  explicit Arg(const Node& node) : params_(ArgParams::of(node)) {}

  void infer(InferContext& context) const override { infer_arg(params_, context); }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    const size_t axis = normalize_axis(params_.axis, x.rank());
    search_lines(context, contest_of(params_), x, lines_over(x.shape(), axis, axis + 1),
                 context.output().mutable_data<int64_t>());
  }

 private:
  ArgParams params_;
};

}  // namespace

void infer_arg(const ArgParams& params, InferContext& context) {
  require_type(context, 0, is_arithmetic_type);
  context.set_output(0, DataType::int64);
  if (!context.has_shapes()) return;
  Dims shape = context.shape(0);
  const size_t axis = normalize_axis(params.axis, shape.size());
  const Dim length = std::exchange(shape[axis], 1);
  if (const Dim results = product(shape); length == 0 && results.is_number())
    require(results == 0, "axis ", axis, " of ", context.shape(0), " is empty, so it has no index to give");
  if (!params.keepdims) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  context.set_output(0, DataType::int64, std::move(shape));
}

void define_arg(OperatorRegistry& registry) {
  registry.add<Arg>({.name = "ArgMax", .widens_halves = true, .range = bounds::of_count});
  registry.add<Arg>({.name = "ArgMin", .widens_halves = true, .range = bounds::of_count});
}

}  // namespace isonnx::ops

namespace isonnx {

ArgParams ArgParams::of(const Node& node) {
  return {.is_max = node.is("ArgMax"),
          .axis = node.get<int64_t>("axis", 0),
          .keepdims = node.get<int64_t>("keepdims", 1) != 0,
          .select_last_index = ops::attribute_since<int64_t>(node, 12, "select_last_index", 0) != 0};
}

}  // namespace isonnx
