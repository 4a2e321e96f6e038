#pragma once

#include <isonnx/testing/pass_matchers.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {

using ::testing::_;
using testing::IsLeftAloneBy;
using testing::IsRewrittenBy;

/// The model that `g` has built, with `result` as its next output.
inline Model returning(GraphBuilder& g, Value* result) {
  g.output(result);
  return g.model();
}

/// A constant of `type` that holds the numbers of a float32 tensor.
inline Value* constant_as(GraphBuilder& g, DataType type, const Tensor& numbers) {
  return g.constant(type == numbers.type() ? numbers : run_op("Cast", {numbers}, {{"to", type}}));
}

}  // namespace isonnx::test
