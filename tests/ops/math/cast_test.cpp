#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/quantized/minifloat.hpp"
#include "tests/ops/math/typed_values.hpp"

namespace isonnx::test {
namespace {

using enum DataType;
using std::int32_t;
using std::uint16_t;
using std::uint8_t;

Tensor strings(std::vector<std::string> texts) {
  const int64_t count = std::ssize(texts);
  return Tensor::strings(std::move(texts), {count});
}

// A chain of Casts without the checks of `run_op`, for the tests that cast hundreds of times.
Tensor cast_through(const Tensor& x, std::initializer_list<DataType> types) {
  GraphBuilder g(newest_opset);
  Value* value = g.input(x.type(), {x.count()});
  for (const DataType type : types) value = g.op("Cast", {value}, {{"to", type}});
  g.output(value);
  return Session(g.model(), {.level = Level::none, .threads = 1}).run({{"x0", x}})["y0"];
}

TEST(Cast, CarriesOneBetweenAllPairsOfTypes) {
  std::vector<DataType> types;
  for (int number = 1; is_data_type(number); ++number)
    if (DataType(number) != complex64 && DataType(number) != complex128) types.push_back(DataType(number));
  const Tensor ones = floats(std::vector<float>(19, 1));
  for (const DataType from : types)
    for (const DataType to : types)
      EXPECT_THAT(cast_through(ones, {from, to, float32}), Is(ones)) << to_string(from) << " to " << to_string(to);
}

TEST(Cast, CoversLongTensors) {
  std::vector<int32_t> values(40'001);
  std::iota(values.begin(), values.end(), -20'000);
  const Tensor as_floats = floats({values.begin(), values.end()});
  EXPECT_THAT(cast(of(values), float32), Is(as_floats));
  EXPECT_THAT(cast(cast(as_floats, int16), int64), Is(ints({values.begin(), values.end()})));
  for (const DataType type : {int16, int64}) EXPECT_THAT(cast(cast(as_floats, type), float32), Is(as_floats));
  EXPECT_THAT(cast(cast(of(values), int8), float32), Is(cast(cast(cast(of(values), int8), int32), float32)));
}

TEST(Cast, SaturatesFloatsToIntegers) {
  const Tensor x = floats({-1.9F, 300, 1e30F, -infinity, not_a_number});
  EXPECT_THAT(cast(x, uint8), Is(of<uint8_t>({0, 255, 255, 0, 0})));
  EXPECT_THAT(cast(x, int8), Is(of<std::int8_t>({-1, 127, 127, -128, 0})));
  EXPECT_THAT(cast(x, int32), Is(of<int32_t>({-1, 300, INT32_MAX, INT32_MIN, 0})));
  EXPECT_THAT(cast(x, int64), Is(ints({-1, 300, INT64_MAX, INT64_MIN, 0})));
  EXPECT_THAT(cast(of<double>({0x1p64, 0x1p63}), uint64), Is(of<std::uint64_t>({UINT64_MAX, 1ULL << 63})));
}

TEST(Cast, KeepsTheLowBitsOfIntegers) {
  EXPECT_THAT(cast(ints({200, -1, 1LL << 40}), int8), Is(of<std::int8_t>({-56, -1, 0})));
  EXPECT_THAT(cast(cast(ints({7, 8, -9}), int4), int64), Is(ints({7, -8, 7})));
  EXPECT_THAT(cast(floats({-1, 2.9F, 5}), uint2), Is(bits_of(uint2, {3, 2, 1})));
}

TEST(Cast, MakesAllButZeroTrue) {
  EXPECT_THAT(cast(of<double>({-0.0, 1e-320, NAN}), boolean), Is(of<bool>({false, true, true})));
  EXPECT_THAT(cast(ints({0, 1LL << 40}), boolean), Is(of<bool>({false, true})));
}

// Through float32, each of these would land on a tie and round down.
TEST(Cast, RoundsOnceToNarrowFloats) {
  EXPECT_THAT(cast(of<double>({1 + 0x1p-11 + 0x1p-40}), float16), Is(bits_of<uint16_t>(float16, {0x3c01})));
  EXPECT_THAT(cast(ints({(1LL << 60) + (1LL << 52) + 1}), bfloat16), Is(bits_of<uint16_t>(bfloat16, {0x5d81})));
  EXPECT_THAT(cast(of<double>({1.0625 + 0x1p-40}), float8e4m3fn), Is(bits_of(float8e4m3fn, {0x39})));
}

TEST(Cast, RoundsToTheNearestMinifloatWithTiesToEven) {
  for (const DataType type : {float8e4m3fn, float8e4m3fnuz, float8e5m2, float8e5m2fnuz, float4e2m1}) {
    const auto format = kernels::MinifloatFormat::of(type);
    for (int code = 0; code < format.largest; ++code) {
      const float low = kernels::minifloat_to_float(format, code);
      const float middle = (low + kernels::minifloat_to_float(format, code + 1)) / 2;
      EXPECT_EQ(kernels::float_to_minifloat(format, low, false), code);
      EXPECT_EQ(kernels::float_to_minifloat(format, std::nextafter(middle, 0.0F), false), code);
      EXPECT_EQ(kernels::float_to_minifloat(format, middle, false), code + code % 2);
      EXPECT_EQ(kernels::float_to_minifloat(format, -std::nextafter(middle, infinity), false),
                (code + 1) | format.sign_bit);
    }
  }
}

TEST(Cast, SaturatesFloat8UnlessToldNotTo) {
  const Tensor x = floats({1e6F, -infinity, not_a_number, -0.0F});
  const auto through = [&](DataType type, int saturate, int opset = newest_opset) {
    return cast(cast(x, type, {{"saturate", saturate}}, opset), float32);
  };
  EXPECT_THAT(through(float8e4m3fn, 1), Is(floats({448, -448, not_a_number, -0.0F})));
  EXPECT_THAT(through(float8e4m3fn, 0), Is(floats({not_a_number, not_a_number, not_a_number, -0.0F})));
  EXPECT_THAT(through(float8e5m2, 1), Is(floats({57344, -57344, not_a_number, -0.0F})));
  EXPECT_THAT(through(float8e5m2, 0), Is(floats({infinity, -infinity, not_a_number, -0.0F})));
  EXPECT_THAT(through(float8e4m3fnuz, 1), Is(floats({240, -240, not_a_number, 0})));
  EXPECT_THAT(through(float8e5m2fnuz, 1, 23), Is(floats({57344, not_a_number, not_a_number, 0})));
}

TEST(Cast, RoundsToPowersOfTwoAsAsked) {
  const Tensor x = floats({1, 1.25F, 1.5F, 0x1.8p-127F, 0, infinity});
  EXPECT_THAT(cast(x, float8e8m0), Is(bits_of(float8e8m0, {127, 128, 128, 1, 0, 254})));
  EXPECT_THAT(cast(x, float8e8m0, {{"round_mode", "down"}}), Is(bits_of(float8e8m0, {127, 127, 127, 0, 0, 254})));
  EXPECT_THAT(cast(x, float8e8m0, {{"round_mode", "nearest"}, {"saturate", 0}}),
              Is(bits_of(float8e8m0, {127, 127, 128, 1, 255, 255})));
}

TEST(Cast, PrintsNumbersThatReadBackTheSame) {
  EXPECT_THAT(cast(floats({0.1F, -infinity, not_a_number}), string), Is(strings({"0.1", "-INF", "NaN"})));
  for (const Tensor& x :
       {noise({50}), of<double>({-2.2250738585072014e-308, 5e-324}), ints({INT64_MIN, INT64_MAX - 1})})
    EXPECT_THAT(cast(cast(x, string), x.type()), Is(x));
}

TEST(Cast, ReadsNumbersFromText) {
  EXPECT_THAT(cast(strings({"+INF", "nan", " 1E3 ", "-1e99", "1000e-999", "0.001e50"}), float32),
              Is(floats({infinity, not_a_number, 1000, -infinity, 0, infinity})));
  EXPECT_THAT(cast(strings({"100.5", "99999999999999999999"}), int64), Is(ints({100, INT64_MAX})));
  for (const char* text : {"", "1x", "+-1"})
    EXPECT_THAT(error_of([&] { cast(strings({text}), int32); }), HasSubstr("is not a number"));
}

TEST(Cast, ReadsItsTargetByTheRulesOfTheOpset) {
  EXPECT_THAT(run_op("Cast", {floats({2})}, {{"to", "INT64"}}, 5), Is(ints({2})));
  EXPECT_THAT(run_op("CastLike", {floats({2}), ints({})}), Is(ints({2})));
  EXPECT_THAT(error_of_op("Cast", {floats({2})}, {{"to", 99}}), HasSubstr("must be an element type"));
  EXPECT_THAT(error_of_op("Cast", {floats({2})}, {{"to", complex64}}), HasSubstr("complex"));
}

TEST(BitCast, GivesAllNansTheSameBits) {
  const Tensor x = floats({-0.0F, std::bit_cast<float>(0xffc12345), -infinity});
  EXPECT_THAT(run_op("BitCast", {x}, {{"to", uint32}}), Is(of<std::uint32_t>({0x80000000, 0x7fc00000, 0xff800000})));
}

TEST(BitCast, ReadsFourBitsWithTheOtherSign) {
  EXPECT_THAT(cast(run_op("BitCast", {bits_of(uint4, {7, 15})}, {{"to", int4}}), int64), Is(ints({7, -1})));
  EXPECT_THAT(run_op("BitCast", {bits_of(int4, {0xff})}, {{"to", float4e2m1}}), Is(bits_of(float4e2m1, {15})));
  EXPECT_THAT(error_of_op("BitCast", {floats({1})}, {{"to", int64}}), HasSubstr("must have 64 bits"));
}

TEST(Cast, RoundsAndSaturatesToSixBits) {
  const Tensor x = floats({0.0625F, 0.1875F, -1.3F, 100, -infinity});
  const auto through = [&](DataType type) { return cast(cast(x, type, {{"saturate", 0}}), DataType::float32); };
  EXPECT_THAT(through(DataType::float6e2m3), Is(floats({0, 0.25F, -1.25F, 7.5F, -7.5F})));
  EXPECT_THAT(through(DataType::float6e3m2), Is(floats({0.0625F, 0.1875F, -1.25F, 28, -28})));
}

}  // namespace
}  // namespace isonnx::test
