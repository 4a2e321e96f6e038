#include "lib/generate/description.hpp"

#include <isonnx/io.hpp>
#include <nlohmann/json.hpp>

namespace isonnx::generation {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// Returns whether the file is there.
template <class Read>
bool read_json(const fs::path& path, const Read& read) {
  if (!is_file(path)) return false;
  try {
    read(json::parse(read_file(path, {.memory = std::size_t{64} << 20})));
  } catch (const json::exception& error) {
    fail(ErrorCode::invalid_model, path.string(), ": ", error.what());
  }
  return true;
}

std::optional<std::int64_t> positive_number(const json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys)
    if (object.contains(key) && !object[key].is_null() && object[key].get<std::int64_t>() > 0)
      return object[key].get<std::int64_t>();
  return std::nullopt;
}

void read_end_tokens(const json& object, Description& found) {
  const json tokens = object.value("eos_token_id", json());
  if (!tokens.is_null())
    found.end_tokens =
        tokens.is_array() ? tokens.get<std::vector<std::int64_t>>() : std::vector{tokens.get<std::int64_t>()};
}

void read_genai_config(const json& config, const fs::path& folder, Description& found) {
  const json& model = config.at("model");
  const json& decoder = model.at("decoder");
  const fs::path file = fs::path(decoder.value("filename", "model.onnx")).lexically_normal();
  if (file.empty() || file.is_absolute() || *file.begin() == "..")
    fail(ErrorCode::invalid_model, (folder / "genai_config.json").string(),
         ": the decoder must lie in that folder, got '", file.string(), "'");
  if (found.model.empty()) found.model = folder / file;
  found.context = positive_number(model, {"context_length"});
  found.head_size = positive_number(decoder, {"head_size"});
  read_end_tokens(model, found);
  const json inputs = decoder.value("inputs", json::object());
  const json outputs = decoder.value("outputs", json::object());
  found.ids_name = inputs.value("input_ids", found.ids_name);
  found.mask_name = inputs.value("attention_mask", found.mask_name);
  found.positions_name = inputs.value("position_ids", found.positions_name);
  found.logits_name = outputs.value("logits", found.logits_name);
  for (const auto& [key, name] : inputs.items())
    if (key.starts_with("past_") && outputs.contains("present" + key.substr(4)))
      found.cache_names.emplace_back(name, outputs["present" + key.substr(4)]);
}

void read_transformers_config(const json& config, Description& found) {
  found.context = positive_number(config, {"max_position_embeddings", "n_positions"});
  found.head_size = positive_number(config, {"head_dim"});
  read_end_tokens(config, found);
}

}  // namespace

Description Description::of(const fs::path& path) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  Description found{.model = is_folder ? fs::path() : path};
  fs::path folder = is_folder ? path : path.parent_path();
  if (read_json(folder / "genai_config.json", [&](const json& config) { read_genai_config(config, folder, found); }))
    return found;
  for (const char* name :
       {"model.onnx", "decoder_model_merged.onnx", "onnx/model.onnx", "onnx/decoder_model_merged.onnx"})
    if (found.model.empty() && is_file(folder / name)) found.model = folder / name;
  if (found.model.empty())
    fail(ErrorCode::io, path.string(), ": the folder holds neither genai_config.json nor model.onnx");
  if (folder.filename() == "onnx" && !is_file(folder / "config.json")) folder = folder.parent_path();
  read_json(folder / "config.json", [&](const json& config) { read_transformers_config(config, found); });
  read_json(folder / "generation_config.json", [&](const json& config) { read_end_tokens(config, found); });
  return found;
}

}  // namespace isonnx::generation
