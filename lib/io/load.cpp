#include <charconv>
#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/io.hpp>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "lib/io/arena_message.hpp"
#include "lib/io/attribute_proto.hpp"
#include "lib/io/descriptions.hpp"
#include "lib/io/file_kind.hpp"
#include "lib/io/node_order.hpp"

namespace isonnx {
namespace io {
namespace {

using proto::AttributeProto;
template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

std::string normal_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::vector<OpsetImport> take_opsets(Repeated<proto::OperatorSetIdProto>& imports) {
  std::vector<OpsetImport> opsets;
  for (const auto& each : imports) {
    if (each.version() < 0 || each.version() > std::numeric_limits<int>::max())
      fail(ErrorCode::invalid_model, "the opset version ", each.version(), " is out of range");
    opsets.push_back({normal_domain(each.domain()), static_cast<int>(each.version())});
  }
  imports.Clear();
  return opsets;
}

// The values of one graph by name. Its keys view the names of the values.
class Scope {
 public:
  explicit Scope(const Scope* outer) : outer_(outer), depth_(outer ? outer->depth_ + 1 : 0) {}

  std::size_t depth() const { return depth_; }

  void reserve(int count) { values_.reserve(static_cast<std::size_t>(count)); }

  void define(Value* value) {
    if (value->name.empty()) fail(ErrorCode::invalid_model, "an input or initializer has no name");
    if (!values_.try_emplace(value->name, value).second)
      fail(ErrorCode::invalid_model, "the value '", value->name, "' is defined twice");
  }

  Value* find_local(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : found->second;
  }

  Value* find(std::string_view name, std::string_view role) const {
    for (const Scope* scope = this; scope; scope = scope->outer_)
      if (Value* value = scope->find_local(name)) return value;
    fail(ErrorCode::invalid_model, role, " '", name, "' is not defined: no input, initializer or node gives it");
  }

 private:
  const Scope* outer_;
  std::size_t depth_;
  detail::HashMap<std::string_view, Value*> values_;
};

// The first description of a value counts.
void describe_value(proto::ValueInfoProto& info, Value& value) {
  if (value.declared.kind != ValueType::Kind::unknown) return;
  if (info.has_type()) value.declared = take_type(*info.mutable_type());
  info.clear_name();
  info.clear_type();
  const std::string passenger = std::move(value.annotations.opaque);
  value.annotations = take_annotations(info);
  value.annotations.opaque += passenger;
}

void describe_values(Repeated<proto::ValueInfoProto>& infos, const Scope& scope) {
  for (proto::ValueInfoProto& info : infos)
    if (Value* value = scope.find_local(info.name())) describe_value(info, *value);
  infos.Clear();
}

// Gives Constant one form. A reference to a function's attribute has to wait until the function is inlined.
void normalize_constant(Attribute& attribute) {
  if (std::holds_alternative<AttributeReference>(attribute.content)) return;
  const std::string& name = attribute.name;
  if (name == "value_int") {
    attribute.content = Tensor::scalar(attribute.as<std::int64_t>());
  } else if (name == "value_ints") {
    attribute.content = Tensor::of(attribute.as<Attribute::Ints>());
  } else if (name == "value_float") {
    attribute.content = Tensor::scalar(attribute.as<float>());
  } else if (name == "value_floats") {
    attribute.content = Tensor::of(attribute.as<Attribute::Floats>());
  } else if (name == "value_string") {
    attribute.content = Tensor::strings({attribute.as<std::string>()}, {});
  } else if (name == "value_strings") {
    const auto& texts = attribute.as<Attribute::Strings>();
    attribute.content = Tensor::strings(texts, {std::ssize(texts)});
  } else if (name != "sparse_value") {
    return;
  }
  attribute.name = "value";
}

void check_attribute_names(const proto::NodeProto& node) {
  if (node.attribute_size() < 2) return;
  std::vector<std::string_view> names;
  for (const AttributeProto& attribute : node.attribute()) names.emplace_back(attribute.name());
  std::ranges::sort(names);
  if (const auto twin = std::ranges::adjacent_find(names); twin != names.end())
    fail(ErrorCode::invalid_model, "attribute '", *twin, "' is given twice");
}

void assign_id(Node& node) {
  const auto first = std::ranges::find_if(node.outputs(), [](const Value* output) { return output != nullptr; });
  if (first != node.outputs().end()) node.id = node_id_for((*first)->name);
  std::erase_if(node.annotations.metadata, [&](const auto& entry) {
    const auto& [key, text] = entry;
    return key == node_id_key && std::from_chars(text.data(), text.data() + text.size(), node.id).ec == std::errc();
  });
}

// ONNX Runtime's tools add nodes of these domains without importing them, and it then takes their newest versions.
int implied_version(std::string_view domain) {
  return domain == "ai.onnx.ml" ? 5 : domain == "com.microsoft" || domain == "ai.onnx.contrib" ? 1 : 0;
}

// A graph that is kept as it is stored must not depend on the folder that it was loaded from.
void embed_external_data(proto::GraphProto& graph, TensorReader& tensors) {
  for (proto::TensorProto& each : *graph.mutable_initializer()) tensors.embed(each);
  for (proto::NodeProto& node : *graph.mutable_node()) {
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) tensors.embed(*attribute.mutable_t());
      if (attribute.has_g()) embed_external_data(*attribute.mutable_g(), tensors);
    }
  }
}

class ModelReader {
 public:
  ModelReader(TensorReader& tensors, const LoadOptions& options)
      : tensors_(tensors),
        limits_(options.limits),
        shares_transposes_(options.shares_transposes),
        given_(options.initializers) {}

  Model read(proto::ModelProto& proto) {
    model_.ir_version = proto.ir_version();
    model_.opsets = take_opsets(*proto.mutable_opset_import());
    if (model_.opsets.empty() && model_.ir_version > 0 && model_.ir_version < 3) model_.opsets = {{"", 1}};
    if (model_.opsets.empty())
      fail(ErrorCode::invalid_model, "the model imports no opset; the file may be truncated or incomplete");
    model_.producer_name = proto.producer_name();
    model_.producer_version = proto.producer_version();
    model_.domain = proto.domain();
    if (proto.has_model_version()) model_.model_version = proto.model_version();
    import_opsets(model_.opsets, model_versions_);
    for (const proto::FunctionProto& each : proto.functions()) function_domains_.insert(normal_domain(each.domain()));
    read_graph(*proto.mutable_graph(), *model_.graph, nullptr);
    for (proto::FunctionProto& each : *proto.mutable_functions()) {
      Function& function = model_.functions.emplace_back();
      naming([&] { return join_text("function '", function.name, "'"); }, [&] { read_function(each, function); });
    }
    for (proto::TrainingInfoProto& each : *proto.mutable_training_info()) {
      if (each.has_initialization()) embed_external_data(*each.mutable_initialization(), tensors_);
      if (each.has_algorithm()) embed_external_data(*each.mutable_algorithm(), tensors_);
    }
    proto.clear_ir_version();
    proto.clear_producer_name();
    proto.clear_producer_version();
    proto.clear_domain();
    proto.clear_model_version();
    proto.clear_graph();
    proto.clear_functions();
    model_.annotations = take_annotations(proto);
    return std::move(model_);
  }

 private:
  using Versions = std::unordered_map<std::string, int>;

  static void import_opsets(const std::vector<OpsetImport>& opsets, Versions& versions) {
    versions = {};
    for (const OpsetImport& each : opsets) versions[each.domain] = std::max(versions[each.domain], each.version);
  }

  // A domain whose version goes without saying is imported, so that the model is valid once it is saved.
  int version_of(const std::string& domain) {
    for (const Versions* versions : {&function_versions_, &model_versions_})
      if (const auto found = versions->find(domain); found != versions->end() && found->second > 0)
        return found->second;
    const bool is_local = !domain.empty() && function_domains_.contains(domain);
    const int version = std::max(implied_version(domain), is_local ? 1 : 0);
    if (version == 0)
      fail(ErrorCode::invalid_model, "the model imports no opset for the domain '", domain.empty() ? "ai.onnx" : domain,
           "'");
    model_.opsets.push_back({domain, version});
    return model_versions_[domain] = version;
  }

  void read_function(proto::FunctionProto& proto, Function& function) {
    function.name = proto.name();
    function.domain = normal_domain(proto.domain());
    function.overload = proto.overload();
    function.opsets = take_opsets(*proto.mutable_opset_import());
    import_opsets(function.opsets, function_versions_);
    function.attribute_names.assign(proto.attribute().begin(), proto.attribute().end());
    for (AttributeProto& each : *proto.mutable_attribute_proto())
      function.attribute_defaults.push_back(take_attribute(each, tensors_));
    Graph& body = *function.body;
    body.name = function.name;
    Scope scope(nullptr);
    for (const std::string& name : proto.input()) scope.define(body.add_input(name));
    read_nodes(*proto.mutable_node(), body, scope);
    for_each_node(body, [&](const Node& node) {
      if (std::exchange(function_versions_[node.domain], node.opset) == 0)
        function.opsets.push_back({node.domain, node.opset});
    });
    for (const std::string& name : proto.output()) body.add_output(scope.find(name, "output"));
    describe_values(*proto.mutable_value_info(), scope);
    proto.clear_name();
    proto.clear_domain();
    proto.clear_overload();
    proto.clear_attribute();
    proto.clear_attribute_proto();
    proto.clear_input();
    proto.clear_output();
    function.annotations = take_annotations(proto);
  }

  void read_graph(proto::GraphProto& proto, Graph& graph, const Scope* outer) {
    Scope scope(outer);
    if (scope.depth() > limits_.nesting)
      fail(ErrorCode::limit_exceeded, "subgraphs are nested too deep; the limit is ", limits_.nesting, " levels");
    graph.name = proto.name();
    scope.reserve(proto.input_size() + proto.initializer_size() + proto.node_size());
    read_inputs(proto, graph, scope);
    read_nodes(*proto.mutable_node(), graph, scope);
    for (const proto::ValueInfoProto& output : proto.output()) graph.add_output(scope.find(output.name(), "output"));
    describe_values(*proto.mutable_input(), scope);
    describe_values(*proto.mutable_output(), scope);
    describe_values(*proto.mutable_value_info(), scope);
    proto.clear_name();
    proto.clear_initializer();
    proto.clear_sparse_initializer();
    graph.annotations = take_annotations(proto);
  }

  void read_inputs(proto::GraphProto& proto, Graph& graph, Scope& scope) {
    std::unordered_set<std::string_view> constants;
    if (model_.ir_version < 4)
      for (const proto::TensorProto& tensor : proto.initializer()) constants.insert(tensor.name());
    for (const proto::ValueInfoProto& input : proto.input())
      if (!constants.contains(input.name())) scope.define(graph.add_input(input.name()));
    const auto read_initializer = [&](auto& stored, proto::TensorProto& about) {
      const std::string name = about.name();
      const Tensor* given = given_for(name, graph);
      Tensor tensor =
          naming([&] { return join_text("initializer '", name, "'"); },
                 [&] { return given ? fitting(*given, about.data_type(), stored.dims()) : tensors_.take(stored); });
      Value* value = scope.find_local(name);
      if (value && value->initializer) {
        if (value->initializer == tensor) return;
        fail(ErrorCode::invalid_model, "the initializer '", name, "' is defined twice, with different contents");
      }
      if (value) {
        value->initializer = std::move(tensor);
      } else {
        value = graph.add_initializer(name, std::move(tensor));
        scope.define(value);
      }
      given ? about.Clear() : about.clear_name();
      value->annotations.opaque = as_passenger<proto::ValueInfoProto>(about);
    };
    std::vector<Value*> tables;
    for (proto::TensorProto& each : *proto.mutable_initializer()) {
      if (!given_for(each.name(), graph) && share_transpose(each, tables, graph, scope)) continue;
      const std::string name = each.name();
      read_initializer(each, each);
      if (Value* value = scope.find_local(name); shares_transposes_ && tables.size() < 4 && is_large_table(*value))
        tables.push_back(value);
    }
    for (proto::SparseTensorProto& each : *proto.mutable_sparse_initializer())
      read_initializer(each, *each.mutable_values());
  }

  const Tensor* given_for(const std::string& name, const Graph& graph) const {
    const auto found = given_.find(name);
    return found != given_.end() && &graph == &*model_.graph ? &found->second : nullptr;
  }

  static Tensor fitting(const Tensor& given, int type, const google::protobuf::RepeatedField<std::int64_t>& dims) {
    if (static_cast<int>(given.type()) != type || !std::ranges::equal(given.shape(), dims))
      fail(ErrorCode::invalid_argument, "it is given as ", given,
           ", which is not the type and shape that the model has");
    return given;
  }

  static bool is_large_table(const Value& value) {
    const Tensor* table = value.constant();
    return table && table->rank() == 2 && (table->type() == DataType::float32 || is_half(table->type())) &&
           table->byte_size() >= std::size_t{4} << 20;
  }

  bool share_transpose(const proto::TensorProto& proto, const std::vector<Value*>& tables, Graph& graph, Scope& scope) {
    for (Value* table : tables) {
      if (scope.find_local(proto.name()) || !tensors_.holds_transpose(proto, table->initializer)) continue;
      Node& transpose = graph.add_node("Transpose");
      transpose.opset = version_of("");
      transpose.set_input(0, table);
      scope.define(transpose.add_output(proto.name()));
      return true;
    }
    return false;
  }

  void read_nodes(NodeProtos& nodes, Graph& graph, Scope& scope) {
    node_count_ += static_cast<std::size_t>(nodes.size());
    if (node_count_ > limits_.nodes)
      fail(ErrorCode::limit_exceeded, "the model has more nodes than the limit of ", limits_.nodes);
    for (const int index : sorted_order(nodes)) {
      proto::NodeProto& proto = nodes[index];
      Node& node = graph.add_node(proto.op_type());
      naming([&] { return describe(proto); }, [&] { read_node(proto, node, scope); });
      proto.clear_op_type();
      proto.clear_domain();
      proto.clear_overload();
      proto.clear_name();
      proto.clear_input();
      proto.clear_output();
      proto.clear_attribute();
      node.annotations = take_annotations(proto);
      assign_id(node);
    }
    nodes.Clear();
  }

  void read_node(proto::NodeProto& proto, Node& node, Scope& scope) {
    if (node.op_type.empty()) fail(ErrorCode::invalid_model, "its op_type is empty");
    node.name = proto.name();
    node.domain = normal_domain(proto.domain());
    node.overload = proto.overload();
    node.opset = version_of(node.domain);
    for (const std::string& name : proto.input())
      node.set_input(node.inputs().size(), name.empty() ? nullptr : scope.find(name, "input"));
    check_attribute_names(proto);
    for (AttributeProto& attribute : *proto.mutable_attribute()) {
      const std::string name = attribute.name();
      naming([&] { return join_text("attribute '", name, "'"); }, [&] { read_attribute(attribute, node, scope); });
    }
    if (node.is("Constant")) {
      const auto is_value = [](const Attribute& each) {
        return each.name.starts_with("value") || each.name == "sparse_value";
      };
      if (const auto count = std::ranges::count_if(node.attributes, is_value); count != 1)
        fail(ErrorCode::invalid_model, "expected one attribute with its value, got ", count);
      normalize_constant(*std::ranges::find_if(node.attributes, is_value));
    }
    for (const std::string& name : proto.output()) {
      if (name.empty()) {
        node.add_omitted_output();
      } else {
        scope.define(node.add_output(name));
      }
    }
  }

  void read_attribute(AttributeProto& proto, Node& node, const Scope& scope) {
    const auto type = proto.ref_attr_name().empty() ? type_of(proto) : AttributeProto::UNDEFINED;
    if (type == AttributeProto::GRAPHS && proto.graphs_size() > 0) {
      for (proto::GraphProto& each : *proto.mutable_graphs())
        read_graph(each, node.add_subgraph(proto.name(), true), &scope);
    } else if (type == AttributeProto::GRAPH) {
      Graph& graph = node.add_subgraph(proto.name());
      read_graph(*proto.mutable_g(), graph, &scope);
      proto.clear_name();
      proto.clear_type();
      proto.clear_g();
      graph.annotations.opaque += as_passenger<proto::GraphProto>(proto);
    } else {
      node.attributes.push_back(take_attribute(proto, tensors_));
    }
  }

  TensorReader& tensors_;
  const Limits& limits_;
  bool shares_transposes_;
  const std::map<std::string, Tensor>& given_;
  Model model_;
  Versions model_versions_;
  Versions function_versions_;
  std::set<std::string> function_domains_;
  std::size_t node_count_ = 0;
};

Model read_model(Source& source, ExternalFiles& files, const LoadOptions& options) {
  const Limits& limits = options.limits;
  ArenaMessage<proto::ModelProto> message;
  proto::ModelProto& proto = *message;
  parse_skeleton(source, Message::model, limits, proto);
  if (!proto.has_graph()) {
    const std::string_view kind = mistaken_kind(source, Wanted::model);
    fail(ErrorCode::invalid_model,
         kind.empty()
             ? "the file has no graph: it is truncated, or not an ONNX model (a tensor, or a TensorFlow graph?)"
             : kind);
  }
  TensorReader tensors(source, files, limits);
  Model model = ModelReader(tensors, options).read(proto);
  source.require_unchanged();
  return model;
}

}  // namespace
}  // namespace io

Model load(const std::filesystem::path& path, const LoadOptions& options) {
  return io::naming_file(path, [&] {
    io::Source source(path, options.read, options.limits);
    io::ExternalFiles files(options.external_data_folder, path, options.read);
    return io::read_model(source, files, options);
  });
}

Model load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return io::naming_file("the model in memory", [&] {
    io::Source source(bytes);
    io::ExternalFiles files(options.external_data_folder, {}, options.read);
    return io::read_model(source, files, options);
  });
}

}  // namespace isonnx
