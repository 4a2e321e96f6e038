#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace isonnx::tool {

/// A JSON value to be written. An object keeps the order of its members.
class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;

  /// Null.
  Json() = default;
  Json(bool flag);
  Json(std::int64_t number);
  Json(std::integral auto number) : Json(static_cast<std::int64_t>(number)) {}
  Json(double number);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const Array& elements);
  Json(const Object& members);

  /// ASCII text on one line. Bytes that are not UTF-8 become the replacement character.
  std::string dump() const { return text_; }

 private:
  std::string text_ = "null";
};

struct Json::Member {
  std::string key;
  Json value;
};

/// Those of `keys` that the object in a JSON file gives. Each must be a number, bare or in quotes, and not negative.
std::map<std::string, double> read_json_numbers(const std::filesystem::path& path,
                                                const std::vector<std::string>& keys);

}  // namespace isonnx::tool
