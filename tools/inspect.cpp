#include <isonnx/batch_dependence.hpp>
#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>

#include "tools/census.hpp"
#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

std::string_view domain_name(const OpsetImport& opset) {
  return opset.domain.empty() ? "ai.onnx" : std::string_view(opset.domain);
}

// The products of dequantized bytes and dequantized constant bytes.
int count_integer_products(const Model& model) {
  int count = 0;
  for_each_node(*model.graph, [&](const Node& node) {
    if (!node.is("Conv") && !node.is("Gemm") && !node.is("MatMul")) return;
    const auto dequantizer = [&](std::size_t i) {
      return node.input(i) ? node.input(i)->produced_by("DequantizeLinear") : nullptr;
    };
    const Value* weights = dequantizer(0) && dequantizer(1) ? dequantizer(1)->input(0) : nullptr;
    if (weights && weights->constant() && is_integer(weights->constant()->type()) &&
        bit_width(weights->constant()->type()) == 8)
      ++count;
  });
  return count;
}

// What there is to say about a model, besides its parts.
struct Findings {
  Findings(const Model& model, const Limits& limits) {
    try {
      unsupported = unsupported_operators(model);
      validate(model, limits);
      batch_dependent = batch_dependent_nodes(model, limits);
    } catch (const Error& error) {
      fault = error.what();
    }
    for (const BatchDependence& node : batch_dependent)
      notes.push_back(join_text(node.place, " ", node.reason, ", so a sample's outputs depend on its batch"));
    if (const int count = count_integer_products(model); count > 0)
      notes.push_back(join_text("quantized products (", count,
                                ") run in float32, as the graph says; --level relaxed runs them in integers"));
  }

  std::vector<std::string> unsupported;
  std::string fault;
  std::vector<BatchDependence> batch_dependent;
  std::vector<std::string> notes;
};

Json ports_json(const std::vector<Value*>& ports) {
  JsonArray list;
  for (const Value* port : ports) {
    const ValueType& type = port->declared;
    Json shape;
    if (type.shape) {
      JsonArray dims;
      for (const DeclaredDim& dim : *type.shape)
        dims.push_back(dim.is_fixed() ? Json(dim.size.value_or(0)) : dim.name.empty() ? Json() : Json(dim.name));
      shape = dims;
    }
    list.emplace_back(
        JsonObject{{"name", port->name},
                   {"type", type.kind == ValueType::Kind::tensor ? join_text(type.type) : to_string(type)},
                   {"shape", shape},
                   {"has_default", port->is_graph_input() && port->initializer}});
  }
  return list;
}

Json batch_dependent_json(const std::vector<BatchDependence>& nodes) {
  JsonArray list;
  for (const BatchDependence& node : nodes)
    list.emplace_back(JsonObject{{"name", node.name},
                                 {"op_type", node.op_type},
                                 {"domain", node.domain},
                                 {"place", node.place},
                                 {"reason", node.reason}});
  return list;
}

void print_json(const Model& model, const Census& census, const Findings& findings) {
  JsonObject opsets;
  for (const OpsetImport& opset : model.opsets) opsets.push_back({std::string(domain_name(opset)), opset.version});
  JsonObject metadata;
  for (const auto& [key, value] : model.annotations.metadata) metadata.push_back({key, value});
  JsonObject object = {{"ir_version", model.ir_version},
                       {"producer_name", model.producer_name},
                       {"producer_version", model.producer_version},
                       {"opsets", opsets},
                       {"metadata", metadata},
                       {"inputs", ports_json(model.graph->inputs())},
                       {"outputs", ports_json(model.graph->outputs())},
                       {"functions", model.functions.size()},
                       {"unsupported", JsonArray(findings.unsupported.begin(), findings.unsupported.end())},
                       {"fault", findings.fault.empty() ? Json() : Json(findings.fault)},
                       {"batch_dependent", batch_dependent_json(findings.batch_dependent)},
                       {"notes", JsonArray(findings.notes.begin(), findings.notes.end())}};
  for (auto& member : census.json()) object.push_back(std::move(member));
  print(json_text(object));
}

void print_text(const Model& model, const Census& census, const Findings& findings) {
  Table table("lll");
  table.row("format", join_text("IR version ", model.ir_version));
  if (!model.producer_name.empty()) table.row("producer", model.producer_name, model.producer_version);
  for (const OpsetImport& opset : model.opsets) table.row("opset", domain_name(opset), opset.version);
  for (const Value* input : model.graph->inputs())
    table.row("input", input->name, join_text(input->declared, input->initializer ? ", with a default" : ""));
  for (const Value* output : model.graph->outputs()) table.row("output", output->name, output->declared);
  constexpr std::size_t longest = 40;
  for (const auto& [key, value] : model.annotations.metadata)
    table.row("metadata", key, value.size() > longest ? join_text("(", size_text(value.size()), " of text)") : value);
  table.print();
  print();
  print(census.nodes, " nodes, ", model.functions.size(), " functions, ", census.initializers, " initializers, ",
        size_text(census.tensor_bytes), " of tensor data");
  table = Table("rl");
  for (const auto& [name, count] : census.operators) table.row(join_text("  ", count), name);
  table.print();
  print();
  for (const std::string& name : findings.unsupported) print("unsupported: ", name);
  if (findings.unsupported.empty() && findings.fault.empty()) print("every operator is supported");
  for (const std::string& note : findings.notes) print("note: ", note);
}

class Inspect {
 public:
  Options options() { return Options{{"MODEL", &model_, "", "An ONNX file", true}} + common_.options(); }

  Status operator()() const {
    const Model model = Files().model(model_, common_.limits());
    const Census census(model);
    const Findings findings(model, common_.limits());
    (common_.json ? print_json : print_text)(model, census, findings);
    if (findings.fault.empty()) return success;
    print_notice(join_text(model_, ": ", findings.fault));
    return bad_input;
  }

 private:
  std::string model_;
  CommonFlags common_;
};

}  // namespace

Command inspect_command() { return command_of<Inspect>("inspect", "Describe a model, and say what is unsupported"); }

}  // namespace isonnx::tool
