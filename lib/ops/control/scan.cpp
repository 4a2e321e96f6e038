#include <algorithm>

#include "lib/ops/catalog.hpp"
#include "lib/ops/control/body.hpp"
#include "lib/ops/control/merged_facts.hpp"
#include "lib/ops/control/slices.hpp"

namespace isonnx::ops {
namespace {

// A list with an entry for each scan input or output, all zero by default.
Shape list_for_each(const Node& node, std::string_view attribute, size_t count) {
  const Shape list = node.get<Attribute::Ints>(attribute, Attribute::Ints(count));
  require_valid(list.size() == count, "'", attribute, "' must have ", count, " entries, got ", list.size());
  return list;
}

Shape directions(const Node& node, std::string_view attribute, size_t count) {
  const Shape list = list_for_each(node, attribute, count);
  for (const int64_t direction : list)
    require_valid(direction == 0 || direction == 1, "'", attribute, "' must hold 0 or 1, got ", direction);
  return list;
}

size_t count_scan_inputs(const Node& node, size_t available) {
  const auto count = node.get<int64_t>("num_scan_inputs");
  require_valid(count >= 1 && static_cast<size_t>(count) <= available, "'num_scan_inputs' must be from 1 to ",
                available, ", got ", count);
  return static_cast<size_t>(count);
}

// The inputs are the states and then the scan inputs; the outputs, the states and then the scan outputs. Opset 8 puts
// the sequences' lengths before the inputs, and a batch axis before the axes of everything.
class Scan : public Operator {
 public:
  explicit Scan(const Node& node)
      : is_batched_(node.opset < 9),
        first_(is_batched_ ? 1 : 0),
        scanned_(count_scan_inputs(node, std::max(node.inputs().size(), first_) - first_)),
        states_(node.inputs().size() - first_ - scanned_),
        input_axes_(is_batched_ ? Shape::filled(scanned_, 0) : list_for_each(node, "scan_input_axes", scanned_)),
        input_directions_(directions(node, is_batched_ ? "directions" : "scan_input_directions", scanned_)),
        infer_body_(node, 0, 0, states_) {
    require_valid(node.outputs().size() >= states_, "expected an output for each of the ", states_, " states, got ",
                  node.outputs().size());
    const Graph& body = checked_subgraph(node, "body", states_ + scanned_, node.outputs().size());
    const size_t count = node.outputs().size() - states_;
    const Shape axes = is_batched_ ? Shape::filled(count, 0) : list_for_each(node, "scan_output_axes", count);
    output_directions_ = is_batched_ ? Shape::filled(count, 0) : directions(node, "scan_output_directions", count);
    for (size_t i = 0; i < node.outputs().size(); ++i)
      stacked_.emplace_back(*body.outputs()[i], i < states_ ? 0 : axes[i - states_]);
  }

  void infer(InferContext& context) const override {
    std::vector<Facts> inputs;
    Dim batch;
    Dim length;
    for (size_t i = 0; i < states_ + scanned_; ++i) {
      Facts& facts = inputs.emplace_back(without_contents(context.input(first_ + i)));
      if (is_batched_) batch = unify(batch, take_axis(facts, 0), "the batch sizes");
      if (i >= states_) length = unify(length, take_axis(facts, input_axes_[i - states_]), "the scan inputs' lengths");
    }
    const std::vector<Facts> outputs = infer_body_(context, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      // In a batch, the sequences may all be empty whatever the length of their axis.
      Facts facts = i < states_ ? inputs[i] : stacked_[i].infer(outputs[i], is_batched_ ? Dim() : length);
      if (is_batched_ && facts.shape) {
        if (i >= states_) facts.shape->front() = length;
        facts.shape = with_axis(*facts.shape, 0, batch);
      }
      context.set_output(i, std::move(facts));
    }
  }

  void compute(ComputeContext& context) const override {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < states_ + scanned_; ++i) inputs.push_back(context.input(first_ + i));
    if (is_batched_) return compute_batch(context, inputs);
    const int64_t length = common_length(inputs, 0);
    std::vector<Stack> stacks;
    for (size_t i = states_; i < stacked_.size(); ++i) stacks.emplace_back(context.host(), stacked_[i], length);
    std::vector<Datum> states = scan(context.host(), inputs, length, stacks, 0);
    for (size_t i = 0; i < states_; ++i) context.set_output(i, std::move(states[i]));
    for (size_t i = 0; i < stacks.size(); ++i) context.set_output(states_ + i, stacks[i].finish(length));
  }

 private:
  static Dim take_axis(Facts& facts, int64_t axis) {
    if (!facts.shape) return {};
    const size_t index = normalize_axis(axis, facts.shape->size());
    Dim dim = (*facts.shape)[index];
    facts.shape = without_axis(*facts.shape, index);
    return dim;
  }

  int64_t common_length(std::span<const Tensor> inputs, int64_t leading_axes) const {
    Dim length;
    for (size_t i = 0; i < scanned_; ++i) {
      const Shape& shape = inputs[states_ + i].shape();
      length =
          unify(length, shape[normalize_axis(leading_axes + input_axes_[i], shape.size())], "the scan inputs' lengths");
    }
    return length.number();
  }

  // Runs the body over `length` positions, puts the scan outputs in `stacks` from `offset` on, and returns the states.
  std::vector<Datum> scan(Host& host, std::span<const Tensor> inputs, int64_t length, std::span<Stack> stacks,
                          int64_t offset) const {
    std::vector<Datum> fed(inputs.begin(), inputs.end());
    for (int64_t trip = 0; trip < length; ++trip) {
      const auto position = [&](int64_t direction) { return direction == 0 ? trip : length - 1 - trip; };
      for (size_t i = 0; i < scanned_; ++i) {
        const Tensor& input = inputs[states_ + i];
        fed[states_ + i] =
            element_along(host, input, normalize_axis(input_axes_[i], input.rank()), position(input_directions_[i]));
      }
      std::vector<Datum> outputs = host.run_subgraph("body", fed, static_cast<std::uint64_t>(offset + trip));
      for (size_t i = 0; i < states_; ++i) carry(fed[i], std::move(outputs[i].tensor()));
      for (size_t i = 0; i < stacks.size(); ++i)
        stacks[i].put(offset + position(output_directions_[i]), outputs[states_ + i].tensor());
    }
    fed.resize(states_);
    return fed;
  }

  void compute_batch(ComputeContext& context, std::span<const Tensor> inputs) const {
    Host& host = context.host();
    const int64_t longest = common_length(inputs, 1);
    const int64_t batch = inputs.back().shape()[0];
    for (const Tensor& input : inputs)
      require(input.rank() > 0 && input.shape()[0] == batch, "expected a batch of ", batch, ", got ", input);
    const Tensor* lengths = context.optional_input(0);
    if (lengths)
      require(lengths->type() == DataType::int64 && lengths->count() == batch, "expected ", batch,
              " int64 sequence lengths, got ", *lengths);
    std::vector<Stack> stacks;
    for (size_t i = 0; i < stacked_.size(); ++i)
      stacks.emplace_back(host, stacked_[i], i < states_ ? batch : batch * longest);

    for (int64_t sample = 0; sample < batch; ++sample) {
      host.check_cancelled();
      const int64_t length = lengths ? lengths->data<int64_t>()[sample] : longest;
      require(length >= 0 && length <= longest, "a sequence length must be from 0 to ", longest, ", got ", length);
      std::vector<Tensor> own;
      for (const Tensor& input : inputs) own.push_back(element_along(host, input, 0, sample));
      const std::vector<Datum> states = scan(host, own, length, std::span(stacks).subspan(states_), sample * longest);
      for (size_t i = 0; i < states_; ++i) stacks[i].put(sample, states[i].tensor());
    }
    for (size_t i = 0; i < states_; ++i) context.set_output(i, batch > 0 ? stacks[i].finish(batch) : inputs[i]);
    for (size_t i = states_; i < stacks.size(); ++i) {
      const Tensor all = stacks[i].finish(batch * longest);
      Shape shape = with_axis(all.shape(), 0, batch);
      shape[1] = longest;
      context.set_output(i, all.reshaped(shape));
    }
  }

  bool is_batched_;
  size_t first_;
  size_t scanned_;
  size_t states_;
  Shape input_axes_;
  Shape input_directions_;
  Shape output_directions_;
  CarriedInference infer_body_;
  /// One for each output. A state is stacked only over a batch.
  std::vector<StackedOutput> stacked_;
};

}  // namespace

void define_scan(OperatorRegistry& registry) {
  registry.add<Scan>(
      {.name = "Scan", .since = 8, .inputs = {0, Arity::any}, .outputs = {1, Arity::any}, .is_dynamic = true});
}

}  // namespace isonnx::ops
