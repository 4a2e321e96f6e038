#include "kernels/threads/cgroup.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace isonnx::kernels {
namespace {

// The folders of the group and of those above it. A container may see only the last, where its own group is mounted.
std::vector<std::filesystem::path> folders_of(const Cgroup& cgroup, const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream lines(cgroup.membership);
  for (std::string id, controllers, name;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, name);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    const std::filesystem::path root = is_version_2 ? cgroup.mount : cgroup.mount / controller;
    for (auto group = std::filesystem::path(name).relative_path(); !group.empty(); group = group.parent_path())
      folders.push_back(root / group);
    folders.push_back(root);
  }
  return folders;
}

}  // namespace

// Where there is no limit, a file is missing or says "max", or -1 for a quota.

std::size_t Cgroup::memory_limit() const {
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const std::filesystem::path& folder : folders_of(*this, "memory"))
    for (const char* file : {"memory.max", "memory.limit_in_bytes"})
      if (std::size_t limit = 0; std::ifstream(folder / file) >> limit) least = std::min(least, limit);
  return least;
}

int Cgroup::core_limit() const {
  std::int64_t least = std::numeric_limits<int>::max();
  for (const std::filesystem::path& folder : folders_of(*this, "cpu")) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    const bool is_read =
        std::ifstream(folder / "cpu.max") >> quota >> period ||
        (std::ifstream(folder / "cpu.cfs_quota_us") >> quota && std::ifstream(folder / "cpu.cfs_period_us") >> period);
    if (is_read && quota > 0 && period > 0) least = std::min(least, (quota - 1) / period + 1);
  }
  return static_cast<int>(least);
}

}  // namespace isonnx::kernels
