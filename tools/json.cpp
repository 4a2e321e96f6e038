// The only file that includes nlohmann-json, which is slow to compile.

#include "tools/json.hpp"

#include <charconv>
#include <fstream>
#include <isonnx/error.hpp>
#include <nlohmann/json.hpp>

namespace isonnx::tool {
namespace {

using Tree = nlohmann::json;

std::string text_of(const Tree& scalar) { return scalar.dump(-1, ' ', true, Tree::error_handler_t::replace); }

// Negative if it is none.
double number_in(const Tree& value) {
  if (!value.is_string()) return value.is_number() ? value.get<double>() : -1;
  const auto& text = value.get_ref<const std::string&>();
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0 ? number : -1;
}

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

std::map<std::string, double> read_json_numbers(const std::filesystem::path& path,
                                                const std::vector<std::string>& keys) {
  Tree tree;
  try {
    tree = Tree::parse(std::ifstream(path));
  } catch (const Tree::exception& error) {
    fail(ErrorCode::invalid_input, path.string(), ": expected JSON in UTF-8: ", error.what());
  }
  if (!tree.is_object()) fail(ErrorCode::invalid_input, path.string(), ": expected a JSON object");
  std::map<std::string, double> numbers;
  for (const std::string& key : keys) {
    const auto member = tree.find(key);
    if (member == tree.end() || member->is_null()) continue;
    numbers[key] = number_in(*member);
    if (numbers[key] < 0)
      fail(ErrorCode::invalid_input, path.string(), ": ", key, " must be a number that is not negative, got ",
           text_of(*member));
  }
  return numbers;
}

}  // namespace isonnx::tool
