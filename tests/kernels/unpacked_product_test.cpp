#include "kernels/product/unpacked_product.hpp"

#include <cmath>
#include <random>

#include "kernels/device.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

template <class T>
void check_unpacked_products() {
  std::mt19937_64 random(5);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  const auto draw = [&](int64_t count) {
    std::vector<T> values(count + 1);
    for (T& value : values)
      value = std::is_integral_v<T> ? static_cast<T>(random()) : static_cast<T>(between(-99999, 99999)) / 7;
    return values;
  };
  for (int round = 0; round < 60; ++round) {
    const int64_t rows = round % 3 == 0 ? between(2, 14) : 1;
    const int64_t depth = round % 20 == 4 ? 1024 * (round / 20 + 1) : between(0, round % 4 == 0 ? 300 : 40);
    const int64_t columns = round == 1 ? 1027 : round == 4 ? 70 : between(1, 75);
    const std::vector<T> a = draw(rows * depth);
    const std::vector<T> b = draw(depth * columns);
    const kernels::MatrixStrides left =
        round % 5 == 0 ? kernels::MatrixStrides{1, rows} : kernels::MatrixStrides{depth, 1};
    const kernels::MatrixStrides right =
        round % 2 == 0 ? kernels::MatrixStrides{1, depth} : kernels::MatrixStrides{columns, 1};
    const float scale = std::is_same_v<T, float> && rows == 1 && round % 4 == 2 ? 0.3F : 1;
    std::vector<T> expected(rows * (columns + 1), 7);
    for (int64_t i = 0; i < rows * columns; ++i) {
      T total = 0;
      for (int64_t first = 0; first < depth; first += 128) {
        T sum = 0;
        for (int64_t k = first; k < std::min(depth, first + 128); ++k) {
          const T x = a[i / columns * left.row_stride + k * left.column_stride];
          const T y = b[k * right.row_stride + i % columns * right.column_stride];
          if constexpr (std::is_integral_v<T>) {
            sum += x * y;
          } else {
            sum = std::fma(x, y * scale, sum);
          }
        }
        total += sum;
      }
      expected[i + i / columns] = total;
    }
    for (const Isa isa : supported_isas()) {
      std::vector<T> c(expected.size(), 7);
      kernels::multiply_unpacked(kernels::Device(isa), data_type_of<T>,
                                 {a.data(), left, b.data(), right, c.data(), columns + 1, rows, depth, columns, scale});
      EXPECT_THAT(Tensor::of(c), Is(Tensor::of(expected))) << "round " << round << " on " << to_string(isa);
    }
  }
}

TEST(UnpackedProduct, EqualsItsNaiveLoop) {
  check_unpacked_products<float>();
  check_unpacked_products<double>();
  check_unpacked_products<std::uint32_t>();
  check_unpacked_products<std::uint64_t>();
}

}  // namespace
}  // namespace isonnx::test
