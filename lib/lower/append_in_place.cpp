// A cache that grows along an inner axis would have to be copied on every run. With that axis outermost it is dense at
// every length, and to its readers it is a Transpose, which later stages turn into strides.

#include "lib/lower/stages.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/tensor/growing.hpp"

namespace isonnx::lower {
namespace {

TiedPorts* tie_of(const Node& node, const ops::CachePorts& cache, Lowering& lowering) {
  const Graph& graph = *lowering.rewriter().model().graph;
  for (TiedPorts& tie : lowering.ties())
    if (graph.inputs()[tie.input] == node.input(cache.input) &&
        graph.outputs()[tie.output] == node.output(cache.output))
      return &tie;
  return nullptr;
}

// The value is about to be stored transposed. Its readers get it as it was, from a Transpose in front of `before`.
Value* restore_for_readers(Value* value, const Shape& perm, const Node& appender, std::size_t input, Node& before,
                           Lowering& lowering) {
  const Facts logical = {.type = lowering.facts(value).type, .shape = lowering.facts(value).shape};
  const std::vector<Use> uses(value->uses().begin(), value->uses().end());
  lowering.rewriter().insert_before(before);
  Value* restored = lowering.add("Transpose", {value}, {{"perm", ops::inverse(perm)}});
  for (const auto [reader, index] : uses) {
    const bool is_port = reader->is_return() && &reader->graph() == &value->graph();
    if (!is_port && (reader != &appender || index != input)) lowering.rewriter().set_input(*reader, index, restored);
  }
  lowering.set_facts(restored, logical);
  lowering.set_facts(value, {.type = logical.type, .shape = ops::permuted(logical.shape.value(), perm)});
  return restored;
}

}  // namespace

Outcome append_in_place(Node& node, Lowering& lowering) {
  const std::vector<ops::CachePorts> caches = lowering.traits_of(node).caches();
  const auto is_tied = [&](const ops::CachePorts& cache) { return tie_of(node, cache, lowering) != nullptr; };
  if (std::ranges::none_of(caches, is_tied)) return no_match();
  if (!std::ranges::all_of(caches, is_tied)) return declined("only some of its caches are tied");
  Graph& graph = node.graph();
  for (const ops::CachePorts& cache : caches) {
    const Value* past = node.input(cache.input);
    const Value* present = node.output(cache.output);
    if (!lowering.facts(past).shape || !lowering.facts(present).shape) return declined("a cache's rank is not known");
    if (lowering.facts(past).type == DataType::string) return declined("strings are not appended in place");
    if (past->is_graph_output() || std::ranges::count(graph.outputs(), present) > 1)
      return declined("a cache is an output too");
  }

  steps::Part& part = lowering.step_of(node)->parts[0];
  for (const ops::CachePorts& cache : caches) {
    const std::size_t rank = lowering.facts(node.input(cache.input)).shape->size();
    const std::size_t axis = ops::normalize_axis(cache.axis, rank);
    const Shape perm = ops::axis_first(axis, rank);
    TiedPorts& tie = *tie_of(node, cache, lowering);
    tie.first_axis = axis;
    tie.may_be_bundled = ops::Traits::of(*part.op).takes_bundled_caches() && node.input(cache.input)->has_one_use() &&
                         node.output(cache.output)->has_one_use();
    part.layouts.push_back({cache.input, cache.output, perm});
    restore_for_readers(node.input(cache.input), perm, node, cache.input, graph.nodes().front(), lowering);
    const Value* present = restore_for_readers(node.output(cache.output), perm, node, cache.input, node, lowering);
    graph.move_node(node, present->producer());
  }
  ops::Traits::of(*part.op).grow_caches_in_place();
  Lowering::mark_lowered(node);
  return applied();
}

}  // namespace isonnx::lower
