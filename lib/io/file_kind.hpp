#pragma once

#include <string_view>

#include "lib/io/source.hpp"

namespace isonnx::io {

/// What a file should have been.
enum class Wanted { model, array };

/// For a file that could not be read: what it seems to be, and what to do about that. Empty if nothing is recognized.
std::string_view mistaken_kind(Source& source, Wanted wanted);

/// Throws if the name promises another format than binary protobuf, as "m.json" and "m.ort" do.
void require_protobuf_name(const std::filesystem::path& path);

}  // namespace isonnx::io
