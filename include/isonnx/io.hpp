#pragma once

#include <filesystem>
#include <isonnx/model.hpp>
#include <isonnx/options.hpp>
#include <isonnx/session.hpp>
#include <span>
#include <string>

namespace isonnx {

/// How `load` reads a model.
struct LoadOptions {
  Limits limits{};
  /// Where external data lies. By default that is the model file's folder; a model in memory has none.
  std::filesystem::path external_data_folder{};
};

/// Reads an ONNX file, and the external data that it names. Large external tensors are mapped into memory, so their
/// file must not be changed in place while they live. Replacing it, as `save` does, is safe.
ISONNX_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Reads a model from the bytes of an ONNX file. It keeps no reference to them.
ISONNX_API Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// How `save` writes a model.
struct SaveOptions {
  /// Puts tensors of 1 KiB or more in a second file, named like the model with ".data" added. A model of over 2 GiB is
  /// always saved so.
  bool external_data = false;
  /// The file that the model came from. Unless that is the file being replaced, its external data is not overwritten.
  std::filesystem::path source{};
};

/// Writes an ONNX file; the same model always gives the same bytes. Values and nodes that share a name get new ones,
/// but for the main graph's inputs and outputs. Whenever this fails or is killed, `path` holds a whole model: the old
/// one or the new. Returns the bytes written, external data included.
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
                                 const Limits& limits = {});

/// Writes a NumPy .npy file. Throws for an element type that NumPy lacks.
ISONNX_API void save_npy(const Tensor& tensor, const std::filesystem::path& path);

/// Writes a TensorProto or a SequenceProto; an OptionalProto if `type` is optional or the datum is nothing.
ISONNX_API void save_datum(const NamedDatum& value, const std::filesystem::path& path, const ValueType& type = {});

/// Reads `STEM_0.pb`, `STEM_1.pb`, ... of a data set in ONNX's backend-test layout, where `stem` is "input" or
/// "output"; .npy files serve as well. One without a name gets that of the port at its position, not counting those
/// with defaults.
ISONNX_API std::vector<NamedDatum> load_data_set(const std::filesystem::path& folder, std::string_view stem,
                                                 const std::vector<Port>& ports, const Limits& limits = {});

/// Writes any file as the functions above do: whole or not at all.
ISONNX_API void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace isonnx
