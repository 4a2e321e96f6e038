#pragma once

#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/rewriter.hpp>
#include <map>

#include "lib/ops/base/traits.hpp"
#include "lib/steps/step.hpp"

namespace isonnx::lower {

/// The step of each node that lowering has looked at.
using LoweredSteps = detail::HashMap<const Node*, steps::Step>;

/// An output of the main graph that becomes an input of the next run, by their places.
struct TiedPorts {
  std::size_t input;
  std::size_t output;
  /// Set once the steps keep both with this axis first, to append along it in place.
  std::optional<std::size_t> first_axis{};
  /// Whether nothing reads them but a step that takes bundles.
  bool may_be_bundled = false;
};

/// A session's own copy of a model, while its nodes are being replaced by steps that ONNX has no operators for.
///
/// Such a node is in the domain "isonnx", and has its step bound to it. Each stage is a sweep whose edits go
/// through the rewriter, so that they are reported like those of a pass.
class Lowering : private Analysis {
 public:
  Lowering(Model& model, const OperatorRegistry& operators, const RewriteOptions& options, Report& report,
           LoweredSteps& lowered, std::span<TiedPorts> ties);

  static bool is_lowered(const Node& node) { return node.domain == "isonnx"; }

  Rewriter& rewriter() { return rewriter_; }
  std::span<TiedPorts> ties() const { return ties_; }
  /// The node that the current rewrite is tried on.
  Node& root() const { return *root_; }
  const Facts& facts(const Value* value) { return facts(*value); }
  /// Null for an omitted input.
  std::vector<const Facts*> input_facts(const Node& node);
  void set_facts(const Value* value, Facts facts) { facts_[value] = std::move(facts); }
  /// The shape of a value of this type and of known rank; else null.
  const Dims* shape_if(const Value* value, DataType type = DataType::float32);

  /// Where a transposed copy of a constant is kept, so that all its readers share one. It is empty at first.
  Tensor& transposed_copy(const Value& constant, const Shape& perm) {
    return transposed_copies_[&constant][{perm.begin(), perm.end()}];
  }

  /// The node's step: the one bound to it, or else that of the registry's operator; null if the node is invalid.
  steps::Step* step_of(const Node& node);
  /// The operator of a step that is nothing else; else null.
  const Operator* operator_of(const Node& node);
  /// Its traits; else none.
  const ops::Traits& traits_of(const Node& node);
  /// Hands over the step of a node that the current rewrite replaces. The rewrite must then be applied.
  steps::Step take_step(const Node& node);

  /// Keeps later stages from taking the node for the standard operator, once its step has been edited. The rewrite must
  /// then be applied.
  static void mark_lowered(Node& node) { node.domain = "isonnx"; }
  /// Adds a node for a step, with one output, in front of the root. The definition's name becomes its `op_type`.
  Value* add(steps::Step step, const std::vector<Value*>& inputs);
  Value* add(std::unique_ptr<Operator> op, OperatorDefinition definition, const std::vector<Value*>& inputs);
  /// Replaces the root by one step of it and of the nodes that make its first inputs. Null stands for an input that
  /// stays one.
  Outcome absorb(Node& root, const std::vector<const Node*>& producers, std::string label);
  /// Adds a standard node of the newest opset, with one output, in front of the root.
  Value* add(std::string op_type, const std::vector<Value*>& inputs, Attributes attributes = {});
  /// Replaces a node's output by a new value, which takes over its facts and the names that messages use.
  void replace(Value* old, Value* replacement);
  /// To be called after editing a standard node's attributes or inputs.
  void reparse(const Node& node) { steps_.erase(&node); }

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
  LoweredSteps& steps_;
  std::span<TiedPorts> ties_;
};

/// The node that makes an input of `reader` for it alone, in the same graph; else null.
const Node* private_producer(const Node& reader, std::size_t input);

}  // namespace isonnx::lower
