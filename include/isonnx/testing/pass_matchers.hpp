#pragma once

// GoogleTest matchers that try passes on a copy of a model. Link `isonnx::testing`.
//
//     EXPECT_THAT(g.model(), IsRewrittenBy("fuse_pad_into_pool", ElementsAre("AveragePool")));
//     EXPECT_THAT(g.model(), IsLeftAloneBy("fuse_pad_into_pool", HasSubstr("may be below the pad value")));

#include <gmock/gmock.h>

#include <initializer_list>
#include <isonnx/optimize.hpp>
#include <isonnx/testing/matchers.hpp>
#include <string>
#include <utility>
#include <vector>

namespace isonnx::testing {

/// The passes that a matcher runs: a built-in one by name, a braced list of names, or your own.
struct PassSelection {
  PassSelection(const char* name) : passes{builtin_pass(name)} {}
  PassSelection(const std::string& name) : passes{builtin_pass(name)} {}
  PassSelection(std::initializer_list<const char*> names) {
    for (const char* name : names) passes.push_back(builtin_pass(name));
  }
  PassSelection(Pass pass) : passes{std::move(pass)} {}
  PassSelection(std::vector<Pass> several) : passes(std::move(several)) {}

  std::vector<Pass> passes;
};

/// Matches a model that the passes do not change. `reason` must match one of the reasons that they give, or the empty
/// string if they give none.
::testing::Matcher<const Model&> IsLeftAloneBy(PassSelection passes,
                                               ::testing::Matcher<const std::string&> reason = ::testing::_,
                                               Level level = Level::exact);

/// Matches a model that the passes rewrite into one that gives the same outputs, and whose list of operators matches
/// `operators`. That list has every node but the Constants, with the nodes of a subgraph right after its owner.
///
/// `verify` must find no difference in the bits; at `relaxed`, the outputs must be close on ordinary inputs.
::testing::Matcher<const Model&> IsRewrittenBy(PassSelection passes,
                                               ::testing::Matcher<const std::vector<std::string>&> operators,
                                               Level level = Level::exact);

}  // namespace isonnx::testing
