// The attention operators that ONNX Runtime's transformer optimizer and quantizer write into models.

#include "lib/ops/attention/heads.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"
#include "lib/ops/tensor/concat.hpp"
#include "lib/ops/tensor/views.hpp"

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
class MaskedAttention : public CachingOperator {
 protected:
  MaskedAttention(const Node& node, size_t mask_input, std::vector<CachePorts> caches)
      : CachingOperator(std::move(caches)),
        heads_(node.get<int64_t>("num_heads")),
        mask_input_(mask_input),
        scale_(node.get<float>("scale", 0)),
        masked_(node.get<float>("mask_filter_value", -10000)),
        is_causal_(node.get<int64_t>("unidirectional", 0) != 0) {}

  // A mask is [batch] lengths, [2 * batch] ends and then starts, [3 * batch + 2] lengths and then offsets that serve
  // other devices, [batch, keys] or [batch, queries, keys]. One column, for each sample or for all, hides nothing.
  void check_masks(const InferContext& context, const HeadDims& query, const Dim& keys) const {
    require_type(context, mask_input_, {DataType::int32});
    require_broadcasts_to(context, score_bias_input, {query.batch, query.heads, query.length, keys});
    if (!context.has_shape(mask_input_)) return;
    const Dims& mask = context.shape(mask_input_);
    if (mask.size() == 1 && (may_equal(mask[0], 2 * query.batch) || may_equal(mask[0], 3 * query.batch + 2))) return;
    if (mask.size() == 2 && may_equal(mask[1], 1) && (may_equal(mask[0], 1) || may_equal(mask[0], query.batch))) return;
    require_shape(context, mask_input_,
                  mask.size() == 1   ? Dims{query.batch}
                  : mask.size() == 2 ? Dims{query.batch, keys}
                                     : Dims{query.batch, query.length, keys});
  }

  void attend(ComputeContext& context, const Tensor& query, const HeadsView& key, const HeadsView& value,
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
    if (context.has_output(scores_output)) attention.kept_stage = DotProductAttention::Stage::biased;
    const auto [output, scores] = attention(context, query, key, value);
    context.set_output(0, output);
    if (context.has_output(scores_output)) context.set_output(scores_output, scores);
  }

  static constexpr size_t score_bias_input = 5;
  static constexpr size_t scores_output = 3;
  int64_t heads_;

 private:
  Tensor bias_of_mask(const ComputeContext& context, int64_t batch, int64_t keys) const {
    const Tensor& mask = context.input(mask_input_);
    if (mask.rank() == 2 && mask.shape() != Shape{batch, keys}) return {};
    const auto* values = mask.data<std::int32_t>();
    const int64_t rows = mask.rank() == 3 ? mask.shape()[1] : 1;
    return mask_bias(context, batch, rows, keys, masked_, [&](int64_t sample, int64_t query, int64_t key) {
      if (mask.rank() > 1) return values[(sample * rows + query) * keys + key] > 0;
      return key < values[sample] && (mask.count() != 2 * batch || key >= values[batch + sample]);
    });
  }

  size_t mask_input_;
  float scale_;
  float masked_;
  bool is_causal_;
};

// Attention over projections whose cache is one tensor, with the keys stacked on the values.
class StackedCacheAttention : public MaskedAttention {
 public:
  explicit StackedCacheAttention(const Node& node) : MaskedAttention(node, 3, {{past_input, 1, 3}}) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    for (const size_t input : {0, 1, 2}) require_rank(context, input, 3);
    HeadDims query = HeadDims::of(context, 0, heads_);
    HeadDims key = HeadDims::of(context, 1, heads_);
    HeadDims value = HeadDims::of(context, 2, heads_);
    unify_heads(query, key, value);
    Dims cache = {2, query.batch, heads_, Dim(), query.size};
    require_shape(context, past_input, cache);
    if (context.has_input(past_input) || context.output_count() > 1)
      unify(query.size, value.size, "with a cache, the head sizes of keys and values");
    cache[3] = !context.has_input(past_input)  ? key.length
               : context.has_shape(past_input) ? key.length + context.shape(past_input)[3]
                                               : Dim();
    check_masks(context, query, cache[3]);
    const DataType type = common_type(context, 0, 3);
    context.set_output(0, type, Dims{query.batch, query.length, value.size * heads_});
    context.set_output(1, type, cache);
  }

  void compute(ComputeContext& context) const override {
    const Tensor query = split_heads(context, context.input(0), heads_);
    const Tensor key = split_heads(context, context.input(1), heads_);
    const Tensor value = split_heads(context, context.input(2), heads_);
    if (!context.has_input(past_input) && !context.has_output(1))
      return attend(context, query, key, value, key.shape()[2] - query.shape()[2]);
    Shape shape = {2};
    shape.append(key.shape());
    const HeadsView cache = append_to_cache(context, 0, concatenated(context, {key, value}, 0).reshaped(shape));
    attend(context, query, cache[0], cache[1], cache.shape()[3] - query.shape()[2]);
  }

 private:
  static constexpr size_t past_input = 4;
};

// What Attention and QAttention do once they have the queries, keys and values side by side. Without `widths`, those
// are equally wide.
void give_self_attention(Composer& c, Value* projected, const Attribute::Ints& widths, DataType type, Value* mask,
                         Value* past, Value* score_bias) {
  refuse_if(c.node().get<int64_t>("do_rotary", 0) != 0, "do_rotary");
  refuse_if(c.node().get<int64_t>("past_present_share_buffer", 0) != 0, "past_present_share_buffer");
  require_rank(c, 0, 3);
  require_rank(c, 1, 2);
  if (c.has_shape(1)) require_shape(c, 2, {c.shape(1)[1]});
  if (c.has_shape(1) && widths.empty()) require_multiple(c.shape(1)[1], 3, "the width of the weights");
  const Node& parts = widths.empty() ? c.part("Split", {projected}, {{"axis", -1}, {"num_outputs", 3}}, 3)
                                     : c.part("Split", {projected, c.list(widths)}, {{"axis", -1}}, 3);
  const Node& attention =
      c.part("isonnx.StackedCacheAttention",
             {parts.output(0), parts.output(1), parts.output(2), mask, c.widened(past), c.widened(score_bias)},
             c.attributes({"mask_filter_value", "num_heads", "scale", "unidirectional"}), c.wants(1) ? 2 : 1);
  for (const size_t output : {0, 1}) c.give(output, c.cast(attention.output(output), type));
}

void compose_projected_attention(Composer& c) {
  const auto widths = c.node().get<Attribute::Ints>("qkv_hidden_sizes", {});
  require_valid(widths.empty() || (widths.size() == 3 && widths[0] == widths[1] && widths[0] > 0 && widths[2] > 0),
                "qkv_hidden_sizes must be three positive sizes, the first two equal, got ", widths);
  c.node().accept_attribute("rotary_embedding_dim");  // it counts only with do_rotary
  require_type(c, 0, is_floating);
  const DataType type = common_type(c, 0, 3);
  Value* projected = c.plus(c.op("MatMul", {c.widened(c[0]), c.widened(c[1])}), c.widened(c[2]));
  give_self_attention(c, projected, widths, type, c[3], c[4], c[5]);
}

void compose_quantized_attention(Composer& c) {
  enum Input : size_t { x, weights, bias, x_scale, weight_scale, mask, x_zero_point, weight_zero_point, past };
  const DataType type = common_type(c, bias, weight_scale + 1);
  for (const size_t input : {x_scale, x_zero_point}) require_one_element(c, input);
  Value* projected =
      c.op("com.microsoft.MatMulIntegerToFloat", {c[x], c[weights], c.widened(c[x_scale]), c.widened(c[weight_scale]),
                                                  c[x_zero_point], c[weight_zero_point], c.widened(c[bias])});
  give_self_attention(c, projected, {}, type, c[mask], c[past], nullptr);
}

class MultiHeadAttention : public MaskedAttention {
 public:
  explicit MultiHeadAttention(const Node& node)
      : MaskedAttention(node, 4, {{past_input, 1, 2}, {past_input + 1, 2, 2}}) {
    refuse_if(!node.input(1) || !node.input(2), "packing keys and values into one input");
    require_valid(!node.input(filled_input) || (node.input(past_input) && node.input(past_input + 1)),
                  "past_sequence_length needs past_key and past_value");
    if (node.input(filled_input)) mark_caches_as_fixed();
    require_valid(!node.input(beams_input) || node.input(filled_input), "cache_indirection needs past_sequence_length");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_rank(context, 0, 3);
    HeadDims query = HeadDims::of(context, 0, heads_);
    HeadDims key = HeadDims::of(context, 1, heads_);
    HeadDims value = HeadDims::of(context, 2, heads_);
    unify(key.heads, heads_, "the number of key heads and num_heads");
    unify_heads(query, key, value);
    Dim keys = key.length;
    infer_cached(context, past_input, key, value);
    keys = context.has_input(filled_input) ? infer_shared_cache(context, keys, key, value) : key.length;
    require_shape(context, bias_input, {(2 * query.size + value.size) * heads_});
    check_masks(context, query, keys);
    const DataType type = common_type(context, 0, 4);
    context.set_output(0, type, Dims{query.batch, query.length, value.size * heads_});
    context.set_output(1, type, key.split());
    context.set_output(2, type, value.split());
    context.set_output(scores_output, type, Dims{query.batch, heads_, query.length, keys});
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
    const Tensor fresh = biased(1);
    const bool is_shared = context.has_input(filled_input);
    const HeadsView key = is_shared ? put_in_shared_cache(context, 0, fresh) : append_to_cache(context, 0, fresh);
    const HeadsView value =
        is_shared ? put_in_shared_cache(context, 1, biased(2)) : append_to_cache(context, 1, biased(2));
    attend(context, biased(0), key, value, key.shape()[2] - fresh.shape()[2]);
  }

 private:
  static constexpr size_t bias_input = 3;
  static constexpr size_t past_input = 6;
  static constexpr size_t filled_input = 8;
  static constexpr size_t beams_input = 9;

  // Such a cache keeps its length, and an input says how much of it is filled. Returns the number of keys.
  static Dim infer_shared_cache(const InferContext& context, const Dim& fresh, HeadDims& key, HeadDims& value) {
    key.length = value.length = HeadDims::of(context, past_input, 0).length;
    for (const size_t input : {filled_input, beams_input}) require_type(context, input, {DataType::int32});
    require_shape(context, beams_input, {Dim(), Dim(), key.length});
    const std::optional<Dims> filled = context.elements(filled_input);
    if (!filled) return {};
    require(filled->size() == 1, "past_sequence_length must have one element");
    const Dim keys = filled->front() + fresh;
    require(!is_at_most(filled->front(), -1) && !is_at_most(key.length + 1, keys), "a cache of ", key.length,
            " has no room for ", fresh, " keys after ", filled->front());
    return keys;
  }

  // With beams, an earlier position is read from the beam that it came from.
  HeadsView put_in_shared_cache(ComputeContext& context, size_t cache, const Tensor& fresh) const {
    const int64_t filled = read_int(context.input(filled_input));
    HeadsView all = copy_cache(context, cache, past_cache(context, cache).shape(), fresh.type());
    const int64_t capacity = all.shape()[2];
    all.write(context, {0, 0, filled, 0}, fresh);
    all.layout.sizes[2] = filled + fresh.shape()[2];
    if (!context.has_input(beams_input)) return all;
    const Tensor& origins = context.input(beams_input);
    const int64_t beams = origins.shape()[1];
    require(origins.shape()[0] * beams == all.shape()[0], "cache_indirection of shape ", origins.shape(),
            " does not fit a batch of ", all.shape()[0]);
    HeadsView followed = dense_copy(context, all.storage, all.offset, all.layout.strides, all.shape());
    for (int64_t sample = 0; sample < all.shape()[0]; ++sample) {
      for (int64_t position = 0; position < filled; ++position) {
        const int64_t beam = origins.data<std::int32_t>()[sample * capacity + position];
        require(beam >= 0 && beam < beams, "beam ", beam, " is out of range for ", beams, " beams");
        HeadsView entry = all;
        entry.offset += (sample / beams * beams + beam) * all.layout.strides[0] + position * all.layout.strides[2];
        entry.layout.sizes[0] = entry.layout.sizes[2] = 1;
        followed.write(context, {sample, 0, position, 0}, entry);
      }
    }
    return followed;
  }
};

}  // namespace

void define_fused_attention(OperatorRegistry& registry) {
  add_composite(registry, microsoft_operator("Attention", {2, 7}, {1, 2}), compose_projected_attention);
  add_composite(registry, microsoft_operator("QAttention", {5, 9}, {1, 2}), compose_quantized_attention);
  registry.add<StackedCacheAttention>({.name = "StackedCacheAttention",
                                       .domain = "isonnx",
                                       .inputs = {3, 6},
                                       .outputs = {1, 2},
                                       .widens_halves = true});
  registry.add<MultiHeadAttention>({.name = "MultiHeadAttention",
                                    .domain = "com.microsoft",
                                    .inputs = {1, 10},
                                    .outputs = {1, 4},
                                    .widens_halves = true});
}

}  // namespace isonnx::ops
