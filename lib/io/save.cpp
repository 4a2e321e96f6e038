#include <fcntl.h>

#include <charconv>
#include <isonnx/io.hpp>
#include <limits>

#include "lib/io/external_data.hpp"
#include "lib/io/file_kind.hpp"
#include "lib/io/model_writer.hpp"
#include "lib/io/staged_file.hpp"

namespace isonnx {
namespace io {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t largest_message = std::numeric_limits<int>::max();

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// A new file, or one that takes its source's place, shows the weights to nobody who could not read them before.
Access access_for(const fs::path& path, const SaveOptions& options) {
  Access access = Access::at(path);
  std::error_code ignored;
  if (access.owners && !fs::equivalent(path, options.source, ignored)) return access;
  const auto narrow_to = [&](mode_t mode) {
    if (!S_ISREG(mode)) return;
    if (!(mode & S_IRGRP)) access.mode &= ~mode_t{S_IRWXG};
    if (!(mode & S_IROTH)) access.mode &= ~mode_t{S_IRWXO};
  };
  if (struct stat source = {}; stat(options.source.c_str(), &source) == 0) narrow_to(source.st_mode);
  if (options.read)
    for (const ReadFiles::File& file : options.read->files) narrow_to(file.stamp.mode);
  return access;
}

// Whether the file is what writing `contents` would give, in its permissions too.
bool holds(const fs::path& path, const Pieces& contents, const Access& wanted) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || access(path.c_str(), R_OK) != 0) return false;
  const mode_t unwanted = wanted.owners ? status.st_mode ^ wanted.mode : status.st_mode & ~wanted.mode;
  if ((unwanted & (S_IRGRP | S_IROTH)) != 0) return false;
  Source file(path);
  if (file.size() != contents.size()) return false;
  for (std::uint64_t offset = 0; std::string_view piece : contents.list()) {
    while (!piece.empty()) {
      const std::string_view stored = file.peek(offset, piece.size());
      if (!piece.starts_with(stored)) return false;
      piece.remove_prefix(stored.size());
      offset += stored.size();
    }
  }
  return true;
}

std::string hash_text(const Pieces& contents) {
  std::uint64_t hash = 0;
  for (const std::string_view piece : contents.list())
    hash = (hash ^ hash >> 29 ^ std::hash<std::string_view>()(piece)) * 0x9e3779b97f4a7c15;
  char digits[16];
  return {digits, std::to_chars(digits, digits + sizeof digits, hash, 16).ptr};
}

// Such a file shows that the plain name was once in use, even if it has been deleted since.
bool has_later_data_file(const fs::path& path) {
  const std::string start = path.filename().string() + ".";
  std::error_code error;
  for (fs::directory_iterator entry(folder_of(path), error), end; !error && entry != end; entry.increment(error))
    if (const std::string name = entry->path().filename().string(); name.starts_with(start) && name.ends_with(".data"))
      return true;
  return false;
}

// A copy of an earlier model may name any data file that there is or was, so a name is only ever given to one content.
std::string choose_location(const fs::path& path, const Pieces& data, const Access& access) {
  const std::string name = path.filename().string();
  if (holds(folder_of(path) / (name + ".data"), data, access)) return name + ".data";
  if (!is_taken(folder_of(path) / (name + ".data")) && !has_later_data_file(path)) return name + ".data";
  const std::string stem = join_text(name, ".", hash_text(data));
  for (int number = 0;; ++number) {
    std::string location = join_text(stem, number > 0 ? join_text("-", number) : "", ".data");
    if (!is_taken(folder_of(path) / location) || holds(folder_of(path) / location, data, access)) return location;
  }
}

// Both files are on the disk before either has its name, and the data has its name before the model that needs it.
std::uint64_t save_with_external_data(const Model& model, const fs::path& path, const Access& access) {
  const std::string plain = path.filename().string() + ".data";
  const EncodedModel first(model, plain);
  if (first.data.size() == 0) {
    StagedFile(path, first.file.list(), access).commit();
    return first.file.size();
  }
  // It goes round again only if another writer takes the name meanwhile.
  while (true) {
    const std::string location = choose_location(path, first.data, access);
    const fs::path data_path = folder_of(path) / location;
    std::optional<EncodedModel> renamed;
    const Pieces& pieces = location == plain ? first.file : renamed.emplace(model, location).file;
    StagedFile file(path, pieces.list(), access);
    std::optional<StagedFile> data;
    if (holds(data_path, first.data, access)) {
      fsync(Descriptor(open(data_path.c_str(), O_RDONLY | O_CLOEXEC)).get());
      sync_folder_of(data_path);
    } else if (is_taken(data_path) || !data.emplace(data_path, first.data.list(), access).commit_if_free()) {
      continue;
    }
    file.commit();
    return pieces.size() + first.data.size();
  }
}

}  // namespace
}  // namespace io

std::uint64_t save(const Model& model, const std::filesystem::path& path, const SaveOptions& options) {
  if (std::error_code ignored; options.read && !std::filesystem::equivalent(path, options.source, ignored))
    options.read->require_spared(path);
  return io::naming_file(path, [&] {
    io::require_protobuf_name(path);
    const io::Access access = io::access_for(path, options);
    if (!options.external_data) {
      const io::EncodedModel encoded(model);
      if (encoded.file.size() <= io::largest_message) {
        io::StagedFile(path, encoded.file.list(), access).commit();
        return encoded.file.size();
      }
    }
    return io::save_with_external_data(model, path, access);
  });
}

std::string serialize(const Model& model) {
  const io::EncodedModel encoded(model);
  if (encoded.file.size() > io::largest_message)
    fail(ErrorCode::limit_exceeded, "the model takes ", encoded.file.size(),
         " bytes, over protobuf's limit of 2 GiB; save it to a file, with external data");
  std::string bytes;
  bytes.reserve(encoded.file.size());
  for (const std::string_view piece : encoded.file.list()) bytes += piece;
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  io::naming_file(path, [&] { io::StagedFile(path, std::span(&contents, 1)).commit(); });
}

}  // namespace isonnx
