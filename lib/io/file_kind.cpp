#include "lib/io/file_kind.hpp"

#include <algorithm>

namespace isonnx::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view advice;
  // If that does not fit a file that should have been an array.
  std::string_view array_advice{};
};

constexpr std::string_view pickle_advice =
    "this is a Python pickle, such as an old PyTorch checkpoint; export the model to ONNX (torch.onnx.export)";

constexpr std::string_view pickled_array_advice = "this is a Python pickle; write the array with numpy.save";
constexpr std::string_view text_model_advice = "this is plain text, not an ONNX file";
constexpr std::string_view text_array_advice =
    "this is text, such as CSV or JSON, which gives no element type; read it into an array (numpy.loadtxt), and write "
    "that as .npy (numpy.save)";

constexpr Signature signatures[] = {
    {0, "version https://git-lfs", "this is a Git LFS pointer, not the file that it stands for; run 'git lfs pull'"},
    {0, "/annex/objects/", "this is a git-annex pointer, not the file that it stands for; run 'git annex get'"},
    {0, "PK\x03\x04",
     "this is a zip archive; unpack it, or, if it is a PyTorch or Keras checkpoint, export the model to ONNX",
     "this is a zip archive, such as a .npz file; unpack it, and give each .npy file"},
    {0, "\x1f\x8b", "this file is compressed with gzip; unpack it first (gunzip, or tar xf)"},
    {0, "BZh", "this file is compressed with bzip2; unpack it first"},
    {0, "\xfd\x37zXZ", "this file is compressed with xz; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "this file is compressed with zstd; unpack it first"},
    {0, "7z\xbc\xaf", "this is a compressed 7-Zip archive; unpack it first"},
    {257, "ustar", "this is a tar archive; unpack it first (tar xf)"},
    {0, "\x80\x02", pickle_advice, pickled_array_advice},
    {0, "\x80\x03", pickle_advice, pickled_array_advice},
    {0, "\x80\x04", pickle_advice, pickled_array_advice},
    {0, "\x80\x05", pickle_advice, pickled_array_advice},
    {0, "\x89HDF", "this is an HDF5 file, such as a Keras model; convert it to ONNX (tf2onnx)",
     "this is an HDF5 file; write the array with numpy.save"},
    {4, "TFL3", "this is a TensorFlow Lite model; convert it to ONNX (tf2onnx)"},
    {4, "ORTM", "this is ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {0, "GGUF", "this is a GGUF file; use an ONNX export of the model"},
    {6, "\0\0{\""sv, "this is a safetensors file, which holds weights but no graph; export the model to ONNX",
     "this is a safetensors file; write the array with numpy.save"},
    {0, "\xff\xfe", text_model_advice, text_array_advice},
    {0, "\xfe\xff", text_model_advice, text_array_advice},
    {0, "\x93NUMPY", "this is a NumPy array, not a model; give it as an input"},
    {0, "\x89PNG", "this is a PNG image; decode it, and save the array with numpy.save to use it as an input"},
    {0, "\xff\xd8\xff", "this is a JPEG image; decode it, and save the array with numpy.save to use it as an input"},
};

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; });
}

std::string in_lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string_view kind_of_text(std::string_view head, Wanted wanted) {
  head.remove_prefix(std::min(head.size(), head.find_first_not_of(" \t\r\n\xef\xbb\xbf")));
  const std::string text = in_lower_case(std::string(head));
  if (wanted == Wanted::array && !text.starts_with('<')) return text_array_advice;
  if (text.find("ir_version") != std::string::npos)
    return "this is a model in text form; convert it to the binary format (onnx.save)";
  if (text.starts_with("<?xml") && text.find("<html") == std::string::npos)
    return "this is an XML document, perhaps a server's error message; check the address, and download the file again";
  if (text.starts_with('<'))
    return "this is an HTML web page, perhaps an error or a preview; download the raw file instead";
  if (text.starts_with('{') || text.starts_with('['))
    return "this is JSON text, perhaps a configuration or a server's error message, and not an ONNX file";
  return text_model_advice;
}

}  // namespace

std::string_view mistaken_kind(Source& source, Wanted wanted) {
  const std::string_view head = source.peek(0, 512);
  if (head.empty()) return "the file is empty (0 bytes); if it was downloaded, download it again";
  for (const Signature& each : signatures)
    if (head.size() > each.offset && head.substr(each.offset).starts_with(each.bytes))
      return wanted == Wanted::array && !each.array_advice.empty() ? each.array_advice : each.advice;
  if (head.find_first_not_of('\0') == std::string_view::npos)
    return "the file starts with nothing but zeros, as an incomplete download does; download it again";
  return is_text(head) ? kind_of_text(head, wanted) : "";
}

void require_protobuf_name(const std::filesystem::path& path) {
  // First those by which the onnx package and ONNX Runtime choose a format.
  constexpr std::string_view others[] = {
      ".json",   ".onnxjson", ".txtpb", ".textproto", ".prototxt", ".pbtxt",       ".onnxtxt", ".onnxtext", ".ort",
      ".textpb", ".txt",      ".csv",   ".yaml",      ".yml",      ".xml",         ".npy",     ".npz",      ".zip",
      ".tar",    ".gz",       ".tgz",   ".bz2",       ".xz",       ".zst",         ".7z",      ".pt",       ".pth",
      ".pkl",    ".h5",       ".keras", ".tflite",    ".gguf",     ".safetensors", ".mlmodel"};
  const std::string extension = in_lower_case(path.extension().string());
  if (std::ranges::count(others, extension) > 0)
    fail(ErrorCode::unsupported, "only ONNX's binary format can be written, and '", extension,
         "' promises another; end the name with .onnx for a model, or .pb for a value");
}

}  // namespace isonnx::io
