#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <isonnx/attribute.hpp>
#include <isonnx/tensor.hpp>
#include <isonnx/value_type.hpp>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace isonnx {

class Graph;
class Node;
class OperatorRegistry;

/// One place where a value is read: input `index` of `node`.
struct Use {
  Node* node;
  std::size_t index;
};

/// An SSA value: a graph input, an initializer, or a node's output. Its identity is its address; `save` makes the
/// names unique.
class Value {
 public:
  Value(Graph& graph, std::string value_name, Node* producer = nullptr, std::size_t index = 0)
      : graph_(&graph), producer_(producer), index_(index), name(std::move(value_name)) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  /// The graph that defines it. Nodes of that graph's subgraphs may read it too.
  Graph& graph() const { return *graph_; }
  /// The node that computes it; null for inputs and initializers.
  Node* producer() const { return producer_; }
  /// Which of the producer's outputs it is.
  std::size_t index() const { return index_; }
  /// The producer if it is the standard operator `op_type`, else null.
  Node* produced_by(std::string_view op_type) const;

  /// Every read, in no set order: those in subgraphs too, and being a graph's output.
  std::span<const Use> uses() const { return uses_; }
  bool is_used() const { return !uses_.empty(); }
  bool has_one_use() const { return uses_.size() == 1; }
  bool is_graph_input() const { return is_input_; }
  bool is_graph_output() const { return output_uses_ > 0; }

  /// The contents of an initializer or of a Constant node; null for all else, an input with a default included.
  const Tensor* constant() const;

 private:
  friend class Graph;
  friend class Node;

  Graph* graph_;
  Node* producer_;
  std::size_t index_;
  std::vector<Use> uses_;
  std::size_t output_uses_ = 0;
  bool is_input_ = false;
  std::list<Value>::iterator position_;

 public:
  /// A constant's contents, or an input's default.
  Tensor initializer;
  std::string name;
  /// Binds for the inputs of the main graph. Elsewhere it is a hint, and often stale.
  ValueType declared;
  Annotations annotations;
};

/// A graph that a node holds as an attribute.
struct Subgraph {
  std::string attribute;
  std::unique_ptr<Graph> graph;
  /// Whether it is one of a list of graphs under that name.
  bool in_list = false;
};

/// One application of an operator. Omitted optional inputs and outputs are null.
class Node {
 public:
  Node(Graph& graph, std::string type) : graph_(&graph), op_type(std::move(type)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  Graph& graph() const { return *graph_; }
  /// Whether it is the standard operator `type`.
  bool is(std::string_view type) const { return op_type == type && domain.empty(); }
  /// Whether it is the stand-in that reads the graph's outputs.
  bool is_return() const { return is_return_; }
  /// Whether it has been taken out of its graph.
  bool is_erased() const { return is_erased_; }

  const std::vector<Value*>& inputs() const { return inputs_; }
  /// Null if omitted or past the end.
  Value* input(std::size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  /// Sets an input, adding omitted ones before it as needed.
  void set_input(std::size_t index, Value* value);
  /// Drops the inputs from `count` on.
  void truncate_inputs(std::size_t count) {
    for (; inputs_.size() > count; inputs_.pop_back(), use_positions_.pop_back())
      set_input(inputs_.size() - 1, nullptr);
  }

  const std::vector<Value*>& outputs() const { return outputs_; }
  /// Null if omitted or past the end.
  Value* output(std::size_t index = 0) const { return index < outputs_.size() ? outputs_[index] : nullptr; }
  /// Appends an output.
  Value* add_output(std::string value_name) {
    return outputs_.emplace_back(&values_.emplace_back(*graph_, std::move(value_name), this, outputs_.size()));
  }
  /// Appends a gap, for an optional output that is left out.
  void add_omitted_output() { outputs_.push_back(nullptr); }
  /// Whether any output is read.
  bool is_used() const {
    return std::any_of(outputs_.begin(), outputs_.end(), [](const Value* value) { return value && value->is_used(); });
  }

  /// Null if the node has no such attribute.
  const Attribute* attribute(std::string_view key) const {
    const Attribute* found = find_attribute(key);
    if (found) accept_attribute(key);
    return found;
  }
  /// For an operator's constructor: lets the node have this attribute or graph, though it is not asked for by name.
  void accept_attribute(std::string_view key) const { note_read(key, false); }
  /// The attribute's content. Throws if it is missing or no `T`.
  template <class T>
  const T& get(std::string_view key) const {
    if (const Attribute* found = attribute(key)) return found->as<T>();
    fail(ErrorCode::invalid_model, "attribute '", key, "' is missing");
  }
  /// The attribute's content, or `fallback` if it is missing. Throws if it is no `T`.
  template <class T>
  T get(std::string_view key, std::type_identity_t<T> fallback) const {
    const Attribute* found = find_attribute(key);
    if (!found) return fallback;
    const T& content = found->as<T>();
    if constexpr (std::same_as<T, std::int64_t> || std::same_as<T, std::string>) {
      note_read(key, content == fallback);
    } else if constexpr (std::same_as<T, float>) {
      note_read(key, std::bit_cast<std::uint32_t>(content) == std::bit_cast<std::uint32_t>(fallback));
    } else {
      note_read(key, false);
    }
    return content;
  }
  /// Adds an attribute, in place of any of the same name.
  void set_attribute(Attribute value) {
    remove_attribute(value.name);
    attributes.push_back(std::move(value));
  }
  /// Does nothing if the node has no such attribute.
  void remove_attribute(std::string_view key) {
    std::erase_if(attributes, [&](const Attribute& each) { return each.name == key; });
  }

  const std::vector<Subgraph>& subgraphs() const { return subgraphs_; }
  /// Null if the node has no such graph attribute.
  Graph* subgraph(std::string_view key) const {
    for (const Subgraph& each : subgraphs_) {
      if (each.attribute != key) continue;
      accept_attribute(key);
      return each.graph.get();
    }
    return nullptr;
  }
  /// Adds an empty graph as the attribute `key`, or with `in_list`, to the list of graphs of that name.
  Graph& add_subgraph(std::string key, bool in_list = false);

 private:
  friend class Graph;
  friend class OperatorRegistry;

  using ReadListener = void (*)(const Node&, std::string_view key, bool is_default);

  const Attribute* find_attribute(std::string_view key) const {
    for (const Attribute& each : attributes)
      if (each.name == key) return &each;
    return nullptr;
  }
  void note_read(std::string_view key, bool is_default) const {
    if (const ReadListener listener = read_listener_.load(std::memory_order_relaxed)) listener(*this, key, is_default);
  }

  // What every walk over a graph reads comes first, so that it takes few cache lines.
  std::vector<Subgraph> subgraphs_;
  bool is_return_ = false;
  bool is_erased_ = false;
  Graph* graph_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;

 public:
  std::string op_type;
  /// Empty for the standard operators, however the file spelled that.
  std::string domain;
  /// The version of `domain` that the node is written in.
  int opset = 0;
  Attributes attributes;
  std::string overload;
  std::string name;
  /// Inside a `Session`, for a part of an operator that is made of others: the model's node, as messages name it.
  std::string origin;
  /// Keys the draws of a random operator. It is given when the node is made or loaded, and passes keep it.
  std::uint64_t id = 0;
  Annotations annotations;

 private:
  std::vector<std::size_t> use_positions_;  // where each input lists this node among its uses
  std::list<Value> values_;
  std::list<Node>::iterator position_;
  // How the registry learns which attributes an operator reads. Threads that share the node all store the same.
  mutable std::atomic<ReadListener> read_listener_ = nullptr;
};

/// Nodes in an order where each value is defined before it is read. Every edit costs O(1), and addresses are stable.
class Graph {
 public:
  explicit Graph(Node* owner = nullptr) : owner_(owner), return_(*this, "") { return_.is_return_ = true; }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// The node that holds this graph; null at the top.
  Node* owner() const { return owner_; }

  const std::vector<Value*>& inputs() const { return inputs_; }
  /// Appends an input. To give it a default, set its `initializer`.
  Value* add_input(std::string value_name, ValueType type = {}) {
    Value& value = input_values_.emplace_back(*this, std::move(value_name));
    value.declared = std::move(type);
    value.is_input_ = true;
    return inputs_.emplace_back(&value);
  }

  /// The constants that are no nodes. An input's default is not among them.
  std::list<Value>& initializers() { return initializers_; }
  const std::list<Value>& initializers() const { return initializers_; }
  /// Appends a constant.
  Value* add_initializer(std::string value_name, Tensor contents) {
    Value& value = initializers_.emplace_back(*this, std::move(value_name));
    value.initializer = std::move(contents);
    value.position_ = std::prev(initializers_.end());
    return &value;
  }

  const std::vector<Value*>& outputs() const { return return_.inputs(); }
  /// Makes `value` the next output.
  void add_output(Value* value) { return_.set_input(outputs().size(), value); }
  /// The stand-in node whose inputs are the graph's outputs.
  Node& return_node() { return return_; }

  /// For iteration; add and erase nodes through the graph.
  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }

  /// Adds a node without inputs or outputs, in front of `before` or else at the end.
  Node& add_node(std::string op_type, Node* before = nullptr) {
    const auto position = nodes_.emplace(place_of(before), *this, std::move(op_type));
    position->position_ = position;
    return *position;
  }

  /// Whether `first` comes before `second`, both nodes of this graph. It takes a step for each node between them.
  bool precedes(const Node& first, const Node& second) const {
    if (first.is_return_ || second.is_return_) return !first.is_return_;
    for (auto a = first.position_, b = second.position_; ++a != nodes_.end();) {
      if (a == second.position_ || ++b == nodes_.end()) return true;
      if (b == first.position_) return false;
    }
    return false;
  }

  /// Moves one of this graph's nodes in front of `before`, or else to the end.
  void move_node(Node& node, Node* before) { nodes_.splice(place_of(before), nodes_, node.position_); }

  /// Takes out a node whose outputs nobody reads. Pointers to it stay valid until `purge`.
  void erase(Node& node) {
    if (node.is_used()) fail(ErrorCode::internal, "cannot erase a ", node.op_type, " node whose output is in use");
    detach(node);
    erased_nodes_.splice(erased_nodes_.end(), nodes_, node.position_);
  }

  /// Takes out an initializer that nobody reads. Pointers to it stay valid until `purge`.
  void erase(Value& constant) {
    if (constant.is_used() || constant.producer_ || constant.is_input_ || !constant.initializer)
      fail(ErrorCode::internal, "cannot erase '", constant.name, "': it is no unused initializer");
    constant.initializer = {};
    erased_values_.splice(erased_values_.end(), initializers_, constant.position_);
  }

  /// Frees what has been erased, in subgraphs too.
  void purge() {
    erased_nodes_.clear();
    erased_values_.clear();
    for (Node& node : nodes_)
      for (const Subgraph& subgraph : node.subgraphs()) subgraph.graph->purge();
  }

  std::string name;
  Annotations annotations;

 private:
  std::list<Node>::iterator place_of(Node* before) {
    return before && !before->is_return_ ? before->position_ : nodes_.end();
  }

  static void detach(Node& node) {
    node.is_erased_ = true;
    node.truncate_inputs(0);
    node.attributes.clear();
    for (const Subgraph& subgraph : node.subgraphs_) {
      for (Node& inner : subgraph.graph->nodes_) detach(inner);
      for (Value& constant : subgraph.graph->initializers_) constant.initializer = {};
      detach(subgraph.graph->return_);
    }
  }

  Node* owner_;
  std::list<Value> input_values_;
  std::vector<Value*> inputs_;
  std::list<Value> initializers_;
  std::list<Node> nodes_;
  Node return_;
  std::list<Node> erased_nodes_;
  std::list<Value> erased_values_;
};

inline Node* Value::produced_by(std::string_view op_type) const {
  return producer_ && producer_->is(op_type) ? producer_ : nullptr;
}

inline const Tensor* Value::constant() const {
  if (!producer_) return initializer && !is_input_ ? &initializer : nullptr;
  const Attribute* value = producer_->is("Constant") ? producer_->attribute("value") : nullptr;
  return value ? std::get_if<Tensor>(&value->content) : nullptr;
}

inline void Node::set_input(std::size_t index, Value* value) {
  if (index >= inputs_.size()) {
    inputs_.resize(index + 1);
    use_positions_.resize(index + 1);
  }
  if (Value* old = inputs_[index]) {
    const Use moved = old->uses_.back();
    old->uses_[use_positions_[index]] = moved;
    moved.node->use_positions_[moved.index] = use_positions_[index];
    old->uses_.pop_back();
    if (is_return_) --old->output_uses_;
  }
  inputs_[index] = value;
  if (value) {
    use_positions_[index] = value->uses_.size();
    value->uses_.push_back({this, index});
    if (is_return_) ++value->output_uses_;
  }
}

inline Graph& Node::add_subgraph(std::string key, bool in_list) {
  subgraphs_.push_back({std::move(key), std::make_unique<Graph>(this), in_list});
  return *subgraphs_.back().graph;
}

/// Calls `visit` on every node of `graph` in order, and on a node's subgraphs right after the node.
template <class AnyGraph, class Visit>
void for_each_node(AnyGraph& graph, const Visit& visit) {
  for (auto& node : graph.nodes()) {
    visit(node);
    for (const Subgraph& subgraph : node.subgraphs()) for_each_node<AnyGraph>(*subgraph.graph, visit);
  }
}

/// Names a node for a message, by its own name or else by its first output.
inline std::string to_string(const Node& node) {
  if (!node.origin.empty()) return join_text(node.origin, ": in its ", node.op_type);
  if (!node.name.empty()) return join_text(node.op_type, " node '", node.name, "'");
  for (const Value* output : node.outputs())
    if (output) return join_text(node.op_type, " node with output '", output->name, "'");
  return node.op_type + " node";
}

/// The `Node::id` of a node whose first output is called `name` (FNV-1a).
constexpr std::uint64_t node_id_for(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

}  // namespace isonnx
