#include "passes/sample_levels.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;

// From one value for each sample to one for each position along axis 0 of `x`, where a sample has several.
class SampleRepeater {
 public:
  SampleRepeater(Value* x, Value* unmerged, Rewriter& rewriter) : rewriter_(rewriter) {
    Value* rows = sizes_of(x, 0, 1, rewriter);
    Value* samples = sizes_of(unmerged, 0, 1, rewriter);
    Value* is_empty = rewriter.op("Equal", {samples, list({0})});
    Value* rows_per_sample = rewriter.op("Div", {rows, rewriter.op("Where", {is_empty, list({1}), samples})});
    table_shape_ = rewriter.op("Concat", {samples, rows_per_sample}, {{"axis", 0}});
    result_shape_.assign(rewriter.facts(x).rank().value_or(1), 1);
    result_shape_[0] = -1;
  }

  Value* operator()(Value* per_sample) const {
    Value* table = rewriter_.op("Expand", {rewriter_.op("Flatten", {per_sample}), table_shape_});
    return rewriter_.op("Reshape", {table, list(result_shape_)});
  }

 private:
  Value* list(const Attribute::Ints& values) const { return rewriter_.constant(Tensor::of(values)); }

  Rewriter& rewriter_;
  Value* table_shape_;
  Attribute::Ints result_shape_;
};

}  // namespace

Value* reduce_over(const std::string& op_type, Value* x, const Attribute::Ints& axes, Rewriter& rewriter) {
  if (rewriter.opset() < (op_type == "ReduceSum" ? 13 : 18)) return rewriter.op(op_type, {x}, {{"axes", axes}});
  return rewriter.op(op_type, {x, rewriter.constant(Tensor::of(axes))});
}

Value* sizes_of(Value* x, int64_t first, int64_t last, Rewriter& rewriter) {
  const auto bound = [&](int64_t axis) { return rewriter.constant(Tensor::of<int64_t>({axis})); };
  return rewriter.op("Slice", {rewriter.op("Shape", {x}), bound(first), bound(last)});
}

// Each step has the rounding, and the treatment of NaN, that DynamicQuantizeLinear has.
SampleLevels quantize_each_sample(Value* x, SampleAxis samples, Rewriter& rewriter) {
  const auto op = [&](const char* op_type, const std::vector<Value*>& inputs) { return rewriter.op(op_type, inputs); };
  Value* zero = rewriter.constant(Tensor::scalar(0.0F));
  Value* top = rewriter.constant(Tensor::scalar(255.0F));
  const auto without_nan = [&](Value* value) { return op("Where", {op("IsNaN", {value}), zero, value}); };

  Value* source = samples.is_merged ? x->producer()->input(0) : x;
  Attribute::Ints axes;
  for (std::size_t axis = 0; axis < rewriter.facts(source).rank(); ++axis)
    if (axis != samples.axis) axes.push_back(static_cast<int64_t>(axis));
  Value* numbers = without_nan(source);
  Value* low = op("Min", {reduce_over("ReduceMin", numbers, axes, rewriter), zero});
  Value* high = op("Max", {reduce_over("ReduceMax", numbers, axes, rewriter), zero});

  Value* step = op("Div", {op("Sub", {high, low}), top});
  Value* scales = op("Where", {op("Equal", {low, high}), rewriter.constant(Tensor::scalar(1.0F)), step});
  Value* zero_points = op("Min", {without_nan(op("Round", {op("Div", {op("Abs", {low}), scales})})), top});
  if (samples.is_merged) {
    const SampleRepeater repeat(x, source, rewriter);
    scales = repeat(scales);
    zero_points = repeat(zero_points);
  }
  Value* levels = op("Clip", {op("Add", {op("Round", {op("Div", {x, scales})}), zero_points}), zero, top});
  return {rewriter.op("Cast", {levels}, {{"to", DataType::uint8}}), scales, zero_points};
}

}  // namespace isonnx::passes
