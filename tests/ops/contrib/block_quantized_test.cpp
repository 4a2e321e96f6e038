#include <algorithm>
#include <cmath>
#include <isonnx/evaluation.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Tensor seeded_bytes(const Shape& shape, std::uint64_t seed) {
  const Tensor draws = noise(shape, seed);
  std::vector<std::uint8_t> bytes;
  for (const float draw : draws.values<float>()) bytes.push_back(static_cast<std::uint8_t>((draw + 2) * 64));
  return Tensor::of(bytes, shape);
}

struct Blocks {
  Blocks(int64_t depth, int64_t columns, int64_t bits, int64_t block, bool has_zero_points)
      : depth(depth),
        columns(columns),
        bits(bits),
        block(block),
        count((depth + block - 1) / block),
        codes(seeded_bytes({columns, count, block * bits / 8}, 5)),
        scales(noise({columns, count}, 6)),
        zero_points(has_zero_points ? seeded_bytes({columns, (count * bits + 7) / 8}, 7) : Tensor()) {}

  int code_in(const Tensor& packed, int64_t column, int64_t index) const {
    return packed.data<std::uint8_t>()[column * packed.count() / columns + index * bits / 8] >> (index * bits % 8) &
           ((1 << bits) - 1);
  }
  int level(int64_t k, int64_t column) const {
    return code_in(codes, column, k) - (zero_points ? code_in(zero_points, column, k / block) : 1 << (bits - 1));
  }
  float scale(int64_t k, int64_t column) const { return scales.data<float>()[column * count + k / block]; }

  Tensor as_floats() const {
    std::vector<float> weights;
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t column = 0; column < columns; ++column)
        weights.push_back(static_cast<float>(level(k, column)) * scale(k, column));
    return floats(weights, {depth, columns});
  }

  float naive_byte_product(const float* row, int64_t column) const {
    float total = 0;
    for (int64_t first = 0; first < depth; first += block) {
      const int64_t end = std::min(depth, first + block);
      float top = 0;
      for (int64_t k = first; k < end; ++k) top = std::isnan(row[k]) || std::abs(row[k]) > top ? std::abs(row[k]) : top;
      const float step = top / 127;
      int sum = 0;
      for (int64_t k = first; k < end && step > 0 && step < infinity; ++k)
        sum += static_cast<int>(std::clamp(std::nearbyint(row[k] / step), -127.0F, 127.0F)) * level(k, column);
      total = std::fma(static_cast<float>(sum), scale(first, column) * step, total);
    }
    return total + 0.0F;
  }

  Tensor naive_byte_product(const Tensor& x) const {
    std::vector<float> results;
    for (int64_t row = 0; row < x.shape()[0]; ++row)
      for (int64_t column = 0; column < columns; ++column)
        results.push_back(naive_byte_product(x.data<float>() + row * depth, column));
    return floats(results, {x.shape()[0], columns});
  }

  Tensor times(const Tensor& x, int accuracy_level) const {
    return run_op(
        "com.microsoft.MatMulNBits", {x, codes, scales, zero_points},
        {{"K", depth}, {"N", columns}, {"bits", bits}, {"block_size", block}, {"accuracy_level", accuracy_level}});
  }

  int64_t depth;
  int64_t columns;
  int64_t bits;
  int64_t block;
  int64_t count;
  Tensor codes;
  Tensor scales;
  Tensor zero_points;
};

TEST(MatMulNBits, EqualsMatMulOfTheDecodedWeightsAndANaiveLoopOnBytes) {
  int turn = 0;
  for (const int64_t bits : {2, 4, 8}) {
    for (const auto& [depth, block] : {std::pair{40, 16}, {300, 32}, {260, 128}, {20, 64}}) {
      for (const int64_t rows : {1, 7, 15}) {
        ++turn;
        Blocks weights(depth, turn % 5 == 0 ? 3 : 70, bits, block, turn % 2 == 0);
        if (turn % 4 < 2) weights.scales = converted(converted(weights.scales, DataType::bfloat16), DataType::float32);
        const Tensor x = noise({rows, depth});
        SCOPED_TRACE(join_text(bits, " bits, depth ", depth, ", rows ", rows));
        EXPECT_THAT(weights.times(x, 0), Is(compute("MatMul", {x, weights.as_floats()})));
        EXPECT_THAT(weights.times(x, 4), Is(weights.naive_byte_product(x)));
      }
    }
  }
}

TEST(MatMulNBits, NeverSaturatesAndKeepsAnOddRowToItself) {
  for (const int64_t bits : {4, 8}) {
    Blocks weights(64, 33, bits, 32, false);
    std::fill_n(weights.codes.mutable_data<std::uint8_t>(), weights.codes.count(), 255);
    Tensor x = noise({7, 64});
    for (int64_t row = 0; const float value : {3.0F, -3.0F, 0.0F, 1e-44F})
      std::fill_n(x.mutable_data<float>() + 64 * row++, 64, value);
    x.mutable_data<float>()[4 * 64 + 5] = infinity;
    x.mutable_data<float>()[5 * 64 + 40] = not_a_number;
    EXPECT_THAT(weights.times(x, 4), Is(weights.naive_byte_product(x)));
  }
}

TEST(MatMulNBits, RefusesOperandsThatDoNotFit) {
  Blocks weights(64, 8, 4, 32, false);
  weights.scales = noise({15});
  EXPECT_THAT(error_of([&] { weights.times(noise({1, 64}), 4); }), HasSubstr("expected 16 scales"));
  weights.block = 24;
  EXPECT_THAT(error_of([&] { weights.times(noise({1, 64}), 4); }), HasSubstr("power of two"));
}

TEST(GatherBlockQuantized, GivesTheColumnsOfAProductThatSharesItsTable) {
  for (const int accuracy_level : {0, 4}) {
    const Blocks table(64, 4200, 4, 32, accuracy_level == 0);
    GraphBuilder g;
    g.import_domain("com.microsoft");
    Value* zero_points = table.zero_points ? g.constant(table.zero_points) : nullptr;
    Value* rows = g.op(
        "com.microsoft.GatherBlockQuantized",
        {g.constant(table.codes.reshaped({4200, 32})), g.input<int64_t>({"n"}), g.constant(table.scales), zero_points},
        {{"block_size", 32}});
    g.output(rows);
    g.output(g.op("com.microsoft.MatMulNBits", {rows, g.constant(table.codes), g.constant(table.scales), zero_points},
                  {{"K", 64}, {"N", 4200}, {"block_size", 32}, {"accuracy_level", accuracy_level}}));
    const Tensor ids = ints({0, 4199, -3, 17});
    EXPECT_THAT(run_everywhere(g.model(), {ids})[0],
                Is(compute("Gather", {compute("Transpose", {table.as_floats()}), ids})));
    const Session session(g.model());
    EXPECT_THAT(session.report().applied,
                ::testing::Contains(::testing::Field(&Report::Entry::reason, HasSubstr("the same table"))));
  }
}

TEST(MatMulBnb4, EqualsMatMulOfItsOwnRows) {
  for (const int64_t depth : {64, 192, 40}) {
    const std::vector<Tensor> weights = {seeded_bytes({70 * depth / 2}, 2), noise({(70 * depth + 63) / 64})};
    const auto times = [&](const Tensor& x) {
      return run_op("com.microsoft.MatMulBnb4", {x, weights[0], weights[1]},
                    {{"K", depth}, {"N", 70}, {"block_size", 64}, {"quant_type", 1}});
    };
    const Tensor matrix = times(compute("EyeLike", {noise({depth, depth})}));
    for (const int64_t rows : {1, 9})
      EXPECT_THAT(times(noise({rows, depth})), Is(compute("MatMul", {noise({rows, depth}), matrix})));
  }
}

}  // namespace
}  // namespace isonnx::test
