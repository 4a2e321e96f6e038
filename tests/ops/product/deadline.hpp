#pragma once

#include <chrono>

#include "tests/support/support.hpp"

namespace isonnx::test {

/// Whether a deadline ends the run of one node, which must have seconds of work to do.
inline bool stops_at_deadline(std::string_view op_type, const std::vector<Tensor>& inputs,
                              const Attributes& attributes = {}) {
  GraphBuilder g;
  std::vector<Value*> values;
  Inputs fed;
  for (const Tensor& input : inputs) {
    values.push_back(g.input(ValueType::tensor(input.type(), {input.shape().begin(), input.shape().end()})));
    fed.push_back({values.back()->name, input});
  }
  g.output(g.op(op_type, values, attributes));
  const Session session(g.model(), {.level = Level::none, .threads = 1});
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  return error_of([&] { session.run(fed, {.deadline = soon}); }).find("deadline") != std::string::npos;
}

}  // namespace isonnx::test
