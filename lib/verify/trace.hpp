#pragma once

// One run of a model with all its inner values, and the smaller models that can be cut out of it.

#include <isonnx/detail/function_ref.hpp>
#include <isonnx/verify.hpp>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace isonnx::verification {

using Nodes = std::vector<const Node*>;
using Values = std::vector<const Value*>;

/// A value of the model under the name that it has in an excerpt.
struct Alias {
  std::string name;
  const Value* value;
};

/// The values of the main graph that the outputs depend on. A node with subgraphs counts as one step.
class Trace {
 public:
  /// The model must outlive this. Throws if it fails.
  Trace(const Model& model, const Inputs& inputs, const Backend& backend);

  const Model& model() const { return model_; }
  /// The nodes but the Constants, in order.
  const Nodes& nodes() const { return nodes_; }
  /// The inputs that were given, then the outputs of `nodes()`.
  const Values& values() const { return values_; }
  /// What a node reads from the main graph, in its subgraphs too.
  const Values& reads(const Node& node) const { return reads_.at(&node); }
  /// The node among `nodes()` that computes a value, or null.
  const Node* source(const Value* value) const { return value->constant() ? nullptr : value->producer(); }

  /// The contents of one of `values()`, or of a constant that is read.
  const Datum& operator[](const Value* value) const { return data_.at(value); }
  /// Where a value stands in `values()`, counting from 1; 0 for a constant.
  std::size_t position(const Value* value) const;
  /// Whether an excerpt may hold a value as a constant: it is a tensor that no given input has a part in.
  bool is_fixed(const Value* value) const { return !variable_.contains(value) && (*this)[value].is_tensor(); }

  /// `root` and the values that it depends on, in order, without constants and without going past a `boundary`.
  Values cone(const Value* root, FunctionRef<bool(const Value*)> boundary) const;

  /// A model of just `nodes`, which are in order. Whatever else they read becomes a constant. An input may have
  /// several aliases of one name, and may stand for no value, to match the inputs of another model.
  Model excerpt(const Nodes& nodes, const std::vector<Alias>& aliases, const Inputs& inputs,
                const std::vector<Alias>& outputs) const;

 private:
  void find_live_nodes();

  const Model& model_;
  Nodes nodes_;
  Values values_;
  std::unordered_map<const Node*, Values> reads_;
  std::unordered_map<const Value*, Datum> data_;
  std::unordered_map<const Value*, std::size_t> positions_;
  std::unordered_set<const Value*> variable_;
};

/// The declaration that fits just this value's type and shape.
ValueType type_of(const Datum& datum);

/// Hands out names that differ from each other.
class UniqueNames {
 public:
  std::string operator()(std::string name) {
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
};

}  // namespace isonnx::verification
