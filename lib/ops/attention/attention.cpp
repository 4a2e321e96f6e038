#include <cmath>
#include <limits>

#include "lib/ops/attention/heads.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/tensor/concat.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

constexpr float hidden = -std::numeric_limits<float>::infinity();

// How many keys a query sees on one side of its own place.
std::optional<int64_t> window_size(const Node& node, std::string_view attribute) {
  const int64_t size = node.opset >= 25 ? node.get<int64_t>(attribute, -1) : -1;
  require_valid(size >= -1, "attribute '", attribute, "' must be -1 or more, got ", size);
  return size < 0 ? std::nullopt : std::optional(size);
}

class Attention : public CachingOperator {
 public:
  explicit Attention(const Node& node)
      : CachingOperator({{past_input, 1, 2}, {past_input + 1, 2, 2}}),
        query_heads_(node.get<int64_t>("q_num_heads", 0)),
        key_heads_(node.get<int64_t>("kv_num_heads", 0)),
        is_causal_(node.get<int64_t>("is_causal", 0) != 0),
        pads_every_short_mask_(node.opset >= 24),
        left_window_(window_size(node, "left_window_size")),
        right_window_(window_size(node, "right_window_size")) {
    if (node.attribute("scale")) scale_ = node.get<float>("scale");
    attention_.softcap = node.get<float>("softcap", 0);
    const auto stage = node.get<int64_t>("qk_matmul_output_mode", 0);
    require_valid(stage >= 0 && stage <= 3, "attribute 'qk_matmul_output_mode' must be 0 to 3, got ", stage);
    if (node.output(3)) attention_.kept_stage = static_cast<DotProductAttention::Stage>(stage);
    if (const auto precision = node.get<int64_t>("softmax_precision", 0); precision != 0) {
      require_valid(is_data_type(precision) && is_floating(static_cast<DataType>(precision)),
                    "attribute 'softmax_precision' must name a floating-point type, got ", precision);
      attention_.softmax_type = static_cast<DataType>(precision);
    }
  }

  void infer(InferContext& context) const override {
    for (const size_t input : {0, 2}) require_type(context, input, is_floating);
    require_type(context, mask_input,
                 [](DataType type) { return type == DataType::boolean || is_arithmetic_type(type); });
    require_type(context, lengths_input, {DataType::int64});
    const DataType type = common_type(context, 0, 2);
    HeadDims query = HeadDims::of(context, 0, query_heads_);
    HeadDims key = HeadDims::of(context, 1, key_heads_);
    HeadDims value = HeadDims::of(context, 2, key_heads_);
    unify_heads(query, key, value);
    infer_cached(context, past_input, key, value);
    require_shape(context, lengths_input, {query.batch});
    if (context.has_shape(mask_input) && !context.shape(mask_input).empty()) {
      const Dim& covered = context.shape(mask_input).back();
      require(!covered.is_number() || !key.length.is_number() || covered.number() <= key.length.number(),
              "the mask covers ", covered, " keys, but there are ", key.length);
      require_broadcasts_to(context, mask_input, {query.batch, query.heads, query.length, Dim()});
    }

    const HeadDims output = {query.batch, query.heads, query.length, value.size};
    context.set_output(0, type);
    if (context.has_shape(0))
      context.set_output(0, type, context.shape(0).size() == 3 ? output.merged() : output.split());
    context.set_output(1, type, key.split());
    context.set_output(2, context.type(2), value.split());
    context.set_output(3, type, Dims{query.batch, query.heads, query.length, key.length});
  }

  void compute(ComputeContext& context) const override {
    const Tensor query = split_heads(context, context.input(0), query_heads_);
    const Tensor fresh = split_heads(context, context.input(1), key_heads_);
    const HeadsView key = append_to_cache(context, 0, fresh);
    const HeadsView value = append_to_cache(context, 1, split_heads(context, context.input(2), key_heads_));
    DotProductAttention attention = attention_;
    attention.query_scale = attention.key_scale = std::sqrt(scale_.value_or(default_scale(query.shape()[3])));
    attention.bias = bias(context, query.shape()[2], key.shape()[2], key.shape()[2] - fresh.shape()[2]);
    attention.merges_heads = context.input(0).rank() == 3;
    const auto [output, scores] = attention(context, query, key, value);
    context.set_output(0, output);
    context.set_output(3, scores);
  }

 private:
  static constexpr size_t mask_input = 3;
  static constexpr size_t past_input = 4;
  static constexpr size_t lengths_input = 6;

  Tensor bias_of_mask(const ComputeContext& context, int64_t keys) const {
    const Tensor& mask = context.input(mask_input);
    const TensorMath f(context, context.input(0).type());
    Tensor bias = converted(context, mask, f.type());
    if (mask.type() == DataType::boolean)
      dispatch(FloatTypes(), f.type(), [&]<class T>() {
        map_elements<T, T>(context, {&bias}, bias, [](T attends) { return attends != 0 ? T{0} : T{hidden}; });
      });
    const int64_t covered = mask.rank() > 0 ? mask.shape().back() : keys;
    if (covered == keys || (covered == 1 && !pads_every_short_mask_)) return bias;
    Shape rest = mask.shape();
    rest.back() = keys - covered;
    return concatenated(context,
                        {bias, dense_copy(context, f.constant(hidden), 0, Shape::filled(rest.size(), 0), rest)}, -1);
  }

  // Hides what `is_causal`, the window and the lengths rule out. No tensor if the node has none of them.
  Tensor bias_of_places(const ComputeContext& context, int64_t queries, int64_t keys, int64_t past) const {
    const Tensor* lengths = context.optional_input(lengths_input);
    const bool differs_by_query = is_causal_ || left_window_ || right_window_;
    if (!lengths && !differs_by_query) return {};
    const int64_t batch = lengths ? lengths->count() : 1;
    const int64_t* valid = lengths ? lengths->data<int64_t>() : &keys;
    for (const int64_t length : std::span(valid, batch))
      require(length >= 0 && length <= keys, "a number of valid keys must be 0 to ", keys, ", got ", length);
    // In an external cache, the last query stands at the last valid key.
    const bool is_external = lengths && !context.has_input(past_input);
    const int64_t most_behind = left_window_.value_or(INT64_MAX);
    const int64_t most_ahead = is_causal_ ? 0 : right_window_.value_or(INT64_MAX);
    const auto attends = [=](int64_t sample, int64_t query, int64_t key) {
      const int64_t length = valid[sample];
      const int64_t ahead = key - query - (is_external ? length - queries : past);
      return (key < length) & (ahead <= most_ahead) & (-ahead <= most_behind);
    };
    return mask_bias(context, batch, differs_by_query ? queries : 1, keys, hidden, attends);
  }

  Tensor bias(const ComputeContext& context, int64_t queries, int64_t keys, int64_t past) const {
    return add_biases(context, context.has_input(mask_input) ? bias_of_mask(context, keys) : Tensor(),
                      bias_of_places(context, queries, keys, past));
  }

  int64_t query_heads_;
  int64_t key_heads_;
  bool is_causal_;
  // Before opset 24, a mask of one column broadcasts.
  bool pads_every_short_mask_;
  std::optional<int64_t> left_window_;
  std::optional<int64_t> right_window_;
  std::optional<float> scale_;
  DotProductAttention attention_;
};

}  // namespace

void define_attention(OperatorRegistry& registry) {
  registry.add<Attention>(
      {.name = "Attention", .since = 23, .inputs = {3, 7}, .outputs = {1, 4}, .widens_halves = true});
}

}  // namespace isonnx::ops
