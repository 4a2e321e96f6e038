#pragma once

#include <isonnx/graph.hpp>
#include <unordered_map>

namespace isonnx {

/// Copies nodes and graphs, and remembers which copy stands for which value. Tensors are shared.
class Cloner {
 public:
  /// From now on, copies read `copy` where their originals read `original`. It may be null, for an omitted input.
  void map(const Value* original, Value* copy) { copies_[original] = copy; }

  /// What stands for `original`: itself, if it lies outside all that has been copied.
  Value* operator()(Value* original) const {
    const auto found = copies_.find(original);
    return found == copies_.end() ? original : found->second;
  }

  /// Copies an initializer into `target`.
  Value* clone(const Value& constant, Graph& target) {
    return describe(constant, target.add_initializer(constant.name, constant.initializer));
  }

  /// Copies a node, with its subgraphs, into `target`: in front of `before`, or else at the end.
  Node& clone(const Node& node, Graph& target, Node* before = nullptr) {
    Node& copy = target.add_node(node.op_type, before);
    copy.domain = node.domain;
    copy.overload = node.overload;
    copy.name = node.name;
    copy.origin = node.origin;
    copy.opset = node.opset;
    copy.id = node.id;
    copy.attributes = node.attributes;
    copy.annotations = node.annotations;
    for (Value* input : node.inputs()) copy.set_input(copy.inputs().size(), (*this)(input));
    for (const Subgraph& each : node.subgraphs()) clone(*each.graph, copy.add_subgraph(each.attribute, each.in_list));
    for (const Value* output : node.outputs()) {
      if (output) {
        describe(*output, copy.add_output(output->name));
      } else {
        copy.add_omitted_output();
      }
    }
    return copy;
  }

  /// Copies all of `graph` into the empty graph `target`.
  void clone(const Graph& graph, Graph& target) {
    target.name = graph.name;
    target.annotations = graph.annotations;
    for (const Value* input : graph.inputs())
      describe(*input, target.add_input(input->name))->initializer = input->initializer;
    for (const Value& constant : graph.initializers()) clone(constant, target);
    for (const Node& node : graph.nodes()) clone(node, target);
    for (Value* output : graph.outputs()) target.add_output((*this)(output));
  }

 private:
  Value* describe(const Value& original, Value* copy) {
    copy->declared = original.declared;
    copy->annotations = original.annotations;
    map(&original, copy);
    return copy;
  }

  std::unordered_map<const Value*, Value*> copies_;
};

/// Owns a graph, and copies it when it is copied.
class OwnedGraph {
 public:
  OwnedGraph() = default;
  OwnedGraph(const OwnedGraph& other) { Cloner().clone(*other, *graph_); }
  OwnedGraph(OwnedGraph&&) = default;
  OwnedGraph& operator=(OwnedGraph other) noexcept {
    graph_.swap(other.graph_);
    return *this;
  }
  ~OwnedGraph() = default;

  Graph& operator*() { return *graph_; }
  const Graph& operator*() const { return *graph_; }
  Graph* operator->() { return graph_.get(); }
  const Graph* operator->() const { return graph_.get(); }

 private:
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
};

}  // namespace isonnx
