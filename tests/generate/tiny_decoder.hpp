#pragma once

// A language model of two layers, made as onnxruntime-genai's builder makes them.

#include <isonnx/evaluation.hpp>
#include <isonnx/io.hpp>

#include "tests/io/files.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {

class TinyDecoder {
 public:
  static constexpr int64_t vocabulary = 96;
  static constexpr int64_t context = 400;

  /// At `accuracy_level` 4 the activations are quantized too.
  explicit TinyDecoder(int accuracy_level = 4) : accuracy_level_(accuracy_level) {
    g_.import_domain("com.microsoft");
    Value* x = g_.op("Gather", {weights({vocabulary, hidden}), g_.input<int64_t>({"batch", "tokens"}, "input_ids")});
    Value* mask = g_.input<int64_t>({"batch", "total"}, "attention_mask");
    const Attributes to_int32 = {{"to", DataType::int32}};
    last_ = g_.op("Cast", {g_.op("Sub", {g_.op("ReduceSum", {mask, g_.ints({1})}), g_.ints({1})})}, to_int32);
    total_ = g_.op("Cast", {g_.op("Gather", {g_.op("Shape", {mask}), g_.scalar<int64_t>(1)})}, to_int32);
    for (int layer = 0; layer < 2; ++layer) {
      x = g_.op("Add", {x, attend(normalized(x), layer)});
      Value* gate = product(normalized(x), hidden, 96);
      x = g_.op("Add", {x, product(g_.op("Mul", {gate, g_.op("Sigmoid", {gate})}), 96, hidden)});
    }
    g_.output(product(normalized(x), hidden, vocabulary), "logits");
    save(g_.model(), folder / "model.onnx");
    folder.write("genai_config.json", R"({"model": {"context_length": 400, "eos_token_id": [95], "decoder": {}}})");
  }

  ScratchFolder folder;

 private:
  static constexpr int64_t hidden = 64;
  static constexpr int64_t head_size = 16;

  Value* weights(const Shape& shape, float scale = 1) {
    return g_.constant(compute("Mul", {noise(shape, ++seed_), Tensor::scalar(scale)}));
  }
  Value* normalized(Value* x) { return g_.op("SimplifiedLayerNormalization", {x, weights({hidden})}); }

  Value* product(Value* x, int64_t depth, int64_t columns) {
    const Tensor draws =
        compute("Mul", {compute("Abs", {noise({columns, depth / 32, 16}, ++seed_)}), Tensor::scalar(128.0F)});
    Value* codes = g_.constant(converted(draws, DataType::uint8));
    return g_.op("com.microsoft.MatMulNBits", {x, codes, weights({columns, depth / 32}, 0.03F)},
                 {{"K", depth}, {"N", columns}, {"block_size", 32}, {"accuracy_level", accuracy_level_}});
  }

  Value* attend(Value* x, int layer) {
    const auto past = [&](const char* kind) {
      return g_.input<float>({"batch", 2, "past", head_size}, join_text("past_key_values.", layer, kind));
    };
    const Tensor angles = noise({context, head_size / 2});
    Node& attention = g_.node(
        "com.microsoft.GroupQueryAttention",
        {product(x, hidden, 8 * head_size), nullptr, nullptr, past(".key"), past(".value"), last_, total_,
         g_.constant(compute("Cos", {angles})), g_.constant(compute("Sin", {angles}))},
        {{"num_heads", 4}, {"kv_num_heads", 2}, {"do_rotary", 1}, {"local_window_size", layer == 0 ? -1 : 150}}, 3);
    g_.output(attention.output(1), join_text("present.", layer, ".key"));
    g_.output(attention.output(2), join_text("present.", layer, ".value"));
    return product(attention.output(), hidden, hidden);
  }

  GraphBuilder g_;
  int accuracy_level_;
  std::uint64_t seed_ = 0;
  Value* last_ = nullptr;
  Value* total_ = nullptr;
};

/// Seeded token ids.
inline std::vector<int64_t> some_tokens(std::size_t count, std::uint64_t seed = 1) {
  const Tensor draws = noise({static_cast<int64_t>(count)}, seed);
  std::vector<int64_t> tokens;
  for (const float draw : draws.values<float>()) tokens.push_back(static_cast<int64_t>((draw + 2) * 23));
  return tokens;
}

}  // namespace isonnx::test
