#include "lib/ops/ml/scores.hpp"

#include <cmath>
#include <numbers>

#include "kernels/formula/functions.hpp"
#include "lib/ops/base/block.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"

namespace isonnx::ops {
namespace {

template <class T>
void apply_in_place(const kernels::Device& device, Opcode opcode, std::span<T> values) {
  const Block<T> block{values.data(), 0};
  BlockArithmetic<T>{device.kernels<kernels::ElementwiseKernels>(), 1, std::ssize(values)}(block, opcode, block);
}

// With `keeps_zeros`, a score of nearly 0 counts as absent and gives 0.
template <class T>
void softmax_of_rows(const kernels::Device& device, std::span<T> values, size_t width, bool keeps_zeros) {
  for (size_t first = 0; first < values.size(); first += width) {
    const std::span<T> row = values.subspan(first, width);
    const auto is_absent = [&](T score) { return keeps_zeros && std::abs(score) <= T(1e-7); };
    T greatest = -std::numeric_limits<T>::infinity();
    for (const T score : row) greatest = is_absent(score) ? greatest : std::max(greatest, score);
    for (T& score : row) score = is_absent(score) ? -std::numeric_limits<T>::infinity() : score - greatest;
  }
  apply_in_place(device, Opcode::exp, values);
  for (size_t first = 0; first < values.size(); first += width) {
    const std::span<T> row = values.subspan(first, width);
    T total = 0;
    for (const T power : row) total += power;
    for (T& power : row) power = total == 0 ? 1 / static_cast<T>(width) : power / total;
  }
}

// By Winitzki's approximation of the inverse of erf, which is what other engines mean by PROBIT.
double probit(double probability) {
  constexpr double a = 0.147;
  const double x = 2 * probability - 1;
  const double logarithm = kernels::log((1 - x) * (1 + x));
  if (std::isinf(logarithm)) return std::copysign(logarithm, x);
  const double middle = 2 / (std::numbers::pi * a) + logarithm / 2;
  return std::copysign(std::numbers::sqrt2 * std::sqrt(std::sqrt(middle * middle - logarithm / a) - middle), x);
}

}  // namespace

void require_features(const InferContext& context, size_t input) {
  require_type(context, input, {DataType::float32, DataType::float64, DataType::int32, DataType::int64});
}

Dim infer_rows(const InferContext& context) {
  if (!context.has_shape(0)) return {};
  const Dims& shape = context.shape(0);
  require(shape.size() == 1 || shape.size() == 2, "the input must have rank 1 or 2, got shape ", shape);
  return shape.size() == 1 ? Dim(1) : shape[0];
}

Dim infer_rows(const InferContext& context, int64_t features) {
  Dim rows = infer_rows(context);
  if (context.has_shape(0))
    require(may_equal(context.shape(0).back(), features), "each row must have ", features, " features, got shape ",
            context.shape(0));
  return rows;
}

PostTransform read_post_transform(const Node& node) {
  return read_keyword<PostTransform>(node, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

void transform_scores(const ComputeContext& context, PostTransform transform, Tensor& scores) {
  if (transform == PostTransform::none || scores.count() == 0) return;
  const int64_t width = scores.shape()[1];
  dispatch(FloatTypes(), scores.type(), [&]<class T>() {
    const int64_t cost = (transform == PostTransform::probit ? 100 : 10) * width;
    context.parallel_for(scores.shape()[0], cost, [&](int64_t begin, int64_t end) {
      const std::span<T> rows(scores.mutable_data<T>() + begin * width, scores.mutable_data<T>() + end * width);
      if (transform == PostTransform::logistic) {
        apply_in_place(device_of(context), Opcode::sigmoid, rows);
      } else if (transform == PostTransform::probit) {
        for (T& score : rows) score = static_cast<T>(probit(score));
      } else {
        softmax_of_rows(device_of(context), rows, static_cast<size_t>(width), transform == PostTransform::softmax_zero);
      }
    });
  });
}

Classes::Classes(const Node& node, std::string_view integer_labels)
    : labels_(required_list_of(node, {integer_labels, "classlabels_strings"})), transform_(read_post_transform(node)) {
  require_valid(count() > 0, "a classifier needs at least one class label");
}

void Classes::infer(InferContext& context, const Dim& rows, int64_t scores) const {
  context.set_output(0, labels_.type(), Dims{rows});
  context.set_output(1, DataType::float32, Dims{rows, scores});
}

void Classes::finish_by_best(ComputeContext& context) const {
  Tensor winners = context.allocate(DataType::int64, context.output_shape(0));
  const float* scores = context.output(1).data<float>();
  for (int64_t row = 0; row < winners.count(); ++row, scores += count())
    winners.mutable_data<int64_t>()[row] = std::max_element(scores, scores + count()) - scores;
  finish(context, winners.values<int64_t>());
}

void Classes::finish_by_threshold(ComputeContext& context, float threshold) const {
  Tensor winners = context.allocate(DataType::int64, context.output_shape(0));
  const float* scores = context.output(1).data<float>();
  for (int64_t row = 0; row < winners.count(); ++row)
    winners.mutable_data<int64_t>()[row] = scores[2 * row + 1] > threshold ? 1 : 0;
  finish(context, winners.values<int64_t>());
}

void Classes::finish(ComputeContext& context, std::span<const int64_t> winners) const {
  pick_elements(labels_, winners, context.output(0));
  transform_scores(context, transform_, context.output(1));
}

void spread_over_two_classes(const Tensor& second, bool is_probability, Tensor& scores) {
  float* pair = scores.mutable_data<float>();
  for (const float score : second.values<float>()) {
    *pair++ = is_probability ? 1 - score : -score;
    *pair++ = score;
  }
}

}  // namespace isonnx::ops
