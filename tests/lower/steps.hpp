#pragma once

#include <isonnx/compare.hpp>
#include <isonnx/inference.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {

/// One field of each step that a session runs for the model, once every setting has given the bits of `none`.
inline std::vector<std::string> steps_of(const GraphBuilder& g, const std::vector<Tensor>& inputs,
                                         std::string ProfileEntry::* field = &ProfileEntry::op_type) {
  run_everywhere(g.model(), inputs);
  Inputs named;
  for (const Tensor& input : inputs) named.push_back({join_text("x", named.size()), input});
  std::vector<ProfileEntry> profile;
  Session(g.model(), {.threads = 1}).run(named, {.profile = &profile});
  std::vector<std::string> steps;
  steps.reserve(profile.size());
  for (const ProfileEntry& entry : profile) steps.push_back(entry.*field);
  return steps;
}

inline Value* conv(GraphBuilder& g, Value* x, const Shape& weights, int64_t groups = 1) {
  return g.op("Conv", {x, g.constant(noise(weights, 7)), g.constant(noise({weights[0]}, 8))},
              {{"auto_pad", "SAME_UPPER"}, {"group", groups}});
}

inline Value* transpose(GraphBuilder& g, Value* x, const Shape& perm) {
  return g.op("Transpose", {x}, {{"perm", perm}});
}

inline Tensor cast(const Tensor& x, DataType type) { return run_op("Cast", {x}, {{"to", type}}); }

}  // namespace isonnx::test
