#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace isonnx::io {

/// A file that is written under a temporary name beside its target, and takes the target's place in one step. If it
/// never does, it is removed.
class StagedFile {
 public:
  /// Writes the pieces, one after another.
  StagedFile(std::filesystem::path target, std::span<const std::string_view> pieces);
  /// Stages a second name for the contents of `original`.
  StagedFile(std::filesystem::path target, const StagedFile& original);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::filesystem::path& temporary_path() const { return temporary_; }
  /// Replaces the target.
  void commit();
  /// Whether the file stays under its temporary name when this object goes.
  void set_kept(bool is_kept) { is_kept_ = is_kept; }

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  bool is_kept_ = false;
};

}  // namespace isonnx::io
