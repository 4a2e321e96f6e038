// Layers that carry a state of fixed size from token to token, in place of a growing cache.

#include <algorithm>
#include <cstring>

#include "lib/ops/attention/heads.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/concat.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

// The state that an input gives, or zeros.
Tensor initial_state(const ComputeContext& context, size_t input, const Shape& shape) {
  if (context.has_input(input))
    return converted(context, context.input(input), context.input(0).type()).reshaped(shape);
  Tensor zeros = context.allocate(context.input(0).type(), shape);
  if (zeros.count() > 0) std::memset(zeros.mutable_bytes(), 0, zeros.byte_size());
  return zeros;
}

class LinearAttention : public Operator {
 public:
  explicit LinearAttention(const Node& node)
      : query_heads_(node.get<int64_t>("q_num_heads")),
        key_heads_(node.get<int64_t>("kv_num_heads")),
        state_heads_(key_heads_),
        scale_(node.get<float>("scale", 0)) {
    node.accept_attribute("chunk_size");  // a hint that changes no result
    require_valid(query_heads_ > 0 && key_heads_ > 0, "the numbers of heads must be positive");
    if (const int64_t heads = node.opset >= 29 ? node.get<int64_t>("v_num_heads", 0) : 0; heads != 0) {
      require_valid(heads > 0 && heads % key_heads_ == 0 && query_heads_ == key_heads_,
                    "v_num_heads must be a positive multiple of kv_num_heads, and q_num_heads must then equal that");
      state_heads_ = heads;
    }
    require_valid(node.opset >= 29 || !node.output(states_output), "the third output needs opset 29");
    enum class Rule { gated_delta, gated, delta, linear };
    const auto rule = read_keyword<Rule>(node, "update_rule", {"gated_delta", "gated", "delta", "linear"});
    require_valid((rule == Rule::gated_delta || rule == Rule::gated) == (node.input(decay_input) != nullptr),
                  "the gated update rules, and only those, take a decay");
    require_valid((rule == Rule::gated_delta || rule == Rule::delta) == (node.input(rate_input) != nullptr),
                  "the delta update rules, and only those, take a beta");
  }

  void infer(InferContext& context) const override {
    for (size_t input = 0; input < context.input_count(); ++input) require_type(context, input, is_floating);
    for (const size_t input : {0, 1, 2}) require_rank(context, input, 3);
    HeadDims query = HeadDims::of(context, 0, query_heads_);
    HeadDims key = HeadDims::of(context, 1, key_heads_);
    HeadDims value = HeadDims::of(context, 2, state_heads_);
    value.heads = key_heads_;
    unify_heads(query, key, value);
    const Dim length = unify(query.length, key.length, "the numbers of queries and keys");
    const Dims state = {key.batch, state_heads_, key.size, value.size};
    require_shape(context, state_input, state);
    const auto require_gate = [&](size_t input, const Dim& other_width) {
      const bool is_per_head = !context.has_shape(input) || context.shape(input).empty() ||
                               may_equal(context.shape(input).back(), state_heads_);
      require_shape(context, input, {key.batch, length, is_per_head ? state_heads_ : other_width});
    };
    require_gate(decay_input, state_heads_ * key.size);
    require_gate(rate_input, 1);
    const DataType type = common_type(context, 0, 3);
    const DataType state_type = context.has_input(state_input) ? context.type(state_input) : type;
    context.set_output(0, type, Dims{key.batch, length, std::max(query_heads_, state_heads_) * value.size});
    context.set_output(1, state_type, state);
    context.set_output(states_output, state_type, Dims{key.batch, length, state_heads_, key.size, value.size});
  }

  void compute(ComputeContext& context) const override {
    const TensorMath f(context, context.input(0).type());
    const int64_t batch = context.input(0).shape()[0];
    const int64_t length = context.input(0).shape()[1];
    const int64_t key_size = context.input(1).shape()[2] / key_heads_;
    const int64_t value_size = context.input(2).shape()[2] / state_heads_;
    // Each head of the keys has `shared` states, over which it broadcasts.
    const int64_t shared = state_heads_ / key_heads_;
    Tensor state = initial_state(context, state_input, {batch, key_heads_, shared, key_size, value_size});
    const Tensor scale =
        converted(context, Tensor::scalar(scale_ != 0 ? scale_ : default_scale(key_size)), state.type());

    const Tokens queries(context, context.input(0), {key_heads_, 1, query_heads_ / key_heads_, key_size});
    const Tokens keys(context, context.input(1), {key_heads_, 1, 1, key_size});
    const Tokens values(context, context.input(2), {key_heads_, shared, 1, value_size});
    std::optional<Tokens> decays;
    std::optional<Tokens> rates;
    if (const Tensor* decay = context.optional_input(decay_input))
      decays.emplace(context, f(Opcode::exp, *decay), Shape{key_heads_, shared, decay->shape()[2] / state_heads_, 1});
    if (const Tensor* rate = context.optional_input(rate_input))
      rates.emplace(context, *rate, rate->shape()[2] == 1 ? Shape{1, 1, 1, 1} : Shape{key_heads_, shared, 1, 1});

    Tensor outputs = context.allocate(state.type(), {length, batch, context.output_shape()[2]});
    Tensor states = context.has_output(states_output)
                        ? context.allocate(state.type(), context.output_shape(states_output))
                        : Tensor();
    for (int64_t t = 0; t < length && outputs.count() > 0; ++t) {
      context.host().check_cancelled();
      if (decays) state = f(Opcode::mul, state, (*decays)[t]);
      Tensor written = values[t];
      if (rates) written = f(Opcode::mul, (*rates)[t], f(Opcode::sub, written, multiplied(context, keys[t], state)));
      state =
          f(Opcode::add, state, multiplied(context, keys[t].reshaped({batch, key_heads_, 1, key_size, 1}), written));
      if (states) record_state(state, t, states);
      const Tensor read = multiplied(context, queries[t], state);
      std::memcpy(outputs.mutable_bytes() + t * read.byte_size(), read.bytes(), read.byte_size());
    }
    context.set_output(0, f(Opcode::mul, scale, transposed(context, outputs, {1, 0, 2})));
    if (context.has_output(1))
      context.set_output(1, converted(context, state, context.output_spec(1).type).reshaped(context.output_shape(1)));
    if (states) context.set_output(states_output, converted(context, states, context.output_spec(states_output).type));
  }

 private:
  static constexpr size_t state_input = 3;
  static constexpr size_t decay_input = 4;
  static constexpr size_t rate_input = 5;
  static constexpr size_t states_output = 2;

  // `states` is [batch, length, ...].
  static void record_state(const Tensor& state, int64_t t, Tensor& states) {
    const size_t size = state.byte_size() / state.shape()[0];
    for (int64_t sample = 0; size > 0 && sample < state.shape()[0]; ++sample)
      std::memcpy(states.mutable_bytes() + (sample * states.shape()[1] + t) * size, state.bytes() + sample * size,
                  size);
  }

  // A tensor of [batch, length, width], token by token, each of [batch, `each`...].
  class Tokens {
   public:
    Tokens(const ComputeContext& context, const Tensor& x, const Shape& each)
        : all_(transposed(context, x, {1, 0, 2})), shape_({x.shape()[0]}) {
      shape_.append(each);
    }

    Tensor operator[](int64_t t) const {
      return {all_.type(), shape_, all_.bytes() + t * Tensor::byte_size(all_.type(), shape_), all_.owner()};
    }

   private:
    Tensor all_;
    Shape shape_;
  };

  int64_t query_heads_;
  int64_t key_heads_;
  int64_t state_heads_;
  float scale_;
};

class CausalConvWithState : public Operator {
 public:
  explicit CausalConvWithState(const Node& node)
      : has_swish_(read_keyword<int>(node, "activation", {"none", "silu", "swish"}) != 0),
        dilation_(node.opset >= 29 ? node.get<int64_t>("dilation", 1) : 1) {
    require_valid(dilation_ > 0, "attribute 'dilation' must be positive, got ", dilation_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_rank(context, 0, 3);
    const Dims x = context.input(0).shape.value_or(Dims(3));
    require_shape(context, 1, {x[1], 1, Dim()});
    require_shape(context, 2, {x[1]});
    const Dim taps = context.has_shape(1) ? context.shape(1)[2] : Dim();
    require(taps != 0, "the kernel is empty");
    const Dims state = {x[0], x[1], (taps - 1) * dilation_};
    require_shape(context, state_input, state);
    context.set_output(0, common_type(context), x);
    context.set_output(1, common_type(context), state);
  }

  void compute(ComputeContext& context) const override {
    const TensorMath f(context, context.input(0).type());
    const Tensor& x = context.input(0);
    const Shape state_shape = {x.shape()[0], x.shape()[1], (context.input(1).shape()[2] - 1) * dilation_};
    const Tensor padded = concatenated(context, {initial_state(context, state_input, state_shape), x}, 2);
    if (context.has_output(1))
      context.set_output(1, dense_copy(context, padded, x.shape()[2], padded.shape().strides(), state_shape));
    if (x.count() == 0) return context.set_output(0, x);
    const Tensor bias = context.has_input(2) ? context.input(2) : Tensor();
    ConvParams depthwise = {{}, x.shape()[1]};
    depthwise.window.dilations = {dilation_};
    const Tensor y = compute_inside(context, *make_conv(depthwise), {padded, context.input(1), bias});
    context.set_output(0, has_swish_ ? f(Opcode::mul, y, f(Opcode::sigmoid, y)) : y);
  }

 private:
  static constexpr size_t state_input = 3;

  bool has_swish_;
  int64_t dilation_;
};

}  // namespace

void define_stateful(OperatorRegistry& registry) {
  registry.add<LinearAttention>(
      {.name = "LinearAttention", .since = 27, .inputs = {3, 6}, .outputs = {1, 3}, .widens_halves = true});
  registry.add<CausalConvWithState>(
      {.name = "CausalConvWithState", .since = 27, .inputs = {2, 4}, .outputs = {1, 2}, .widens_halves = true});
}

}  // namespace isonnx::ops
