// The attention operators that ONNX Runtime's transformer optimizer writes into models.

#include "lib/ops/attention/heads.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/evaluate.hpp"
#include "lib/ops/product/weights.hpp"

namespace isonnx::ops {
namespace {

void refuse_if(bool is_used, std::string_view what) {
  if (is_used) fail(ErrorCode::unsupported, what, " is not supported");
}

// Some elements of a bias input, or no tensor if that is omitted.
Tensor part_of_bias(const ComputeContext& context, size_t input, int64_t first, int64_t count) {
  const Tensor* bias = context.optional_input(input);
  return bias ? Tensor(bias->type(), {count}, bias->bytes() + first * element_size(bias->type()), bias->owner())
              : Tensor();
}

// What the two operators do once they have queries, keys and values.
class MaskedAttention : public Operator {
 protected:
  MaskedAttention(const Node& node, size_t mask_input)
      : heads_(node.get<int64_t>("num_heads")),
        mask_input_(mask_input),
        scale_(node.get<float>("scale", 0)),
        masked_(node.get<float>("mask_filter_value", -10000)),
        is_causal_(node.get<int64_t>("unidirectional", 0) != 0) {}

  // A mask is [batch] lengths, [2 * batch] ends and then starts, [batch, keys] or [batch, queries, keys].
  void check_masks(const InferContext& context, const HeadDims& query, const Dim& keys) const {
    require_type(context, mask_input_, {DataType::int32});
    require_broadcasts_to(context, score_bias_input, {query.batch, query.heads, query.length, keys});
    if (!context.has_shape(mask_input_)) return;
    const Dims& mask = context.shape(mask_input_);
    if (mask.size() == 1 && may_equal(mask[0], 2 * query.batch)) return;
    require_shape(context, mask_input_,
                  mask.size() == 1   ? Dims{query.batch}
                  : mask.size() == 2 ? Dims{query.batch, keys}
                                     : Dims{query.batch, query.length, keys});
  }

  void attend(ComputeContext& context, const Tensor& query, const Tensor& key, const Tensor& value,
              int64_t past) const {
    const int64_t queries = query.shape()[2];
    const int64_t keys = key.shape()[2];
    DotProductAttention attention = {.query_scale = scale_ != 0 ? scale_ : default_scale(query.shape()[3])};
    if (context.has_input(mask_input_)) attention.bias = bias_of_mask(context, query.shape()[0], keys);
    if (is_causal_ && queries > 1)
      attention.bias = add_biases(context, attention.bias, causal_bias(context, queries, keys, past));
    if (context.has_input(score_bias_input))
      attention.bias = add_biases(context, attention.bias, context.input(score_bias_input));
    attention.merges_heads = true;
    context.set_output(0, attention(context, query, key, value).output);
  }

  static constexpr size_t score_bias_input = 5;
  int64_t heads_;

 private:
  Tensor bias_of_mask(const ComputeContext& context, int64_t batch, int64_t keys) const {
    const Tensor& mask = context.input(mask_input_);
    const auto* values = mask.data<std::int32_t>();
    const int64_t rows = mask.rank() == 3 ? mask.shape()[1] : 1;
    return mask_bias(context, batch, rows, keys, masked_, [&](int64_t sample, int64_t query, int64_t key) {
      if (mask.rank() > 1) return values[(sample * rows + query) * keys + key] > 0;
      return key < values[sample] && (mask.count() == batch || key >= values[batch + sample]);
    });
  }

  size_t mask_input_;
  float scale_;
  float masked_;
  bool is_causal_;
};

// Self-attention with the projections to queries, keys and values, whose weights stand side by side.
class ProjectedAttention : public MaskedAttention {
 public:
  explicit ProjectedAttention(const Node& node)
      : MaskedAttention(node, 3), widths_(node.get<Attribute::Ints>("qkv_hidden_sizes", {})) {
    refuse_if(node.get<int64_t>("do_rotary", 0) != 0, "do_rotary");
    refuse_if(node.get<int64_t>("past_present_share_buffer", 0) != 0, "past_present_share_buffer");
    require_valid(
        widths_.empty() || (widths_.size() == 3 && widths_[0] == widths_[1] && widths_[0] > 0 && widths_[2] > 0),
        "qkv_hidden_sizes must be three positive sizes, the first two equal, got ", widths_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_rank(context, 0, 3);
    require_rank(context, 1, 2);
    const Dims x = context.input(0).shape.value_or(Dims(3));
    const Dims widths = widths_for(context.has_shape(1) ? context.shape(1)[1] : Dim());
    require_shape(context, 1, {x[2], widths[0] + widths[1] + widths[2]});
    require_shape(context, 2, {widths[0] + widths[1] + widths[2]});
    const HeadDims query = {x[0], heads_, x[1], head_size(widths[0], heads_)};
    const Dim value_size = head_size(widths[2], heads_);
    Dims cache = {2, x[0], heads_, Dim(), query.size};
    require_shape(context, past_input, cache);
    if (context.has_input(past_input) || context.output_count() > 1)
      unify(query.size, value_size, "with a cache, the head sizes of keys and values");
    cache[3] = !context.has_input(past_input)  ? x[1]
               : context.has_shape(past_input) ? x[1] + context.shape(past_input)[3]
                                               : Dim();
    check_masks(context, query, cache[3]);
    const DataType type = common_type(context, 0, 3);
    context.set_output(0, type, Dims{x[0], x[1], widths[2]});
    context.set_output(1, type, cache);
  }

  void prepare(PrepareContext& context) override {
    const Tensor* weights = packable_constant(context, 1, 2, 2);
    if (!weights) return;
    const Dims widths = widths_for(weights->shape()[1]);
    if (widths[0] + widths[1] + widths[2] != weights->shape()[1]) return;
    for (size_t part = 0; part < 3; ++part) packed_[part] = pack(context.device(), *weights, part, nullptr);
    context.release(1);
  }

  void compute(ComputeContext& context) const override {
    const Tensor query = project(context, 0);
    Tensor key = project(context, 1);
    Tensor value = project(context, 2);
    if (context.has_input(past_input) || context.has_output(1)) {
      const Eager op(context);
      Shape shape = {2};
      shape.append(key.shape());
      const Tensor cache =
          append_to_cache(context, past_input, op("Concat", {key, value}, {{"axis", 0}}).reshaped(shape));
      if (context.has_output(1)) context.set_output(1, cache);
      key = {cache.type(), cache.shape().slice(1, 5), cache.bytes(), cache.owner()};
      value = {cache.type(), key.shape(), cache.bytes() + key.byte_size(), cache.owner()};
    }
    attend(context, query, key, value, key.shape()[2] - query.shape()[2]);
  }

 private:
  static constexpr size_t past_input = 4;

  Dims widths_for(const Dim& total) const { return widths_.empty() ? Dims(3, floor_div(total, 3)) : to_dims(widths_); }

  // Part 0 is the queries', 1 the keys' and 2 the values'.
  Weights::Layout layout_of(const Shape& weights, size_t part) const {
    const Dims widths = widths_for(weights[1]);
    return {{weights[0], widths[part].number()}, weights[1], 1, (widths[0] * part).number()};
  }

  Weights pack(const kernels::Device& device, const Tensor& weights, size_t part, Host* host) const {
    return {device, weights, layout_of(weights.shape(), part), host};
  }

  Tensor project(const ComputeContext& context, size_t part) const {
    const Weights::Layout layout = layout_of(context.input(1).shape(), part);
    const Tensor bias = part_of_bias(context, 2, layout.offset, layout.shape.columns);
    // The other size of empty weights is bounded by no memory, and may be too large to pack.
    if (context.input(1).count() == 0) {
      const Tensor empty = context.input(1).reshaped({layout.shape.depth, layout.shape.columns});
      const Tensor product = Eager(context)("MatMul", {context.input(0), empty});
      return split_heads(context, add_biases(context, product, bias), heads_);
    }
    const Weights weights =
        packed_[part] ? packed_[part] : pack(context.device(), context.input(1), part, &context.host());
    return split_heads(context, weights.multiply(context, context.input(0), bias ? &bias : nullptr), heads_);
  }

  Shape widths_;
  Weights packed_[3];
};

class MultiHeadAttention : public MaskedAttention {
 public:
  explicit MultiHeadAttention(const Node& node) : MaskedAttention(node, 4) {
    refuse_if(!node.input(1) || !node.input(2), "packing keys and values into one input");
    refuse_if(node.input(8) || node.input(9), "a cache that past and present share");
    refuse_if(node.output(3) != nullptr, "the output 'qk'");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_rank(context, 0, 3);
    HeadDims query = HeadDims::of(context, 0, heads_);
    HeadDims key = HeadDims::of(context, 1, heads_);
    HeadDims value = HeadDims::of(context, 2, heads_);
    unify(key.heads, heads_, "the number of key heads and num_heads");
    unify_heads(query, key, value);
    infer_cached(context, past_input, key, value);
    require_shape(context, bias_input, {(2 * query.size + value.size) * heads_});
    check_masks(context, query, key.length);
    const DataType type = common_type(context, 0, 4);
    context.set_output(0, type, Dims{query.batch, query.length, value.size * heads_});
    context.set_output(1, type, key.split());
    context.set_output(2, type, value.split());
  }

  void compute(ComputeContext& context) const override {
    // Keys and values that are split into heads come from an earlier step, and have had their bias.
    const auto biased = [&](size_t input) {
      const Tensor& x = context.input(input);
      if (x.rank() == 4) return x;
      const int64_t offset = context.input(0).shape()[2] * static_cast<int64_t>(input);
      return split_heads(context, add_biases(context, x, part_of_bias(context, bias_input, offset, x.shape()[2])),
                         heads_);
    };
    const Tensor key = append_to_cache(context, past_input, biased(1));
    const Tensor value = append_to_cache(context, past_input + 1, biased(2));
    if (context.has_output(1)) context.set_output(1, key);
    if (context.has_output(2)) context.set_output(2, value);
    attend(context, biased(0), key, value, context.has_input(past_input) ? context.input(past_input).shape()[2] : 0);
  }

 private:
  static constexpr size_t bias_input = 3;
  static constexpr size_t past_input = 6;
};

}  // namespace

void define_fused_attention(OperatorRegistry& registry) {
  registry.add<ProjectedAttention>(
      {.name = "Attention", .domain = "com.microsoft", .inputs = {2, 7}, .outputs = {1, 2}, .widens_halves = true});
  registry.add<MultiHeadAttention>({.name = "MultiHeadAttention",
                                    .domain = "com.microsoft",
                                    .inputs = {1, 10},
                                    .outputs = {1, 4},
                                    .widens_halves = true});
}

}  // namespace isonnx::ops
