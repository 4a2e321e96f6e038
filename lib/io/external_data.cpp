#include "lib/io/external_data.hpp"

#include <algorithm>

namespace isonnx::io {
namespace {

namespace fs = std::filesystem;

// By component, so that /models/a-private is not inside /models/a.
bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

bool names_a_descriptor(const fs::path& path) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(folder_of(path), ignored);
  return folder == "/dev" || lies_in(folder, "/proc");
}

ExternalFiles::ExternalFiles(fs::path folder, fs::path model, ReadFiles* read)
    : folder_(std::move(folder)), model_(std::move(model)), read_(read) {
  if (!folder_.empty() || model_.empty()) return;
  // A file that standard input was redirected from has a folder, and a pipe has none.
  std::error_code ignored;
  folder_ = names_a_descriptor(model_) ? fs::canonical(model_, ignored).parent_path() : folder_of(model_);
}

fs::path ExternalFiles::resolve(const std::string& location) const {
  if (folder_.empty() && !model_.empty())
    fail(ErrorCode::invalid_argument, "what comes through a pipe has no folder to look in; give the file's own path");
  if (folder_.empty())
    fail(ErrorCode::invalid_argument, "a model in memory has no folder; set LoadOptions::external_data_folder");
  if (location.empty() || location.find('\0') != std::string::npos)
    fail(ErrorCode::invalid_model, "the location is not a file name");
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..")
    fail(ErrorCode::invalid_model, "it lies outside the model's folder, which is not allowed");
  std::error_code error;
  const fs::path real = fs::canonical(folder_ / relative, error);
  if (error) fail(ErrorCode::io, "cannot open the file: ", error.message(), "; it must be copied along with the model");
  if (!lies_in(real, fs::canonical(folder_, error)) && !lies_in(real, fs::canonical(model_, error).parent_path()))
    fail(ErrorCode::invalid_model, "it is a symbolic link that leads outside the model's folder, which is not allowed");
  return real;
}

Source& ExternalFiles::open(const std::string& location) {
  if (!file_ || location != location_) {
    file_.emplace(resolve(location), read_);
    // Under the name that the model gives, since a link may come to lead elsewhere.
    if (read_) read_->files.back().path = folder_ / location;
    location_ = location;
  }
  return *file_;
}

}  // namespace isonnx::io
