#include "passes/sample_axes.hpp"

#include <algorithm>
#include <cctype>
#include <isonnx/inference.hpp>

namespace isonnx::passes {
namespace {

// Inference takes no two inputs' sizes for equal by their names, so it runs on a copy with a batch of this size. As a
// prime, it is no product of other sizes.
constexpr std::int64_t telltale_size = 10007;

bool is_called_batch(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name.find("batch") != std::string::npos;
}

std::optional<DeclaredDim> batch_dimension(const Graph& graph) {
  std::optional<DeclaredDim> first;
  for (const Value* input : graph.inputs()) {
    if (input->initializer || !input->declared.shape || input->declared.shape->empty()) continue;
    const std::vector<DeclaredDim>& dims = *input->declared.shape;
    for (const DeclaredDim& dim : dims)
      if (!dim.is_fixed() && is_called_batch(dim.name)) return dim;
    if (!first || (first->is_fixed() && first->size != 1 && !dims[0].is_fixed())) first = dims[0];
  }
  return first;
}

void set_batch_size(Graph& graph, const DeclaredDim& batch) {
  const bool has_name = !batch.is_fixed() && !batch.name.empty() && batch.name != "?";
  for (Value* input : graph.inputs()) {
    if (input->initializer || !input->declared.shape) continue;
    std::vector<DeclaredDim>& dims = *input->declared.shape;
    for (std::size_t axis = 0; axis < (has_name ? dims.size() : std::min<std::size_t>(1, dims.size())); ++axis) {
      const DeclaredDim& dim = dims[axis];
      if (batch.is_fixed() ? dim.size == batch.size : !dim.is_fixed() && (!has_name || dim.name == batch.name))
        dims[axis] = telltale_size;
    }
  }
}

// `probed` is the copy of `value`.
std::optional<SampleAxis> sample_axis_of(const Value& value, const Value& probed, const Rewriter& rewriter,
                                         Analysis& probe) {
  const std::optional<Dims> shape = probe.facts(probed).shape;
  const std::optional<Dims>& real_shape = rewriter.facts(&value).shape;
  if (!shape || shape->empty() || rewriter.facts(&value).rank() != shape->size()) return std::nullopt;
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < shape->size(); ++axis) {
    const Dim& size = (*shape)[axis];
    if (size != (*real_shape)[axis] && floor_div(size, telltale_size) * telltale_size == size) axes.push_back(axis);
  }
  if (axes.size() != 1) return std::nullopt;
  if ((*shape)[axes[0]] == telltale_size) return SampleAxis{axes[0]};

  const Node* reshape = probed.produced_by("Reshape") ? probed.producer() : probed.produced_by("Flatten");
  if (axes[0] != 0 || !reshape) return std::nullopt;
  const std::optional<Dims>& before = probe.facts(*reshape->input(0)).shape;
  if (!before || before->size() < 2 || before->front() != telltale_size) return std::nullopt;
  if (rewriter.facts(value.producer()->input(0)).rank() != before->size()) return std::nullopt;
  return SampleAxis{0, true};
}

}  // namespace

SampleAxes find_sample_axes(const Rewriter& rewriter, bool (*is_wanted)(const Node&)) {
  const auto wanted_in = [&](const Model& model) {
    std::vector<const Node*> nodes;
    for_each_node(*model.graph, [&](const Node& node) {
      if (is_wanted(node) && node.input(0)) nodes.push_back(&node);
    });
    return nodes;
  };
  const std::vector<const Node*> nodes = wanted_in(rewriter.model());
  const std::optional<DeclaredDim> batch = batch_dimension(*rewriter.model().graph);
  // A fixed first axis of 1 holds no second sample, and could be mistaken for any other such axis.
  if (nodes.empty() || !batch || batch->size == 1) return {};

  Model copy = rewriter.model();
  set_batch_size(*copy.graph, *batch);
  const std::unique_ptr<Analysis> probe = make_analysis(copy);
  const std::vector<const Node*> copies = wanted_in(copy);
  SampleAxes axes;
  for (std::size_t i = 0; i < nodes.size(); ++i)
    if (const auto axis = sample_axis_of(*nodes[i]->input(0), *copies[i]->input(0), rewriter, *probe))
      axes[nodes[i]] = *axis;
  return axes;
}

}  // namespace isonnx::passes
