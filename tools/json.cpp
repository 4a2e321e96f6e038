#include "tools/json.hpp"

#include <charconv>
#include <fstream>
#include <isonnx/error.hpp>

namespace isonnx::tool {
namespace {

// Negative if it is none.
double number_in(const Json& value) {
  if (!value.is_string()) return value.is_number() ? value.get<double>() : -1;
  const auto& text = value.get_ref<const std::string&>();
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0 ? number : -1;
}

}  // namespace

std::string json_text(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::map<std::string, double> read_json_numbers(const std::filesystem::path& path,
                                                const std::vector<std::string>& keys) {
  Json tree;
  try {
    tree = Json::parse(std::ifstream(path));
  } catch (const Json::exception& error) {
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
           json_text(*member));
  }
  return numbers;
}

}  // namespace isonnx::tool
