#include "lib/io/model_writer.hpp"

#include <map>
#include <set>

#include "lib/io/arena_message.hpp"
#include "lib/io/attribute_proto.hpp"
#include "lib/io/descriptions.hpp"
#include "lib/io/names.hpp"

namespace isonnx::io {
namespace {

using proto::AttributeProto;
template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

void write_opsets(const std::vector<OpsetImport>& opsets, Repeated<proto::OperatorSetIdProto>& imports) {
  for (const OpsetImport& each : opsets) {
    proto::OperatorSetIdProto& import = *imports.Add();
    import.set_domain(each.domain);
    import.set_version(each.version);
  }
}

// Whether `Node::id` can matter. An operator of another domain may be a function or a custom random operator.
bool may_draw_random_numbers(const Node& node) {
  if (!node.domain.empty()) return node.domain != "com.microsoft" && node.domain != "ai.onnx.ml";
  if (node.is("Dropout")) return node.input(2) || node.opset < 7;
  if (node.op_type.starts_with("Random") || node.is("Multinomial") || node.is("Bernoulli")) return true;
  return std::ranges::any_of(node.subgraphs(), [](const Subgraph& each) {
    return std::ranges::any_of(each.graph->nodes(), may_draw_random_numbers);
  });
}

void write_id(const Node& node, proto::NodeProto& proto) {
  const auto first = std::ranges::find_if(proto.output(), [](const std::string& name) { return !name.empty(); });
  if (first == proto.output().end() || node.id == node_id_for(*first) || !may_draw_random_numbers(node)) return;
  proto::StringStringEntryProto& entry = *proto.add_metadata_props();
  entry.set_key(std::string(node_id_key));
  entry.set_value(std::to_string(node.id));
}

// Writes a main graph or a function, with its subgraphs.
class GraphWriter {
 public:
  GraphWriter(TensorWriter& tensors, std::int64_t ir_version) : tensors_(tensors), ir_version_(ir_version) {}

  void write(const Graph& graph, proto::GraphProto& proto) {
    names_.enter(graph);
    const std::map<const Value*, std::string> sparse_outputs = set_sparse_outputs_apart(graph);
    proto.set_name(graph.name.empty() ? "graph" : graph.name);
    for (const Value* input : graph.inputs()) {
      describe(*input, *proto.add_input());
      if (input->initializer) write_initializer(*input, proto);
    }
    for (const Value& constant : graph.initializers()) {
      write_initializer(constant, proto);
      if (ir_version_ < 4) {
        write_shape_of(constant.initializer, describe(constant, *proto.add_input()));
      } else {
        write_value_info(constant, *proto.mutable_value_info());
      }
    }
    write_nodes(graph, *proto.mutable_node(), *proto.mutable_value_info());
    std::set<const Value*> passed;
    for (const Value* output : outputs_of(graph)) {
      // Other engines refuse a subgraph that returns a value of an outer graph directly.
      proto::ValueInfoProto& info = describe(*output, *proto.add_output());
      if (&output->graph() != &graph) info.set_name(pass_through(*output, names_.add(names_[*output]), proto));
      if (const auto apart = sparse_outputs.find(output); apart != sparse_outputs.end()) {
        if (passed.insert(output).second) pass_through(*output, apart->second, proto);
        info.set_name(apart->second);
      }
    }
    names_.leave();
  }

  void write(const Function& function, proto::FunctionProto& proto) {
    const Graph& body = *function.body;
    names_.enter(body);
    write_annotations(function.annotations, proto);
    proto.set_name(function.name);
    proto.set_domain(function.domain);
    if (!function.overload.empty()) proto.set_overload(function.overload);
    write_opsets(function.opsets, *proto.mutable_opset_import());
    for (const std::string& name : function.attribute_names) proto.add_attribute(name);
    for (const Attribute& each : function.attribute_defaults)
      write_attribute(each, *proto.add_attribute_proto(), tensors_);
    for (const Value* input : body.inputs()) proto.add_input(name_of(input));
    for (const Value& constant : body.initializers()) write_as_node(constant, *proto.add_node());
    write_nodes(body, *proto.mutable_node(), *proto.mutable_value_info());
    for (const Value* output : outputs_of(body)) proto.add_output(name_of(output));
    for (const std::vector<Value*>* ports : {&body.inputs(), &body.outputs()})
      for (const Value* port : *ports)
        if (port->declared.kind != ValueType::Kind::unknown) describe(*port, *proto.add_value_info());
  }

 private:
  static const std::vector<Value*>& outputs_of(const Graph& graph) {
    if (std::ranges::count(graph.outputs(), nullptr) > 0)
      fail(ErrorCode::invalid_model, "an output of graph '", graph.name, "' is omitted");
    return graph.outputs();
  }

  std::string name_of(const Value* value) const { return value ? std::string(names_[*value]) : ""; }

  proto::ValueInfoProto& describe(const Value& value, proto::ValueInfoProto& info) const {
    write_annotations(value.annotations, info);
    info.set_name(name_of(&value));
    if (value.declared.kind != ValueType::Kind::unknown) write_type(value.declared, *info.mutable_type());
    return info;
  }

  static void write_shape_of(const Tensor& tensor, proto::ValueInfoProto& info) {
    info.clear_type();
    write_type(ValueType::tensor(tensor.type(), {tensor.shape().begin(), tensor.shape().end()}), *info.mutable_type());
  }

  void write_value_info(const Value& value, Repeated<proto::ValueInfoProto>& infos) const {
    const bool says_something = value.declared.kind != ValueType::Kind::unknown ||
                                !value.annotations.doc_string.empty() || !value.annotations.metadata.empty();
    if (says_something && !value.is_graph_output()) describe(value, *infos.Add());
  }

  void write_initializer(const Value& value, proto::GraphProto& graph) {
    const SparseForm* form = sparse_form(value.initializer);
    proto::SparseTensorProto* sparse = form ? graph.add_sparse_initializer() : nullptr;
    proto::TensorProto& proto = sparse ? *sparse->mutable_values() : *graph.add_initializer();
    proto::ValueInfoProto carrier;
    write_opaque(value.annotations.opaque, carrier);
    drop_off_passenger(carrier, proto);
    proto.set_name(name_of(&value));
    sparse ? tensors_.write(*form, *sparse) : tensors_.write(value.initializer, proto);
  }

  void write_as_node(const Value& constant, proto::NodeProto& node) {
    node.set_op_type("Constant");
    node.add_output(name_of(&constant));
    add_attribute({"value", constant.initializer}, true, node);
  }

  void add_attribute(const Attribute& attribute, bool is_of_constant, proto::NodeProto& node) {
    AttributeProto& proto = *node.add_attribute();
    write_attribute(attribute, proto, tensors_);
    if (is_of_constant && proto.has_sparse_tensor()) proto.set_name("sparse_value");
  }

  // ONNX Runtime would return such an output as a sparse tensor, so an Identity gets its name. Returns those names.
  std::map<const Value*, std::string> set_sparse_outputs_apart(const Graph& graph) {
    std::map<const Value*, std::string> apart;
    for (const Value* output : outputs_of(graph)) {
      const bool is_sparse = output->constant() && sparse_form(*output->constant()) && &output->graph() == &graph;
      if (is_sparse && output->declared.kind == ValueType::Kind::tensor && !apart.contains(output))
        apart[output] = names_.rename(*output);
    }
    return apart;
  }

  std::string pass_through(const Value& value, std::string_view name, proto::GraphProto& graph) {
    proto::NodeProto& identity = *graph.add_node();
    identity.set_op_type("Identity");
    identity.add_input(name_of(&value));
    identity.add_output(std::string(name));
    return identity.output(0);
  }

  void write_nodes(const Graph& graph, Repeated<proto::NodeProto>& nodes, Repeated<proto::ValueInfoProto>& infos) {
    NamePool node_names;
    std::vector<std::pair<const Node*, proto::NodeProto*>> clashing;
    for (const Node& node : graph.nodes()) {
      proto::NodeProto& proto = *nodes.Add();
      write_node(node, proto);
      if (!node.name.empty() && !node_names.claim(node.name)) clashing.emplace_back(&node, &proto);
      for (const Value* output : node.outputs())
        if (output) write_value_info(*output, infos);
    }
    for (const auto& [node, proto] : clashing) proto->set_name(std::string(node_names.claim_like(node->name)));
  }

  void write_node(const Node& node, proto::NodeProto& proto) {
    write_annotations(node.annotations, proto);
    proto.set_op_type(node.op_type);
    if (!node.name.empty()) proto.set_name(node.name);
    if (!node.domain.empty()) proto.set_domain(node.domain);
    if (!node.overload.empty()) proto.set_overload(node.overload);
    for (const Value* input : node.inputs()) proto.add_input(name_of(input));
    for (const Value* output : node.outputs()) proto.add_output(name_of(output));
    write_id(node, proto);
    for (const Attribute& attribute : node.attributes) add_attribute(attribute, node.is("Constant"), proto);
    AttributeProto* attribute = nullptr;
    for (const Subgraph& each : node.subgraphs()) {
      if (!attribute || attribute->name() != each.attribute) attribute = proto.add_attribute();
      proto::GraphProto& graph = each.in_list ? *attribute->add_graphs() : *attribute->mutable_g();
      write_annotations(each.graph->annotations, graph);
      drop_off_passenger(graph, *attribute);
      attribute->set_name(each.attribute);
      attribute->set_type(each.in_list ? AttributeProto::GRAPHS : AttributeProto::GRAPH);
      write(*each.graph, graph);
    }
  }

  TensorWriter& tensors_;
  std::int64_t ir_version_;
  ValueNames names_;
};

}  // namespace

EncodedModel::EncodedModel(const Model& model, const std::string& location) {
  TensorWriter tensors = location.empty() ? TensorWriter(file) : TensorWriter(file, data, location);
  // Before IR version 4, a default would be read back as a constant.
  const bool has_defaults =
      std::ranges::any_of(model.graph->inputs(), [](const Value* input) { return !!input->initializer; });
  ArenaMessage<proto::ModelProto> message;
  proto::ModelProto& proto = *message;
  write_annotations(model.annotations, proto);
  proto.set_ir_version(has_defaults ? std::max<std::int64_t>(model.ir_version, 4) : model.ir_version);
  write_opsets(model.opsets, *proto.mutable_opset_import());
  if (!model.producer_name.empty()) proto.set_producer_name(model.producer_name);
  if (!model.producer_version.empty()) proto.set_producer_version(model.producer_version);
  if (!model.domain.empty()) proto.set_domain(model.domain);
  if (model.model_version) proto.set_model_version(*model.model_version);
  write_annotations(model.graph->annotations, *proto.mutable_graph());
  GraphWriter(tensors, proto.ir_version()).write(*model.graph, *proto.mutable_graph());
  for (const Function& function : model.functions)
    GraphWriter(tensors, proto.ir_version()).write(function, *proto.add_functions());
  if (proto.ByteSizeLong() > std::numeric_limits<int>::max())
    fail(ErrorCode::limit_exceeded, "even without its weights, the model is over protobuf's limit of 2 GiB");
  file.append_skeleton(proto.SerializeAsString(), Message::model);
}

}  // namespace isonnx::io
