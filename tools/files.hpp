#pragma once

#include <isonnx/io.hpp>
#include <string>

namespace isonnx::tool {

/// Opens what a command is given, and remembers it, so that the command can keep from writing over it. Wherever a file
/// is named, a pipe will do, and "-" is standard input.
class Files {
 public:
  Model model(const std::string& word, const Limits& limits);
  Session session(const std::string& word, const SessionOptions& options);

  /// The path that `word` stands for. Throws if that is standard input, and it has been read.
  std::filesystem::path path_of(const std::string& word) const;
  void require_unread_standard_input() const;

  ReadFiles read;
};

/// Throws if `word`, which `argument` is to write, is "-". Standard output is for the command's report.
void require_file_name(std::string_view argument, const std::string& word);

/// Makes a folder and those above it, unless it is there.
void make_folders(const std::filesystem::path& folder);

}  // namespace isonnx::tool
