#pragma once

#include <isonnx/builder.hpp>

#include "lib/verify/paired_ports.hpp"
#include "lib/verify/proof/prover.hpp"

namespace isonnx::test {

using Part = std::function<Value*(GraphBuilder&, Value*)>;

inline Model model_of(const Part& part, std::initializer_list<DeclaredDim> shape = {"n", 6}) {
  GraphBuilder g;
  g.output(part(g, g.input<float>(shape)));
  return g.model();
}

inline Part unary(std::string op_type) {
  return [=](GraphBuilder& g, Value* x) { return g.op(op_type, {x}); };
}

inline Part with(std::string op_type, float operand) {
  return [=](GraphBuilder& g, Value* x) { return g.op(op_type, {x, g.scalar(operand)}); };
}

/// Whether the prover says so, with no search to contradict it.
inline bool is_proved_by_structure(const Model& a, const Model& b) {
  const VerifyOptions options;
  try {
    return verification::Prover(a, verification::with_ports_of(a, b), options).is_proved();
  } catch (const Error&) {  // the ports cannot be paired
    return false;
  }
}

}  // namespace isonnx::test
