#pragma once

#include <filesystem>
#include <isonnx/model.hpp>
#include <isonnx/options.hpp>
#include <isonnx/read_files.hpp>
#include <isonnx/session.hpp>
#include <map>
#include <span>
#include <string>

namespace isonnx {

/// How `load` reads a model.
struct LoadOptions {
  Limits limits{};
  /// Where external data lies. By default that is the model file's folder; a model in memory has none.
  std::filesystem::path external_data_folder{};
  /// If given, gets every file that is opened.
  ReadFiles* read = nullptr;
  /// Makes a Transpose node of each large initializer that is the transpose of another, as exporters write a tied
  /// embedding. It is then never in memory twice, and a `Session` above `Level::none` packs it once.
  bool shares_transposes = false;
  /// By name, what initializers of the main graph hold in place of their stored contents, which need not be there. Each
  /// must have the stored type and shape. The model shares these tensors.
  std::map<std::string, Tensor> initializers{};
};

/// Reads an ONNX file or a pipe, and the external data that it names. Nothing that happens to the files later affects
/// the model.
ISONNX_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Reads a model from the bytes of an ONNX file. It keeps no reference to them.
ISONNX_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// How `save` writes a model.
struct SaveOptions {
  /// Puts tensors of 1 KiB or more in a second file, named like the model with ".data" added. A model of over 2 GiB is
  /// always saved so. No data file is ever replaced: if the name has been used, a hash of the contents is added to it.
  bool external_data = false;
  /// The file that the model came from. A new file is no more open to other users than that.
  std::filesystem::path source{};
  /// The files that it was read from. They count like `source`, but no other of them may be overwritten.
  const ReadFiles* read = nullptr;
};

/// Writes an ONNX file; the same model always gives the same bytes. Values and nodes that share a name get new ones,
/// but for the main graph's inputs and outputs. Whenever this fails or is killed, `path` holds a whole model: the old
/// one or the new. Throws for a name that promises another format, such as "m.json". Returns the bytes written,
/// external data included.
ISONNX_API std::uint64_t save(const Model& model, const std::filesystem::path& path, const SaveOptions& options = {});

/// The bytes of the model's ONNX file. Throws if they pass 2 GiB.
ISONNX_API std::string serialize(const Model& model);

/// Reads a NumPy .npy file or a TensorProto, told apart by their contents.
ISONNX_API Tensor load_tensor(const std::filesystem::path& path, const Limits& limits = {});

/// The same from the bytes of such a file.
ISONNX_API Tensor load_tensor(std::span<const std::byte> bytes, const Limits& limits = {});

/// The same for a value of any kind: a SequenceProto or an OptionalProto, if `type` says so. The name is the file's
/// own.
ISONNX_API NamedDatum load_datum(const std::filesystem::path& path, const ValueType& type = {},
                                 const Limits& limits = {}, ReadFiles* read = nullptr);

/// The same from the bytes of such a file.
ISONNX_API NamedDatum load_datum(std::span<const std::byte> bytes, const ValueType& type = {},
                                 const Limits& limits = {});

/// Writes a NumPy .npy file. Strings are written as bytes unless all are UTF-8. Throws for what NumPy cannot hold.
ISONNX_API void save_npy(const Tensor& tensor, const std::filesystem::path& path);

/// Writes a TensorProto or a SequenceProto; an OptionalProto if `type` is optional or the datum is nothing.
ISONNX_API void save_datum(const NamedDatum& value, const std::filesystem::path& path, const ValueType& type = {});

/// Reads `STEM_0.pb`, `STEM_1.pb`, ... of a data set in ONNX's backend-test layout, where `stem` is "input" or
/// "output"; .npy files serve as well. One without a name gets that of the port at its position, not counting those
/// with defaults.
ISONNX_API std::vector<NamedDatum> load_data_set(const std::filesystem::path& folder, std::string_view stem,
                                                 const std::vector<Port>& ports, const Limits& limits = {},
                                                 ReadFiles* read = nullptr);

/// The bytes of any file or pipe, within the memory limit.
ISONNX_API std::string read_file(const std::filesystem::path& path, const Limits& limits = {},
                                 ReadFiles* read = nullptr);

/// Writes any file as the functions above do: whole or not at all.
ISONNX_API void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace isonnx
