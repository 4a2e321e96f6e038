#include <cmath>
#include <isonnx/evaluation.hpp>

#include "lib/verify/aim/goals.hpp"

namespace isonnx::verification {
namespace {

using std::int64_t;

template <class Note>
void note_contests(const Tensor& scores, int64_t axis, const Note& note) {
  if (axis < 0) axis += std::ssize(scores.shape());
  if (axis < 0 || axis >= std::ssize(scores.shape())) return;
  const int64_t length = scores.shape()[static_cast<std::size_t>(axis)];
  const int64_t stride = scores.shape().strides()[static_cast<std::size_t>(axis)];
  const auto at = [&](int64_t i) { return scores.data<double>()[i * stride]; };
  if (length < 2) return;
  int64_t first = at(1) > at(0);
  int64_t second = 1 - first;
  for (int64_t i = 2; i < length; ++i)
    if (at(i) > at(second)) second = at(i) > at(first) ? std::exchange(first, i) : i;
  note(at(std::min(first, second)) - at(std::max(first, second)));
}

}  // namespace

void Reading::add(const Goal& goal, const ComputeContext& context) {
  const auto note = [this](double distance) {
    low = std::min(low, distance);  // these pass over a NaN
    high = std::max(high, distance);
    has_zero |= distance == 0;
  };
  if (!goal.value) return note(1);
  for (std::size_t i = 0; i < context.input_count(); ++i)
    if (!context.datum(i).is_tensor() || !is_ordinary_number(context.input(i).type()) || context.input(i).count() == 0)
      return;
  const Tensor own = converted(context.input(0), DataType::float64);
  if (goal.contest_axis) return note_contests(own, *goal.contest_axis, note);
  const std::span<const double> values = own.values<double>();
  if (goal.other) {
    const Tensor others = converted(context.input(1), DataType::float64);
    for (int64_t i = 0; i < std::max(own.count(), others.count()); ++i)
      note(own.data<double>()[i % own.count()] - others.data<double>()[i % others.count()]);
    return;
  }
  std::size_t axis = own.rank();
  while (goal.length > 0 && axis > 0 && own.shape()[axis - 1] != goal.length) --axis;
  const int64_t stride = own.shape().count(axis, own.rank());
  for (int64_t i = 0; i < own.count(); ++i)
    if (goal.length == 0 || i / stride % goal.length == goal.index)
      note(values[static_cast<std::size_t>(i)] - goal.landmark);
}

}  // namespace isonnx::verification
