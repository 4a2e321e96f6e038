#include <unistd.h>

#include <isonnx/options.hpp>

namespace isonnx {

std::size_t memory_budget(const Limits& limits) {
  if (limits.memory > 0) return limits.memory;
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace isonnx
