#include <algorithm>
#include <unordered_set>

#include "lib/verify/counterparts.hpp"
#include "lib/verify/diagnosis.hpp"
#include "lib/verify/listing.hpp"

namespace isonnx::verification {
namespace {

using ValueSet = std::unordered_set<const Value*>;

// The nodes of one side that lead to a value, and where they start.
struct Region {
  Nodes nodes;
  Values sources;
};

// Cuts both graphs down to what lies between a pair of values and the nearest values that the sides have in common.
class Cutter {
 public:
  Cutter(const Trace& a, const Trace& b, const Counterparts& counterparts, ValuePair pair)
      : a_(a), b_(b), counterparts_(counterparts), pair_(pair) {}

  // A value that only one side comes to is no place to cut, so that side goes on upstream, the latest value first.
  void find_common_values() {
    const auto reached = [this](const Trace& side, const Value* root) {
      ValueSet originals;
      for (const Value* value : side.cone(root, [this](const Value* each) { return is_common(each); }))
        originals.insert(counterparts_.original_of(value));
      return originals;
    };
    ValueSet in_b = reached(b_, pair_.b);
    ValueSet in_a = reached(a_, pair_.a);
    for (const Value* original : in_a)
      if (original && in_b.contains(original)) common_.insert(original);
    while (true) {
      in_a = reached(a_, pair_.a);
      in_b = reached(b_, pair_.b);
      const Value* latest = nullptr;
      for (const Value* original : common_)
        if (in_a.contains(original) != in_b.contains(original) &&
            (!latest || a_.position(original) > a_.position(latest)))
          latest = original;
      if (!latest) return;
      common_.erase(latest);
    }
  }

  Divergence divergence(const std::optional<Tolerance>& tolerance) const {
    Divergence found{.value_a = pair_.a->name, .value_b = pair_.b->name};
    for (const Node* node : region(a_, pair_.a).nodes) found.nodes_a.push_back(node_text(*node));
    for (const Node* node : region(b_, pair_.b).nodes) found.nodes_b.push_back(node_text(*node));
    found.difference = compare(b_[pair_.b], a_[pair_.a], tolerance).value_or(Difference());
    return found;
  }

  Repro repro() const {
    Repro made;
    UniqueNames unique;
    const std::string result = unique(pair_.a->name);
    std::unordered_map<const Value*, std::string> names;
    const auto aliases_for = [&](const Trace& side, const Region& part) {
      std::vector<Alias> aliases;
      for (const Value* source : part.sources) {
        if (side.is_fixed(source) && !is_common(source)) continue;
        const auto [name, is_new] = names.try_emplace(is_common(source) ? counterparts_.original_of(source) : source);
        if (is_new) made.inputs.push_back({name->second = unique(source->name), side[source]});
        aliases.push_back({name->second, source});
      }
      return aliases;
    };
    const Region part_a = region(a_, pair_.a);
    const Region part_b = region(b_, pair_.b);
    const std::vector<Alias> aliases_a = aliases_for(a_, part_a);
    const std::vector<Alias> aliases_b = aliases_for(b_, part_b);
    made.a = a_.excerpt(part_a.nodes, aliases_a, made.inputs, {{result, pair_.a}});
    made.b = b_.excerpt(part_b.nodes, aliases_b, made.inputs, {{result, pair_.b}});
    return made;
  }

 private:
  bool is_common(const Value* value) const { return common_.contains(counterparts_.original_of(value)); }

  // What has no common value behind it has no counterpart to be compared with, and is taken as it is.
  Region region(const Trace& side, const Value* root) const {
    ValueSet follows_common;
    for (const Value* value : side.cone(root, [this](const Value* each) { return is_common(each); })) {
      const auto is_marked = [&](const Value* read) { return follows_common.contains(read); };
      if (is_common(value) || (side.source(value) && std::ranges::any_of(side.reads(*value->producer()), is_marked)))
        follows_common.insert(value);
    }
    const auto is_source = [&](const Value* value) {
      return is_common(value) || !side.source(value) || (value != root && !follows_common.contains(value));
    };
    Region part;
    for (const Value* value : side.cone(root, is_source)) {
      if (is_source(value)) {
        part.sources.push_back(value);
      } else if (part.nodes.empty() || part.nodes.back() != value->producer()) {
        part.nodes.push_back(value->producer());
      }
    }
    return part;
  }

  const Trace& a_;
  const Trace& b_;
  const Counterparts& counterparts_;
  ValuePair pair_;
  // By their originals.
  ValueSet common_;
};

bool shows_a_difference(Repro& repro, const Backend& backend, const std::optional<Tolerance>& tolerance) {
  repro.expected = backend(repro.a)(repro.inputs);
  return compare(backend(repro.b)(repro.inputs).datum(0), repro.expected.datum(0), tolerance).has_value();
}

// Within a tolerance, an error can grow from values that still agree. Then it takes all the nodes before the pair.
Repro uncut_repro(const Trace& a, const Trace& b, const ValuePair& pair, const Inputs& inputs) {
  UniqueNames unique;
  for (const NamedDatum& input : inputs) unique(input.name);
  const std::string result = unique(pair.a->name);
  const auto part = [&](const Trace& side, const Value* root) {
    Nodes nodes;
    std::vector<Alias> aliases;
    for (const Value* value : side.cone(root, [](const Value*) { return false; })) {
      if (!side.source(value)) aliases.push_back({value->name, value});
      if (side.source(value) && (nodes.empty() || nodes.back() != value->producer()))
        nodes.push_back(value->producer());
    }
    return side.excerpt(nodes, aliases, inputs, {{result, root}});
  };
  return {part(a, pair.a), part(b, pair.b), inputs};
}

}  // namespace

void diagnose_models(const Model& a, const Model& b, const Backend& backend, const Trial& trial,
                     const std::optional<Tolerance>& tolerance, Counterexample& found) {
  found.repro = Repro{a, b, trial.inputs, trial.expected};
  if (found.output.empty()) return;
  try {
    const Trace trace_a(a, trial.inputs, backend);
    const Trace trace_b(b, trial.inputs, backend);
    const Counterparts counterparts(trace_a, trace_b, backend, tolerance);
    // Of the causes behind all outputs that differ, the first.
    std::optional<ValuePair> first;
    for (std::size_t i = 0; i < a.graph->outputs().size(); ++i) {
      const ValuePair outputs = {a.graph->outputs()[i], b.graph->outputs()[i]};
      if (!compare(trace_b[outputs.b], trace_a[outputs.a], tolerance)) continue;
      const ValuePair cause = counterparts.first_to_differ(outputs);
      if (!first || trace_a.position(cause.a) < trace_a.position(first->a)) first = cause;
    }
    if (!first) return;
    Cutter cutter(trace_a, trace_b, counterparts, *first);
    cutter.find_common_values();
    found.divergence = cutter.divergence(tolerance);
    if (Repro cut = cutter.repro(); shows_a_difference(cut, backend, tolerance)) {
      found.repro = std::move(cut);
    } else if (Repro uncut = uncut_repro(trace_a, trace_b, *first, trial.inputs);
               shows_a_difference(uncut, backend, tolerance)) {
      found.repro = std::move(uncut);
    }
  } catch (const Error&) {  // keeping every value may pass the memory limit; the whole pair still shows the difference
  }
}

}  // namespace isonnx::verification
