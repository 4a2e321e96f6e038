#pragma once

#include <isonnx/model.hpp>
#include <memory>
#include <string>
#include <vector>

namespace isonnx {

/// Builds a model node by node. Inputs are named x0, x1, ... and outputs y0, y1, ... unless they are given names.
///
///     GraphBuilder g;
///     g.output(g.op("Relu", {g.input<float>({"batch", 3})}));
///     Model model = g.model();
class GraphBuilder {
 public:
  /// Starts an empty model that imports this version of the standard operator set.
  explicit GraphBuilder(int opset = 21) : shared_(std::make_shared<Shared>()), graph_(&*shared_->model.graph) {
    shared_->model.opsets = {{"", opset}};
    shared_->model.ir_version = opset < 23 ? 10 : opset < 28 ? std::min(opset - 12, 13) : 14;
    shared_->model.producer_name = "isonnx";
    graph_->name = "main";
  }

  /// Lets `op` and `node` name operators of another domain, as in "com.microsoft.Gelu".
  void import_domain(std::string domain, int version = 1) {
    shared_->model.opsets.push_back({std::move(domain), version});
  }

  /// Adds the next input, of any type.
  Value* input(ValueType type, std::string name = {}) {
    if (name.empty()) name = graph_->owner() ? fresh_name() : join_text("x", graph_->inputs().size());
    return graph_->add_input(std::move(name), std::move(type));
  }
  /// Adds a tensor input.
  Value* input(DataType type, std::vector<DeclaredDim> shape, std::string name = {}) {
    return input(ValueType::tensor(type, std::move(shape)), std::move(name));
  }
  /// Adds a tensor input whose elements are `T`s.
  template <class T>
  Value* input(std::initializer_list<DeclaredDim> shape, std::string name = {}) {
    return input(ValueType::tensor(data_type_of<T>, shape), std::move(name));
  }

  /// An initializer.
  Value* constant(Tensor contents, std::string name = {}) {
    return graph_->add_initializer(name.empty() ? fresh_name() : std::move(name), std::move(contents));
  }
  /// An int64 initializer of rank 1.
  Value* ints(const std::vector<std::int64_t>& values) { return constant(Tensor::of(values)); }
  /// A float32 initializer of rank 1.
  Value* floats(const std::vector<float>& values) { return constant(Tensor::of(values)); }
  /// An initializer of rank 0.
  template <class T>
  Value* scalar(T value) {
    return constant(Tensor::scalar(value));
  }

  /// Adds a node. A null input is an omitted one.
  Node& node(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes = {},
             std::size_t output_count = 1) {
    const std::size_t dot = op_type.rfind('.');
    Node& added = graph_->add_node(std::string(op_type.substr(dot + 1)));
    if (dot != std::string_view::npos) added.domain = op_type.substr(0, dot);
    added.opset = shared_->model.opset(added.domain);
    if (added.opset == 0) fail(ErrorCode::invalid_argument, "import the domain '", added.domain, "' first");
    added.attributes = std::move(attributes);
    for (Value* each : inputs) added.set_input(added.inputs().size(), each);
    for (std::size_t i = 0; i < output_count; ++i) added.add_output(fresh_name());
    if (output_count > 0) added.id = node_id_for(added.output()->name);
    return added;
  }

  /// Adds a node with one output, and returns that.
  Value* op(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes = {}) {
    return node(op_type, inputs, std::move(attributes)).output();
  }

  /// Gives `owner` a graph attribute, and returns its builder. It may read the values defined before `owner`.
  GraphBuilder subgraph(Node& owner, const std::string& attribute) {
    GraphBuilder inner = *this;
    inner.graph_ = &owner.add_subgraph(attribute);
    inner.graph_->name = attribute;
    return inner;
  }

  /// Makes `value` the next output. `annotate_shapes` declares its type.
  void output(Value* value, std::string name = {}) {
    const bool has_own_name = graph_->owner() || value->is_graph_input() || value->is_graph_output();
    if (name.empty() && !has_own_name) name = join_text("y", graph_->outputs().size());
    if (!name.empty()) value->name = std::move(name);
    graph_->add_output(value);
  }

  /// A copy of the model as built so far.
  Model model() const { return shared_->model; }

 private:
  struct Shared {
    Model model;
    std::size_t next_name = 0;
  };

  std::string fresh_name() { return join_text("v", shared_->next_name++); }

  std::shared_ptr<Shared> shared_;
  Graph* graph_;
};

}  // namespace isonnx
