#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace isonnx::tool {

/// An object keeps the order of its members.
using Json = nlohmann::ordered_json;
using JsonArray = Json::array_t;
using JsonObject = Json::object_t;

/// ASCII text on one line. Bytes that are not UTF-8 become the replacement character.
std::string json_text(const Json& value);

/// Those of `keys` that the object in a JSON file gives. Each must be a number, bare or in quotes, and not negative.
std::map<std::string, double> read_json_numbers(const std::filesystem::path& path,
                                                const std::vector<std::string>& keys);

}  // namespace isonnx::tool
