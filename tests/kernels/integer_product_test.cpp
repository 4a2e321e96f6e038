// The operators use these kernels only on a CPU without VNNI, so here they are called by name.

#include <isonnx/detail/function_ref.hpp>

#include "kernels/product/spilled_weights.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using kernels::IntegerProductKernels;
using kernels::SpilledWeights;

// Rows of two segments, which lie in the other order, by one panel.
struct ByteProduct {
  static constexpr int64_t rows = 15;
  static constexpr int64_t segment_size = 24;
  static constexpr int64_t depth = 2 * segment_size;
  static constexpr int64_t segment_offsets[] = {segment_size, 0};

  /// `weight` takes a place in the depth, and a column.
  ByteProduct(int64_t columns, FunctionRef<int(int64_t, int64_t)> weight)
      : columns(columns), quads(depth / 4 * columns), expected(rows * columns, 5) {
    for (int64_t i = 0; i < rows * depth; ++i) left.push_back(i < depth ? 255 : i * 89 % 256);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < columns; ++column) {
        quads[k / 4 * columns + column] |= (weight(k, column) & 0xff) << k % 4 * 8;
        for (int64_t row = 0; row < rows; ++row)
          expected[row * columns + column] += left[row * depth + (k + segment_size) % depth] * weight(k, column);
      }
    }
  }

  std::optional<SpilledWeights> spill(const IntegerProductKernels& table) {
    return SpilledWeights::take_from(quads, columns / table.vector_columns, table.vector_columns, segment_size / 4);
  }

  std::vector<std::int32_t> by(IntegerProductKernels::Multiply kernel, kernels::Spills spills = {}) const {
    std::vector<int64_t> offsets(rows);
    for (int64_t row = 0; row < rows; ++row) offsets[row] = row * depth;
    const std::vector<std::int32_t> starts(columns, 5);
    std::vector<std::int32_t> sums(expected.size());
    kernel({left.data(), offsets.data(), segment_offsets, 2, segment_size},
           {quads.data(), starts.data(), nullptr, 0, spills}, {sums.data(), columns, rows, columns});
    return sums;
  }

  int64_t columns;
  std::vector<std::uint8_t> left;
  std::vector<std::int32_t> quads;
  std::vector<std::int32_t> expected;
};

void for_each_panel_width(FunctionRef<void(const IntegerProductKernels&, int64_t)> check) {
  for (const Isa isa : supported_isas()) {
    const auto& table = kernels::kernel_table_for<IntegerProductKernels>(isa);
    for (int64_t columns = table.vector_columns; columns <= table.panel_columns; columns += table.vector_columns) {
      SCOPED_TRACE(join_text(to_string(isa), ", ", columns, " columns"));
      check(table, columns);
    }
  }
}

TEST(IntegerProductKernels, WideningEqualsANaiveLoop) {
  for_each_panel_width([](const IntegerProductKernels& table, int64_t columns) {
    const ByteProduct product(columns,
                              [](int64_t k, int64_t column) -> int { return (k * 37 + column * 11) % 256 - 128; });
    EXPECT_EQ(product.by(table.multiply_widening), product.expected);
  });
}

TEST(IntegerProductKernels, PairsEqualANaiveLoopOnBothSidesOfSaturating) {
  const int pairs[][2] = {{64, 64}, {64, 65}, {-64, -64}, {-65, -64}, {127, 127}, {-128, -128}, {-128, 127}, {-128, 0}};
  for_each_panel_width([&](const IntegerProductKernels& table, int64_t columns) {
    if (!table.multiply_pairs) return;
    ByteProduct product(columns, [&](int64_t k, int64_t column) -> int {
      const bool is_large = (k / 2 + column / table.vector_columns) % 5 == 0;
      return is_large ? pairs[(k / 2 + column) % 8][k % 2] : (k * 37 + column * 11) % 100 - 50;
    });
    const std::optional<SpilledWeights> spilled = product.spill(table);
    ASSERT_TRUE(spilled);
    EXPECT_EQ(product.by(table.multiply_pairs, spilled->view()), product.expected);
  });
}

TEST(SpilledWeights, LeavesAPanelOfLargeWeightsWhole) {
  for_each_panel_width([](const IntegerProductKernels& table, int64_t columns) {
    ByteProduct product(columns, [](int64_t, int64_t) { return 100; });
    EXPECT_FALSE(product.spill(table));
    EXPECT_EQ(product.by(table.multiply), product.expected);
  });
}

}  // namespace
}  // namespace isonnx::test
