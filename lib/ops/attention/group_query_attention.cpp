// com.microsoft's GroupQueryAttention. Each sample has a number of tokens in its cache, and its new ones go behind
// them.

#include "kernels/product/causal_attention.hpp"
#include "lib/ops/attention/heads.hpp"
#include "lib/ops/attention/rotation.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/growing.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

class GroupQueryAttention : public CachingOperator {
 public:
  explicit GroupQueryAttention(const Node& node)
      : CachingOperator({{past_input, 1, 2}, {past_input + 1, 2, 2}}),
        heads_(node.get<int64_t>("num_heads")),
        key_heads_(node.get<int64_t>("kv_num_heads")),
        window_(node.get<int64_t>("local_window_size", -1)),
        is_causal_(node.get<int64_t>("causal", 1) != 0),
        rotates_(node.get<int64_t>("do_rotary", 0) != 0),
        is_interleaved_(node.get<int64_t>("rotary_interleaved", 0) != 0),
        weighing_{.scale = node.get<float>("scale", 0), .softcap = node.get<float>("softcap", 0)} {
    if (node.get<int64_t>("smooth_softmax", 0) == 1) weighing_.sink = 0;
    require_valid(key_heads_ > 0 && heads_ > 0 && heads_ <= 1 << 20 && heads_ % key_heads_ == 0,
                  "num_heads must be a positive multiple of kv_num_heads, got ", heads_, " and ", key_heads_);
    require_valid(window_ == -1 || (window_ > 0 && is_causal_),
                  "local_window_size must be -1, or positive for causal attention, got ", window_);
    require_valid(!node.input(1) == !node.input(2), "key and value go together");
    require_valid(!node.input(past_input) == !node.input(past_input + 1), "past_key and past_value go together");
    require_valid(node.input(last_input) && node.input(total_input),
                  "seqlens_k and total_sequence_length may not be omitted");
    require_valid(!rotates_ || (node.input(cosines_input) && node.input(cosines_input + 1)),
                  "do_rotary needs cos_cache and sin_cache");
    refuse_others(node);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32, DataType::float16, DataType::bfloat16});
    for (const size_t input : {0, 1, 2}) require_rank(context, input, 3);
    const DataType type = common_type(context, 0, last_input);
    HeadDims query = HeadDims::of(context, 0, context.has_input(1) ? heads_ : heads_ + 2 * key_heads_);
    for (const size_t input : {1, 2})
      require_shape(context, input, {query.batch, query.length, query.size * key_heads_});
    require_shape(context, past_input, {query.batch, key_heads_, Dim(), query.size});
    const Dim past = context.has_input(past_input) ? HeadDims::of(context, past_input, 0).length : Dim(0);
    require_shape(context, past_input + 1, {query.batch, key_heads_, past, query.size});
    check_further_inputs(context, query);
    const std::optional<Dims> total = context.elements(total_input);
    const Dim length = total && total->size() == 1 ? max(total->front(), past) : Dim();
    context.set_output(0, type, Dims{query.batch, query.length, query.size * heads_});
    for (const size_t output : {1, 2})
      context.set_output(output, type, Dims{query.batch, key_heads_, length, query.size});
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.output_shape();
    const int64_t size = shape[2] / heads_;
    const std::vector<Stretch> stretches = stretches_of(context);
    const Tensor queries = turned(context, 0, stretches);
    const std::vector<HeadsView> keys = store(context, 0, turned(context, 1, stretches), stretches);
    const std::vector<HeadsView> values = store(context, 1, turned(context, 2, stretches), stretches);
    Tensor result =
        context.input(0).type() == DataType::float32 ? context.output() : context.allocate(DataType::float32, shape);
    const Tensor bias = as_float32(context, bias_input);
    const Tensor sinks = as_float32(context, sinks_input);
    for (int64_t sample = 0; sample < shape[0]; ++sample) {
      const Stretch& stretch = stretches[sample];
      const HeadsView key = readable(context, keys[sample], stretch.end);
      const HeadsView value = readable(context, values[sample], stretch.end);
      kernels::CausalAttention attention = {.heads = heads_,
                                            .key_heads = key_heads_,
                                            .size = size,
                                            .queries = queries.data<float>() + sample * shape[1] * shape[2],
                                            .result = result.mutable_data<float>() + sample * shape[1] * shape[2],
                                            .query_count = shape[1],
                                            .keys = view_of(key),
                                            .values = view_of(value),
                                            .key_count = stretch.end,
                                            .first_position = is_causal_ ? stretch.start : stretch.end,
                                            .window = window_,
                                            .weighing = weighing_,
                                            .sinks = sinks.data<float>()};
      if (weighing_.scale == 0) attention.weighing.scale = default_scale(size);
      if (bias) {
        const Shape strides = bias.shape().strides();
        require(bias.shape()[3] >= stretch.end, "attention_bias covers ", bias.shape()[3], " keys, but there are ",
                stretch.end);
        attention.weighing.bias = bias.data<float>() + (bias.shape()[0] > 1 ? sample * strides[0] : 0);
        attention.bias_head_stride = bias.shape()[1] > 1 ? strides[1] : 0;
        attention.bias_query_stride = bias.shape()[2] > 1 ? strides[2] : 0;
      }
      attention.run(device_of(context));
    }
    if (result.type() != context.input(0).type()) set_converted_output(context, result);
  }

  bool takes_bundled_caches() const override { return true; }

 private:
  static constexpr size_t past_input = 3;
  static constexpr size_t last_input = 5;
  static constexpr size_t total_input = 6;
  static constexpr size_t cosines_input = 7;
  static constexpr size_t positions_input = 9;
  static constexpr size_t bias_input = 10;
  static constexpr size_t sinks_input = 11;
  static constexpr size_t counts_input = 16;

  // Where a sample's new tokens lie in its cache. Any further ones are padding.
  struct Stretch {
    int64_t start;
    int64_t end;
  };

  static void refuse_others(const Node& node) {
    for (const char* name : {"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"})
      node.accept_attribute(name);
    const auto refuse_if = [](bool is_used, std::string_view what) {
      if (is_used) fail(ErrorCode::unsupported, what, " is not supported");
    };
    refuse_if(node.get<std::string>("k_quant_type", "NONE") != "NONE" ||
                  node.get<std::string>("v_quant_type", "NONE") != "NONE" || node.input(12) || node.input(13),
              "a quantized cache");
    refuse_if(node.input(14) || node.input(15), "normalizing queries and keys");
    refuse_if(node.get<int64_t>("sliding_window_cache", 0) != 0, "sliding_window_cache");
    refuse_if(node.get<int64_t>("qk_output", 0) != 0 || node.output(3), "the output of the scores");
  }

  void check_further_inputs(const InferContext& context, const HeadDims& query) const {
    const auto require_count = [&](size_t input, const Dim& count) {
      require_type(context, input, {DataType::int32});
      if (context.has_shape(input))
        require(may_equal(product(context.shape(input)), count), "input ", input, " must have ", count,
                " elements, got shape ", context.shape(input));
    };
    require_count(last_input, query.batch);
    require_count(total_input, 1);
    require_count(counts_input, query.batch);
    for (const size_t input : {cosines_input, cosines_input + 1, bias_input, sinks_input})
      require_type(context, input, is_floating);
    require_rank(context, cosines_input, 2);
    if (context.has_shape(cosines_input)) {
      const Dims& table = context.shape(cosines_input);
      require_shape(context, cosines_input + 1, table);
      require(!is_at_most(query.size + 1, table[1] * 2), "cannot rotate ", table[1], " pairs of a head of ",
              query.size);
    }
    require_type(context, positions_input, {DataType::int64});
    require_rank(context, bias_input, 4);
    require_broadcasts_to(context, bias_input, {query.batch, heads_, query.length, Dim()});
    require_shape(context, sinks_input, {heads_});
  }

  static Tensor as_float32(const ComputeContext& context, size_t input) {
    return context.has_input(input) ? converted(context, context.input(input), DataType::float32) : Tensor();
  }

  std::vector<Stretch> stretches_of(const ComputeContext& context) const {
    const int64_t length = context.input(0).shape()[1];
    const int64_t total = read_int(context.input(total_input));
    const int64_t past = context.has_input(past_input) ? past_cache(context, 0).shape()[2] : 0;
    require(total >= length, "total_sequence_length is ", total, ", but there are ", length, " new tokens");
    std::vector<Stretch> stretches;
    for (const std::int32_t last : context.input(last_input).values<std::int32_t>()) {
      const int64_t end = int64_t{last} + 1;
      require(end >= 0 && end <= total, "seqlens_k must be below total_sequence_length, ", total, ", got ", last);
      const int64_t count = context.has_input(counts_input)
                                ? context.input(counts_input).data<std::int32_t>()[stretches.size()]
                                : std::min(length, end);
      require(count >= 0 && count <= std::min(length, end), "query_seqlens must be from 0 to ", std::min(length, end),
              ", got ", count);
      require(end - count <= past, "seqlens_k speaks of ", end - count, " earlier tokens, but the cache holds ", past);
      stretches.push_back({end - count, end});
    }
    return stretches;
  }

  // On a first prompt, only the first of the given positions counts, as in ONNX Runtime.
  static int64_t position_of(const ComputeContext& context, int64_t sample, int64_t token, const Stretch& stretch) {
    const Tensor* given = context.optional_input(positions_input);
    const int64_t length = context.input(0).shape()[1];
    if (!given) return std::min(stretch.start + token, std::max<int64_t>(stretch.end - 1, 0));
    const bool is_first = !context.has_input(counts_input) && read_int(context.input(total_input)) == length;
    require(given->count() > (is_first ? 0 : sample * length + token), "position_ids has too few elements, with shape ",
            given->shape());
    return is_first ? std::clamp<int64_t>(given->data<int64_t>()[0], -1, INT32_MAX) + token
                    : given->data<int64_t>()[sample * length + token];
  }

  // The queries, keys or values, as float32 [batch, length, heads, size].
  Tensor turned(const ComputeContext& context, size_t which, const std::vector<Stretch>& stretches) const {
    const bool is_packed = !context.has_input(1);
    const Tensor source = as_float32(context, is_packed ? 0 : which);
    const int64_t length = source.shape()[1];
    const int64_t size = context.output_shape()[2] / heads_;
    const int64_t heads = which == 0 ? heads_ : key_heads_;
    const int64_t offset = !is_packed || which == 0 ? 0 : (which == 1 ? heads_ : heads_ + key_heads_) * size;
    const Tensor* cosines = rotates_ && which < 2 ? &context.input(cosines_input) : nullptr;
    const int64_t pairs = cosines ? cosines->shape()[1] : 0;
    Tensor target = context.allocate(DataType::float32, {source.shape()[0], length, heads, size});
    const auto angles = [&](size_t input, int64_t position) {
      return converted(context, part_of(context.input(input), position * pairs, {pairs}), DataType::float32);
    };
    for (int64_t row = 0; size > 0 && row < source.shape()[0] * length; ++row) {
      Tensor cosine;
      Tensor sine;
      if (cosines) {
        const int64_t position = position_of(context, row / length, row % length, stretches[row / length]);
        require(position >= 0 && position < cosines->shape()[0], "position ", position,
                " is out of range for a table of ", cosines->shape()[0]);
        cosine = angles(cosines_input, position);
        sine = angles(cosines_input + 1, position);
      }
      for (int64_t head = 0; head < heads; ++head)
        rotate_head(device_of(context).isa(), source.data<float>() + row * source.shape()[2] + offset + head * size,
                    size, cosine.data<float>(), sine.data<float>(), pairs, is_interleaved_,
                    target.mutable_data<float>() + (row * heads + head) * size);
    }
    return target;
  }

  // Puts the new keys or values in their cache, and gives each sample's part of that.
  std::vector<HeadsView> store(ComputeContext& context, size_t cache, const Tensor& wide,
                               const std::vector<Stretch>& stretches) const {
    const Tensor fresh = converted(context, wide, context.input(0).type());
    const int64_t batch = fresh.shape()[0];
    const int64_t size = fresh.shape()[3];
    const Tensor* past = context.optional_input(past_input + cache);
    const int64_t held = past ? past_cache(context, cache).shape()[2] : 0;
    const int64_t length = std::max(held, read_int(context.input(total_input)));
    std::vector<HeadsView> parts;
    if (const std::vector<Tensor>* members = past ? members_of(*past) : nullptr) {
      std::vector<Tensor> longer;
      for (int64_t sample = 0; sample < batch; ++sample) {
        const Tensor& own = (*members)[sample];
        require(stretches[sample].start == own.shape()[0], "seqlens_k speaks of ", stretches[sample].start,
                " earlier tokens, but the state holds ", own.shape()[0]);
        longer.push_back(extended(context, 1 + cache, own, {stretches[sample].end, 1, key_heads_, size}));
        parts.push_back(axis_restored(longer.back(), 2)[0]);
      }
      context.set_output(1 + cache, bundle(std::move(longer)));
    } else {
      const auto appends = [&](const Stretch& each) { return each.start == held && each.end == length; };
      const bool is_in_place = grows_in_place() && std::ranges::all_of(stretches, appends);
      const HeadsView whole =
          is_in_place ? axis_restored(extended(context, 1 + cache, *past, {length, batch, key_heads_, size}), 2)
                      : copy_cache(context, cache, {batch, key_heads_, length, size}, fresh.type());
      if (is_in_place) context.set_output(1 + cache, whole.storage);
      for (int64_t sample = 0; sample < batch; ++sample) parts.push_back(whole[sample]);
    }
    for (int64_t sample = 0; sample < batch; ++sample) {
      HeadsView rows = HeadsView(fresh)[sample];
      rows.layout = {{key_heads_, stretches[sample].end - stretches[sample].start, size}, {size, key_heads_ * size, 1}};
      parts[sample].write(context, {0, stretches[sample].start, 0}, rows);
    }
    return parts;
  }

  static HeadsView readable(const ComputeContext& context, HeadsView cache, int64_t length) {
    if (cache.storage.type() == DataType::float32) return cache;
    cache.layout.sizes[1] = length;
    return converted(context, cache.dense(context), DataType::float32);
  }

  static kernels::CacheView view_of(const HeadsView& cache) {
    return {cache.storage.data<float>() + cache.offset, cache.layout.strides[1], cache.layout.strides[0]};
  }

  int64_t heads_;
  int64_t key_heads_;
  int64_t window_;
  bool is_causal_;
  bool rotates_;
  bool is_interleaved_;
  kernels::Weighing weighing_;
};

}  // namespace

void define_group_query_attention(OperatorRegistry& registry) {
  registry.add<GroupQueryAttention>(
      {.name = "GroupQueryAttention", .domain = "com.microsoft", .inputs = {1, 17}, .outputs = {1, 4}});
}

}  // namespace isonnx::ops
