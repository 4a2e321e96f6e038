#pragma once

#include <isonnx/model.hpp>
#include <unordered_map>

#include "lib/ops/base/shape_checks.hpp"

namespace isonnx::ops {

/// What a composite operator writes its parts with. As an `InferContext` it tells what is known of the node's inputs,
/// which may be nothing at all. Each part is checked and inferred as it is added. A null value is an omitted one.
///
///     void compose_affine(Composer& c) {
///       Value* x = c.widened(c[0]);
///       Value* scaled = c.op("Mul", {x, c.number(c.node().get<float>("alpha", 1), x)});
///       c.give(0, c.cast(scaled, c.type(0)));
///     }
class Composer : public InferContext {
 public:
  /// `outputs` receive the facts of what is given. An omitted input is null.
  Composer(const Node& node, std::span<const Facts* const> inputs, std::span<Facts> outputs);

  const Node& node() const { return node_; }
  /// Those of these attributes that the node has, to hand on to a part.
  Attributes attributes(std::initializer_list<std::string_view> names) const;
  /// The node's input.
  Value* operator[](size_t index) const { return index < arguments_.size() ? arguments_[index] : nullptr; }
  const Facts& facts(const Value* value) const { return facts_.at(value); }

  /// Adds a built-in operator, such as "Relu" or "com.microsoft.Gelu". `opset` is that of the standard domain.
  const Node& part(std::string_view op_type, std::vector<Value*> inputs, Attributes attributes, size_t output_count,
                   int opset = newest_opset);
  /// The same for one output of the newest opset.
  Value* op(std::string_view op_type, std::vector<Value*> inputs, Attributes attributes = {}) {
    return part(op_type, std::move(inputs), std::move(attributes), 1).output();
  }

  Value* literal(Tensor contents);
  /// An int64 constant of rank 1.
  Value* list(const Attribute::Ints& numbers) { return literal(Tensor::of(numbers)); }
  /// A scalar in the type of `like`.
  Value* number(float value, const Value* like);
  /// The size of an axis of `x`, as a list of one.
  Value* size(Value* x, size_t axis);
  /// `x` itself if it is null or has this type.
  Value* cast(Value* x, DataType type);
  /// float16 and bfloat16 as float32, so that the operator as a whole can round once.
  Value* widened(Value* x);
  /// `x + term`, or `x` if the term is null.
  Value* plus(Value* x, Value* term) { return term ? op("Add", {x, term}) : x; }
  /// `x * factor`, or `x` if the factor is 1.
  Value* times(Value* x, float factor) { return factor == 1 ? x : op("Mul", {x, number(factor, x)}); }
  /// Transposes by the permutation for the rank of `x`.
  Value* transposed(Value* x, FunctionRef<Shape(size_t rank)> perm_for);
  /// Stands for a value whose parts depend on a type or rank that is not known yet. Inference goes on with its type,
  /// and the node is composed again when more is known: at the latest, in each run.
  Value* undecided(DataType type = DataType::undefined);

  bool wants(size_t output) const { return node_.output(output) != nullptr; }
  /// Makes `value` the node's output, if it has that one.
  void give(size_t output, Value* value);

  /// The parts and their constants. It has no outputs: those are `result`.
  const Graph& graph() const { return graph_; }
  /// Null if the node omits the output.
  Value* result(size_t output) const { return results_[output]; }
  /// Whether the parts can run.
  bool is_decided() const { return is_decided_; }

 private:
  Value* known(Value* value, Facts facts);

  const Node& node_;
  /// The start of the names of new values.
  std::string stem_;
  Graph graph_;
  std::vector<Value*> arguments_;
  std::vector<Value*> results_;
  std::unordered_map<const Value*, Facts> facts_;
  bool is_decided_ = true;
};

}  // namespace isonnx::ops
