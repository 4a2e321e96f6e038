#include "lib/ops/base/dim.hpp"

#include <array>
#include <random>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

class Sizes : public ::testing::Test {
 protected:
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
  const Dim c = Dim::symbol("c");

  static Dim both(const Dim& x, const Dim& y) { return broadcast(x, y).value(); }
};

TEST_F(Sizes, EqualPolynomialsAreEqual) {
  EXPECT_TRUE((a + b) * (a - b) == a * a - b * b);
  EXPECT_TRUE(a + 1 - a == 1);
  EXPECT_FALSE(a == b);
  EXPECT_FALSE(Dim() == Dim());
}

TEST_F(Sizes, DivisionIsExactWhereItCanBe) {
  EXPECT_TRUE(floor_div(a * b * 384, a * b * 32) == 12);
  EXPECT_TRUE(floor_div((a + b) * c * 12, a + b) == c * 12);
  EXPECT_TRUE(floor_div(a * 4 + 3, 2) == a * 2 + 1);
  EXPECT_FALSE(floor_div(a, 2) * 2 == a);
  EXPECT_FALSE(ops::exact_quotient(a * b + 1, a));
}

TEST_F(Sizes, ChainedStridesHaveOneForm) {
  const auto strided = [](const Dim& size) { return floor_div(size - 1, 2) + 1; };
  EXPECT_TRUE(strided(strided(strided(a))) == ceil_div(a, 8));
}

TEST_F(Sizes, BroadcastIgnoresOrderAndRepetition) {
  EXPECT_TRUE(both(both(a, b), c) == both(c, both(b, a)));
  EXPECT_TRUE(both(both(a, b), a) == both(a, b));
  EXPECT_FALSE(both(a, b) == a);
  EXPECT_FALSE(broadcast(2, 3));
}

TEST_F(Sizes, BroadcastAbsorbsWhatIsOneWheneverTheOtherIs) {
  EXPECT_TRUE(both(a, min(a, 512)) == a);
  EXPECT_TRUE(both(ops::wrap_to_int32(a), a) == a);
  EXPECT_FALSE(both(a, min(a, b)) == a);
}

TEST_F(Sizes, ASizeMayBeZeroUntilItIsKnownNotToBe) {
  EXPECT_FALSE(is_positive(a));
  EXPECT_FALSE(max(a, 1) == a);
  ops::learn_not_zero(both(a, b) * 3);
  ops::learn_not_zero(a + c);
  EXPECT_TRUE(is_positive(a * b));
  EXPECT_FALSE(is_positive(c));
}

TEST_F(Sizes, AFormulaMayBeNegative) {
  EXPECT_FALSE(floor_div(a - b, 2).is_non_negative());
  EXPECT_FALSE(min(a - 1, b).is_non_negative());
  EXPECT_FALSE(ops::wrap_to_int32(a).is_non_negative());
  EXPECT_TRUE(max(a - b, 0).is_non_negative());
}

TEST_F(Sizes, WhatGrowsTooLargeBecomesUnknown) {
  Dim power = a + b;
  Dim nested = a;
  for (int i = 0; i < 100; ++i) {
    power = power * power;
    nested = floor_div(nested + c, b);
  }
  EXPECT_TRUE(power.is_unknown());
  EXPECT_TRUE(nested.is_unknown());
  EXPECT_TRUE((a * INT64_MAX * 2).is_unknown());
}

TEST_F(Sizes, NumbersThatOverflowThrow) {
  EXPECT_THAT(error_of([] { Dim(INT64_MAX) + 1; }), HasSubstr("too large"));
  EXPECT_THAT(error_of([] { floor_div(1, 0); }), HasSubstr("divided by zero"));
}

// A formula beside its value for each choice of the symbols from 0 to 4; nothing where it fails.
struct Traced {
  Dim dim;
  std::array<std::optional<int64_t>, 25> values;
};

std::optional<Dim> apply(unsigned operation, const Dim& x, const Dim& y) {
  switch (operation % 7) {
    case 0: return x + y;
    case 1: return x - y;
    case 2: return x * y;
    case 3: return y == 0 ? std::nullopt : std::optional(floor_div(x, y));
    case 4: return min(x, y);
    case 5: return max(x, y);
    default:
      return (x.is_number() && x.number() < 0) || (y.is_number() && y.number() < 0) ? std::nullopt : broadcast(x, y);
  }
}

TEST_F(Sizes, WhatIsProvedOfRandomFormulasHoldsForTheirValues) {
  std::mt19937 random(7);
  int proofs = 0;
  for (int round = 0; round < 150; ++round) {
    std::vector<Traced> pool = {{a, {}}, {b, {}}, {0, {}}, {1, {}}, {2, {}}, {-3, {}}, {4, {}}};
    for (std::size_t at = 0; at < 25; ++at)
      for (Traced& each : pool)
        each.values[at] =
            each.dim.is_number() ? each.dim.number() : static_cast<int64_t>(each.dim == a ? at / 5 : at % 5);
    while (pool.size() < 20) {
      const Traced& x = pool[random() % pool.size()];
      const Traced& y = pool[random() % pool.size()];
      const auto operation = static_cast<unsigned>(random());
      Traced next{apply(operation, x.dim, y.dim).value_or(Dim()), {}};
      if (next.dim.is_unknown()) continue;
      for (std::size_t at = 0; at < 25; ++at) {
        const auto value = x.values[at] && y.values[at] ? apply(operation, *x.values[at], *y.values[at]) : std::nullopt;
        if (value) next.values[at] = value->number();
      }
      for (const Traced& other : pool) {
        const bool below = is_at_most(next.dim, other.dim);
        const bool above = is_at_most(other.dim, next.dim);
        proofs += below || above;
        for (std::size_t at = 0; at < 25; ++at) {
          if (!next.values[at] || !other.values[at]) continue;
          ASSERT_TRUE((!below || next.values[at] <= other.values[at]) &&
                      (!above || next.values[at] >= other.values[at]))
              << to_string(next.dim) << " against " << to_string(other.dim) << " at a=" << at / 5 << ", b=" << at % 5;
        }
      }
      pool.push_back(next);
    }
  }
  EXPECT_GT(proofs, 5000);
}

TEST(Dim, RefusesToRoundUpAQuotientByZero) { EXPECT_THROW(ceil_div(Dim(1), Dim(0)), Error); }

}  // namespace
}  // namespace isonnx::test
