#pragma once

#include <cstdint>
#include <filesystem>
#include <isonnx/export.hpp>
#include <vector>

namespace isonnx {

/// The files that some loads have opened, external data included, each as it was at that moment.
struct ISONNX_API ReadFiles {
  /// What tells one file from another, and one state of it from the next.
  struct Stamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size = 0;
    /// When its contents or its status last changed.
    std::int64_t changed_seconds = 0;
    std::int64_t changed_nanoseconds = 0;
    /// Its kind and its permissions.
    std::uint32_t mode = 0;

    bool operator==(const Stamp&) const = default;
  };

  struct File {
    std::filesystem::path path;
    Stamp stamp;
  };

  /// Throws if `target` is one of the files, under whatever name or link.
  void require_spared(const std::filesystem::path& target) const;

  /// Throws if one of the paths would no longer give what it gave. That is always so for a pipe.
  void require_unchanged() const;

  /// In the order of their opening, so a model comes before its data.
  std::vector<File> files;
};

}  // namespace isonnx
