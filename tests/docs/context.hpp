// What the manual's C++ fragments take for granted. They are appended to this file.

#include <iostream>
#include <isonnx/isonnx.hpp>
#include <isonnx/testing/matchers.hpp>
#include <isonnx/testing/pass_matchers.hpp>
#include <isonnx/testing/suite.hpp>

using isonnx::testing::IsLeftAloneBy;
using isonnx::testing::IsRewrittenBy;
using testing::ElementsAre;
using testing::HasSubstr;

inline isonnx::Pass my_pass() { return isonnx::builtin_pass("eliminate_double_negation"); }

// The pass of the example that the manual quotes, without its program.
namespace example {
#define main program
#include "examples/custom_pass.cpp"
#undef main
}  // namespace example

class Manual : public testing::Test {
 protected:
  static isonnx::Model max_with(float bound) {
    isonnx::GraphBuilder g;
    g.output(g.op("Max", {g.input<float>({"batch", 3}), g.scalar(bound)}));
    return g.model();
  }

  const std::vector<float> pixels = std::vector<float>(64);
  const isonnx::Pass pass{.name = "max_to_relu", .roots = {"Max"}, .rewrite = example::max_to_relu};
  const isonnx::Model model = max_with(0);
  const isonnx::Model other = max_with(1);
};
