#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <isonnx/io.hpp>
#include <iterator>
#include <set>
#include <string>

namespace isonnx::test {

/// A new empty folder that goes with this object.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = (std::filesystem::temp_directory_path() / "isonnx-test-XXXXXX").string();
    if (!mkdtemp(pattern.data())) throw std::runtime_error("cannot make a scratch folder");
    path = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  /// A path in the folder. The folders that lead to it are made.
  std::filesystem::path operator/(const std::string& name) const {
    std::filesystem::create_directories((path / name).parent_path());
    return path / name;
  }

  std::filesystem::path write(const std::string& name, std::string_view contents) const {
    write_file(*this / name, contents);
    return path / name;
  }

  std::string read(const std::string& name) const {
    std::ifstream file(path / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(path)) found.insert(entry.path().filename().string());
    return found;
  }

  std::filesystem::path path;
};

inline std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace isonnx::test
