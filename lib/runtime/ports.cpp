#include "lib/runtime/ports.hpp"

#include <algorithm>

#include "lib/ops/declared_type.hpp"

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

}  // namespace

std::vector<const Datum*> match_inputs(const std::vector<Port>& ports, std::span<const Datum> defaults,
                                       const Inputs& inputs, const Limits& limits) {
  static const Datum nothing;
  std::vector<const Datum*> matched(ports.size());
  for (const NamedDatum& input : inputs) {
    const std::size_t index = find_port(ports, input.name, "input");
    if (matched[index]) fail(ErrorCode::invalid_input, "input '", input.name, "' is given twice");
    check_input(ports[index], input.datum, limits);
    matched[index] = &input.datum;
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (matched[i]) continue;
    if (!ports[i].has_default && ports[i].type.kind != ValueType::Kind::optional)
      fail(ErrorCode::invalid_input, "input '", ports[i].name, "' (", ports[i].type, ") is missing");
    matched[i] = ports[i].has_default ? &defaults[i] : &nothing;
  }
  return matched;
}

std::vector<Request> match_outputs(const std::vector<Port>& ports, const RunOptions& options) {
  std::vector<Request> requests(options.outputs.empty() ? ports.size() : options.outputs.size());
  for (std::size_t i = 0; i < requests.size(); ++i)
    requests[i].output = options.outputs.empty() ? i : find_port(ports, options.outputs[i], "output");
  for (const NamedDatum& buffer : options.output_buffers) {
    const auto request = std::ranges::find(requests, find_port(ports, buffer.name, "output"), &Request::output);
    if (request == requests.end())
      fail(ErrorCode::invalid_argument, "output '", buffer.name, "' has a buffer, but is not asked for");
    if (!buffer.datum.is_tensor() || buffer.datum.type() == DataType::string)
      fail(ErrorCode::invalid_argument, "the buffer of output '", buffer.name, "' must be a tensor of numbers");
    if (views_null(buffer.datum.tensor()))
      fail(ErrorCode::invalid_argument, "the buffer of output '", buffer.name, "' views a null pointer");
    request->buffer = &buffer;
  }
  return requests;
}

}  // namespace isonnx::runtime
