#include <unistd.h>

#include <algorithm>
#include <isonnx/options.hpp>

#include "kernels/threads/cgroup.hpp"

namespace isonnx {

std::size_t memory_budget(const Limits& limits) {
  if (limits.memory > 0) return limits.memory;
  static const std::size_t available =
      std::min(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)),
               kernels::Cgroup().memory_limit());
  return available;
}

}  // namespace isonnx
