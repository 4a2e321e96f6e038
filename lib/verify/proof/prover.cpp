#include "lib/verify/proof/prover.hpp"

#include <algorithm>
#include <isonnx/optimize.hpp>

#include "lib/ops/control/body_outputs.hpp"
#include "lib/verify/listing.hpp"
#include "lib/verify/paired_ports.hpp"
#include "lib/verify/proof/failure.hpp"
#include "passes/catalog.hpp"
#include "passes/composites.hpp"
#include "passes/functions.hpp"

namespace isonnx::verification {
namespace {

// Whether every value that fits `narrow` fits `wide`.
bool admits_all_of(const ValueType& wide, const ValueType& narrow) {
  if (wide.kind == ValueType::Kind::unknown) return true;
  if (wide.kind != narrow.kind || (wide.type != DataType::undefined && wide.type != narrow.type)) return false;
  if (wide.element && !(narrow.element && admits_all_of(*wide.element, *narrow.element))) return false;
  const auto admits = [](const DeclaredDim& a, const DeclaredDim& b) { return !a.is_fixed() || a.size == b.size; };
  // A scalar input also takes one element of any rank, and makes a scalar of it.
  if (!wide.shape) return !narrow.shape || !narrow.shape->empty();
  return narrow.shape && std::ranges::equal(*wide.shape, *narrow.shape, admits);
}

bool freeze_defaults(Graph& graph, const Graph& other) {
  bool has_any = false;
  for (Value* input : graph.inputs()) {
    if (!input->initializer || port_named(other.inputs(), input->name)) continue;
    Value* constant = graph.add_initializer(input->name + " by default", input->initializer);
    has_any |= input->is_used();
    while (input->is_used()) input->uses().back().node->set_input(input->uses().back().index, constant);
  }
  return has_any;
}

bool runs_only_what(const Numbered& b, const Numbered& a) {
  return std::ranges::all_of(b.model->graph->nodes(), [&](const Node& node) {
    return node.is_used() || !b.nodes.contains(&node) || a.present.contains(b.nodes.at(&node));
  });
}

bool has_counterpart(const Node& node, const Numbered& own, const Numbered& other) {
  const auto is_present = [&](const Value* output) { return !output || other.present.contains(own.values.at(output)); };
  return !own.nodes.contains(&node) || std::ranges::all_of(node.outputs(), is_present);
}

// Behind the first difference nothing matches. There a node counts only if the other side lacks its very operation.
std::vector<Node*> departures(Graph& graph, const Numbered& own, const Numbered& other, NodeSet& open) {
  std::unordered_map<Number, std::ptrdiff_t> spare;
  for (const auto& [node, operation] : other.operations) ++spare[operation];
  for (const auto& [node, operation] : own.operations) --spare[operation];
  const auto is_settled = [&](const Value* input) { return !input || !open.contains(input->producer()); };
  std::vector<Node*> found;
  const auto visit = [&](const auto& self, Graph& each) -> void {
    for (Node& node : each.nodes()) {
      const std::size_t before = found.size();
      for (const Subgraph& subgraph : node.subgraphs()) self(self, *subgraph.graph);
      if (node.is("Identity") && !is_settled(node.input(0))) open.insert(&node);
      if (has_counterpart(node, own, other)) continue;
      open.insert(&node);
      bool is_first = found.size() == before && std::ranges::all_of(node.inputs(), is_settled);
      for (const Subgraph& subgraph : node.subgraphs())
        is_first &= std::ranges::all_of(subgraph.graph->outputs(), is_settled);
      if (is_first || spare[own.operations.at(&node)] < 0) found.push_back(&node);
    }
  };
  visit(visit, graph);
  return found;
}

}  // namespace

// The passes on A keep its bits wherever it succeeds, so B as it is written is the safest thing to match.
Prover::Prover(const Model& a, const Model& b, const VerifyOptions& options)
    : options_(options),
      operators_(options.session.operators ? *options.session.operators : builtin_operators()),
      left_{.models = {a, b}},
      claim_numbering_(operators_) {
  if (options.progress) options.progress("matching the models");
  try {
    for (Model& model : left_.models) {
      validate(model, options.session.limits, operators_);
      if (!model.functions.empty()) rules_.insert("inline_functions");
      passes::inline_functions(model, options.session.limits);
      ops::complete_body_outputs(model, operators_);
    }
    align_inputs();
    if (options.session.level == Level::relaxed) doubts_.emplace_back("level relaxed may round each model its own way");
    if (match(left_.models[0], left_.models[1])) return;
    const std::set<std::string> before = rules_;
    Model normal = left_.models[0];
    normalize(normal, passes::default_pipeline(), {});
    if (match(normal, left_.models[1])) return;
    rules_ = before;
    normalize_both();
  } catch (const Error&) {  // the search reports a model that cannot run
    has_remainder_ = false;
  }
}

// Since A succeeds, the inputs are as it declares them.
void Prover::align_inputs() {
  Graph& a = *left_.models[0].graph;
  Graph& b = *left_.models[1].graph;
  if (freeze_defaults(a, b)) rules_.insert("an input that B lacks keeps its default");
  freeze_defaults(b, a);
  for (Value* input : b.inputs()) {
    const Value* other = port_named(a.inputs(), input->name);
    if (!other) continue;
    if (!admits_all_of(input->declared, other->declared))
      doubts_.push_back(join_text("input '", input->name, "' is ", input->declared, ", not ", other->declared));
    if (other->initializer && !(input->initializer && input->initializer == other->initializer))
      doubts_.push_back(join_text("input '", input->name, "' has another default"));
    if (doubts_.empty()) input->declared = other->declared;
    if (!other->initializer) input->initializer = {};
  }
}

bool Prover::match(const Model& a, const Model& b) {
  Numbering numbering(operators_);
  const Numbered side_a = numbering.number(a);
  const Numbered side_b = numbering.number(b);
  is_proved_ = doubts_.empty() && side_a.outputs() == side_b.outputs() && runs_only_what(side_b, side_a);
  if (is_proved_) rules_.insert(numbering.rules().begin(), numbering.rules().end());
  return is_proved_;
}

void Prover::normalize(Model& model, std::vector<Pass> passes, RewriteOptions rewriting) {
  rewriting.limits = options_.session.limits;
  rewriting.operators = &operators_;
  for (const Report::Entry& entry : run_passes(model, std::move(passes), rewriting).applied) rules_.insert(entry.pass);
  annotate_shapes(model, operators_);
  ops::complete_body_outputs(model, operators_);
}

void Prover::normalize_both() {
  auto& [a, b] = left_.models;
  for (Model& model : left_.models) passes::expand_composites(model, operators_, {.limits = options_.session.limits});
  NodeSet vouched;
  {
    Numbering numbering(operators_);
    const Numbered side_a = numbering.number(a);
    for (const auto& [node, number] : numbering.number(b).nodes)
      if (!node->graph().owner() && side_a.present.contains(number)) vouched.insert(node);
  }
  const auto doubt_in = [&](std::string_view pass, const Node& node, const Rewriter& rewriter) {
    const bool is_safe = vouched.contains(&node) || keeps_failures(pass, node);
    return is_safe ? Failure::impossible : failure_of(node, rewriter, operators_);
  };
  const auto note = [&](Failure failure, const std::string& node) {
    if (failure == Failure::only_if_empty && !options_.tries_empty_axes) {
      excepts_empty_tensors_ = true;
    } else if (const std::string doubt = node + " may fail";
               failure != Failure::impossible && (doubts_.empty() || doubts_.back() != doubt)) {
      doubts_.push_back(doubt);
    }
  };
  std::vector<Pass> watched = passes::default_pipeline();
  for (Pass& pass : watched) {
    if (!pass.rewrite || pass.roots.empty()) continue;
    pass.rewrite = [&, name = pass.name, rewrite = pass.rewrite](Node& root, Rewriter& rewriter) {
      const Failure failure = doubt_in(name, root, rewriter);
      const std::string text = failure == Failure::impossible ? "" : node_text(root);
      Outcome outcome = rewrite(root, rewriter);
      if (outcome.kind == Outcome::Kind::applied) note(failure, text);
      return outcome;
    };
  }
  normalize(a, passes::default_pipeline(), {});
  normalize(b, std::move(watched), {.on_erase = [&](std::string_view pass, const Node& node, const Rewriter& rewriter) {
              note(doubt_in(pass, node, rewriter), node_text(node));
            }});
  if (match(a, b)) return;
  Numbering numbering(operators_);
  const Numbered side_a = numbering.number(a);
  find_unmatched(side_a, numbering.number(b));
  has_remainder_ = true;
}

void Prover::find_unmatched(const Numbered& a, const Numbered& b) {
  NodeSet open;
  left_.unmatched = {departures(*left_.models[0].graph, a, b, open), departures(*left_.models[1].graph, b, a, open)};
  if (open_.empty()) open_ = std::move(open);
}

// A claim that fails gives a probe which keeps those chains apart in the next attempt.
void Prover::settle_chains(Clock::time_point deadline) {
  constexpr int most_attempts = 8;
  for (int attempt = 0; remainder() && attempt < most_attempts; ++attempt) {
    Chains chains(open_, witnesses_, operators_);
    const Leniency leniency = {&open_, [&](const Value& output, Number plain, const Numbered& side) {
                                 return chains.renumber(output, plain, side);
                               }};
    Numbering numbering(operators_);
    const Numbered a = numbering.number(left_.models[0], leniency);
    const Numbered b = numbering.number(left_.models[1], leniency);
    const std::vector<Claim> claims = chains.claims();
    if (claims.empty()) find_unmatched(a, b);
    if (!doubts_.empty() || a.outputs() != b.outputs() || !runs_only_what(b, a)) return;
    const std::size_t known = witnesses_.size();
    is_proved_ = settle(claims, deadline);
    if (is_proved_) rules_.insert(numbering.rules().begin(), numbering.rules().end());
    if (witnesses_.size() == known) return;
  }
}

bool Prover::settle(const std::vector<Claim>& claims, Clock::time_point deadline) {
  for (const Claim& claim : claims) {
    const Number type = static_cast<Number>(claim.type) << 48;
    const std::pair key = {type + claim_numbering_.number(claim.a).outputs()[0],
                           claim_numbering_.number(claim.b).outputs()[0]};
    if (settled_.contains(key)) continue;
    Exhaustion result;
    try {
      result = try_every_element(claim.a, claim.b, claim.type, options_, deadline);
    } catch (const Error&) {  // a chain fails on some element
      return false;
    }
    if (result.witness) {
      witnesses_.push_back(result.witness);
      left_.witnesses.emplace_back(claim.base, element_value(result.witness, 0));
    }
    if (!result.holds) return false;
    settled_.insert(key);
    rules_.insert(join_text("elementwise chains agree on every ", claim.type));
  }
  return true;
}

void Prover::report(Verdict& verdict) const {
  verdict.proved = is_proved_;
  if (is_proved_) {
    verdict.excepts_empty_tensors = excepts_empty_tensors_;
    verdict.rules = {"equal nodes on equal operands"};
    verdict.rules.insert(verdict.rules.end(), rules_.begin(), rules_.end());
    return;
  }
  if (!has_remainder_) return;
  for (const Node* node : left_.unmatched[0]) verdict.unmatched_a.push_back(node_text(*node));
  for (const Node* node : left_.unmatched[1]) verdict.unmatched_b.push_back(node_text(*node));
  verdict.unmatched_b.insert(verdict.unmatched_b.end(), doubts_.begin(), doubts_.end());
  if (verdict.unmatched_a.empty() && verdict.unmatched_b.empty())
    verdict.unmatched_b.emplace_back("its outputs are other values");
}

}  // namespace isonnx::verification
