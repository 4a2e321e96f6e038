#pragma once

// Reading and checking what an operator is given.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

using std::int64_t;
using std::size_t;

/// Throws `ErrorCode::invalid_input` with the parts as its message, unless `holds`.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) [[unlikely]]
    fail(ErrorCode::invalid_input, parts...);
}

/// The same with `ErrorCode::invalid_model`, for attributes.
template <class... Parts>
void require_valid(bool holds, const Parts&... parts) {
  if (!holds) [[unlikely]]
    fail(ErrorCode::invalid_model, parts...);
}

/// Whether the node has what this standard opset brought. An operator of another domain that borrows a standard one's
/// parameters has all of them.
inline bool reaches_opset(const Node& node, int opset) { return node.opset >= opset || !node.domain.empty(); }

/// An attribute that exists from `opset` on. Below that it is left unread, so that a node which has it is refused.
template <class T>
T attribute_since(const Node& node, int opset, std::string_view key, std::type_identity_t<T> fallback) {
  return reaches_opset(node, opset) ? node.get<T>(key, std::move(fallback)) : fallback;
}

/// Throws the error for an element type that an operator does not take.
[[noreturn]] void reject_type(DataType type);

/// Throws unless the input is omitted, of unknown type, or of a type that `accepts`.
void require_type(const InferContext& context, size_t index, bool (*accepts)(DataType));
void require_type(const InferContext& context, size_t index, std::initializer_list<DataType> types);

/// The type that the inputs from `first` up to `last` share. Throws if two differ.
DataType common_type(const InferContext& context, size_t first = 0, size_t last = Arity::any);

/// Throws unless the input is omitted, of unknown rank, or of this rank.
void require_rank(const InferContext& context, size_t index, size_t rank);

/// The better known of two dimensions that must be equal. Throws if they cannot be; `what` names them.
Dim unify(const Dim& a, const Dim& b, std::string_view what);

/// An axis in [-rank, rank) as one in [0, rank). Throws if it is outside.
size_t normalize_axis(int64_t axis, size_t rank);
/// The same for several, in their order. Throws if one repeats.
Shape normalize_axes(std::span<const int64_t> axes, size_t rank);

/// The shape that two shapes broadcast to. Throws if they do not.
Dims broadcast_shapes(const Dims& a, const Dims& b);
/// The shape that all inputs broadcast to, if their ranks are known.
std::optional<Dims> broadcast_inputs(const InferContext& context);

/// The elements of a tensor of any integer type.
Shape read_ints(const Tensor& tensor);
/// The only element of a tensor of any integer type, or bool.
int64_t read_int(const Tensor& tensor);
/// The only element of a tensor of an integer type, bool, float16, bfloat16, float32 or float64.
double read_number(const Tensor& tensor);

/// A list of integers that older opsets give as an attribute, and newer ones as an input.
class IntsArgument {
 public:
  /// It is input `input` from opset `input_since` on.
  IntsArgument(const Node& node, std::string_view attribute, size_t input, int input_since);

  bool is_given() const { return is_given_; }
  /// Empty if it is not given; nothing if it is not known yet.
  std::optional<Shape> get(const InferContext& context) const;
  /// The same, for a pass: it is known if it is an attribute or a constant.
  std::optional<Shape> get(const Node& node) const;
  Shape get(const ComputeContext& context) const;

 private:
  size_t input_;
  bool is_input_;
  bool is_given_;
  Shape attribute_;
};

}  // namespace isonnx::ops
