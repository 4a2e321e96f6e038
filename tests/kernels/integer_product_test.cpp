// The operators use these kernels only on a CPU without VNNI, so here they are called by name.

#include <isonnx/detail/function_ref.hpp>

#include "kernels/product/integer_kernels.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using kernels::IntegerProductKernels;

// Rows of two segments, which lie in the other order and end inside a quad, by one panel of weights of every size.
struct ByteProduct {
  static constexpr int64_t rows = 15;
  static constexpr int64_t segment_size = 90;
  static constexpr int64_t segment_quads = 23;
  static constexpr int64_t depth = 2 * segment_size;
  static constexpr int64_t segment_offsets[] = {segment_size, 0};

  /// `byte` takes a place among all rows. The sums are of the bytes less `center`.
  ByteProduct(const IntegerProductKernels& table, int64_t columns, FunctionRef<int64_t(int64_t)> byte, int center)
      : columns(columns),
        quads(2 * segment_quads * columns, table.multiply_pairs ? 0x80808080 : 0),
        starts(columns, 5),
        expected(rows * columns, 5) {
    for (int64_t i = 0; i < rows * depth + 2; ++i) left.push_back(byte(i));
    for (int64_t row = 0; row < rows; ++row) offsets.push_back(row * depth);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t column = 0; column < columns; ++column) {
        const int weight = column % 4 == 0 ? 127 : column % 4 == 1 ? -128 : (k * 37 + column * 11) % 256 - 128;
        const int64_t place = k / segment_size * 4 * segment_quads + k % segment_size;
        quads[place / 4 * columns + column] ^= (weight & 0xffU) << place % 4 * 8;
        for (int64_t row = 0; row < rows; ++row)
          expected[row * columns + column] += (left[row * depth + (k + segment_size) % depth] - center) * weight;
      }
    }
  }

  kernels::ByteRows byte_rows() const { return {left.data(), offsets.data(), segment_offsets, 2, segment_size}; }
  kernels::IntegerPanel panel() const { return {quads.data(), starts.data(), nullptr, 0}; }

  // Nothing if there are too many outliers.
  std::vector<std::int32_t> by_pairs(const IntegerProductKernels& table, int center, int64_t most_outliers) const {
    std::vector<std::uint8_t> bytes(rows * 8 * segment_quads + 64);
    std::vector<std::int32_t> numbers(2 * rows + 1);
    std::vector<kernels::CenteredRows::Outlier> outliers(most_outliers);
    const kernels::CenteredRows copy = {bytes.data(),   numbers.data(),    outliers.data(),
                                        &numbers[rows], 2 * segment_quads, most_outliers};
    if (!table.center(byte_rows(), rows, center, copy)) return {};
    std::vector<std::int32_t> sums(expected.size());
    table.multiply_pairs(copy, 0, panel(), {sums.data(), columns, 2, columns});
    table.multiply_pairs(copy, 2, panel(), {&sums[2 * columns], columns, rows - 2, columns});
    return sums;
  }

  int64_t columns;
  std::vector<std::uint8_t> left;
  std::vector<int64_t> offsets;
  std::vector<std::uint32_t> quads;
  std::vector<std::int32_t> starts;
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
    const ByteProduct product(table, columns, [](int64_t i) { return i < 200 ? 255 : i * 89 % 256; }, 0);
    std::vector<std::int32_t> sums(product.expected.size());
    table.multiply_widening(product.byte_rows(), product.panel(), {sums.data(), columns, ByteProduct::rows, columns});
    EXPECT_EQ(sums, product.expected);
  });
}

TEST(IntegerProductKernels, PairsEqualANaiveLoopOnBothSidesOfSaturating) {
  const int pairs[][2] = {{63, 64},   {64, 64},    {64, 65},  {-64, -64}, {-65, -64},
                          {127, 127}, {-128, 127}, {128, -1}, {190, -60}};
  for_each_panel_width([&](const IntegerProductKernels& table, int64_t columns) {
    if (!table.multiply_pairs) return;
    for (const int center : {63, 128, 192}) {
      const auto byte = [&](int64_t i) -> int64_t {
        return std::clamp<int64_t>(center + (i / 2 % 5 == 0 ? pairs[i / 10 % 9][i % 2] : i * 37 % 100 - 50), 0, 255);
      };
      const ByteProduct product(table, columns, byte, center);
      EXPECT_EQ(product.by_pairs(table, center, 999), product.expected) << center;
      EXPECT_THAT(product.by_pairs(table, center, 9), testing::IsEmpty());
    }
  });
}

TEST(IntegerProductKernels, RowsOfZeroBytesHaveNoOutliers) {
  for_each_panel_width([](const IntegerProductKernels& table, int64_t columns) {
    if (!table.multiply_pairs) return;
    const ByteProduct product(table, columns, [](int64_t) { return 0; }, 63);
    EXPECT_EQ(product.by_pairs(table, 63, 0), product.expected);
  });
}

}  // namespace
}  // namespace isonnx::test
