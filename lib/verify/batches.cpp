#include "lib/verify/batches.hpp"

#include <algorithm>

#include "lib/ops/base/evaluate.hpp"
#include "lib/verify/listing.hpp"
#include "lib/verify/trace.hpp"

namespace isonnx::verification {
namespace {

using std::int64_t;

Tensor slice_of(const Tensor& tensor, std::size_t axis, int64_t position) {
  ops::StandaloneHost host(tensor.byte_size() + 1024);
  return ops::evaluate(host, "Gather", {tensor, Tensor::of<int64_t>({position})}, {{"axis", axis}});
}

}  // namespace

BatchCheck::BatchCheck(const Model& model, const Backend& backend, const std::optional<Tolerance>& tolerance)
    : model_(model), backend_(backend), tolerance_(tolerance) {
  std::optional<std::string> name;
  for (const Value* input : model.graph->inputs()) {
    const auto& dims = input->declared.shape;
    if (!name && dims && !dims->empty() && !dims->front().is_fixed()) name = dims->front().name;
  }
  if (!name) return;
  for (const Value* input : model.graph->inputs()) {
    const std::vector<DeclaredDim> dims = input->declared.shape.value_or(std::vector<DeclaredDim>());
    const bool is_nameless = name->empty() || *name == "?";
    for (std::size_t axis = 0; axis < (is_nameless ? std::min<std::size_t>(1, dims.size()) : dims.size()); ++axis)
      if (!dims[axis].is_fixed() && dims[axis].name == *name) axes_.try_emplace(input->name, axis);
  }
}

Inputs BatchCheck::sample_of(const Inputs& batch, int64_t sample) const {
  Inputs alone = batch;
  for (NamedDatum& input : alone)
    if (const auto axis = axes_.find(input.name); axis != axes_.end())
      input.datum = slice_of(input.datum.tensor(), axis->second, sample);
  return alone;
}

// Only what has one axis for the batch, and is otherwise of one shape, can be compared.
std::optional<Difference> BatchCheck::difference(const Datum& alone, const Datum& batched, int64_t sample,
                                                 int64_t size) {
  if (alone.is_maps() && batched.is_maps())
    return difference(alone.maps().values(), batched.maps().values(), sample, size);
  if (!alone.is_tensor() || !batched.is_tensor()) return std::nullopt;
  for (std::size_t axis = 0; axis < alone.tensor().rank(); ++axis) {
    Shape shape = alone.tensor().shape();
    if (std::exchange(shape[axis], size) != 1 || shape != batched.tensor().shape()) continue;
    has_compared_ = true;
    return compare(alone, slice_of(batched.tensor(), axis, sample), tolerance_);
  }
  return std::nullopt;
}

std::optional<Divergence> BatchCheck::divergence(const Inputs& batch, int64_t sample, int64_t size) {
  const Trace together(model_, batch, backend_);
  const Trace alone(model_, sample_of(batch, sample), backend_);
  for (const Value* value : together.values()) {
    // Positions and sizes may well count the samples.
    if (!together.source(value) || (together[value].type() == DataType::int64 && !value->is_graph_output())) continue;
    if (std::optional<Difference> found = difference(alone[value], together[value], sample, size)) {
      const std::vector<std::string> lines = {node_text(*value->producer())};
      return Divergence{value->name, value->name, lines, lines, std::move(*found)};
    }
  }
  return std::nullopt;
}

std::optional<Counterexample> BatchCheck::departure(const Trial& trial) {
  const auto first =
      std::ranges::find_if(trial.inputs, [&](const NamedDatum& input) { return axes_.contains(input.name); });
  const int64_t size = first == trial.inputs.end() ? 0 : first->datum.tensor().shape()[axes_.at(first->name)];
  if (size < 2) return std::nullopt;
  if (!run_) run_ = backend_(model_);
  for (const int64_t sample : {int64_t{0}, size - 1}) {
    Outputs alone;
    try {
      alone = run_(sample_of(trial.inputs, sample));
    } catch (const Error&) {  // the axis is no batch, or the model needs several samples
      return std::nullopt;
    }
    for (std::size_t i = 0; const NamedDatum& batched : trial.expected) {
      if (std::optional<Difference> found = difference(alone.datum(i++), batched.datum, sample, size))
        return Counterexample{.kind = trial.kind,
                              .inputs = trial.inputs,
                              .setting = join_text("sample ", sample, " of ", size, " alone"),
                              .output = batched.name,
                              .difference = std::move(*found),
                              .divergence = divergence(trial.inputs, sample, size)};
    }
  }
  return std::nullopt;
}

}  // namespace isonnx::verification
