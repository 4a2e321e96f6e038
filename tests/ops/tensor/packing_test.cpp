#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Tensor codes(const std::vector<std::uint8_t>& values) { return Tensor::of(values); }

TEST(Pack, PutsTheLeastSignificantBitsFirst) {
  EXPECT_THAT(run_op("Pack", {codes({0, 1, 2, 3, 4, 5, 6, 7})}, {{"bits", 3}}), Is(codes({136, 198, 250})));
  EXPECT_THAT(run_op("Pack", {codes({1, 2, 3})}, {{"bits", 5}, {"output_type", DataType::uint32}}),
              Is(Tensor::of<std::uint32_t>({3137})));
  EXPECT_THAT(run_op("Pack", {codes({0, 1, 2, 0, 1, 1, 2})}, {{"radix", 3}, {"group_size", 5}}), Is(codes({102, 7})));
}

TEST(Unpack, UndoesPackWithTheWidestGroupsOnAnyAxis) {
  std::vector<std::uint8_t> values(2 * 85 * 3);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<std::uint8_t>(i * i / 7 % 3);
  const Tensor x = codes(values).reshaped({2, 85, 3});
  const Attributes layout = {{"radix", 3}, {"group_size", 39}, {"axis", 1}};
  for (const DataType storage : {DataType::uint8, DataType::uint32}) {
    Attributes attributes = layout;
    attributes.emplace_back("output_type", storage);
    EXPECT_THAT(run_op("Unpack", {run_op("Pack", {x}, attributes), Tensor::scalar<int64_t>(85)}, layout), Is(x));
  }
}

TEST(Packing, RefusesWhatHasNoEncoding) {
  const Attributes ternary = {{"radix", 3}, {"group_size", 5}};
  const auto unpack = [&](const Tensor& words, int64_t count) {
    return error_of([&] { run_op("Unpack", {words, Tensor::scalar(count)}, ternary); });
  };
  EXPECT_THAT(error_of([&] { run_op("Pack", {codes({3})}, ternary); }), HasSubstr("below 3"));
  EXPECT_THAT(error_of([] { run_op("Pack", {codes({0})}, {{"radix", 2}, {"group_size", INT64_MAX}}); }),
              HasSubstr("does not fit"));
  EXPECT_THAT(unpack(codes({243}), 5), HasSubstr("below 243"));
  EXPECT_THAT(unpack(codes({0}), 6), HasSubstr("the count takes"));
}

}  // namespace
}  // namespace isonnx::test
