#pragma once

#include <isonnx/export.hpp>
#include <isonnx/tensor.hpp>
#include <memory>
#include <vector>

namespace isonnx {

/// One map from keys to single values, or a sequence of maps that all have the same keys.
class ISONNX_API Maps {
 public:
  /// `keys` are K strings or int64s. `values` has shape [K] for one map, and [N, K] for a sequence of N. The keys are
  /// put in ascending order, and of those that are equal the last one counts. Throws if the two do not fit.
  Maps(Tensor keys, Tensor values);

  const Tensor& keys() const { return keys_; }
  const Tensor& values() const { return values_; }
  bool is_sequence() const { return values_.rank() == 2; }

 private:
  Tensor keys_;
  Tensor values_;
};

/// Such as "a map from 3 string keys to float32".
ISONNX_API std::string to_string(const Maps& maps);

/// What flows along an edge of a running graph: a tensor, a sequence of tensors, maps, or nothing (an empty optional).
/// An optional that holds a value is that value.
class Datum {
 public:
  /// The tensors of a sequence, which never change. The operators that edit sequences derive a form of their own.
  class Sequence {
   public:
    Sequence(DataType type, std::vector<Tensor> tensors) : type_(type), tensors_(std::move(tensors)) {}
    virtual ~Sequence() = default;

    DataType type() const { return type_; }
    virtual std::size_t size() const { return tensors_.size(); }
    virtual const Tensor& operator[](std::size_t index) const { return tensors_[index]; }
    virtual const std::vector<Tensor>& tensors() const { return tensors_; }

   private:
    DataType type_;
    std::vector<Tensor> tensors_;
  };

  /// Nothing.
  Datum() = default;
  Datum(Tensor tensor) : tensor_(std::move(tensor)) {}
  Datum(Maps maps) : maps_(std::make_shared<const Maps>(std::move(maps))) {}

  /// A sequence of tensors of `type`.
  static Datum sequence(DataType type, std::vector<Tensor> tensors) {
    return sequence(std::make_shared<const Sequence>(type, std::move(tensors)));
  }
  static Datum sequence(std::shared_ptr<const Sequence> tensors) {
    Datum datum;
    datum.sequence_ = std::move(tensors);
    return datum;
  }

  bool is_tensor() const { return static_cast<bool>(tensor_); }
  bool is_sequence() const { return sequence_ != nullptr; }
  /// Whether it is a map or a sequence of maps. `is_sequence` holds only for sequences of tensors.
  bool is_maps() const { return maps_ != nullptr; }
  bool is_nothing() const { return !is_tensor() && !is_sequence() && !is_maps(); }

  /// The element type of the tensor, of the sequence's tensors, or of the maps' values.
  DataType type() const { return sequence_ ? sequence_->type() : maps_ ? maps_->values().type() : tensor_.type(); }

  /// The tensor. Throws if this is none.
  const Tensor& tensor() const {
    if (!is_tensor()) fail(ErrorCode::invalid_input, "expected a tensor, got ", *this);
    return tensor_;
  }
  Tensor& tensor() { return const_cast<Tensor&>(std::as_const(*this).tensor()); }

  /// The sequence's tensors. Throws if this is no sequence.
  const std::vector<Tensor>& tensors() const { return sequence().tensors(); }
  const Sequence& sequence() const {
    if (!is_sequence()) fail(ErrorCode::invalid_input, "expected a sequence, got ", *this);
    return *sequence_;
  }

  /// The map, or the sequence of maps. Throws if this is neither.
  const Maps& maps() const {
    if (!is_maps()) fail(ErrorCode::invalid_input, "expected a map, got ", *this);
    return *maps_;
  }

  /// Lets go of the contents.
  void reset() { *this = Datum(); }

  /// A short description, such as "float32[1, 3]".
  friend std::string to_string(const Datum& datum) {
    if (datum.is_tensor()) return isonnx::to_string(datum.tensor_);
    if (datum.is_maps()) return isonnx::to_string(*datum.maps_);
    if (datum.is_nothing()) return "an empty optional";
    return join_text("a sequence of ", datum.sequence_->size(), " ", datum.type(), " tensors");
  }

 private:
  Tensor tensor_;
  std::shared_ptr<const Maps> maps_;
  std::shared_ptr<const Sequence> sequence_;
};

}  // namespace isonnx
