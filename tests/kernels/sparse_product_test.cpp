#include "kernels/product/sparse_product.hpp"

#include <cmath>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// A matrix whose rows are cut into taps, with about one term in `period` that is no zero.
class SparseRows : public kernels::RowSource {
 public:
  SparseRows(int64_t row_count, int64_t tap_count, int64_t length, int64_t period)
      : values(noise({row_count, tap_count * length})) {
    rows = row_count;
    taps = tap_count;
    tap_length = length;
    for (int64_t i = 0; i < values.count(); ++i)
      if ((i * 2654435761 >> 11) % period != 0) values.mutable_data<float>()[i] = i % 2 ? 0.0F : -0.0F;
  }

  void locate(int64_t first_row, int64_t count, const float** starts, float* /*spare*/) const override {
    for (int64_t i = 0; i < taps * count; ++i)
      starts[i] = values.data<float>() + ((first_row + i % count) * taps + i / count) * tap_length;
  }

  Tensor naive_product(const Tensor& b) const {
    const int64_t depth = b.shape()[0];
    const int64_t columns = b.shape()[1];
    Tensor c = Tensor::zeros(DataType::float32, {rows, columns});
    for (int64_t i = 0; i < c.count(); ++i) {
      for (int64_t first = 0; first < depth; first += 128) {
        float sum = 0;
        for (int64_t k = first; k < std::min(depth, first + 128); ++k)
          sum =
              std::fma(values.data<float>()[i / columns * depth + k], b.data<float>()[k * columns + i % columns], sum);
        c.mutable_data<float>()[i] += sum;
      }
    }
    return c;
  }

  Tensor values;
};

kernels::PackedWeights packed(const kernels::Device& device, const Tensor& b) {
  return {device, {b.type(), b.bytes(), b.shape()[1]}, {b.shape()[0], b.shape()[1]}};
}

void expect_naive_product(const SparseRows& a, const Tensor& b) {
  const Tensor expected = a.naive_product(run_op("Cast", {b}, {{"to", DataType::float32}}));
  for (const Isa isa : supported_isas()) {
    const kernels::Device device(isa);
    Tensor c = Tensor::allocate(DataType::float32, expected.shape());
    kernels::multiply_skipping_zeros(device, a, packed(device, b),
                                     {c.mutable_data<float>(), b.shape()[1], a.rows, b.shape()[1]}, {});
    EXPECT_THAT(c, Is(expected)) << join_text(a.values.shape(), " by ", b, " on ", isa);
  }
}

TEST(SparseProduct, EqualsANaiveLoopWhereverTapsAndChunksEnd) {
  for (const int64_t columns : {64, 128, 192, 448})
    for (const auto& [taps, length] : {std::pair(1, 16), {1, 293}, {3, 48}, {2, 100}})
      for (const int64_t period : {1, 3, 40})
        expect_naive_product({7, taps, length, period}, noise({int64_t{taps} * length, columns}, 2));
  expect_naive_product({200, 1, 70, 2}, noise({70, 64}, 2));
}

TEST(SparseProduct, WidensNarrowWeights) {
  expect_naive_product({5, 2, 400, 3}, run_op("Cast", {noise({800, 128}, 2)}, {{"to", DataType::float16}}));
}

TEST(SparseProduct, SkipsNothingButZerosAndEndsAtPositiveZero) {
  SparseRows a(5, 1, 40, 1000);
  for (int64_t row = 0; const float value : {not_a_number, infinity, 0x1p-149F, -0x1p-149F})
    a.values.mutable_data<float>()[40 * row++ + 7] = value;
  expect_naive_product(a, noise({40, 64}, 2));
}

TEST(SparseProduct, IsChosenForManyZerosAndFiniteWeights) {
  const SparseRows sparse(50, 1, 800, 20);
  for (const Isa isa : supported_isas()) {
    const kernels::Device device(isa);
    for (const DataType type : {DataType::float32, DataType::float16, DataType::bfloat16}) {
      const auto is_chosen = [&](const SparseRows& a, float last_weight) {
        Tensor b = noise({800, 192}, 2);
        b.mutable_data<float>()[b.count() - 1] = last_weight;
        return kernels::gains_from_skipping_zeros(device, a, packed(device, run_op("Cast", {b}, {{"to", type}})));
      };
      SCOPED_TRACE(join_text(type, " on ", isa));
      EXPECT_TRUE(is_chosen(sparse, -65000));
      EXPECT_FALSE(is_chosen({50, 1, 800, 1}, 1));
      EXPECT_FALSE(is_chosen(sparse, -infinity));
      EXPECT_FALSE(is_chosen(sparse, not_a_number));
    }
  }
}

}  // namespace
}  // namespace isonnx::test
