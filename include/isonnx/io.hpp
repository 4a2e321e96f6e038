#pragma once

#include <filesystem>
#include <isonnx/model.hpp>
#include <isonnx/options.hpp>

namespace isonnx {

struct LoadOptions {
  Limits limits{};
};

/// Reads an ONNX file, and the external data that it names.
ISONNX_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace isonnx
