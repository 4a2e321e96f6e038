#include "passes/catalog.hpp"

#include <isonnx/optimize.hpp>

namespace isonnx {

std::vector<Pass> passes::default_pipeline() {
  return {
      eliminate_deadend(),
  };
}

const std::vector<Pass>& builtin_passes() {
  static const std::vector<Pass> all = passes::default_pipeline();
  return all;
}

}  // namespace isonnx
