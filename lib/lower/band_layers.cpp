#include "kernels/conv/layers.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/tensor/concat.hpp"

namespace isonnx::lower {
namespace {

// Every band reads all the weights of its chain, so they must stay in cache beside it.
constexpr int64_t most_chained_weights = 96 << 10;
constexpr std::size_t longest_chain = 16;

bool is_image(const Value* value, Lowering& lowering) {
  const Dims* shape = lowering.shape_if(value);
  return shape && shape->size() == 4;
}

// The convolutions and pools of a step that is made of such channels-last layers and of formulas; else zero.
std::size_t layers_of(const Node* node, Lowering& lowering) {
  if (!node || !Lowering::is_lowered(*node) || !is_image(node->input(0), lowering) ||
      !is_image(node->output(), lowering))
    return 0;
  const std::vector<steps::Part>& parts = lowering.step_of(*node)->parts;
  std::size_t count = 0;
  for (const steps::Part& part : parts) {
    if (!part.op) continue;
    const ops::SourceKind kind = ops::Traits::of(*part.op).source_kind();
    if (!part.is_channels_last || (kind != ops::SourceKind::convolution && kind != ops::SourceKind::pool)) return 0;
    if (kind == ops::SourceKind::convolution &&
        !node->input(part.operands.empty() ? 1 : part.operands[1].index)->constant())
      return 0;
    ++count;
  }
  return count;
}

int64_t weights_of(const Node& node) {
  int64_t count = 0;
  for (const Value* input : node.inputs()) count += input && input->constant() ? input->constant()->count() : 0;
  return count;
}

bool may_outgrow_the_cache(const Dims& image) {
  double count = 1;
  for (const Dim& size : std::span(image).subspan(1)) {
    if (!size.is_number()) return true;
    count *= static_cast<double>(size.number());
  }
  return count >= kernels::cached_image;
}

}  // namespace

Outcome band_layers(Node& node, Lowering& lowering) {
  const Node* producer = layers_of(&node, lowering) == 1 ? private_producer(node, 0) : nullptr;
  const std::size_t before = layers_of(producer, lowering);
  if (before == 0 || !may_outgrow_the_cache(*lowering.shape_if(node.input(0)))) return no_match();
  if (before == longest_chain) return declined("the chain is long enough");
  if (weights_of(*producer) + weights_of(node) > most_chained_weights)
    return declined("the weights would not stay in cache");
  return lowering.absorb(node, {producer}, producer->op_type + ">" + node.op_type);
}

Outcome concatenate_in_place(Node& node, Lowering& lowering) {
  if (!node.is("Concat") || !is_image(node.output(), lowering) || !lowering.operator_of(node)) return no_match();
  if (const int64_t axis = ops::ConcatParams::of(node).axis; axis != 3 && axis != -1) return no_match();
  std::vector<const Node*> producers(node.inputs().size());
  std::string label;
  for (std::size_t i = 0; i < producers.size(); ++i) {
    if (layers_of(private_producer(node, i), lowering) == 0) continue;
    producers[i] = node.input(i)->producer();
    if (label.size() < 80) label += (label.empty() ? "" : "|") + producers[i]->op_type;
  }
  if (label.empty()) return no_match();
  lowering.step_of(node)->joins_channels = true;
  return lowering.absorb(node, producers, label + ">Concat");
}

}  // namespace isonnx::lower
