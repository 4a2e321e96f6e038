#include "lib/verify/proof/numbering.hpp"

#include <algorithm>
#include <isonnx/interrupt.hpp>

#include "lib/ops/base/evaluate.hpp"
#include "lib/verify/proof/plain_form.hpp"
#include "passes/signature.hpp"

namespace isonnx::verification {
namespace {

using passes::Signature;

constexpr std::size_t most_folded_bytes = std::size_t{1} << 30;

// Nothing stands for an omitted value.
constexpr Number omitted = 0;

void add_layout(Signature& signature, const ValueType& type) {
  signature.add(type.kind);
  signature.add(type.type);
  signature.add(type.shape ? type.shape->size() + 1 : 0);
  for (const DeclaredDim& dim : type.shape.value_or(std::vector<DeclaredDim>()))
    signature.add(dim.is_fixed() ? dim.size.value_or(0) : -1);
  if (type.element) add_layout(signature, *type.element);
}

}  // namespace

// A node's depth is part of its number. So what one side computes only in a branch, or anew in each iteration, never
// matches what the other computes outside.
class Numbering::Walk {
 public:
  Walk(Numbering& table, Numbered& side, const Leniency& leniency) : table_(table), side_(side), leniency_(leniency) {}

  void visit(const Graph& graph, std::size_t depth) {
    for (std::size_t i = 0; const Value* input : graph.inputs()) {
      Signature signature;
      signature.add(std::string("input"));
      signature.add(depth);
      depth == 0 ? signature.add(input->name) : signature.add(i++);
      signature.add(depth == 0 ? 0 : side_.analysis->facts(*input).rank().value_or(SIZE_MAX));
      signature.add(depth == 0 ? DataType::undefined : side_.analysis->facts(*input).type);
      note(input, table_.number_of(std::move(signature.bytes)));
    }
    for (const Node& node : graph.nodes()) visit(node, depth);
    for (const Value* output : graph.outputs()) operand(output);
  }

 private:
  Number note(const Value* value, Number number) {
    side_.present.insert(number);
    return side_.values[value] = number;
  }

  Number operand(const Value* value) {
    if (!value) return omitted;
    const auto found = side_.values.find(value);
    return found != side_.values.end() ? found->second : note(value, table_.number_of(*value->constant()));
  }

  void visit(const Node& node, std::size_t depth) {
    check_interrupt();
    if (node.output() && node.output()->constant()) return;
    if (node.is("Identity")) return void(note(node.output(), operand(node.input(0))));
    for (const Subgraph& subgraph : node.subgraphs()) visit(*subgraph.graph, depth + 1);

    const PlainForm form = plain_form(node, *side_.analysis, table_.operators_, table_.rules_);
    std::vector<Number> operands;
    for (const Value* input : form.inputs) operands.push_back(operand(input));
    Signature operation = signature_of(node, form);
    Signature whole = operation;
    std::vector<Number> constants = operands;
    for (Number& each : constants) each = table_.constants_.contains(each) ? each : omitted;
    if (passes::commutes(node)) {
      std::ranges::sort(operands);
      std::ranges::sort(constants);
    }
    operation.add(constants);
    whole.add(depth);
    whole.add(operands);
    for (const Graph* graph : form.subgraphs) add_body(whole, *graph, !node.is("If"));

    const Number number = table_.number_of(std::move(whole.bytes));
    side_.nodes[&node] = number;
    side_.operations[&node] = table_.number_of(join_text("operation ", operation.bytes));
    side_.present.insert(number);
    number_outputs(node, number);
  }

  Signature signature_of(const Node& node, const PlainForm& form) {
    Signature signature;
    signature.add(node.op_type);
    signature.add(node.domain);
    signature.add(form.opset);
    signature.add(form.random_stream);
    signature.add(node.outputs().size());
    for (const Value* output : node.outputs()) signature.add(output != nullptr);
    signature.add(form.attributes.size());
    for (const Attribute& attribute : form.attributes) {
      signature.add(attribute.name);
      signature.add(attribute.content.index());
      if (const Tensor* tensor = std::get_if<Tensor>(&attribute.content)) {
        signature.add(table_.number_of(*tensor));
      } else {
        std::visit([&](const auto& content) { signature.add(content); }, attribute.content);
      }
    }
    return signature;
  }

  // A node that nothing reads still runs, and may fail. After no iterations, the declarations shape the results.
  void add_body(Signature& signature, const Graph& body, bool may_not_run) {
    std::vector<Number> unread;
    for (const Node& node : body.nodes())
      if (!node.is_used() && side_.nodes.contains(&node)) unread.push_back(side_.nodes[&node]);
    std::ranges::sort(unread);
    signature.add(unread);
    signature.add(body.inputs().size());
    signature.add(body.outputs().size());
    for (const Value* output : body.outputs()) {
      signature.add(operand(output));
      if (may_not_run) add_layout(signature, output->declared);
    }
  }

  void number_outputs(const Node& node, Number number) {
    const bool is_lenient = leniency_.nodes && leniency_.nodes->contains(&node);
    const std::vector<Datum> folded = is_lenient ? fold(node) : std::vector<Datum>();
    for (const Value* output : node.outputs()) {
      if (!output) continue;
      if (!folded.empty()) {
        note(output, table_.number_of(folded[output->index()].tensor()));
        continue;
      }
      const Number plain = table_.number_of(join_text("output ", output->index(), " of ", number));
      note(output, leniency_.renumber ? leniency_.renumber(*output, plain, side_) : plain);
    }
  }

  // The passes leave results that would bloat a file. Other optimizers may not.
  std::vector<Datum> fold(const Node& node) {
    const OperatorDefinition* definition = table_.operators_.find(node);
    if (!definition || definition->is_dynamic || definition->is_random || table_.folded_bytes_ >= most_folded_bytes)
      return {};
    std::vector<Datum> inputs;
    for (const Value* input : node.inputs()) {
      const auto constant = table_.constants_.find(operand(input));
      if (input && constant == table_.constants_.end()) return {};
      inputs.emplace_back(input ? constant->second : Tensor());
    }
    try {
      ops::StandaloneHost host(most_folded_bytes - table_.folded_bytes_);
      host.allow_checks(2000);
      std::vector<Datum> results = ops::evaluate(host, node, inputs, table_.operators_);
      for (const Datum& result : results) table_.folded_bytes_ += result.is_tensor() ? result.tensor().byte_size() : 0;
      table_.rules_.insert("fold_constants");
      return results;
    } catch (const Error&) {  // it stays a node
      return {};
    }
  }

  Numbering& table_;
  Numbered& side_;
  const Leniency& leniency_;
};

std::vector<Number> Numbered::outputs() const {
  std::vector<Number> numbers;
  for (const Value* output : model->graph->outputs()) numbers.push_back(values.at(output));
  return numbers;
}

Numbered Numbering::number(const Model& model, const Leniency& leniency) {
  Numbered side{.model = &model, .analysis = make_analysis(model, operators_)};
  Walk(*this, side, leniency).visit(*model.graph, 0);
  return side;
}

Number Numbering::number_of(std::string signature) {
  const auto [entry, is_new] = by_signature_.try_emplace(std::move(signature), next_);
  return is_new ? next_++ : entry->second;
}

// A sample finds candidates. Comparing every byte decides.
Number Numbering::number_of(const Tensor& constant) {
  std::string sample = to_string(constant);
  if (constant.type() != DataType::string)
    for (std::size_t i = 0; i < constant.byte_size(); i += 1 + constant.byte_size() / 251)
      sample += constant.data<char>()[i];
  for (auto [entry, end] = constants_by_sample_.equal_range(sample); entry != end; ++entry)
    if (constants_.at(entry->second) == constant) return entry->second;
  constants_by_sample_.emplace(std::move(sample), next_);
  constants_[next_] = constant;
  return next_++;
}

}  // namespace isonnx::verification
