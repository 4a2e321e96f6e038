#include <algorithm>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/lines.hpp"
#include "lib/ops/reduce/standardize.hpp"

namespace isonnx::ops {
namespace {

// LayerNormalization, and RMSNormalization, which does not center. Each step rounds as in the decomposed form that
// exporters write, so that the two give the same bits.
class LayerNormalization : public OperatorWithTraits {
 public:
  LayerNormalization(const Node& node, bool centers)
      : axis_(node.get<int64_t>("axis", -1)), epsilon_(node.get<float>("epsilon", 1e-5F)), centers_(centers) {
    // ONNX Runtime's tools write 0, to ask for no wider type than the input's. We never compute below float32.
    const auto stash = node.get<int64_t>("stash_type", 1);
    require_valid(stash == 0 || (is_data_type(stash) && is_real_type(static_cast<DataType>(stash))),
                  "attribute 'stash_type' must name a float type, got ", stash);
    if (stash != 0) stash_type_ = static_cast<DataType>(stash);
    gives_statistics_ = node.output(1) || node.output(2);
  }

  void infer(InferContext& context) const override {
    for (size_t i = 0; i < 3; ++i) require_type(context, i, is_real_type);
    context.set_output(0, centers_ ? common_type(context) : context.type(1), context.input(0).shape);
    for (size_t i = 1; i < 3; ++i) context.set_output(i, stash_type_);
    if (!context.has_shape(0)) return;
    const Dims& x = context.shape(0);
    Dims per_row = x;
    for (size_t axis = normalize_axis(axis_, x.size()); axis < x.size(); ++axis) per_row[axis] = 1;
    for (size_t i = 1; i < 3; ++i) {
      context.set_output(i, stash_type_, per_row);
      if (!context.has_shape(i)) continue;
      const Dims& given = context.shape(i);
      const auto fits = [](const Dim& own, const Dim& full) { return may_equal(own, 1) || may_equal(own, full); };
      require(given.size() <= x.size() && std::equal(given.rbegin(), given.rend(), x.rbegin(), fits), "input ", i,
              " of shape ", given, " does not broadcast to ", x);
    }
  }

  std::optional<Term> express(const FormulaContext& f) const override {
    const bool is_last_axis = f.rank() > 0 && (axis_ == -1 || axis_ == static_cast<int64_t>(f.rank()) - 1);
    if (!is_last_axis || gives_statistics_ || stash_type_ == DataType::float64) return std::nullopt;
    const Term scaled = f(Opcode::mul, standardized(f, f.input(0), epsilon_, centers_), f.input(1));
    return f.has_input(2) ? f(Opcode::add, scaled, f.input(2)) : scaled;
  }

  void compute(ComputeContext& context) const override {
    const Tensor& scale = context.input(1);
    const TensorMath f(context, scale.type());
    const Tensor normalized = converted(context, standardize(context), context.input(0).type());
    const Tensor scaled = f(Opcode::mul, converted(context, normalized, scale.type()), scale);
    context.set_output(0, context.has_input(2) ? f(Opcode::add, scaled, context.input(2)) : scaled);
  }

 private:
  // On whole tensors, in the wider of the input's type and the stash type. It also sets the outputs of statistics.
  Tensor standardize(ComputeContext& context) const {
    const Tensor& x = context.input(0);
    const TensorMath f(context, stash_type_ == DataType::float64 ? stash_type_ : x.type());
    const Lines lines = lines_over(x.shape(), normalize_axis(axis_, x.rank()), x.rank());
    const RowStatistics<Tensor> rows =
        statistics_of_rows(f, converted(context, x, f.type()).reshaped({lines.outer, lines.length}), centers_);
    const Tensor deviation = deviation_of(f, rows, epsilon_);
    const auto give = [&](size_t output, const Tensor& values) {
      context.set_output(
          output, converted(context, values, context.output_spec(output).type).reshaped(context.output_shape(output)));
    };
    if (context.has_output(1)) give(1, rows.mean);
    if (context.has_output(2)) give(2, f(Opcode::div, f.constant(1), deviation));
    return f(Opcode::div, rows.centered, deviation).reshaped(x.shape());
  }

  int64_t axis_;
  float epsilon_;
  bool centers_;
  DataType stash_type_ = DataType::float32;
  bool gives_statistics_ = false;
};

}  // namespace

void define_layer_normalization(OperatorRegistry& registry) {
  // It joined the standard at opset 17, but ONNX Runtime's optimizers write it at any.
  registry.add<LayerNormalization>(
      {.name = "LayerNormalization", .inputs = {2, 3}, .outputs = {1, 3}, .widens_halves = true}, true);
  registry.add<LayerNormalization>({.name = "RMSNormalization", .since = 23, .inputs = {2}, .widens_halves = true},
                                   false);
}

}  // namespace isonnx::ops
