#include "lib/runtime/ties.hpp"

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/declared_type.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/tensor/growing.hpp"

namespace isonnx::runtime {
namespace {

using std::size_t;

size_t place_among(const std::vector<Value*>& ports, const std::string& name, std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Value::name);
  if (found == ports.end()) fail(ErrorCode::invalid_argument, "the model has no ", role, " '", name, "' to tie");
  if ((*found)->declared.kind != ValueType::Kind::tensor && (*found)->declared.kind != ValueType::Kind::unknown)
    fail(ErrorCode::unsupported, "only tensors can be tied, and ", role, " '", name, "' is ", (*found)->declared);
  return static_cast<size_t>(found - ports.begin());
}

std::optional<size_t> growing_axis(const Value& input, const Value* output, const OperatorRegistry& operators) {
  while (const Node* identity = output->produced_by("Identity")) output = identity->input(0);
  const Node* node = output->producer();
  if (!node || !input.declared.shape) return std::nullopt;
  const std::unique_ptr<Operator> op = operators.instantiate(*node);
  for (const ops::CachePorts& cache : ops::Traits::of(*op).caches())
    if (node->input(cache.input) == &input && cache.output == output->index())
      return ops::normalize_axis(cache.axis, input.declared.shape->size());
  return std::nullopt;
}

std::optional<std::int64_t> size_named(const std::string& name, std::span<const Port> ports, const Inputs& given) {
  for (const NamedDatum& input : given) {
    const auto port = std::ranges::find(ports, input.name, &Port::name);
    if (port == ports.end() || !port->type.shape || !input.datum.is_tensor()) continue;
    const auto axis =
        static_cast<size_t>(std::ranges::find(*port->type.shape, name, &DeclaredDim::name) - port->type.shape->begin());
    if (axis < std::min(port->type.shape->size(), input.datum.tensor().rank()))
      return input.datum.tensor().shape()[axis];
  }
  return std::nullopt;
}

Tensor transposed_copy(const Tensor& value, const Shape& perm) {
  if (std::ranges::is_sorted(perm)) return value.clone();
  Tensor result = Tensor::allocate(value.type(), ops::permuted(value.shape(), perm));
  if (value.count() > 0)
    kernels::transpose(kernels::Device(supported_isas().back()), value.bytes(), result.mutable_bytes(),
                       element_size(value.type()), value.shape(), perm);
  return result;
}

}  // namespace

Ties::Ties(const Graph& graph, const std::vector<Tie>& ties, const OperatorRegistry& operators) {
  for (const Tie& tie : ties) {
    const lower::TiedPorts place = {place_among(graph.inputs(), tie.input, "input"),
                                    place_among(graph.outputs(), tie.output, "output")};
    const Value& input = *graph.inputs()[place.input];
    const Value& output = *graph.outputs()[place.output];
    if (std::ranges::any_of(
            places_, [&](const auto& other) { return other.input == place.input || other.output == place.output; }))
      fail(ErrorCode::invalid_argument, "'", tie.output, "' or '", tie.input, "' is tied twice");
    const DataType type = output.declared.type;
    if (type != DataType::undefined && input.declared.type != DataType::undefined && type != input.declared.type)
      fail(ErrorCode::invalid_argument, "output '", tie.output, "' is ", type, ", and cannot be tied to input '",
           tie.input, "' of ", input.declared.type);
    places_.push_back(place);
    entries_.push_back({{input.name, input.declared}, input.initializer, growing_axis(input, &output, operators)});
  }
}

size_t Ties::find(std::string_view input) const {
  std::vector<std::string_view> names;
  for (const Entry& entry : entries_) {
    if (entry.port.name == input) return names.size();
    names.push_back(entry.port.name);
  }
  fail(ErrorCode::invalid_argument, "the state has no input '", input, "'; it has ", names);
}

Shape Ties::stored_perm(size_t entry, size_t rank) const {
  const std::optional<size_t> axis = places_[entry].first_axis;
  return axis ? ops::axis_first(*axis, rank) : Shape();
}

Tensor Ties::to_stored(size_t entry, const Tensor& value) const {
  const Port& port = entries_[entry].port;
  if (!value || !ops::fits(value, port.type) || (!value.bytes() && value.count() > 0))
    fail(ErrorCode::invalid_input, "input '", port.name, "' must be ", port.type, ", got ", value);
  const Tensor copy = transposed_copy(value, stored_perm(entry, value.rank()));
  return places_[entry].first_axis ? ops::growable(copy) : copy;
}

Tensor Ties::from_stored(size_t entry, const Tensor& value) const {
  return transposed_copy(value, ops::inverse(stored_perm(entry, value.rank())));
}

Tensor Ties::zeros_for(const Entry& entry, std::span<const Port> ports, const Inputs& given) const {
  const ValueType& declared = entry.port.type;
  const auto refuse = [&](const auto&... cause) {
    fail(ErrorCode::invalid_input, "set the first value of '", entry.port.name, "' in the state: ", cause...);
  };
  if (!declared.shape || declared.type == DataType::undefined) refuse("the model does not declare its type and shape");
  Shape shape;
  for (const DeclaredDim& dim : *declared.shape) {
    std::optional<std::int64_t> size = 1;
    if (dim.is_fixed()) {
      size = dim.size;
    } else if (entry.growing_axis == shape.size()) {
      size = 0;
    } else if (!dim.name.empty()) {
      size = size_named(dim.name, ports, given);
    }
    if (!size) refuse("no other input tells its size '", dim.name, "'");
    shape.push_back(size.value_or(0));
  }
  if (Tensor::byte_size(declared.type, shape) > memory_budget({}))
    refuse("zeros of ", shape, " would not fit in memory");
  return Tensor::zeros(declared.type, shape);
}

Inputs Ties::complete(const Inputs& given, std::span<const Port> ports, State* state) const {
  if (state && state->ties_.get() != this) fail(ErrorCode::invalid_argument, "the state belongs to another session");
  Inputs all = given;
  for (size_t i = 0; const Entry& entry : entries_) {
    if (std::ranges::count(given, entry.port.name, &NamedDatum::name) > 0)
      fail(ErrorCode::invalid_input, "input '", entry.port.name, "' is tied to an output: set it in the state");
    if (state && state->values_[i]) {
      ops::reclaim_room(state->values_[i]);
      all.push_back({entry.port.name, state->values_[i]});
    } else {
      all.push_back({entry.port.name, to_stored(i, entry.first ? entry.first : zeros_for(entry, ports, given))});
    }
    ++i;
  }
  return all;
}

void Ties::carry(std::span<Datum> outputs, State& state) const {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Tensor& value = outputs[i].tensor();
    const Tensor logical(value.type(), ops::permuted(value.shape(), ops::inverse(stored_perm(i, value.rank()))),
                         nullptr);
    if (const Port& port = entries_[i].port; !ops::fits(logical, port.type))
      fail(ErrorCode::invalid_input, "input '", port.name, "' must be ", port.type, ", but the output tied to it is ",
           logical);
    // It may share its elements with an input or another output, which the caller is free to write to.
    if (!places_[i].first_axis && value.owner().use_count() > 1) outputs[i] = value.clone();
  }
  for (size_t i = 0; i < entries_.size(); ++i) state.values_[i] = std::move(outputs[i].tensor());
}

bool Ties::may_be_bundled() const {
  return !places_.empty() && std::ranges::all_of(places_, &lower::TiedPorts::may_be_bundled);
}

Inputs Ties::complete(const Inputs& given, std::span<State* const> states) const {
  if (!may_be_bundled()) fail(ErrorCode::invalid_argument, "this session cannot carry on several states in one run");
  for (const State* state : states)
    if (!state || state->ties_.get() != this || std::ranges::count(states, state) > 1)
      fail(ErrorCode::invalid_argument, "the states must be this session's, and each be given once");
  Inputs all = given;
  for (size_t i = 0; i < entries_.size(); ++i) {
    std::vector<Tensor> members;
    for (const State* state : states) {
      const Tensor& value = state->values_[i];
      if (!value || value.shape()[1] != 1 ||
          (!members.empty() && value.shape().slice(1, value.rank()) != members[0].shape().slice(1, value.rank())))
        fail(ErrorCode::invalid_argument, "each state must hold '", entries_[i].port.name,
             "' for one sample, with heads of one size");
      ops::reclaim_room(value);
      members.push_back(value);
    }
    all.push_back({entries_[i].port.name, ops::bundle(std::move(members))});
  }
  return all;
}

void Ties::carry(std::span<Datum> outputs, std::span<State* const> states) const {
  for (size_t i = 0; i < entries_.size(); ++i)
    for (size_t sample = 0; sample < states.size(); ++sample)
      states[sample]->values_[i] = (*ops::members_of(outputs[i].tensor()))[sample];
}

}  // namespace isonnx::runtime
