#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "lib/io/source.hpp"

namespace isonnx::io {

/// Opens the files that a model names for its tensors, and none outside its folder.
class ExternalFiles {
 public:
  /// Refuses every location.
  ExternalFiles() = default;
  /// `model` is the model's own file, or empty. Where it is a symbolic link, as in a Hugging Face cache, the data files
  /// may link into the folder that it links into. An empty `folder` stands for the model's.
  ExternalFiles(std::filesystem::path folder, std::filesystem::path model, ReadFiles* read);

  /// The reference is good until the next call.
  Source& open(const std::string& location);

 private:
  std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path folder_;
  std::filesystem::path model_;
  ReadFiles* read_ = nullptr;
  // Only the last file stays open: a model may have one for each of thousands of tensors.
  std::string location_;
  std::optional<Source> file_;
};

/// The folder that holds `file`, which is "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& file);

/// Whether `path` is like /dev/stdin or /dev/fd/3, whose folder has nothing to do with the file.
bool names_a_descriptor(const std::filesystem::path& path);

}  // namespace isonnx::io
