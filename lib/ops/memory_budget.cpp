#include "lib/ops/memory_budget.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <isonnx/options.hpp>
#include <limits>

namespace isonnx {

std::size_t ops::cgroup_memory_limit(const std::filesystem::path& membership, const std::filesystem::path& mount) {
  std::size_t least = std::numeric_limits<std::size_t>::max();
  const auto climb = [&](const std::filesystem::path& root, std::filesystem::path group, const char* file) {
    for (group = group.relative_path();; group = group.parent_path()) {
      // Where there is no limit, the file is missing or says "max".
      if (std::size_t limit = 0; std::ifstream(root / group / file) >> limit) least = std::min(least, limit);
      if (group.empty()) return;
    }
  };
  std::ifstream lines(membership);
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    if (controllers.empty()) climb(mount, group, "memory.max");
    if (controllers.find("memory") != std::string::npos) climb(mount / "memory", group, "memory.limit_in_bytes");
  }
  return least;
}

std::size_t memory_budget(const Limits& limits) {
  if (limits.memory > 0) return limits.memory;
  static const std::size_t available =
      std::min(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)),
               ops::cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
  return available;
}

}  // namespace isonnx
