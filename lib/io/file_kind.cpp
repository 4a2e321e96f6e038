#include "lib/io/file_kind.hpp"

#include <algorithm>

namespace isonnx::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view advice;
};

constexpr std::string_view pickle_advice =
    "this is a Python pickle, such as an old PyTorch checkpoint; export the model to ONNX (torch.onnx.export)";

constexpr Signature signatures[] = {
    {0, "version https://git-lfs", "this is a Git LFS pointer, not the file that it stands for; run 'git lfs pull'"},
    {0, "/annex/objects/", "this is a git-annex pointer, not the file that it stands for; run 'git annex get'"},
    {0, "PK\x03\x04",
     "this is a zip archive; unpack it, or, if it is a PyTorch or Keras checkpoint, export the model to ONNX"},
    {0, "\x1f\x8b", "this file is compressed with gzip; unpack it first (gunzip, or tar xf)"},
    {0, "BZh", "this file is compressed with bzip2; unpack it first"},
    {0, "\xfd\x37zXZ", "this file is compressed with xz; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "this file is compressed with zstd; unpack it first"},
    {0, "7z\xbc\xaf", "this is a compressed 7-Zip archive; unpack it first"},
    {257, "ustar", "this is a tar archive; unpack it first (tar xf)"},
    {0, "\x80\x02", pickle_advice},
    {0, "\x80\x03", pickle_advice},
    {0, "\x80\x04", pickle_advice},
    {0, "\x80\x05", pickle_advice},
    {0, "\x89HDF", "this is an HDF5 file, such as a Keras model; convert it to ONNX (tf2onnx)"},
    {4, "TFL3", "this is a TensorFlow Lite model; convert it to ONNX (tf2onnx)"},
    {4, "ORTM", "this is ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {0, "GGUF", "this is a GGUF file; use an ONNX export of the model"},
    {6, "\0\0{\""sv, "this is a safetensors file, which holds weights but no graph; export the model to ONNX"},
    {0, "\x93NUMPY", "this is a NumPy array, not a model; give it as an input"},
    {0, "\x89PNG", "this is a PNG image; decode it, and save the array with numpy.save to use it as an input"},
    {0, "\xff\xd8\xff", "this is a JPEG image; decode it, and save the array with numpy.save to use it as an input"},
};

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; });
}

std::string_view kind_of_text(std::string_view head) {
  std::string text(head.substr(std::min(head.size(), head.find_first_not_of(" \t\r\n\xef\xbb\xbf"))));
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (text.find("ir_version") != std::string::npos)
    return "this is a model in text form; convert it to the binary format (onnx.save)";
  if (text.starts_with("<?xml") && text.find("<html") == std::string::npos)
    return "this is an XML document, perhaps a server's error message; check the address, and download the file again";
  if (text.starts_with('<'))
    return "this is an HTML web page, perhaps an error or a preview; download the raw file instead";
  if (text.starts_with('{') || text.starts_with('['))
    return "this is JSON text, perhaps a configuration or a server's error message, and not an ONNX file";
  return "this is plain text, not an ONNX file";
}

}  // namespace

std::string_view mistaken_kind(Source& source) {
  const std::string_view head = source.peek(0, 512);
  if (head.empty()) return "the file is empty (0 bytes); if it was downloaded, download it again";
  for (const Signature& each : signatures)
    if (head.size() > each.offset && head.substr(each.offset).starts_with(each.bytes)) return each.advice;
  if (head.find_first_not_of('\0') == std::string_view::npos)
    return "the file starts with nothing but zeros, as an incomplete download does; download it again";
  return is_text(head) ? kind_of_text(head) : "";
}

}  // namespace isonnx::io
