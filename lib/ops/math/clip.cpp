#include "lib/ops/math/clip.hpp"

#include "kernels/quantized/convert.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/scalar_input.hpp"

namespace isonnx::ops {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::optional<double> known_bound(const Value* bound, double if_omitted) {
  if (!bound) return if_omitted;
  const Tensor* contents = bound->constant();
  if (!contents || contents->count() != 1 || !is_arithmetic_type(contents->type())) return std::nullopt;
  const double value = read_number(*contents);
  return is_integer(contents->type()) && std::abs(value) >= 0x1p53 ? std::nullopt : std::optional(value);
}

class Clip : public OperatorWithTraits {
 public:
  explicit Clip(const Node& node) {
    const ClipParams params = ClipParams::of(node);
    if (params.has_bound_inputs) return;
    require_valid(node.inputs().size() == 1, "the bounds are attributes before opset 11");
    low_ = static_cast<float>(params.low.value_or(low_));
    high_ = static_cast<float>(params.high.value_or(high_));
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_arithmetic_type);
    context.set_output(0, common_type(context), context.input(0).shape);
    for (const size_t bound : {1, 2}) require_scalar(context, bound);
  }

  void compute(ComputeContext& context) const override {
    dispatch(NumberTypes(), context.input(0).type(), [&]<class T>() {
      const T low = bound<T>(context, 1, low_);
      const T high = bound<T>(context, 2, high_);
      map_elements<T, T>(context, {&context.input(0)}, context.output(),
                         [=](T x) { return scalar::minimum(scalar::maximum(x, low), high); });
    });
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    const Term low = f.has_input(1) ? f.input(1) : f.constant(low_);
    const Term high = f.has_input(2) ? f.input(2) : f.constant(high_);
    return f(Opcode::clamp, f.input(0), low, high);
  }

  bool takes_scalar(size_t index) const override { return index > 0; }

 private:
  template <class T>
  static T bound(const ComputeContext& context, size_t input, float if_omitted) {
    if (context.has_input(input)) return *context.input(input).data<T>();
    if constexpr (std::is_integral_v<T>) {
      return kernels::saturate_to<T>(if_omitted);
    } else {
      return if_omitted;
    }
  }

  float low_ = -infinity;
  float high_ = infinity;
};

Range range_of_clip(const RangeQuery& q) {
  const ClipParams params = ClipParams::of(q.node);
  Range x = q.input();
  if (!params.has_bound_inputs)
    return bounds::float_result(q, bounds::minimum(bounds::maximum(x, bounds::point(params.low.value_or(0))),
                                                   bounds::point(params.high.value_or(0))));
  if (q.node.input(1)) x = bounds::maximum(x, q.input(1));
  if (q.node.input(2)) x = bounds::minimum(x, q.input(2));
  return x;
}

}  // namespace

ClipParams ClipParams::of(const Node& node) {
  if (node.opset >= 11) return {true, known_bound(node.input(1), -infinity), known_bound(node.input(2), infinity)};
  const float widest = node.opset >= 6 ? std::numeric_limits<float>::max() : infinity;
  return {false, node.get<float>("min", -widest), node.get<float>("max", widest)};
}

void define_clip(OperatorRegistry& registry) {
  registry.add<Clip>(
      {.name = "Clip", .inputs = {1, 3}, .widens_halves = true, .works_in_place = true, .range = range_of_clip});
}

}  // namespace isonnx::ops
