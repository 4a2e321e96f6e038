#include <cmath>
#include <numeric>

#include "kernels/product/gemm.hpp"
#include "kernels/quantized/convert.hpp"
#include "kernels/quantized/half.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using kernels::PackedWeights;

// Weights in one format, and the float32 that each stands for.
struct NarrowMatrix {
  // By default, chunks in groups of four, two and one, and a short one. Centred codes have the middle for a zero point.
  NarrowMatrix(DataType type, int64_t columns, int64_t depth = 7 * 128 + 37, int64_t block = 24,
               bool is_centered = false)
      : shape{.depth = depth, .columns = columns, .block = block},
        elements(Tensor::allocate(type, {depth, columns})),
        scales(noise({depth / block + 1, columns}, 2)),
        zero_points(Tensor::allocate(type, scales.shape())),
        values(noise({depth, columns})),
        differences(values.clone()) {
    float* const value = values.mutable_data<float>();
    const auto code = [&](int64_t seed) {
      const int levels = 1 << bit_width(type);
      return static_cast<int>(seed * 2654435761 >> 9) % levels * (seed % 2) +
             (is_signed_integer(type) ? -levels / 2 : 0);
    };
    for (int64_t i = 0; i < values.count(); ++i) {
      if (type == DataType::float32) {
        elements.mutable_data<float>()[i] = value[i];
      } else if (type == DataType::float16) {
        value[i] =
            kernels::float16_to_float(elements.mutable_data<std::uint16_t>()[i] = kernels::float_to_float16(value[i]));
      } else if (type == DataType::bfloat16) {
        value[i] = kernels::bfloat16_to_float(elements.mutable_data<std::uint16_t>()[i] =
                                                  kernels::float_to_bfloat16(value[i]));
      } else {
        const int64_t at = i / columns / block * columns + i % columns;
        elements.mutable_data<std::uint8_t>()[i] = static_cast<std::uint8_t>(code(i % 397));
        const int zero_point = is_centered ? code(0) + (1 << (bit_width(type) - 1)) : code(at % 101);
        zero_points.mutable_data<std::uint8_t>()[at] = static_cast<std::uint8_t>(zero_point);
        differences.mutable_data<float>()[i] = static_cast<float>(code(i % 397) - zero_point);
        value[i] = differences.data<float>()[i] * scales.data<float>()[at];
      }
    }
  }

  kernels::StoredWeights stored() const {
    if (is_floating(elements.type())) return {elements.type(), elements.bytes(), shape.columns};
    return {
        elements.type(),   elements.bytes(), shape.columns, 1, scales.data<float>(), zero_points.data<std::uint8_t>(),
        {shape.columns, 1}};
  }

  Tensor naive_product(const Tensor& a) const {
    const int64_t depth = shape.depth;
    Tensor c = Tensor::zeros(DataType::float32, {a.shape()[0], shape.columns});
    for (int64_t i = 0; i < c.count(); ++i) {
      const float* row = a.data<float>() + i / shape.columns * depth;
      const float* column = (shape.scaled_run > 0 ? differences : values).data<float>() + i % shape.columns;
      float total = 0;
      for (int64_t first = 0; first < depth; first += shape.chain_length()) {
        float sum = 0;
        for (int64_t k = first; k < std::min(depth, first + shape.chain_length()); ++k)
          sum = std::fma(row[k], column[k * shape.columns], sum);
        const float scale = scales.data<float>()[first / shape.block * shape.columns + i % shape.columns];
        total = shape.scaled_run > 0 ? std::fma(sum, scale, total) : total + sum;
      }
      c.mutable_data<float>()[i] = total + 0.0F;
    }
    return c;
  }

  kernels::WeightShape shape;
  Tensor elements;
  Tensor scales;
  Tensor zero_points;
  Tensor values;
  // Each code less its zero point.
  Tensor differences;
};

void check_products(const NarrowMatrix& matrix, float size = 1) {
  const kernels::WeightShape& shape = matrix.shape;
  for (const int64_t rows : {1, 7}) {
    const Tensor a = run_op("Mul", {noise({rows, shape.depth}, 3), Tensor::scalar(size)});
    const Tensor expected = matrix.naive_product(a);
    for (const Isa isa : supported_isas()) {
      const kernels::Device device(isa);
      const PackedWeights packed(device, matrix.stored(), shape);
      EXPECT_EQ(packed.needs_widening(), matrix.elements.type() != DataType::float32 && shape.columns > 100);
      Tensor c = Tensor::allocate(DataType::float32, expected.shape());
      kernels::gemm(device, rows, {a.data<float>(), shape.depth}, packed, c.mutable_data<float>(), shape.columns);
      EXPECT_THAT(c, Is(expected)) << join_text(matrix.elements.type(), " on ", isa, ", ", rows, " by ", shape.depth,
                                                " by ", shape.columns, " in blocks of ", shape.block);
    }
  }
}

TEST(PackedWeights, EveryFormatEqualsANaiveLoopOnItsFloat32Copy) {
  using enum DataType;
  for (const DataType type : {float32, float16, bfloat16, int8, uint8, int4, uint4, int2, uint2})
    for (const int64_t columns : {131, 11}) check_products(NarrowMatrix(type, columns));
}

TEST(PackedWeights, BlocksThatLineUpWithTheChunksEqualANaiveLoop) {
  using enum DataType;
  for (const DataType type : {int8, uint4, int2}) {
    for (const bool is_centered : {false, true}) {
      check_products(NarrowMatrix(type, 131, 7 * 128 + 48, 32, is_centered));
      check_products(NarrowMatrix(type, 131, 7 * 128 + 37, 256, is_centered));
    }
  }
}

TEST(PackedWeights, ScaledRunsEqualANaiveLoop) {
  using enum DataType;
  for (const DataType type : {int8, uint4, int2}) {
    for (const bool is_centered : {false, true}) {
      for (const int64_t block : {16, 48, 256, 999}) {
        NarrowMatrix matrix(type, 131, 7 * 128 + 37, block, is_centered);
        matrix.shape.scaled_run = std::min<int64_t>(block, 128);
        check_products(matrix);
        const PackedWeights packed(kernels::Device(supported_isas().back()), matrix.stored(), matrix.shape);
        Tensor column = Tensor::allocate(float32, {matrix.shape.depth});
        packed.copy_column(129, float32, column.mutable_bytes());
        EXPECT_THAT(column, Is(run_op("Gather", {matrix.values, Tensor::scalar(int64_t{129})}, {{"axis", 1}})));
      }
    }
  }
}

TEST(PackedWeights, ScaledRunsKeepTheirBitsAtTheEndsOfTheRange) {
  for (const DataType type : {DataType::int8, DataType::int4}) {
    NarrowMatrix matrix(type, 131, 800, 32, true);
    matrix.shape.scaled_run = 32;
    for (const float size : {0x1p-145F, 0x1p100F, 0x1p125F}) check_products(matrix, size);
  }
}

TEST(PackedWeights, CentredCodesKeepScalesAtTheEndsOfTheRange) {
  for (const float scale : {0x1.fffffep-126F, 0x1p125F}) {
    NarrowMatrix matrix(DataType::int4, 131, 1024, 1024, true);
    std::fill_n(matrix.scales.mutable_data<float>(), matrix.scales.count(), scale);
    std::fill_n(matrix.elements.mutable_data<std::uint8_t>(), matrix.elements.count(), 0);
    std::fill_n(matrix.values.mutable_data<float>(), matrix.values.count(), 0.0F);
    std::fill_n(matrix.elements.mutable_data<std::uint8_t>() + 131, 131, 1);
    std::fill_n(matrix.values.mutable_data<float>() + 131, 131, scale);
    check_products(matrix);
  }
}

TEST(PackedWeights, AreSharedOnlyIfEveryByteIsEqual) {
  const kernels::Device device(supported_isas().back());
  for (const DataType type : {DataType::float32, DataType::int4}) {
    NarrowMatrix matrix(type, 131);
    const PackedWeights first(device, matrix.stored(), matrix.shape);
    EXPECT_EQ(PackedWeights(device, matrix.stored(), matrix.shape).end(), first.end());
    // The hash reads few elements, and no scale.
    Tensor& changed = type == DataType::float32 ? matrix.elements : matrix.scales;
    changed.mutable_data<float>()[changed.count() - 1] *= -1;
    EXPECT_NE(PackedWeights(device, matrix.stored(), matrix.shape).end(), first.end());
  }
}

TEST(ConvertKernels, WidenAndNarrowHalvesLikeTheScalarFunctions) {
  std::vector<std::uint16_t> halves(65535);
  std::iota(halves.begin(), halves.end(), 1);
  const int64_t count = std::ssize(halves);
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    const auto widen = type == DataType::float16 ? kernels::float16_to_float : kernels::bfloat16_to_float;
    const auto narrow = type == DataType::float16 ? kernels::float_to_float16 : kernels::float_to_bfloat16;
    std::vector<float> wide;
    std::vector<float> between;
    std::vector<std::uint16_t> nearest;
    for (const std::uint16_t bits : halves) {
      wide.push_back(widen(bits));
      const float tie = widen(bits) / 2 + widen(bits - 1) / 2;
      between.push_back(bits % 3 == 0 ? tie : std::nextafter(tie, bits % 3 == 1 ? infinity : -infinity));
      nearest.push_back(narrow(between.back()));
    }
    for (const Isa isa : supported_isas()) {
      const auto& table = kernels::kernel_table_for<kernels::ConvertKernels>(isa);
      Tensor floats = Tensor::allocate(DataType::float32, {count});
      table.widen(type, halves.data(), floats.mutable_data<float>(), count);
      EXPECT_THAT(floats, Is(Tensor::of(wide)));
      Tensor narrowed = Tensor::allocate(type, {count});
      table.narrow(type, between.data(), narrowed.mutable_bytes(), count);
      EXPECT_THAT(narrowed, Is(Tensor(type, {count}, nearest.data())));
    }
  }
}

}  // namespace
}  // namespace isonnx::test
