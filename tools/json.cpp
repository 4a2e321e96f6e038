// The only file that includes nlohmann-json, which is slow to compile.

#include "tools/json.hpp"

#include <fstream>
#include <isonnx/error.hpp>
#include <nlohmann/json.hpp>

namespace isonnx::tool {
namespace {

using Tree = nlohmann::json;

std::string text_of(const Tree& scalar) { return scalar.dump(-1, ' ', true, Tree::error_handler_t::replace); }

}  // namespace

Json::Json(bool flag) : text_(text_of(flag)) {}
Json::Json(std::int64_t number) : text_(text_of(number)) {}
Json::Json(double number) : text_(text_of(number)) {}
Json::Json(std::string_view text) : text_(text_of(std::string(text))) {}

Json::Json(const Array& elements) : text_("[") {
  for (const Json& element : elements) text_ += join_text(text_.size() > 1 ? "," : "", element.text_);
  text_ += ']';
}

Json::Json(const Object& members) : text_("{") {
  for (const auto& [key, value] : members)
    text_ += join_text(text_.size() > 1 ? "," : "", text_of(key), ":", value.text_);
  text_ += '}';
}

std::map<std::string, double> read_json_numbers(const std::filesystem::path& path) {
  const Tree tree = Tree::parse(std::ifstream(path), nullptr, false);
  if (!tree.is_object()) fail(ErrorCode::invalid_input, path.string(), ": expected a JSON object");
  std::map<std::string, double> numbers;
  for (auto member = tree.begin(); member != tree.end(); ++member)
    if (member->is_number()) numbers[member.key()] = member->get<double>();
  return numbers;
}

}  // namespace isonnx::tool
