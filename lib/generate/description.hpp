#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace isonnx::generation {

/// What the files beside a decoder say: genai_config.json, or else config.json and generation_config.json.
struct Description {
  /// `path` is a folder or a model's file. Throws if there is no model, or if a file is not what it should be.
  static Description of(const std::filesystem::path& path);

  std::filesystem::path model{};
  std::optional<std::int64_t> context{};
  std::optional<std::int64_t> head_size{};
  std::vector<std::int64_t> end_tokens{};
  std::string ids_name = "input_ids";
  std::string mask_name = "attention_mask";
  std::string positions_name = "position_ids";
  std::string logits_name = "logits";
  /// The names of tied inputs and outputs, where "%d" stands for a layer.
  std::vector<std::pair<std::string, std::string>> cache_names{};
};

}  // namespace isonnx::generation
