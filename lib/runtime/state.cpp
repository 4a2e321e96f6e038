#include <isonnx/state.hpp>

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/tensor/growing.hpp"
#include "lib/runtime/ties.hpp"

namespace isonnx {
namespace {

Tensor shortened(const Tensor& value, std::size_t axis, std::int64_t length) {
  Shape shape = value.shape();
  shape[axis] = length;
  Tensor result = Tensor::allocate(value.type(), shape);
  if (result.count() > 0)
    kernels::strided_copy(kernels::Device(supported_isas().back()), value.bytes(), value.shape().strides(),
                          result.mutable_bytes(), element_size(value.type()), shape);
  return value.type() == DataType::string ? result.clone() : result;
}

}  // namespace

State::State(std::shared_ptr<const runtime::Ties> ties) : ties_(std::move(ties)), values_(ties_->entries().size()) {}

Tensor State::get(std::string_view input) const {
  const std::size_t entry = ties_->find(input);
  return values_[entry] ? ties_->from_stored(entry, values_[entry]) : Tensor();
}

void State::set(std::string_view input, const Tensor& value) {
  const std::size_t entry = ties_->find(input);
  values_[entry] = ties_->to_stored(entry, value);
}

void State::truncate(std::int64_t length) {
  std::vector<Tensor> shorter = values_;
  bool grows = false;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    const runtime::Ties::Entry& entry = ties_->entries()[i];
    if (!entry.growing_axis) continue;
    grows = true;
    const bool is_in_place = ties_->places()[i].first_axis.has_value();
    const std::int64_t held = shorter[i] ? shorter[i].shape()[is_in_place ? 0 : *entry.growing_axis] : 0;
    if (length < 0 || length > held)
      fail(ErrorCode::invalid_argument, "'", entry.port.name, "' has ", held, " entries, and cannot keep ", length);
    if (length == held) continue;
    shorter[i] = is_in_place ? ops::first_rows(shorter[i], length) : shortened(shorter[i], *entry.growing_axis, length);
  }
  if (!grows) fail(ErrorCode::invalid_argument, "the model appends to none of the state's values");
  values_ = std::move(shorter);
}

bool State::only_grows() const {
  return std::ranges::all_of(ties_->entries(), [](const auto& entry) { return entry.growing_axis.has_value(); });
}

void State::reserve(std::int64_t length) {
  for (std::size_t i = 0; i < values_.size(); ++i)
    if (values_[i] && ties_->places()[i].first_axis) values_[i] = ops::with_room(values_[i], length);
}

void State::reset() { std::ranges::fill(values_, Tensor()); }

}  // namespace isonnx
