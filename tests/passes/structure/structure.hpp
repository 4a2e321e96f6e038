#pragma once

// What the tests of the structural passes share.

#include <isonnx/testing/pass_matchers.hpp>

#include "passes/catalog.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {

using testing::IsLeftAloneBy;
using testing::IsRewrittenBy;

/// The model whose one output is `value`, behind a Neg, so that no Identity has to keep the output's name.
inline Model negated(GraphBuilder& g, Value* value) {
  g.output(g.op("Neg", {value}));
  return g.model();
}

inline Value* concat(GraphBuilder& g, const std::vector<Value*>& parts, int axis = 0) {
  return g.op("Concat", parts, {{"axis", axis}});
}

inline Value* slice(GraphBuilder& g, Value* input, int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
  return g.op("Slice", {input, g.ints({start}), g.ints({end}), g.ints({axis}), g.ints({step})});
}

}  // namespace isonnx::test
