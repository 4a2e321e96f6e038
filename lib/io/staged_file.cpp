#include "lib/io/staged_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <isonnx/error.hpp>
#include <random>
#include <system_error>
#include <vector>

#include "lib/io/external_data.hpp"

namespace isonnx::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view temporary_prefix = ".isonnx-";
constexpr std::string_view temporary_suffix = ".part";
constexpr std::size_t most_bytes_at_once = 16 << 20;

[[noreturn]] void fail_to_write() {
  const int number = errno;
  fail(ErrorCode::io, "cannot write the file: ", std::generic_category().message(number));
}

std::string path_of(const Descriptor& file) { return join_text("/proc/self/fd/", file.get()); }

// A temporary file that nobody has locked is one whose writer was killed.
void remove_abandoned_files(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string name = path.filename().string();
    if (!name.starts_with(temporary_prefix) || !name.ends_with(temporary_suffix)) continue;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    if (file && flock(file.get(), LOCK_SH | LOCK_NB) == 0) unlink(path.c_str());
  }
}

fs::path temporary_name_beside(const fs::path& target) {
  remove_abandoned_files(folder_of(target));
  std::random_device random;
  return folder_of(target) / join_text(temporary_prefix, random(), "-", random(), temporary_suffix);
}

// Renaming over a link such as /dev/stdout would replace the link itself.
void require_replaceable(const fs::path& target) {
  std::error_code ignored;
  const fs::file_status status = fs::status(target, ignored);
  if (fs::exists(status) && (!fs::is_regular_file(status) || names_a_descriptor(target)))
    fail(ErrorCode::io, "cannot write over what is not a regular file");
}

// What the old group was allowed is not passed on to another.
void grant(const Descriptor& file, mode_t mode, uid_t user, gid_t group) {
  const bool keeps_group = fchown(file.get(), user, group) == 0 || fchown(file.get(), geteuid(), group) == 0;
  fchmod(file.get(), keeps_group ? mode : mode & (0707 | (mode & 07) << 3));
}

}  // namespace

Access Access::at(const fs::path& path) {
  struct stat old = {};
  if (stat(path.c_str(), &old) != 0) return {};
  return {old.st_mode & 0777, std::pair(old.st_uid, old.st_gid)};
}

// It delegates, so that the destructor runs if it throws.
StagedFile::StagedFile(fs::path target, std::span<const std::string_view> pieces, const Access& access) : StagedFile() {
  target_ = std::move(target);
  require_replaceable(target_);
  create(access.owners ? 0600 : access.mode);
  if (access.owners) grant(file_, access.mode, access.owners->first, access.owners->second);
  write(pieces);
  if (fsync(file_.get()) != 0 && errno != EINVAL) fail_to_write();
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  pthread_sigmask(SIG_UNBLOCK, &held_signals_, nullptr);
}

void StagedFile::create(mode_t mode) {
  file_ = Descriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (file_ && access(path_of(file_).c_str(), F_OK) == 0) {
    flock(file_.get(), LOCK_EX);
    return;
  }
  hold_signals();
  // Another writer may take the file for abandoned before it is locked.
  do {
    const fs::path name = temporary_name_beside(target_);
    const int created = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (created < 0) fail_to_write();
    file_ = Descriptor(created);
    temporary_ = name;
    flock(created, LOCK_EX);
  } while (access(temporary_.c_str(), F_OK) != 0);
}

void StagedFile::write(std::span<const std::string_view> pieces) const {
  std::vector<iovec> parts;
  for (const std::string_view piece : pieces)
    for (std::size_t at = 0; at < piece.size(); at += most_bytes_at_once)
      parts.push_back({const_cast<char*>(piece.data() + at), std::min(piece.size() - at, most_bytes_at_once)});
  for (std::span<iovec> left = parts; !left.empty();) {
    sigset_t pending;
    if (sigismember(&held_signals_, SIGINT) && sigpending(&pending) == 0 && sigismember(&pending, SIGINT))
      fail(ErrorCode::cancelled, "writing the file was interrupted");
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < std::min<std::size_t>(left.size(), IOV_MAX) && bytes < most_bytes_at_once;)
      bytes += left[count++].iov_len;
    const ssize_t written = writev(file_.get(), left.data(), static_cast<int>(count));
    if (written < 0 && errno != EINTR) fail_to_write();
    auto done = static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    for (; !left.empty() && done >= left[0].iov_len; left = left.subspan(1)) done -= left[0].iov_len;
    if (done > 0) left[0] = {static_cast<char*>(left[0].iov_base) + done, left[0].iov_len - done};
  }
}

// Notes only those that were not blocked before. One that is ignored would stay pending, and is left alone.
void StagedFile::hold_signals() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    if (!sigismember(&blocked, number) && action.sa_handler != SIG_IGN) sigaddset(&held_signals_, number);
  }
  pthread_sigmask(SIG_BLOCK, &held_signals_, nullptr);
}

// Returns false if the name is taken.
bool StagedFile::link_as(const fs::path& name) const {
  if (linkat(AT_FDCWD, path_of(file_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  if (errno != EEXIST) fail_to_write();
  return false;
}

void StagedFile::commit() {
  hold_signals();
  if (temporary_.empty() && commit_if_free()) return;
  while (temporary_.empty())
    if (const fs::path name = temporary_name_beside(target_); link_as(name)) temporary_ = name;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  temporary_.clear();
  sync_folder_of(target_);
}

bool StagedFile::commit_if_free() {
  hold_signals();
  if (temporary_.empty()) {
    if (!link_as(target_)) return false;
  } else if (link(temporary_.c_str(), target_.c_str()) != 0) {
    // Some file systems have no hard links.
    if (std::error_code ignored; fs::exists(fs::symlink_status(target_, ignored))) return false;
    commit();
  }
  sync_folder_of(target_);
  return true;
}

void sync_folder_of(const fs::path& file) {
  const Descriptor folder(open(folder_of(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && fsync(folder.get()) != 0 && errno != EINVAL) fail_to_write();
}

}  // namespace isonnx::io
