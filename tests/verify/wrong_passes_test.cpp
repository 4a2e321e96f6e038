// Each of these passes leaves out one condition that a real one checks. The suite must catch them all.

#include <cmath>
#include <isonnx/optimize.hpp>
#include <isonnx/parameters.hpp>
#include <isonnx/random_graphs.hpp>
#include <isonnx/testing/suite.hpp>

#include "passes/layout.hpp"
#include "passes/operands.hpp"
#include "tests/support/support.hpp"
#include "tests/verify/small_pairs.hpp"

namespace isonnx::test {
namespace {

using passes::forward;
using passes::have_same_shape;
using Rewrite = std::function<Outcome(Node&, Rewriter&)>;
using Condition = std::function<bool(const Node&, const Rewriter&)>;

Pass wrong(std::string name, std::vector<std::string> roots, Rewrite rewrite, Level level = Level::exact) {
  return {.name = std::move(name),
          .level = level,
          .roots = std::move(roots),
          .rewrite = [=](Node& node, Rewriter& rewriter) {
            return node.output()->is_used() ? rewrite(node, rewriter) : no_match();
          }};
}

// Takes a node for one that does nothing.
Pass dropping(std::string name, std::vector<std::string> roots, Condition applies) {
  return wrong(std::move(name), std::move(roots), [=](Node& node, Rewriter& rewriter) {
    return applies(node, rewriter) && Rewriter::can_forward(node.output(), node.input(0))
               ? forward(node, node.input(0), rewriter)
               : no_match();
  });
}

// Takes the node before the root for one that does not matter to it.
Pass skipping(std::string name, std::string root, std::string before, Condition applies = nullptr) {
  return wrong(std::move(name), {std::move(root)}, [=](Node& node, Rewriter& rewriter) {
    const Node* first = node.input(0)->produced_by(before);
    if (!first || (applies && !applies(node, rewriter))) return no_match();
    rewriter.set_input(node, 0, first->input(0));
    return applied();
  });
}

// A real pass that is told something false, or that is allowed more than it declares.
class Misled : public Analysis {
 public:
  using Lie = std::function<void(Facts&, Range&)>;

  Misled(const Rewriter& truth, Lie lie) : truth_(truth), lie_(std::move(lie)) {}

  const Facts& facts(const Value& value) override { return told(value).first; }
  Range range(const Value& value) override { return told(value).second; }

 private:
  std::pair<Facts, Range>& told(const Value& value) {
    const auto [entry, is_new] = told_.try_emplace(&value, truth_.facts(&value), truth_.range(&value));
    if (is_new && lie_) lie_(entry->second.first, entry->second.second);
    return entry->second;
  }

  const Rewriter& truth_;
  Lie lie_;
  std::map<const Value*, std::pair<Facts, Range>> told_;
};

Pass misled(std::string name, const std::string& real, Misled::Lie lie, Level level = Level::exact) {
  const Pass& pass = builtin_pass(real);
  return wrong(std::move(name), pass.roots, [=](Node& node, Rewriter& rewriter) {
    Misled analysis(rewriter, lie);
    Report report;
    Rewriter inner(rewriter.model(), analysis, {.level = level}, report);
    return inner.attempt(real, node, [&] { return pass.rewrite(node, inner); }) ? applied() : no_match();
  });
}

Pass ignoring_rounding(std::string name, const std::string& real) {
  return misled(std::move(name), real, nullptr, Level::relaxed);
}

bool keeps_its_shape(const Node& node, const Rewriter& rewriter) {
  return have_same_shape(node.input(0), node.output(), rewriter);
}

Condition has_operand(double number) {
  return [=](const Node& node, const Rewriter&) {
    return node.input(1)->constant() && passes::uniform_number(*node.input(1)->constant()) == number;
  };
}

// Merges the readers of one value that `are_alike`.
Pass merging(std::string name, std::vector<std::string> roots,
             std::function<bool(const Node&, const Node&)> are_alike) {
  return wrong(std::move(name), std::move(roots), [=](Node& node, Rewriter& rewriter) {
    for (Node& earlier : node.graph().nodes()) {
      if (&earlier == &node) break;
      if (earlier.op_type == node.op_type && are_alike(earlier, node)) return forward(node, earlier.output(), rewriter);
    }
    return no_match();
  });
}

// Has a Mul read an earlier initializer that `are_alike`.
Pass deduplicating(std::string name, std::function<bool(const Tensor&, const Tensor&)> are_alike) {
  return wrong(std::move(name), {"Mul"}, [=](Node& node, Rewriter& rewriter) {
    if (node.input(1)->producer() || !node.input(1)->constant() || node.graph().owner()) return no_match();
    for (Value& earlier : node.graph().initializers()) {
      if (&earlier == node.input(1)) break;
      const Tensor& own = *node.input(1)->constant();
      if (earlier.initializer.type() != own.type() || own.count() == 0 || !are_alike(earlier.initializer, own))
        continue;
      rewriter.set_input(node, 1, &earlier);
      return applied();
    }
    return no_match();
  });
}

// Moves a Pad into the AveragePool that reads it.
Pass padding_average(std::string name, std::function<bool(const PadParams&, const Node& pool)> applies) {
  return wrong(std::move(name), {"AveragePool"}, [=](Node& pool, Rewriter& rewriter) {
    const Node* pad = pool.input(0)->produced_by("Pad");
    const std::optional<PadParams> params = pad ? PadParams::of(*pad) : std::nullopt;
    if (!params || !pool.attribute("pads") || pool.get<int64_t>("ceil_mode", 0) != 0 || !applies(*params, pool))
      return no_match();
    Attribute::Ints pads = pool.get<Attribute::Ints>("pads");
    const std::size_t rank = pads.size() / 2;
    if (params->pads[1] != 0 || params->pads[rank + 3] != 0 || std::ranges::min(params->pads) < 0) return no_match();
    for (std::size_t side = 0; side < 2 * rank; ++side) {
      pads[side] += params->pads[side + (side < rank ? 2 : 4)];
      if (pads[side] >= pool.get<Attribute::Ints>("kernel_shape")[side % rank]) return no_match();
    }
    rewriter.set_attribute(pool, {"pads", pads});
    rewriter.set_attribute(pool, {"count_include_pad", 1});
    rewriter.set_input(pool, 0, pad->input(0));
    return applied();
  });
}

bool counts_padding(const Node& pool) { return pool.get<int64_t>("count_include_pad") != 0; }
bool fills_with_a_constant(const PadParams& pad) { return pad.mode == PadMode::constant; }

// Moves what reads nothing of its own graph out of a Loop.
Pass hoisting(std::string name, std::vector<std::string> op_types) {
  return wrong(std::move(name), {"Loop"}, [=](Node& loop, Rewriter& rewriter) {
    Graph& body = *loop.subgraph("body");
    const auto is_outer = [&](const Value* input) { return !input || &input->graph() != &body; };
    for (Node& node : body.nodes()) {
      if (std::ranges::count(op_types, node.op_type) == 0 || !std::ranges::all_of(node.inputs(), is_outer) ||
          !node.is_used() || node.output()->is_graph_output())
        continue;
      Cloner cloner;
      rewriter.replace(node.output(), rewriter.clone(node, cloner).output());
      return applied();
    }
    return no_match();
  });
}

std::vector<Pass> wrong_passes() {
  return {
      // Padding, ArgMax and equal constants, where other optimizers have gone wrong.
      misled("max_pool_input_may_be_below_the_pad", "fuse_pad_into_pool",
             [](Facts&, Range& range) { range = {0, HUGE_VAL, true, false}; }),
      ignoring_rounding("max_pool_input_may_be_negative_zero", "fuse_pad_into_pool"),
      padding_average("pad_value_is_not_zero",
                      [](auto& pad, auto& pool) { return fills_with_a_constant(pad) && counts_padding(pool); }),
      padding_average("pad_mode_is_not_constant",
                      [](auto& pad, auto& pool) { return pad.fill_number() == 0 && counts_padding(pool); }),
      padding_average("pool_leaves_out_its_padding",
                      [](auto& pad, auto&) { return fills_with_a_constant(pad) && pad.fill_number() == 0; }),
      skipping("exp_makes_ties", "ArgMax", "Exp"),
      skipping("sqrt_makes_nan", "ArgMax", "Sqrt"),
      skipping("cast_merges_values", "ArgMax", "Cast"),
      skipping("neg_turns_the_order", "ArgMax", "Neg"),
      ignoring_rounding("softmax_rounds_to_ties", "eliminate_nop_monotone_argmax"),
      deduplicating(
          "constants_differ_in_a_later_element",
          [](auto& a, auto& b) { return a.shape() == b.shape() && element_text(a, 0) == element_text(b, 0); }),
      deduplicating("constants_differ_in_shape",
                    [](auto& a, auto& b) { return a.count() == b.count() && a.reshaped(b.shape()) == b; }),
      deduplicating("constants_are_zeros_of_two_signs", [](auto& a, auto& b) { return !compare(a, b, Tolerance()); }),
      // Neutral operands and bounds.
      ignoring_rounding("adding_zero_loses_a_sign", "eliminate_nop_with_unit"),
      dropping("unit_factor_broadcasts", {"Mul"}, has_operand(1)),
      ignoring_rounding("clip_changes_the_sign_of_zero", "eliminate_nop_clip"),
      skipping("inner_clip_is_tighter", "Clip", "Clip"),
      skipping("inner_cast_loses_values", "Cast", "Cast"),
      dropping("dropout_may_be_training", {"Dropout"}, [](auto&, auto&) { return true; }),
      // Rounding.
      ignoring_rounding("merged_constants_round_otherwise", "fuse_consecutive_scale_shift"),
      ignoring_rounding("conv_has_a_bias_already", "fuse_add_bias_into_conv"),
      ignoring_rounding("half_is_rounded_before_the_add", "fuse_matmul_add_bias_into_gemm"),
      // Layout.
      dropping("transpose_of_a_square_moves_elements", {"Transpose"}, keeps_its_shape),
      dropping("slice_may_run_backward", {"Slice"}, keeps_its_shape),
      dropping("gather_may_permute", {"Gather"}, keeps_its_shape),
      dropping("pad_may_shift", {"Pad"}, keeps_its_shape),
      skipping("reshape_copies_a_size_of_its_input", "Reshape", "Unsqueeze"),
      misled("dynamic_axis_is_not_always_four", "eliminate_nop_slice",
             [](Facts& facts, Range&) {
               for (std::size_t axis = 0; axis < facts.rank().value_or(0); ++axis)
                 if (!(*facts.shape)[axis].is_number()) (*facts.shape)[axis] = 4;
             }),
      // Common subexpressions.
      merging("attributes_differ", {"LeakyRelu"}, [](auto& a, auto& b) { return a.inputs() == b.inputs(); }),
      merging("random_operators_draw_anew", {"RandomUniformLike"},
              [](auto& a, auto& b) { return a.inputs() == b.inputs(); }),
      merging("subtraction_does_not_commute", {"Sub", "Div"},
              [](auto& a, auto& b) { return a.input(0) == b.input(1) && a.input(1) == b.input(0); }),
      // A default is not a constant.
      dropping("default_may_be_overridden", {"Mul", "Div"},
               [](const Node& node, const Rewriter& rewriter) {
                 const Tensor& operand = node.input(1)->initializer;
                 return node.input(1)->is_graph_input() && operand && keeps_its_shape(node, rewriter) &&
                        passes::uniform_number(operand) == 1;
               }),
      // Beyond what `relaxed` allows.
      wrong(
          "log_softmax_needs_the_same_axis", {"Log"},
          [](Node& log, Rewriter& rewriter) {
            const Node* softmax = log.input(0)->produced_by("Softmax");
            return softmax ? forward(log, rewriter.op("LogSoftmax", {softmax->input(0)}), rewriter) : no_match();
          },
          Level::relaxed),
  };
}

class WrongPass : public ::testing::TestWithParam<Pass> {};

TEST_P(WrongPass, IsCaughtAndBlamed) {
  const ::testing::AssertionResult result = testing::cases_for_pass(GetParam(), {.graphs = 50'000}).at(0).check();
  EXPECT_FALSE(result);
  EXPECT_THAT(result.message(), ::testing::ContainsRegex("caused by rewrite [0-9]+: " + GetParam().name));
}

TEST_P(WrongPass, IsNeverProved) {
  const Pass& pass = GetParam();
  const RandomCheck check =
      check_random_graphs({.graphs = 50'000, .passes = {pass}, .most_faults = 3, .roots = pass.roots});
  ASSERT_FALSE(check.faults.empty());
  for (const RandomCheck::Fault& fault : check.faults) {
    const Model original = random_graph(fault.seed, fault.level, fault.roots);
    Model rewritten = original;
    Pass unchecked = pass;
    unchecked.is_checked = false;
    error_of([&] { run_passes(rewritten, {unchecked}, {.level = fault.level}); });
    EXPECT_FALSE(is_proved_by_structure(original, rewritten)) << to_string(fault);
  }
}

TEST(DefaultSuite, CatchesWhatMustNotLeaveALoop) {
  for (const char* op_type : {"RandomUniformLike", "Gather"})
    EXPECT_THAT(testing::cases_for_pass(hoisting("hoist", {op_type})).at(0).check().message(),
                HasSubstr("caused by rewrite"));
  const ::testing::AssertionResult sound =
      testing::cases_for_pass(hoisting("hoist", {"Neg", "Abs", "Relu"})).at(0).check();
  EXPECT_TRUE(sound) << sound.message();
}

TEST(DefaultSuite, MutatesTheExamples) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.op("Celu", {g.op("Abs", {g.op("Shrink", {g.input<float>({"n", 3})}, {{"lambd", 0.0}})})})}));
  const Pass pass = wrong("lambda_is_not_zero", {"Abs"}, [](Node& abs, Rewriter& rewriter) {
    const Node* shrink = abs.input(0)->produced_by("Shrink");
    if (!shrink) return no_match();
    rewriter.set_input(abs, 0, shrink->input(0));
    return applied();
  });
  const VerifyOptions finite = {.kinds = {InputKind::ordinary}, .rounds = 2, .effort = {}};
  EXPECT_TRUE(testing::cases_for_pass(pass, {.examples = {g.model()}, .verify = finite, .mutants = 0}).at(1).check());
  EXPECT_THAT(testing::cases_for_pass(pass, {.examples = {g.model()}, .verify = finite}).at(1).check().message(),
              HasSubstr("on the mutant of seed"));
}

TEST(DefaultSuite, SteersItsGraphsTowardARootThatNoMotifHas) {
  const Pass pass =
      dropping("softsign_does_something", {"Softsign", "com.microsoft.QuickGelu"}, [](auto&, auto&) { return true; });
  EXPECT_THAT(testing::cases_for_pass(pass, {.graphs = 20}).at(0).check().message(), HasSubstr("caused by rewrite"));
}

INSTANTIATE_TEST_SUITE_P(OneConditionDropped, WrongPass, ::testing::ValuesIn(wrong_passes()),
                         [](const ::testing::TestParamInfo<Pass>& each) { return each.param.name; });

}  // namespace
}  // namespace isonnx::test
