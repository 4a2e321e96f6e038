#include <algorithm>
#include <cmath>
#include <isonnx/evaluation.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// One sample. The keys and values are [1, key_heads, past + fresh, size].
struct Grouped {
  int64_t heads;
  int64_t key_heads;
  int64_t size;
  int64_t past;
  int64_t fresh;
  int64_t window = -1;
  Tensor queries = noise({1, fresh, heads* size}, 1);
  Tensor keys = noise({1, key_heads, past + fresh, size}, 2);
  Tensor values = noise({1, key_heads, past + fresh, size}, 3);

  static constexpr float scale = 0.11F;

  template <class Term>
  static float chunked_sum(int64_t begin, int64_t end, const Term& term) {
    float total = 0;
    for (int64_t first = begin / 128 * 128; first < end; first += 128) {
      float sum = 0;
      for (int64_t k = std::max(first, begin); k < std::min(end, first + 128); ++k)
        sum = std::fma(term(k).first, term(k).second, sum);
      total += sum;
    }
    return total;
  }

  void attend(int64_t token, int64_t head, std::vector<float>& result) const {
    const int64_t end = past + token + 1;
    const int64_t begin = window > 0 ? std::max<int64_t>(0, end - window) : 0;
    const float* query = queries.data<float>() + (token * heads + head) * size;
    const int64_t first = head / (heads / key_heads) * (past + fresh) * size;
    std::vector<float> scores;
    for (int64_t key = begin; key < end; ++key)
      scores.push_back(scale * chunked_sum(0, size, [&](int64_t i) {
                         return std::pair(query[i], keys.data<float>()[first + key * size + i]);
                       }));
    const Tensor powers = compute("Exp", {compute("Sub", {floats(scores), Tensor::scalar(std::ranges::max(scores))})});
    const float divisor = compute("ReduceSum", {powers}).values<float>()[0];
    for (int64_t i = 0; i < size; ++i)
      result.push_back(chunked_sum(begin, end,
                                   [&](int64_t key) {
                                     return std::pair(powers.data<float>()[key - begin],
                                                      values.data<float>()[first + key * size + i]);
                                   }) /
                       divisor);
  }

  Tensor naive() const {
    std::vector<float> result;
    for (int64_t token = 0; token < fresh; ++token)
      for (int64_t head = 0; head < heads; ++head) attend(token, head, result);
    return floats(result, queries.shape());
  }

  std::vector<Tensor> run(int64_t last) const {
    const auto earlier = [&](const Tensor& all) { return compute("Slice", {all, ints({0}), ints({past}), ints({2})}); };
    const auto added = [&](const Tensor& all) {
      const Tensor part = compute("Slice", {all, ints({past}), ints({past + fresh}), ints({2})});
      return compute("Transpose", {part}, {{"perm", {0, 2, 1, 3}}}).reshaped({1, fresh, key_heads * size});
    };
    return run_node(
        "com.microsoft.GroupQueryAttention",
        {queries, added(keys), added(values), earlier(keys), earlier(values),
         Tensor::of<std::int32_t>({static_cast<std::int32_t>(last)}),
         Tensor::scalar(static_cast<std::int32_t>(past + fresh))},
        {{"num_heads", heads}, {"kv_num_heads", key_heads}, {"scale", scale}, {"local_window_size", window}}, 3);
  }
  std::vector<Tensor> run() const { return run(past + fresh - 1); }
};

TEST(GroupQueryAttention, EqualsANaiveLoopForOneTokenAndForMany) {
  for (const Grouped& each : {Grouped{6, 2, 64, 300, 1},
                              {5, 1, 16, 7, 1},
                              {2, 2, 144, 130, 1},
                              {7, 1, 80, 270, 1, 150},
                              {2, 1, 10, 20, 1},
                              {6, 2, 16, 0, 40},
                              {3, 1, 10, 120, 19},
                              {2, 2, 144, 3, 5},
                              {4, 1, 32, 250, 30, 140}}) {
    SCOPED_TRACE(join_text(each.heads, " heads of ", each.size, ", ", each.past, " + ", each.fresh));
    EXPECT_THAT(each.run(), ElementsAre(Is(each.naive()), Is(each.keys), Is(each.values)));
  }
}

TEST(GroupQueryAttention, HidesALaterValueThatIsNotFinite) {
  Grouped attention = {2, 1, 16, 3, 6};
  attention.values.mutable_data<float>()[7 * 16 + 2] = infinity;
  EXPECT_THAT(attention.run()[0], Is(attention.naive()));
}

TEST(GroupQueryAttention, RefusesALengthPastItsCache) {
  EXPECT_THAT(error_of([] { Grouped{2, 1, 16, 3, 1}.run(9); }), HasSubstr("seqlens_k must be below"));
}

}  // namespace
}  // namespace isonnx::test
