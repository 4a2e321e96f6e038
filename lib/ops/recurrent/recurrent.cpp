#include <algorithm>
#include <array>
#include <cstring>

#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/shape_checks.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/recurrent/cell.hpp"

namespace isonnx::ops {
namespace {

enum Input : size_t {
  x_input,
  w_input,
  r_input,
  bias_input,
  lengths_input,
  hidden_input,
  memory_input,
  peephole_input
};
enum class Direction { forward, reverse, bidirectional };

std::span<const Activation::Kind> default_activations(CellKind cell) {
  using Kind = Activation::Kind;
  static constexpr Kind kinds[] = {Kind::sigmoid, Kind::tanh, Kind::tanh};
  return cell == CellKind::rnn ? std::span(kinds).last(1) : std::span(kinds).first(cell == CellKind::gru ? 2 : 3);
}

// `count` rows of one direction's weights, from `first` on, as the columns of a right operand.
Weights transposed_rows(const kernels::Device& device, const Tensor& w, int64_t direction, int64_t first, int64_t count,
                        Host* host) {
  const int64_t depth = w.shape()[2];
  return {device, w, {{depth, count}, 1, depth, (direction * w.shape()[1] + first) * depth}, host};
}

template <class T>
const T* direction_row(const ComputeContext& context, size_t input, int64_t direction, int64_t column) {
  const Tensor* rows = context.optional_input(input);
  return rows ? rows->data<T>() + direction * rows->shape()[1] + column : nullptr;
}

class Recurrent : public Operator {
 public:
  Recurrent(const Node& node, CellKind kind)
      : cell_({.kind = kind,
               .linear_before_reset =
                   kind == CellKind::gru && attribute_since<int64_t>(node, 3, "linear_before_reset", 0) != 0,
               .input_forget = kind == CellKind::lstm && node.get<int64_t>("input_forget", 0) != 0}),
        direction_(read_keyword<Direction>(node, "direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == Direction::bidirectional ? 2 : 1),
        is_batch_first_(attribute_since<int64_t>(node, 14, "layout", 0) != 0),
        activations_(Activation::of(node, default_activations(kind), directions_)) {
    if (!reaches_opset(node, 7)) node.accept_attribute("output_sequence");  // the node's outputs tell as much
    if (node.attribute("hidden_size")) hidden_size_ = node.get<int64_t>("hidden_size");
    if (node.attribute("clip")) cell_.clip = node.get<float>("clip");
    require_valid(cell_.clip.value_or(1) > 0, "attribute 'clip' must be positive");
  }

  void infer(InferContext& context) const override {
    require_type(context, x_input, is_floating);
    require_type(context, lengths_input, {DataType::int32});
    const DataType type = common_type(context, x_input, lengths_input);
    for (const size_t input : {hidden_input, memory_input, peephole_input})
      if (type != DataType::undefined) require_type(context, input, {type});
    require_rank(context, x_input, 3);
    require_rank(context, r_input, 3);

    const Dims x = context.input(x_input).shape.value_or(Dims(3));
    const Dim& batch = x[is_batch_first_ ? 0 : 1];
    const Dim hidden = unify(context.has_shape(r_input) ? context.shape(r_input)[2] : Dim(), hidden_size_,
                             "the last dimension of R and hidden_size");
    require(!hidden.is_number() || hidden.number() > 0, "the hidden size must be positive, got ", hidden);
    const Dim width = hidden * gate_count(cell_.kind);
    const Dims state = is_batch_first_ ? Dims{batch, directions_, hidden} : Dims{directions_, batch, hidden};
    require_shape(context, w_input, {directions_, width, x[2]});
    require_shape(context, r_input, {directions_, width, hidden});
    require_shape(context, bias_input, {directions_, 2 * width});
    require_shape(context, lengths_input, {batch});
    require_shape(context, hidden_input, state);
    require_shape(context, memory_input, state);
    require_shape(context, peephole_input, {directions_, 3 * hidden});

    context.set_output(
        0, type, is_batch_first_ ? Dims{batch, x[1], directions_, hidden} : Dims{x[0], directions_, batch, hidden});
    context.set_output(1, type, state);
    context.set_output(2, type, state);
  }

  void prepare(PrepareContext& context) override {
    const Tensor* w = packable_constant(context, w_input, 3, 3);
    const Tensor* r = packable_constant(context, r_input, 3, 3);
    if (!w || !r || w->shape()[0] != directions_ || r->shape()[0] != directions_) return;
    packed_ = pack(device_of(context), *w, *r, nullptr);
    context.release(w_input);
    context.release(r_input);
  }

  void compute(ComputeContext& context) const override {
    const auto run_with = [&](const Layers& layers) {
      dispatch(FloatTypes(), context.input(x_input).type(), [&]<class T>() { run<T>(context, layers); });
    };
    if (packed_[0].input) return run_with(packed_);
    run_with(pack(device_of(context), context.input(w_input), context.input(r_input), &context.host()));
  }

  double flops(const ComputeContext& context) const override {
    return 2 * static_cast<double>(context.input(x_input).shape().count(0, 2)) *
           static_cast<double>(context.input(w_input).count() + context.input(r_input).count());
  }

 private:
  struct Layer {
    Weights input;
    Recurrence recurrence;
  };
  // One for each direction.
  using Layers = std::array<Layer, 2>;

  // The tensors of one run.
  struct Buffers {
    int64_t steps;
    int64_t batch;
    int64_t hidden_size;
    // Null if all samples have every step.
    const std::int32_t* lengths;
    // [direction, X's two axes, gates]
    Tensor inputs{};
    // [direction, sample, gates]
    Tensor spare{};
    Tensor hidden{};
    Tensor memory{};
    Tensor sequence{};

    int64_t length(int64_t sample) const { return lengths ? lengths[sample] : steps; }
  };

  Layers pack(const kernels::Device& device, const Tensor& w, const Tensor& r, Host* host) const {
    const int64_t width = r.shape()[1];
    const int64_t early = cell_.kind == CellKind::gru ? width / 3 * 2 : width;
    Layers layers;
    for (int64_t d = 0; d < directions_; ++d) {
      layers[d].input = transposed_rows(device, w, d, 0, w.shape()[1], host);
      layers[d].recurrence.gates = transposed_rows(device, r, d, 0, early, host);
      if (early < width) layers[d].recurrence.candidate = transposed_rows(device, r, d, early, width - early, host);
    }
    return layers;
  }

  // A state is updated in place, in its output if the node has that.
  static Tensor initial_state(ComputeContext& context, size_t input, size_t output, const Shape& shape) {
    Tensor state =
        context.has_output(output) ? context.output(output) : context.allocate(context.input(0).type(), shape);
    if (state.count() == 0) return state;
    if (context.has_input(input)) {
      std::memmove(state.mutable_bytes(), context.input(input).bytes(), state.byte_size());
    } else {
      std::memset(state.mutable_bytes(), 0, state.byte_size());
    }
    return state;
  }

  Buffers make_buffers(ComputeContext& context) const {
    const Tensor& x = context.input(x_input);
    const Tensor* lengths = context.optional_input(lengths_input);
    const Shape& r = context.input(r_input).shape();
    Buffers buffers = {.steps = x.shape()[is_batch_first_ ? 1 : 0],
                       .batch = x.shape()[is_batch_first_ ? 0 : 1],
                       .hidden_size = r[2],
                       .lengths = lengths ? lengths->data<std::int32_t>() : nullptr};
    for (int64_t sample = 0; lengths && sample < buffers.batch; ++sample)
      require(buffers.length(sample) >= 0 && buffers.length(sample) <= buffers.steps, "a sequence length must be 0 to ",
              buffers.steps, ", got ", buffers.length(sample));
    const Shape state = {directions_, buffers.batch, r[2]};
    buffers.inputs = context.allocate(x.type(), {directions_, buffers.steps, buffers.batch, r[1]});
    buffers.spare = context.allocate(x.type(), {directions_, buffers.batch, r[1]});
    buffers.hidden = initial_state(context, hidden_input, 1, state);
    if (cell_.kind == CellKind::lstm) buffers.memory = initial_state(context, memory_input, 2, state);
    if (context.has_output(0)) buffers.sequence = context.output(0);
    if (lengths) clear_unreached(buffers);
    return buffers;
  }

  // Steps beyond a sample's length give zeros. As in ONNX Runtime, so do the final states of a sample without steps.
  void clear_unreached(Buffers& buffers) const {
    if (buffers.sequence.count() > 0) std::memset(buffers.sequence.mutable_bytes(), 0, buffers.sequence.byte_size());
    const size_t row_size = buffers.hidden_size * element_size(buffers.hidden.type());
    for (int64_t row = 0; row < directions_ * buffers.batch; ++row) {
      if (buffers.length(is_batch_first_ ? row / directions_ : row % buffers.batch) > 0) continue;
      for (Tensor* state : {&buffers.hidden, &buffers.memory})
        if (*state) std::memset(state->mutable_bytes() + row * row_size, 0, row_size);
    }
  }

  // Directions and samples are independent, so each thread takes some through all steps without waiting for another.
  template <class T>
  void run(ComputeContext& context, const Layers& layers) const {
    Buffers buffers = make_buffers(context);
    if (buffers.inputs.count() == 0) return;
    const kernels::Device& device = device_of(context);
    const Tensor& x = context.input(x_input);
    const int64_t width = buffers.spare.shape().back();
    const int64_t rows = buffers.steps * buffers.batch;
    for (int64_t d = 0; d < directions_; ++d)
      layers[d].input.multiply(device, rows, Block<const T>{x.data<T>(), x.shape()[2]},
                               direction_row<T>(context, bias_input, d, 0),
                               Block<T>{buffers.inputs.mutable_data<T>() + d * rows * width, width});

    const int64_t shares = std::min(buffers.batch, kernels::divide_up(device.threads(), directions_));
    const int64_t cost = rows / shares * width / 16 * std::min<int64_t>(buffers.hidden_size + 16, 4096);
    context.parallel_for(directions_ * shares, cost, [&](int64_t begin, int64_t end) {
      for (int64_t job = begin; job < end; ++job) {
        const int64_t d = job / shares;
        const Cell<T> cell = {.device = device,
                              .params = cell_,
                              .weights = layers[d].recurrence,
                              .activations = &activations_[d * activations_.size() / directions_],
                              .bias = direction_row<T>(context, bias_input, d, width),
                              .peepholes = direction_row<T>(context, peephole_input, d, 0),
                              .hidden_size = buffers.hidden_size};
        const int64_t share = job % shares;
        scan(context, cell, buffers, d, buffers.batch * share / shares, buffers.batch * (share + 1) / shares);
      }
    });
  }

  // Takes the samples from `first` up to `last` through time. Each sits out the steps beyond its length.
  template <class T>
  void scan(const ComputeContext& context, const Cell<T>& cell, Buffers& buffers, int64_t d, int64_t first,
            int64_t last) const {
    const bool is_reversed = d == 1 || direction_ == Direction::reverse;
    for (int64_t step = 0; step < buffers.steps; ++step) {
      if (step % 64 == 63) context.host().check_cancelled();
      const int64_t t = is_reversed ? buffers.steps - 1 - step : step;
      for (int64_t begin = first, end = first; begin < last; begin = end = end + 1) {
        while (end < last && t < buffers.length(end)) ++end;
        if (begin < end) advance(cell, buffers, d, t, begin, end - begin);
      }
    }
  }

  template <class T>
  void advance(const Cell<T>& cell, Buffers& buffers, int64_t d, int64_t t, int64_t first, int64_t count) const {
    // The samples' rows at `index` in a tensor of [extent, batch, width], or with the batch first.
    const auto rows = [&](T* data, int64_t index, int64_t extent, int64_t width) -> Block<T> {
      if (!data) return {};
      if (is_batch_first_) return {data + (first * extent + index) * width, extent * width};
      return {data + (index * buffers.batch + first) * width, width};
    };
    const int64_t size = buffers.hidden_size;
    const int64_t width = buffers.spare.shape().back();
    const Block<T> hidden = rows(buffers.hidden.mutable_data<T>(), d, directions_, size);
    cell.step({.count = count,
               .inputs = rows(buffers.inputs.mutable_data<T>() + d * buffers.steps * buffers.batch * width, t,
                              buffers.steps, width),
               .spare = {buffers.spare.mutable_data<T>() + (d * buffers.batch + first) * width, width},
               .hidden = hidden,
               .memory = rows(buffers.memory.mutable_data<T>(), d, directions_, size),
               .is_odd_step = t % 2 == 1});
    const Block<T> y = rows(buffers.sequence.mutable_data<T>(), t * directions_ + d, buffers.steps * directions_, size);
    for (int64_t row = 0; y.data && row < count; ++row)
      std::copy_n(hidden.from(row, 0).data, size, y.from(row, 0).data);
  }

  CellParams cell_;
  Direction direction_;
  int64_t directions_;
  bool is_batch_first_;
  std::vector<Activation> activations_;
  Dim hidden_size_;
  Layers packed_;
};

}  // namespace

void define_recurrent(OperatorRegistry& registry) {
  registry.add<Recurrent>(
      {.name = "RNN",
       .inputs = {3, 6},
       .outputs = {0, 2},
       .widens_halves = true,
       .uses = {InputUse::computed, InputUse::computed, InputUse::computed, InputUse::computed, InputUse::size}},
      CellKind::rnn);
  registry.add<Recurrent>(
      {.name = "GRU",
       .inputs = {3, 6},
       .outputs = {0, 2},
       .widens_halves = true,
       .uses = {InputUse::computed, InputUse::computed, InputUse::computed, InputUse::computed, InputUse::size}},
      CellKind::gru);
  registry.add<Recurrent>(
      {.name = "LSTM",
       .inputs = {3, 8},
       .outputs = {0, 3},
       .widens_halves = true,
       .uses = {InputUse::computed, InputUse::computed, InputUse::computed, InputUse::computed, InputUse::size}},
      CellKind::lstm);
}

}  // namespace isonnx::ops
