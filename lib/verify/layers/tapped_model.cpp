#include "lib/verify/layers/tapped_model.hpp"

#include <algorithm>
#include <isonnx/evaluation.hpp>
#include <isonnx/inference.hpp>
#include <isonnx/optimize.hpp>
#include <unordered_set>

#include "lib/verify/taps.hpp"
#include "passes/functions.hpp"

namespace isonnx::verification {
namespace {

bool quantizes(const Node& node) { return node.op_type == "QuantizeLinear"; }
bool dequantizes(const Node& node) { return node.op_type == "DequantizeLinear"; }

// Every operator on quantized values takes the scale and the zero point right after them.
void find_scale(const Value& value, DataType type, Layer& layer) {
  for (const Use& use : value.uses()) {
    const Value* scale = use.node->is_return() ? nullptr : use.node->input(use.index + 1);
    const Value* zero = use.node->input(use.index + 2);
    if (!scale || !scale->constant() || scale->constant()->count() != 1 || !is_floating(scale->constant()->type()))
      continue;
    if (zero && (!zero->constant() || zero->constant()->count() != 1 || zero->constant()->type() != type)) continue;
    layer.scale = converted(*scale->constant(), DataType::float32).reshaped({});
    layer.zero_point = zero ? zero->constant()->reshaped({}) : Tensor::zeros(type, {});
  }
}

// Quantizing its result is part of a layer, so the layer is read behind the DequantizeLinear. Level `relaxed` runs all
// from there to the next QuantizeLinear in integers, which a tap must not come between. There the integers are read.
class LayerFinder {
 public:
  LayerFinder(const Model& model, Level level, const OperatorRegistry& operators)
      : analysis_(make_analysis(model, operators)),
        outputs_(model.graph->outputs()),
        is_relaxed_(level == Level::relaxed) {
    for (const Value* input : model.graph->inputs())
      if (!input->initializer) variable_.insert(input);
  }

  std::optional<Layer> layer_at(const Value& value) {
    const Node& node = *value.producer();
    const auto varies = [&](const Value* input) {
      return input && (variable_.contains(input) || (input->is_graph_input() && input->graph().owner()));
    };
    if (node.subgraphs().empty() && std::ranges::none_of(node.inputs(), varies)) return std::nullopt;
    variable_.insert(&value);
    const Facts& facts = analysis_->facts(value);
    if (!value.is_used() || facts.is_sequence || facts.is_optional) return std::nullopt;

    Layer layer = {
        .names = {value.name}, .op_type = node.op_type, .node = node.name, .output = {}, .scale = {}, .zero_point = {}};
    if (const auto output = std::ranges::find(outputs_, &value); output != outputs_.end())
      layer.output = output - outputs_.begin();
    if (is_integer(facts.type) && bit_width(facts.type) <= 16 && (is_relaxed_ || !is_read_only_by(value, dequantizes)))
      find_scale(value, facts.type, layer);
    const bool is_real = is_floating(facts.type) && bit_width(facts.type) >= 16;
    const bool is_inner = only_feeds_quantizers(value) || (is_relaxed_ && dequantizes(node) && !layer.output);
    if (!layer.scale && (!is_real || is_inner)) return std::nullopt;
    for (const Node* each = &node; each && (quantizes(*each) || dequantizes(*each) || each->is("Cast"));) {
      layer.names.push_back(each->input(0)->name);
      each = each->input(0)->producer();
      if (each && (quantizes(node) || dequantizes(node)))
        std::tie(layer.op_type, layer.node) = std::tie(each->op_type, each->name);
    }
    return layer;
  }

 private:
  static bool is_read_only_by(const Value& value, bool (*test)(const Node&)) {
    return std::ranges::all_of(value.uses(), [&](const Use& use) { return test(*use.node); });
  }

  bool only_feeds_quantizers(const Value& value, int reach = 2) const {
    return std::ranges::all_of(value.uses(), [&](const Use& use) {
      const Node& reader = *use.node;
      const bool may_be_fused =
          is_relaxed_ && reach > 0 && (reader.is("Relu") || reader.is("Clip") || reader.is("Add"));
      return quantizes(reader) || (may_be_fused && only_feeds_quantizers(*reader.output(), reach - 1));
    });
  }

  std::unique_ptr<Analysis> analysis_;
  std::vector<Value*> outputs_;
  bool is_relaxed_;
  std::unordered_set<const Value*> variable_;
};

}  // namespace

// A tap would keep a pass from the nodes around it, so the passes run first.
TappedModel::TappedModel(Model model, const SessionOptions& options) {
  const OperatorRegistry& operators = options.operators ? *options.operators : builtin_operators();
  validate(model, options.limits, operators);
  passes::inline_functions(model, options.limits);
  if (options.level == Level::relaxed)
    optimize(model, {.level = Level::relaxed, .skip = {"fuse_qkv"}, .limits = options.limits, .operators = &operators});
  LayerFinder finder(model, options.level, operators);
  std::vector<Value*> values;
  for_each_node(*model.graph, [&](Node& node) {
    for (Value* output : node.outputs()) {
      std::optional<Layer> layer = output ? finder.layer_at(*output) : std::nullopt;
      if (!layer) continue;
      layers_.push_back(std::move(*layer));
      values.push_back(output);
    }
  });
  Taps taps;
  for (std::size_t i = 0; i < values.size(); ++i)
    taps.intercept(*values[i], [this, i](const Tensor& stored) { return visit(i, stored); });
  session_ = taps.session(std::move(model), options);
}

Tensor TappedModel::visit(std::size_t number, const Tensor& stored) {
  const Layer& layer = layers_[number];
  const Tensor values = layer.scale              ? compute("DequantizeLinear", {stored, layer.scale, layer.zero_point})
                        : is_half(stored.type()) ? converted(stored, DataType::float32)
                                                 : stored;
  const Tensor other = visitor_(number, occurrences_[number]++, values);
  if (!other || other.shape() != stored.shape()) return stored;
  if (!layer.scale) return converted(other, stored.type());
  return compute("QuantizeLinear", {converted(other, DataType::float32), layer.scale, layer.zero_point});
}

void TappedModel::run(Inputs inputs, Visitor visitor) {
  for (NamedDatum& input : inputs) {
    const auto port = std::ranges::find(session_->inputs(), input.name, &Port::name);
    if (port != session_->inputs().end() && input.datum.is_tensor() && is_floating(input.datum.type()) &&
        is_floating(port->type.type))
      input.datum = converted(input.datum.tensor(), port->type.type);
  }
  visitor_ = std::move(visitor);
  occurrences_.assign(layers_.size(), 0);
  session_->run(inputs, {.run_number = 0});
}

}  // namespace isonnx::verification
