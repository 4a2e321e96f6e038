#include "lib/io/staged_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <isonnx/error.hpp>
#include <system_error>

namespace isonnx::io {
namespace {

[[noreturn]] void fail_to_write(int number) {
  fail(ErrorCode::io, "cannot write the file: ", std::generic_category().message(number));
}

std::filesystem::path unused_name_beside(const std::filesystem::path& target) {
  static std::atomic<unsigned> counter = 0;
  std::error_code ignored;
  while (true) {
    std::filesystem::path name = target.parent_path() / join_text("isonnx-", getpid(), "-", counter++, ".part");
    if (!std::filesystem::exists(std::filesystem::symlink_status(name, ignored))) return name;
  }
}

// Returns the number of the first error, or 0.
int write_and_close(int descriptor, std::span<const std::string_view> pieces, bool must_reach_disk) {
  std::FILE* stream = fdopen(descriptor, "wb");
  if (!stream) {
    const int error = errno;
    close(descriptor);
    return error;
  }
  bool is_sound = true;
  for (const std::string_view piece : pieces)
    is_sound = is_sound && (piece.empty() || std::fwrite(piece.data(), piece.size(), 1, stream) == 1);
  is_sound = is_sound && std::fflush(stream) == 0 && (!must_reach_disk || fsync(descriptor) == 0);
  const int error = is_sound ? 0 : errno;
  return std::fclose(stream) != 0 && is_sound ? errno : error;
}

}  // namespace

StagedFile::StagedFile(std::filesystem::path target, std::span<const std::string_view> pieces)
    : target_(std::move(target)), temporary_(unused_name_beside(target_)) {
  struct stat old = {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) fail(ErrorCode::io, "cannot write over what is not a regular file");
  const int descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_to_write(errno);
  if (replaces) fchmod(descriptor, old.st_mode & 0777);
  if (const int error = write_and_close(descriptor, pieces, replaces)) {
    unlink(temporary_.c_str());
    fail_to_write(error);
  }
}

StagedFile::StagedFile(std::filesystem::path target, const StagedFile& original)
    : target_(std::move(target)), temporary_(unused_name_beside(target_)) {
  std::error_code error;
  std::filesystem::create_hard_link(original.temporary_, temporary_, error);
  if (error) std::filesystem::copy_file(original.temporary_, temporary_, error);
  if (error) {
    unlink(temporary_.c_str());
    fail_to_write(error.value());
  }
}

StagedFile::~StagedFile() {
  if (!is_kept_) unlink(temporary_.c_str());
}

void StagedFile::commit() {
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(errno);
  is_kept_ = true;
}

}  // namespace isonnx::io
