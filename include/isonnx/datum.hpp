#pragma once

#include <isonnx/tensor.hpp>
#include <memory>
#include <vector>

namespace isonnx {

/// What flows along an edge of a running graph: a tensor, a sequence of tensors, or nothing (an empty optional).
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
  bool is_nothing() const { return !is_tensor() && !is_sequence(); }

  /// The element type of the tensor, or of the sequence's tensors.
  DataType type() const { return sequence_ ? sequence_->type() : tensor_.type(); }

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

  /// Lets go of the contents.
  void reset() { *this = Datum(); }

  /// A short description, such as "float32[1, 3]".
  friend std::string to_string(const Datum& datum) {
    if (datum.is_tensor()) return isonnx::to_string(datum.tensor_);
    if (datum.is_nothing()) return "an empty optional";
    return join_text("a sequence of ", datum.sequence_->size(), " ", datum.type(), " tensors");
  }

 private:
  Tensor tensor_;
  std::shared_ptr<const Sequence> sequence_;
};

}  // namespace isonnx
