#include <isonnx/read_files.hpp>

#include "lib/io/source.hpp"

namespace isonnx {

void ReadFiles::require_spared(const std::filesystem::path& target) const {
  struct stat status = {};
  if (stat(target.c_str(), &status) != 0) return;
  for (const File& file : files)
    if (file.stamp.device == status.st_dev && file.stamp.inode == status.st_ino)
      fail(ErrorCode::invalid_argument, "writing ", target.string(), " would overwrite ", file.path.string(),
           ", which was read; choose another place for the output");
}

void ReadFiles::require_unchanged() const {
  for (const File& file : files) {
    if (!S_ISREG(file.stamp.mode)) fail(ErrorCode::io, file.path.string(), " is a pipe, which cannot be read again");
    struct stat status = {};
    if (stat(file.path.c_str(), &status) != 0 || io::stamp_of(status) != file.stamp)
      fail(ErrorCode::io, file.path.string(), " has changed or gone since it was read");
  }
}

}  // namespace isonnx
