#include "tools/files.hpp"

#include <algorithm>

namespace isonnx::tool {
namespace {

constexpr std::string_view standard_input = "/dev/stdin";

}  // namespace

Model Files::model(const std::string& word, const Limits& limits) {
  return load(path_of(word), {.limits = limits, .read = &read});
}

Session Files::session(const std::string& word, const SessionOptions& options) {
  Model loaded =
      load(path_of(word), {.limits = options.limits, .read = &read, .shares_transposes = options.level != Level::none});
  try {
    return Session(std::move(loaded), options);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    throw error.within(word);
  }
}

std::filesystem::path Files::path_of(const std::string& word) const {
  if (word != "-" && word != standard_input) return word;
  require_unread_standard_input();
  return standard_input;
}

void Files::require_unread_standard_input() const {
  if (std::ranges::any_of(read.files, [](const ReadFiles::File& file) { return file.path == standard_input; }))
    fail(ErrorCode::invalid_argument, "standard input is needed twice, and can give only one file");
}

void require_file_name(std::string_view argument, const std::string& word) {
  if (word == "-") fail(ErrorCode::invalid_argument, argument, " must name a file: standard output is for the report");
}

void make_folders(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::io, folder.string(), ": cannot make the folder: ", error.message());
}

}  // namespace isonnx::tool
