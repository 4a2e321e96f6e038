#pragma once

#include <cstddef>
#include <filesystem>

namespace isonnx::ops {

/// The least memory limit of a process's cgroup and of those above it, in version 1 or 2; the largest number if there
/// is none. `membership` is the process's list of cgroups, and `mount` the root of the cgroup file system.
std::size_t cgroup_memory_limit(const std::filesystem::path& membership, const std::filesystem::path& mount);

}  // namespace isonnx::ops
