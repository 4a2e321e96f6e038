#pragma once

#include <isonnx_data.pb.h>

#include <isonnx/sparse.hpp>
#include <isonnx/tensor.hpp>

#include "lib/io/external_data.hpp"
#include "lib/io/wire.hpp"

namespace isonnx::io {

/// Parses the skeleton of the `root` message in `source`. If the file is of another kind, the error says which.
void parse_skeleton(Source& source, Message root, const Limits& limits, google::protobuf::MessageLite& message);

/// Decodes the tensors of a skeleton, however they are stored.
class TensorReader {
 public:
  TensorReader(Source& source, ExternalFiles& files, const Limits& limits)
      : source_(source), files_(files), budget_(limits) {}

  /// Takes type, shape and data out of `proto`. Its name and annotations stay.
  Tensor take(proto::TensorProto& proto);
  /// Whether `proto` holds the transpose of `matrix` as raw data in the model's file. It reads little if it does not.
  bool holds_transpose(const proto::TensorProto& proto, const Tensor& matrix);
  /// The dense form, which has a `sparse_form`.
  Tensor take(proto::SparseTensorProto& proto);
  /// Puts the data of an external tensor into `proto` itself.
  void embed(proto::TensorProto& proto);

 private:
  Tensor read_external(const proto::TensorProto& proto, DataType type, const Shape& shape);
  Tensor read_raw(Source& source, Extent extent, DataType type, const Shape& shape);
  Tensor read_typed(proto::TensorProto& proto, DataType type, const Shape& shape);

  Source& source_;
  ExternalFiles& files_;
  TensorBudget budget_;
};

/// Encodes tensors into a skeleton. They must outlive the pieces.
class TensorWriter {
 public:
  explicit TensorWriter(Pieces& file) : file_(file) {}
  /// Large tensors go to `data`, which the model will know as `location`.
  TensorWriter(Pieces& file, Pieces& data, std::string location)
      : file_(file), data_(&data), location_(std::move(location)) {}

  /// Gives `proto` the tensor's type, shape and data.
  void write(const Tensor& tensor, proto::TensorProto& proto);
  void write(const SparseForm& form, proto::SparseTensorProto& proto);

 private:
  void write(const Tensor& tensor, proto::TensorProto& proto, std::size_t least_external);

  Pieces& file_;
  Pieces* data_ = nullptr;
  std::string location_;
};

}  // namespace isonnx::io
