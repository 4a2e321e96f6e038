#pragma once

#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/rewriter.hpp>
#include <map>

#include "lib/runtime/plan.hpp"

namespace isonnx::runtime {

/// A session's own copy of a model, while its nodes are being replaced by steps that ONNX has no operators for.
///
/// Such a node is in the domain "isonnx", and has its operator bound to it. Each stage is a sweep whose edits go
/// through the rewriter, so that they are reported like those of a pass.
class Lowering : private Analysis {
 public:
  Lowering(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
           LoweredOperators& lowered);

  Rewriter& rewriter() { return rewriter_; }
  /// The node that the current rewrite is tried on.
  Node& root() const { return *root_; }
  const Facts& facts(const Value* value) { return facts(*value); }
  void set_facts(const Value* value, Facts facts) { facts_[value] = std::move(facts); }
  /// The shape of a value of this type and of known rank; else null.
  const Dims* shape_if(const Value* value, DataType type = DataType::float32);

  /// Where a transposed copy of a constant is kept, so that all its readers share one. It is empty at first.
  Tensor& transposed_copy(const Value& constant, const Shape& perm) {
    return transposed_copies_[&constant][{perm.begin(), perm.end()}];
  }

  /// The node's operator: the one bound to it, or else the registry's; null if the node is invalid.
  const Operator* operator_of(const Node& node);
  /// The same if it is a `T`, else null.
  template <class T>
  const T* operator_as(const Node* node) {
    return node ? dynamic_cast<const T*>(operator_of(*node)) : nullptr;
  }
  /// Hands over the operator of a node that the current rewrite replaces. The rewrite must then be applied.
  std::unique_ptr<Operator> take_operator(const Node& node);

  /// Makes `op` the node's operator. The definition's name, which profiles show, becomes the node's `op_type`. The
  /// rewrite must then be applied.
  void bind(Node& node, std::unique_ptr<Operator> op, OperatorDefinition definition);
  /// Adds a node for `op`, with one output, in front of the root.
  Value* add(std::unique_ptr<Operator> op, OperatorDefinition definition, const std::vector<Value*>& inputs);
  /// Adds a standard node of the newest opset, with one output, in front of the root.
  Value* add(std::string op_type, const std::vector<Value*>& inputs, Attributes attributes = {});
  /// Replaces a node's output by a new value, which takes over its facts and the names that messages use.
  void replace(Value* old, Value* replacement);
  /// To be called after editing a standard node's attributes or inputs.
  void reparse(const Node& node) { operators_of_.erase(&node); }

  using Rewrite = std::function<Outcome(Node&, Lowering&)>;
  enum class Order : std::uint8_t { forward, backward };
  /// Tries `rewrite` on every node that exists now, in subgraphs too, and reports it under `name`.
  void sweep(std::string_view name, const Rewrite& rewrite, Order order = Order::forward);

 private:
  const Facts& facts(const Value& value) override;
  void forget(const Value& value) override {
    facts_.erase(&value);
    transposed_copies_.erase(&value);
  }

  Model& model_;
  const OperatorRegistry& operators_;
  Rewriter rewriter_;
  Node* root_ = nullptr;
  detail::HashMap<const Value*, Facts> facts_;
  std::map<const Value*, std::map<std::vector<std::int64_t>, Tensor>> transposed_copies_;
  LoweredOperators& operators_of_;
};

/// Chooses layouts and fuses nodes, and puts their operators in `lowered`. At `Level::exact` no output bit changes.
void lower(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
           LoweredOperators& lowered);

}  // namespace isonnx::runtime
