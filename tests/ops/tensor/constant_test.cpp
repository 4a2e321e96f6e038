#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

TEST(Constant, GivesItsValue) { EXPECT_THAT(run_op("Constant", {}, {{"value", ramp({2, 3})}}), Is(ramp({2, 3}))); }

TEST(Identity, KeepsEveryBit) {
  const Tensor x = floats({-0.0F, not_a_number, 1});
  EXPECT_THAT(run_op("Identity", {x}), Is(x));
}

}  // namespace
}  // namespace isonnx::test
