#pragma once

// What a container allows the process, in version 1 or 2 of Linux's control groups.

#include <cstddef>
#include <filesystem>

namespace isonnx::kernels {

/// The cgroup of a process. The limits of the groups above it bind too.
struct Cgroup {
  /// The process's list of cgroups.
  std::filesystem::path membership = "/proc/self/cgroup";
  /// The root of the cgroup file system.
  std::filesystem::path mount = "/sys/fs/cgroup";

  /// The least limit in bytes; the largest number if there is none.
  std::size_t memory_limit() const;
  /// The least CPU quota in cores, rounded up; the largest number if there is none.
  int core_limit() const;
};

}  // namespace isonnx::kernels
