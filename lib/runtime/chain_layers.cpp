#include "lib/ops/tensor/concat.hpp"
#include "lib/runtime/layer_chain.hpp"
#include "lib/runtime/stages.hpp"

namespace isonnx::runtime {
namespace {

// Every band reads all the weights of its chain, so they must stay in cache beside it.
constexpr int64_t most_chained_weights = 96 << 10;
constexpr std::size_t longest_chain = 16;

bool is_image(const Value* value, Lowering& lowering) {
  const Dims* shape = lowering.shape_if(value);
  return shape && shape->size() == 4;
}

bool is_layer(const Node& node, Lowering& lowering) {
  return node.domain == "isonnx" && layer_inside(lowering.operator_of(node)) && is_image(node.input(0), lowering) &&
         is_image(node.output(), lowering) && (!node.input(1) || node.input(1)->constant());
}

// The layer or chain that makes `image` for `reader` alone, if there is one.
Node* private_producer(const Value* image, const Node& reader, Lowering& lowering) {
  Node* producer = image ? image->producer() : nullptr;
  if (!producer || !image->has_one_use() || &producer->graph() != &reader.graph()) return nullptr;
  return is_layer(*producer, lowering) || lowering.operator_as<LayerChain>(producer) ? producer : nullptr;
}

std::unique_ptr<LayerChain> take_chain(const Node& node, Lowering& lowering) {
  if (lowering.operator_as<LayerChain>(&node))
    return std::unique_ptr<LayerChain>(&dynamic_cast<LayerChain&>(*lowering.take_operator(node).release()));
  auto chain = std::make_unique<LayerChain>();
  chain->append(lowering.take_operator(node), node.inputs().size() - 1, to_string(node));
  return chain;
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

Outcome chain_layers(Node& node, Lowering& lowering) {
  const Node* producer = is_layer(node, lowering) ? private_producer(node.input(0), node, lowering) : nullptr;
  if (!producer || !may_outgrow_the_cache(*lowering.shape_if(node.input(0)))) return no_match();
  const auto* existing = lowering.operator_as<LayerChain>(producer);
  if (existing && existing->length() == longest_chain) return no_match();
  if (weights_of(*producer) + weights_of(node) > most_chained_weights) return no_match();

  std::vector<Value*> inputs = producer->inputs();
  inputs.insert(inputs.end(), node.inputs().begin() + 1, node.inputs().end());
  const std::string label = producer->op_type + ">" + node.op_type;
  std::unique_ptr<LayerChain> chain = take_chain(*producer, lowering);
  chain->append(lowering.take_operator(node), node.inputs().size() - 1, to_string(node));
  lowering.replace(node.output(), lowering.add(std::move(chain), {.name = label}, inputs));
  return applied(label);
}

Outcome concatenate_in_place(Node& node, Lowering& lowering) {
  if (!node.is("Concat") || !is_image(node.output(), lowering) || !lowering.operator_of(node)) return no_match();
  if (const int64_t axis = ops::ConcatParams::of(node).axis; axis != 3 && axis != -1) return no_match();
  const auto is_computable = [&](const Value* part) { return private_producer(part, node, lowering) != nullptr; };
  if (std::ranges::none_of(node.inputs(), is_computable) || std::ranges::count(node.inputs(), nullptr) > 0)
    return no_match();

  auto op = std::make_unique<ConcatenatedChains>(lowering.take_operator(node));
  std::vector<Value*> inputs;
  std::string label;
  for (Value* part : node.inputs()) {
    if (const Node* producer = private_producer(part, node, lowering)) {
      inputs.insert(inputs.end(), producer->inputs().begin(), producer->inputs().end());
      if (label.size() < 80) label += (label.empty() ? "" : "|") + producer->op_type;
      op->append(take_chain(*producer, lowering), producer->inputs().size());
    } else {
      inputs.push_back(part);
      op->append(nullptr, 1);
    }
  }
  label += ">Concat";
  lowering.replace(node.output(), lowering.add(std::move(op), {.name = label}, inputs));
  return applied(label);
}

}  // namespace isonnx::runtime
