// An operator that lacks a trait still runs, only slower. These tests list each one that lacks what its family has, so
// that a new operator cannot lose out unnoticed.

#include "lib/ops/catalog.hpp"
#include "tests/lower/steps.hpp"

namespace isonnx::test {
namespace {

using Family = std::initializer_list<void (*)(OperatorRegistry&)>;

std::vector<std::string> lacking(Family family, FunctionRef<bool(const OperatorDefinition&)> has_trait) {
  OperatorRegistry registry;
  for (const auto define : family) define(registry);
  std::vector<std::string> names;
  for (const OperatorDefinition* definition : registry.definitions())
    if (definition->domain.empty() && !has_trait(*definition)) names.push_back(definition->name);
  return names;
}

// The steps of a Conv, the operator on float32, and another Conv; none if it does not take or give such an image.
std::vector<std::string> steps_around(const OperatorDefinition& definition, const Attributes& attributes = {}) {
  GraphBuilder g(29);
  Value* image = conv(g, g.input<float>({1, 3, 6, 6}), {4, 3, 3, 3});
  const std::vector<Value*> operands(std::max<size_t>(definition.inputs.least, 1), image);
  Value* result = g.op(definition.name, operands, attributes);
  g.output(conv(g, result, {2, 4, 1, 1}));
  try {
    validate(g.model());
  } catch (const Error&) {
    return {};
  }
  return steps_of(g, {noise({1, 3, 6, 6})});
}

const Family elementwise = {ops::define_unary_function, ops::define_activation, ops::define_arithmetic,
                            ops::define_clip};

TEST(Traits, ElementwiseOperatorsHaveFormulas) {
  EXPECT_THAT(lacking(elementwise, [](const OperatorDefinition& each) { return steps_around(each).size() == 4; }),
              ElementsAre("Mod"));
}

TEST(Traits, ElementwiseOperatorsRunChannelsLast) {
  EXPECT_THAT(
      lacking(elementwise,
              [](const OperatorDefinition& each) { return std::ranges::count(steps_around(each), "Transpose") == 2; }),
      ElementsAre("Mod"));
}

TEST(Traits, PoolsRunChannelsLast) {
  const auto stays = [](const OperatorDefinition& each) {
    const Attributes window = each.name.starts_with("Global") ? Attributes() : Attributes{{"kernel_shape", {2, 2}}};
    const std::vector<std::string> steps = steps_around(each, window);
    return !steps.empty() && std::ranges::count(steps, "Transpose") <= 2;
  };
  EXPECT_THAT(lacking({ops::define_pool, ops::define_global_pool}, stays), ::testing::IsEmpty());
}

TEST(Traits, ArithmeticHasRangesAndFollowsSizes) {
  const Family family = {ops::define_arithmetic, ops::define_cast, ops::define_clip};
  EXPECT_THAT(lacking(family, [](const OperatorDefinition& each) { return each.range != nullptr; }),
              ElementsAre("BitCast", "Mean", "Mod", "PRelu", "Sum"));
  EXPECT_THAT(lacking(family, [](const OperatorDefinition& each) { return each.elements != nullptr; }),
              ElementsAre("BitCast", "Clip", "Mean", "PRelu", "Pow", "Sum"));
}

TEST(Traits, OperatorsThatMoveDataNameTheUsesOfTheirInputs) {
  const Family family = {ops::define_concat, ops::define_expand,  ops::define_gather,
                         ops::define_pad,    ops::define_reshape, ops::define_scatter,
                         ops::define_shape,  ops::define_slice,   ops::define_transpose};
  EXPECT_THAT(lacking(family, [](const OperatorDefinition& each) { return !each.uses.empty(); }), ::testing::IsEmpty());
}

}  // namespace
}  // namespace isonnx::test
