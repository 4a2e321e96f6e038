#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "lib/io/descriptor.hpp"

namespace isonnx::io {

/// Who may use a file that is to be written.
struct Access {
  /// That of the file at `path`, or else that of any new file.
  static Access at(const std::filesystem::path& path);

  mode_t mode = 0666;
  /// Those of the file that is replaced. With them, the umask does not count.
  std::optional<std::pair<uid_t, gid_t>> owners{};
};

/// A file that is written and synced out of sight, and then takes its target's name in one step. If it never does,
/// nothing is left of it.
///
/// Where the file system allows, it has no name while it is written. While it has a temporary one, it is locked, and
/// the signals that ask a process to end are blocked in this thread. So only a kill can leave it behind, and then the
/// next file that needs a temporary name in that folder removes it.
class StagedFile {
 public:
  /// Writes the pieces, one after another.
  StagedFile(std::filesystem::path target, std::span<const std::string_view> pieces, const Access& access);
  /// The same with the access of the file that it will replace.
  StagedFile(const std::filesystem::path& target, std::span<const std::string_view> pieces)
      : StagedFile(target, pieces, Access::at(target)) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  /// Replaces the target.
  void commit();
  /// Takes the target's name only if that is free. Returns whether it was.
  bool commit_if_free();

 private:
  StagedFile() { sigemptyset(&held_signals_); }

  void create(mode_t mode);
  void write(std::span<const std::string_view> pieces) const;
  void hold_signals();
  bool link_as(const std::filesystem::path& name) const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Descriptor file_;
  sigset_t held_signals_;
};

/// Makes the names in the folder of `file` survive a power cut.
void sync_folder_of(const std::filesystem::path& file);

}  // namespace isonnx::io
