#pragma once

#include <isonnx/dim.hpp>
#include <isonnx/graph.hpp>
#include <limits>
#include <optional>

namespace isonnx {

/// Bounds that hold for every element of a value that is not NaN.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool may_be_nan = true;
  /// A bound of zero does not tell the zeros apart; this does.
  bool may_be_negative_zero = true;

  bool operator==(const Range&) const = default;
};

/// What holds for a value on every run that succeeds. For a sequence, type and shape describe each of its tensors.
struct Facts {
  /// `undefined` if unknown.
  DataType type = DataType::undefined;
  /// Absent if even the rank is unknown.
  std::optional<Dims> shape{};
  /// The contents, if they are known.
  Tensor constant{};
  /// The elements of a small integer tensor that is made of sizes, in row-major order.
  std::optional<Dims> elements{};
  bool is_sequence = false;
  bool is_optional = false;
  /// For a map or a sequence of maps, the types of its keys and values. Its `type` and `shape` stay unknown.
  DataType key_type = DataType::undefined;
  DataType mapped_type = DataType::undefined;

  /// All about a constant.
  static Facts of(const Tensor& tensor) { return {tensor.type(), to_dims(tensor.shape()), tensor}; }

  /// What a declared type promises. Sizes that are not fixed are unknown.
  static Facts of(const ValueType& declared) {
    if (declared.element &&
        (declared.kind == ValueType::Kind::sequence || declared.kind == ValueType::Kind::optional)) {
      Facts facts = of(*declared.element);
      (declared.kind == ValueType::Kind::sequence ? facts.is_sequence : facts.is_optional) = true;
      return facts;
    }
    if (declared.kind == ValueType::Kind::map && declared.element)
      return {.key_type = declared.type, .mapped_type = of(*declared.element).type};
    if (declared.kind != ValueType::Kind::tensor) return {};
    Facts facts{.type = declared.type};
    if (declared.shape) {
      Dims& dims = facts.shape.emplace();
      for (const DeclaredDim& dim : *declared.shape) dims.push_back(dim.is_fixed() ? Dim(dim.size.value_or(0)) : Dim());
    }
    return facts;
  }

  /// The rank, if it is known.
  std::optional<std::size_t> rank() const { return shape ? std::optional(shape->size()) : std::nullopt; }

  /// The shape, if all its dimensions are numbers.
  std::optional<Shape> fixed_shape() const { return shape ? to_shape(*shape) : std::nullopt; }
};

/// What one rewrite has done.
struct Edits {
  /// The nodes that it added or edited, or whose inputs it set.
  std::vector<Node*> touched{};
  /// Those among them whose operator it chose.
  std::vector<const Node*> written{};
  /// Each value that it replaced, and by what.
  std::vector<std::pair<const Value*, const Value*>> replaced{};
};

/// The source of a pass's facts. `make_analysis` gives the library's.
class ISONNX_API Analysis {
 public:
  virtual ~Analysis() = default;

  /// The reference is good until the value is next refreshed or forgotten.
  virtual const Facts& facts(const Value& value) = 0;
  /// Bounds on the value's elements. By default there are none.
  virtual Range range(const Value& /*value*/) { return {}; }
  /// Works out the facts of a node's outputs anew. Returns whether they changed.
  virtual bool refresh(const Node& /*node*/) { return false; }
  /// Whether the node, a subgraph of it or a function that it calls may draw random numbers. An unknown operator may.
  virtual bool is_random(const Node& /*node*/) { return true; }
  /// Throws if the edits have left the model invalid.
  virtual void check(const Edits& /*edits*/) {}
  /// Lets go of what it knows about an erased value.
  virtual void forget(const Value& /*value*/) {}
};

}  // namespace isonnx
