#include "lib/runtime/ports.hpp"

#include <algorithm>

#include "lib/ops/base/declared_type.hpp"

namespace isonnx::runtime {
namespace {

std::size_t find_port(const std::vector<Port>& ports, const std::string& name, std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return static_cast<std::size_t>(found - ports.begin());
  std::vector<std::string_view> names(ports.size());
  std::ranges::transform(ports, names.begin(), [](const Port& port) { return std::string_view(port.name); });
  fail(ErrorCode::invalid_input, "the model has no ", role, " '", name, "'; it has ", names);
}

std::string advice(const Datum& datum, const ValueType& declared) {
  if (!datum.is_tensor() || declared.kind != ValueType::Kind::tensor) return "";
  if (!ops::has_declared_element_type(datum.tensor(), declared))
    return join_text("; convert it first (in NumPy, x.astype('", declared.type, "'))");
  const bool lacks_one_axis = declared.shape && declared.shape->size() == datum.tensor().rank() + 1;
  return lacks_one_axis ? "; is the batch axis missing?" : "";
}

bool views_null(const Tensor& tensor) { return !tensor.bytes() && tensor.count() > 0; }

void check_tensor(const Port& port, const Tensor& tensor, const Limits& limits) {
  if (tensor.rank() > limits.rank)
    fail(ErrorCode::limit_exceeded, "input '", port.name, "' has rank ", tensor.rank(), "; the limit is ", limits.rank);
  if (views_null(tensor)) fail(ErrorCode::invalid_input, "input '", port.name, "' views a null pointer");
}

void check_input(const Port& port, const Datum& datum, const Limits& limits) {
  if (!ops::fits(datum, port.type))
    fail(ErrorCode::invalid_input, "input '", port.name, "' must be ", port.type, ", got ", datum,
         advice(datum, port.type));
  if (datum.is_tensor()) check_tensor(port, datum.tensor(), limits);
  if (datum.is_sequence())
    for (const Tensor& tensor : datum.tensors()) check_tensor(port, tensor, limits);
}

bool stands_for_scalar(const Datum& datum, const ValueType& declared) {
  if (declared.kind == ValueType::Kind::optional)
    return declared.element && stands_for_scalar(datum, *declared.element);
  return declared.kind == ValueType::Kind::tensor && declared.shape && declared.shape->empty() && datum.is_tensor() &&
         datum.tensor().rank() > 0 && datum.tensor().count() == 1;
}

bool overlaps(const Tensor& buffer, const Datum& other) {
  const auto meets = [&](const Tensor& tensor) {
    const auto a = reinterpret_cast<std::uintptr_t>(buffer.bytes());
    const auto b = reinterpret_cast<std::uintptr_t>(tensor.bytes());
    return std::max(a, b) < std::min(a + buffer.byte_size(), b + tensor.byte_size());
  };
  if (other.is_sequence()) return std::ranges::any_of(other.tensors(), meets);
  if (other.is_maps()) return meets(other.maps().keys()) || meets(other.maps().values());
  return other.is_tensor() && meets(other.tensor());
}

void check_buffer(const NamedDatum& buffer, const Inputs& inputs, std::span<const NamedDatum> earlier) {
  const auto refuse = [&](const auto&... fault) {
    fail(ErrorCode::invalid_argument, "the buffer of output '", buffer.name, "' ", fault...);
  };
  if (!buffer.datum.is_tensor() || buffer.datum.type() == DataType::string) refuse("must be a tensor of numbers");
  const Tensor& tensor = buffer.datum.tensor();
  if (views_null(tensor)) refuse("views a null pointer");
  if (!tensor.is_writable() && tensor.count() > 0)
    refuse("is read-only: it views const memory, or is a result that shares its elements");
  for (const NamedDatum& input : inputs)
    if (overlaps(tensor, input.datum)) refuse("overlaps '", input.name, "', an input");
  for (const NamedDatum& other : earlier) {
    if (other.name == buffer.name) refuse("is given twice");
    if (overlaps(tensor, other.datum)) refuse("overlaps '", other.name, "', another output's buffer");
  }
}

}  // namespace

Arguments::Arguments(const std::vector<Port>& ports, std::span<const Datum> defaults, const Inputs& inputs,
                     const Limits& limits)
    : values_(ports.size()) {
  for (const NamedDatum& input : inputs) {
    const std::size_t index = find_port(ports, input.name, "input");
    if (values_[index]) fail(ErrorCode::invalid_input, "input '", input.name, "' is given twice");
    const bool is_scalar = stands_for_scalar(input.datum, ports[index].type);
    values_[index] = is_scalar ? &scalars_.emplace_front(input.datum.tensor().reshaped({})) : &input.datum;
    check_input(ports[index], *values_[index], limits);
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (values_[i]) continue;
    if (!ports[i].has_default && ports[i].type.kind != ValueType::Kind::optional)
      fail(ErrorCode::invalid_input, "input '", ports[i].name, "' (", ports[i].type, ") is missing");
    values_[i] = &defaults[i];
  }
}

std::vector<Request> match_outputs(const std::vector<Port>& ports, const RunOptions& options, const Inputs& inputs) {
  std::vector<Request> requests(options.outputs.empty() ? ports.size() : options.outputs.size());
  for (std::size_t i = 0; i < requests.size(); ++i)
    requests[i].output = options.outputs.empty() ? i : find_port(ports, options.outputs[i], "output");
  for (const NamedDatum& buffer : options.output_buffers) {
    const auto request = std::ranges::find(requests, find_port(ports, buffer.name, "output"), &Request::output);
    if (request == requests.end())
      fail(ErrorCode::invalid_argument, "output '", buffer.name, "' has a buffer, but is not asked for");
    check_buffer(buffer, inputs, {options.output_buffers.data(), &buffer});
    request->buffer = &buffer;
  }
  return requests;
}

}  // namespace isonnx::runtime
