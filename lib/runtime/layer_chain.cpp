#include "lib/runtime/layer_chain.hpp"

#include <list>

#include "kernels/strided_copy.hpp"
#include "lib/runtime/channels_last.hpp"

namespace isonnx::runtime {
namespace {

using DatumList = std::vector<const Datum*>;

DatumList data_of(const ComputeContext& context) {
  DatumList inputs(context.input_count());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = context.has_input(i) ? &context.datum(i) : nullptr;
  return inputs;
}

// The only output of `op`, whose inputs are `image`, unless that is null, and the step's from `first` up to `last`.
Facts infer_inside(const Operator& op, const InferContext& context, const Facts* image, std::size_t first,
                   std::size_t last) {
  std::vector<const Facts*> inputs;
  inputs.reserve(last - first + 1);
  if (image) inputs.push_back(image);
  for (std::size_t i = first; i < last; ++i) inputs.push_back(context.has_input(i) ? &context.input(i) : nullptr);
  Facts output;
  InferContext inner(inputs, {&output, 1});
  op.infer(inner);
  return output;
}

Shape output_shape(const kernels::Layer& layer, int64_t batch) {
  return {batch, layer.window.output[0], layer.window.output[1], layer.output_channels()};
}

double flops_of(std::span<const kernels::Layer> layers, int64_t batch) {
  double flops = 0;
  for (const kernels::Layer& layer : layers)
    if (layer.filters)
      flops +=
          2 * static_cast<double>(output_shape(layer, batch).count()) * static_cast<double>(layer.filters->depth());
  return flops;
}

}  // namespace

const ops::LayerOperator* layer_inside(const Operator* op) {
  if (const auto* fused = dynamic_cast<const FusedProduct*>(op)) op = &fused->product();
  const auto* wrapper = dynamic_cast<const ChannelsLast*>(op);
  const auto* layer = dynamic_cast<const ops::LayerOperator*>(wrapper ? &wrapper->inner() : op);
  const bool is_channels_last = wrapper || dynamic_cast<const ops::ProductOperator*>(op);
  return layer && is_channels_last && layer->is_layer() ? layer : nullptr;
}

void LayerChain::append(std::unique_ptr<Operator> op, std::size_t parameters, std::string place) {
  const std::size_t first = links_.empty() ? 1 : links_.back().last;
  const Operator* const link = op.get();
  links_.push_back({std::move(op), layer_inside(link), dynamic_cast<const FusedProduct*>(link), first,
                    first + parameters, std::move(place)});
}

// As with a fused product, a shape that is left open means that the operators must run one by one.
void LayerChain::infer(InferContext& context) const {
  Facts image = {.type = context.type(0), .shape = context.input(0).shape};
  for (auto link = links_.begin(); link != links_.end() && image.shape; ++link) {
    try {
      image = infer_inside(*link->op, context, &image, link->first, link->last);
    } catch (const Error& error) {
      throw error.within(link->place);
    }
  }
  context.set_output(0, DataType::float32, std::move(image.shape));
}

void LayerChain::prepare(PrepareContext& context) {
  for (const Link& link : links_) prepare_inside(*link.op, context, 1, link.first, link.last);
}

std::vector<kernels::Layer> LayerChain::layers(std::span<const Datum* const> inputs) const {
  std::vector<kernels::Layer> layers;
  layers.reserve(links_.size());
  Shape image = inputs[0]->tensor().shape();
  for (const Link& link : links_) {
    if (image.count() == 0) return {};
    const std::size_t own = link.fused ? link.fused->product_inputs() - 1 : link.last - link.first;
    std::optional<kernels::Layer> layer = link.layer->layer(image, inputs.subspan(link.first, own));
    if (!layer) return {};
    image = output_shape(layers.emplace_back(std::move(*layer)), image[0]);
  }
  if (image.count() == 0) layers.clear();
  return layers;
}

void LayerChain::run(const ComputeContext& context, std::span<const Datum* const> inputs,
                     std::span<kernels::Layer> layers, kernels::ImageTarget target) const {
  const Tensor& image = inputs[0]->tensor();
  const int64_t batch = image.shape()[0];
  std::list<kernels::FormulaLoop> formulas;
  std::vector<kernels::FormulaOperand> operands;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const Link& link = links_[i];
    if (!link.fused) continue;
    operands.assign(1, {});
    for (std::size_t input = link.first + link.fused->product_inputs() - 1; input < link.last; ++input)
      operands.push_back({inputs[input]->tensor().data<float>(), &inputs[input]->tensor().shape()});
    layers[i].formula = &formulas.emplace_back(context.device(), link.fused->tail().formula, operands,
                                               output_shape(layers[i], batch), false);
  }
  kernels::run_layers(context.device(), layers, batch, image.data<float>(), target,
                      [&](int64_t count) { return context.allocate(DataType::float32, {count}); });
}

void LayerChain::compute(ComputeContext& context) const {
  const DatumList inputs = data_of(context);
  if (std::vector<kernels::Layer> chain; context.output_spec().shape && !(chain = layers(inputs)).empty())
    return run(context, inputs, chain, {context.output().mutable_data<float>(), context.output_shape().back()});
  Datum image = *inputs[0];
  for (const Link& link : links_) {
    DatumList own = {&image};
    for (std::size_t i = link.first; i < link.last; ++i) own.push_back(inputs[i]);
    image = run_inside(*link.op, context, own);
  }
  context.set_output(0, std::move(image));
}

double LayerChain::flops(const ComputeContext& context) const {
  return context.output_spec().shape ? flops_of(layers(data_of(context)), context.output_shape()[0]) : 0;
}

void ConcatenatedChains::append(std::unique_ptr<LayerChain> chain, std::size_t inputs) {
  const std::size_t first = parts_.empty() ? 0 : parts_.back().last;
  parts_.push_back({std::move(chain), first, first + inputs});
}

void ConcatenatedChains::infer(InferContext& context) const {
  std::vector<Facts> images(parts_.size());
  std::vector<const Facts*> inputs;
  for (std::size_t i = 0; const Part& part : parts_) {
    if (part.chain) images[i] = infer_inside(*part.chain, context, nullptr, part.first, part.last);
    inputs.push_back(part.chain ? &images[i] : &context.input(part.first));
    ++i;
  }
  Facts output;
  InferContext inner(inputs, {&output, 1});
  concat_->infer(inner);
  context.set_output(0, std::move(output));
}

void ConcatenatedChains::prepare(PrepareContext& context) {
  for (const Part& part : parts_)
    if (part.chain) prepare_inside(*part.chain, context, 0, part.first, part.last);
}

void ConcatenatedChains::compute(ComputeContext& context) const {
  const DatumList all = data_of(context);
  const auto inputs_of = [&](const Part& part) { return std::span(all).subspan(part.first, part.last - part.first); };
  const auto image_of = [&](const Part& part) {
    return part.chain ? run_inside(*part.chain, context, inputs_of(part)) : context.input(part.first);
  };
  if (!context.output_spec().shape) {
    std::list<Datum> images;
    DatumList inputs;
    for (const Part& part : parts_) inputs.push_back(&images.emplace_back(image_of(part)));
    return context.set_output(0, run_inside(*concat_, context, inputs));
  }
  kernels::ImageTarget target = {context.output().mutable_data<float>(), context.output_shape().back()};
  if (context.output().count() == 0) return;
  for (const Part& part : parts_) {
    if (std::vector<kernels::Layer> layers; part.chain && !(layers = part.chain->layers(inputs_of(part))).empty()) {
      part.chain->run(context, inputs_of(part), layers, target);
      target.pixels += layers.back().output_channels();
    } else if (const Tensor image = image_of(part); image.count() > 0) {
      const int64_t channels = image.shape().back();
      kernels::strided_copy(context.device(), image.bytes(), {channels, 1}, target.pixels, {target.stride, 1},
                            sizeof(float), {image.count() / channels, channels});
      target.pixels += channels;
    }
  }
}

double ConcatenatedChains::flops(const ComputeContext& context) const {
  if (!context.output_spec().shape) return 0;
  const DatumList inputs = data_of(context);
  double flops = 0;
  for (const Part& part : parts_)
    if (part.chain)
      flops += flops_of(part.chain->layers(std::span(inputs).subspan(part.first)), context.output_shape()[0]);
  return flops;
}

}  // namespace isonnx::runtime
