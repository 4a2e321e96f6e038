#include "lib/ops/catalog.hpp"

namespace isonnx {
namespace ops {
namespace {

OperatorRegistry define_all() {
  OperatorRegistry registry;
  define_constant(registry);
  return registry;
}

}  // namespace
}  // namespace ops

const OperatorRegistry& builtin_operators() {
  static const OperatorRegistry registry = ops::define_all();
  return registry;
}

}  // namespace isonnx
