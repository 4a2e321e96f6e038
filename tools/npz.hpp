#pragma once

#include <isonnx/session.hpp>
#include <string_view>

namespace isonnx::tool {

/// Whether a file that starts with these four bytes is a zip archive.
bool starts_as_zip(std::string_view bytes);

/// The arrays that numpy.savez or numpy.savez_compressed wrote, under their keys.
std::vector<NamedDatum> read_npz(std::string_view bytes, const Limits& limits);

}  // namespace isonnx::tool
