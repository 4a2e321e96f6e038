#include "lib/analysis/analysis.hpp"

#include <algorithm>
#include <cctype>
#include <isonnx/detail/hash_tables.hpp>
#include <set>
#include <unordered_set>

#include "lib/analysis/edit_check.hpp"
#include "lib/analysis/range_search.hpp"
#include "lib/analysis/refinements.hpp"

namespace isonnx {
namespace {

using std::size_t;
using std::uint64_t;

// A higher rank counts as unknown, so that no chain of nodes makes the facts grow without bound.
constexpr size_t highest_rank = 64;
constexpr size_t largest_evaluated_bytes = size_t{1} << 16;
constexpr std::int64_t most_checks_per_node = 32;

bool same_dims(const std::optional<Dims>& a, const std::optional<Dims>& b) {
  if (!a || !b) return !a && !b;
  return std::ranges::equal(*a, *b,
                            [](const Dim& x, const Dim& y) { return x.is_unknown() ? y.is_unknown() : x == y; });
}

bool same_facts(const Facts& a, const Facts& b) {
  return a.type == b.type && a.is_sequence == b.is_sequence && a.is_optional == b.is_optional &&
         a.key_type == b.key_type && a.mapped_type == b.mapped_type && same_dims(a.shape, b.shape) &&
         same_dims(a.elements, b.elements) && a.constant == b.constant;
}

// The start of a symbol's name, for messages. It tells nothing about which sizes are equal.
std::string symbol_stem(const Value& value, size_t axis) {
  const auto& declared = value.declared.shape;
  if (!value.is_graph_input() || !declared || axis >= declared->size()) return {};
  const std::string& name = (*declared)[axis].name;
  const auto is_plain = [](unsigned char letter) { return std::isalpha(letter) || letter == '_'; };
  return name.size() <= 16 && std::ranges::all_of(name, is_plain) ? name : std::string();
}

class ShapeAnalysis : public Analysis {
 public:
  ShapeAnalysis(const Model& model, const OperatorRegistry& operators, ops::Checks checks)
      : model_(model), operators_(operators), checks_(checks) {
    for (const Function& function : model.functions) function_names_.emplace(function.name, function.domain);
    known_.reserve(model.graph->nodes().size() + model.graph->initializers().size());
    for (const Node& node : model.graph->nodes()) infer(node);
  }

  const std::optional<Error>& first_fault() const { return first_fault_; }

  const Facts& facts(const Value& value) override { return entry_of(value).facts; }
  Range range(const Value& value) override { return ops::infer_range(value, *this, operators_); }
  bool refresh(const Node& node) override { return infer(node); }

  bool is_random(const Node& node) override {
    std::unordered_set<const Function*> seen;
    std::vector<const Node*> pending = {&node};
    const auto enter = [&](const Graph& graph) {
      for (const Node& inner : graph.nodes()) pending.push_back(&inner);
    };
    while (!pending.empty()) {
      const Node& next = *pending.back();
      pending.pop_back();
      for (const Subgraph& subgraph : next.subgraphs()) enter(*subgraph.graph);
      if (const Function* function = model_.function_called_by(next)) {
        if (seen.insert(function).second) enter(*function->body);
      } else if (const OperatorDefinition* definition = operators_.find(next); !definition || definition->is_random) {
        return true;
      }
    }
    return false;
  }

  void check(const Edits& edits) override {
    ops::check_edits(edits, *this, operators_, [this](const Node& node) { return calls_a_function(node); });
  }

  void forget(const Value& value) override {
    known_.erase(&value);
    if (!value.producer()) return;
    for (const Subgraph& subgraph : value.producer()->subgraphs()) {
      for (const Value* input : subgraph.graph->inputs()) known_.erase(input);
      for (const Value& constant : subgraph.graph->initializers()) known_.erase(&constant);
    }
  }

 private:
  struct Entry {
    Facts facts;
    // By axis, the symbol for this value's own size. It never changes its meaning, so stale facts stay true.
    Dims symbols;
    uint64_t changed_at = 0;
    uint64_t inferred_at = 0;
    // Tells whether the producer has been given other inputs.
    uint64_t inputs_digest = 0;
  };

  bool calls_a_function(const Node& node) const {
    return !function_names_.empty() && function_names_.contains({node.op_type, node.domain});
  }

  Entry& entry_of(const Value& value) {
    if (const auto found = known_.find(&value); found != known_.end()) return found->second;
    if (const Tensor* contents = value.constant()) {
      record(value, Facts::of(*contents));
    } else if (value.producer()) {
      infer_with_producers(*value.producer());
    } else {
      record(value, value.graph().owner() ? Facts() : Facts::of(value.declared));
    }
    return known_[&value];
  }

  // New nodes may form a chain of any length, so this keeps a stack of its own.
  void infer_with_producers(const Node& last) {
    std::vector<std::pair<const Node*, size_t>> pending = {{&last, 0}};
    while (!pending.empty()) {
      const Node& node = *pending.back().first;
      if (const size_t index = pending.back().second++; index == node.inputs().size()) {
        infer(node);
        pending.pop_back();
      } else if (const Value* input = node.input(index); input && input->producer() && !known_.contains(input)) {
        known_.insert(input);
        pending.emplace_back(input->producer(), 0);
      }
    }
  }

  // Gives each unknown size a symbol, and returns whether the facts are new.
  bool record(const Value& value, Facts facts) {
    Entry& entry = known_[&value];
    if (facts.rank() > highest_rank) facts = {.type = facts.type, .is_sequence = facts.is_sequence};
    // The tensors of a sequence need not be alike, so no symbol can stand for their sizes.
    for (size_t axis = 0; facts.shape && !facts.is_sequence && axis < facts.shape->size(); ++axis) {
      // Symbolic sizes can add up to a negative number, in a graph that no run gets through.
      const Dim& size = (*facts.shape)[axis];
      if (!size.is_unknown() && !(size.is_number() && size.number() < 0)) continue;
      entry.symbols.resize(std::max(entry.symbols.size(), axis + 1));
      if (entry.symbols[axis].is_unknown())
        entry.symbols[axis] = Dim::symbol(join_text(symbol_stem(value, axis), '#', symbol_count_++));
      (*facts.shape)[axis] = entry.symbols[axis];
    }
    if (entry.changed_at != 0 && same_facts(entry.facts, facts)) return false;
    entry.facts = std::move(facts);
    entry.changed_at = ++clock_;
    return true;
  }

  bool infer(const Node& node) {
    std::vector<const Facts*> inputs;
    inputs.reserve(node.inputs().size());
    uint64_t newest_input = 0;
    uint64_t digest = node_id_for(node.op_type);
    for (const Value* input : node.inputs()) {
      const Entry* entry = input ? &entry_of(*input) : nullptr;
      inputs.push_back(entry ? &entry->facts : nullptr);
      if (entry) newest_input = std::max(newest_input, entry->changed_at);
      digest = digest * 0x9e3779b97f4a7c15 + (entry ? entry->changed_at : 0);
    }
    Entry* first = node.output() ? &known_[node.output()] : nullptr;
    // What a Reshape makes of symbolic sizes also depends on which have since been proved positive.
    const bool reads_more =
        !node.subgraphs().empty() || (node.is("Reshape") && inputs.size() > 1 && inputs[1] && inputs[1]->elements);
    if (first && !reads_more && first->inferred_at > newest_input && first->inputs_digest == digest) return false;

    std::vector<Facts> outputs(node.outputs().size());
    const bool is_understood = run_shape_function(node, inputs, outputs);
    bool changed = false;
    for (size_t i = 0; i < outputs.size(); ++i)
      if (node.output(i)) changed |= record(*node.output(i), std::move(outputs[i]));
    if (!first) return changed;
    first->inferred_at = ++clock_;
    first->inputs_digest = digest;
    if (is_understood && !node.graph().owner()) ops::learn_from_success(node, inputs, first->facts);
    return changed;
  }

  bool run_shape_function(const Node& node, ops::InputFacts inputs, std::span<Facts> outputs) {
    std::vector<const Graph*> inferred;
    const auto infer_attribute = [&](std::string_view attribute, std::span<const Facts> arguments) {
      const Graph* graph = node.subgraph(attribute);
      if (!graph) fail(ErrorCode::invalid_model, "attribute '", attribute, "' is missing");
      infer_subgraph(*graph, arguments);
      inferred.push_back(graph);
      std::vector<Facts> results;
      for (const Value* output : graph->outputs()) results.push_back(output ? facts(*output) : Facts());
      return results;
    };
    const InferContext::SubgraphInference subgraphs = infer_attribute;
    std::unique_ptr<Operator> op;
    bool is_understood = false;
    const bool skipped_control_flow = skips_control_flow_;
    try {
      if (operators_.find(node) && !calls_a_function(node)) {
        op = operators_.instantiate(node);
        InferContext context(inputs, outputs, &subgraphs);
        const bool is_skipped = skips_control_flow_ && !node.subgraphs().empty();
        if (!is_skipped) op->infer(context);
        is_understood = !is_skipped;
      }
    } catch (const Error& error) {
      const bool is_fault = error.code() == ErrorCode::invalid_model || error.code() == ErrorCode::invalid_input;
      const bool is_checked = !op || (checks_ == ops::Checks::shapes && !node.graph().owner());
      if (!first_fault_ && is_fault && is_checked) first_fault_ = error.within(to_string(node));
      std::ranges::fill(outputs, Facts());
      skips_control_flow_ |= !inferred.empty();
      inferred.clear();  // the bodies may hold a loop's first guess
    }
    for (const Subgraph& subgraph : node.subgraphs())
      if (std::ranges::find(inferred, subgraph.graph.get()) == inferred.end()) infer_subgraph(*subgraph.graph, {});
    skips_control_flow_ = skipped_control_flow;
    if (is_understood && !outputs.empty()) refine(node, inputs, outputs);
    return is_understood;
  }

  void refine(const Node& node, ops::InputFacts inputs, std::span<Facts> outputs) {
    if (ops::is_disputed(node, inputs)) {
      outputs[0] = {.type = outputs[0].type};
      return;
    }
    try {
      ops::apply_forced_sizes(node, inputs, outputs[0]);
      host_.allow_checks(most_checks_per_node);
      ops::follow_contents(node, inputs, outputs, host_, operators_);
    } catch (const Error&) {
      // A node that fails on its constants reports that when it runs, which it may never do.
      return;
    }
  }

  void infer_subgraph(const Graph& graph, std::span<const Facts> arguments) {
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      record(*graph.inputs()[i], i < arguments.size() ? arguments[i] : Facts());
    for (const Node& node : graph.nodes()) infer(node);
  }

  const Model& model_;
  const OperatorRegistry& operators_;
  ops::Checks checks_;
  // These take precedence over operators.
  std::set<std::pair<std::string, std::string>> function_names_;
  std::optional<Error> first_fault_;
  ops::StandaloneHost host_{largest_evaluated_bytes};
  detail::HashMap<const Value*, Entry> known_;
  // Set while a failed node's bodies are inferred again. Else each level of a failing nest would double the work.
  bool skips_control_flow_ = false;
  uint64_t clock_ = 0;
  size_t symbol_count_ = 0;
};

}  // namespace

std::unique_ptr<Analysis> make_analysis(const Model& model, const OperatorRegistry& operators) {
  return std::make_unique<ShapeAnalysis>(model, operators, ops::Checks::parameters);
}

std::unique_ptr<Analysis> ops::make_checked_analysis(const Model& model, const OperatorRegistry& operators,
                                                     Checks checks) {
  auto analysis = std::make_unique<ShapeAnalysis>(model, operators, checks);
  if (analysis->first_fault()) throw Error(*analysis->first_fault());
  return analysis;
}

}  // namespace isonnx
