#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/pass.hpp>
#include <isonnx/sparse.hpp>
#include <string_view>

namespace isonnx::passes {
namespace {

constexpr std::string_view initializer_pass_name = "eliminate_duplicate_initializer";

using Group = std::vector<Value*>;

// An outer graph's constants come before those of the subgraphs that can read them.
void collect_constants(Graph& graph, Group& constants) {
  for (Value& initializer : graph.initializers()) constants.push_back(&initializer);
  for (Node& node : graph.nodes()) {
    if (node.output() && node.output()->constant()) constants.push_back(node.output());
    for (const Subgraph& subgraph : node.subgraphs()) collect_constants(*subgraph.graph, constants);
  }
}

// Hashes the type, the shape, and the first `most_bytes` of the elements.
std::size_t hash_of(const Tensor& tensor, std::size_t most_bytes) {
  auto hash = static_cast<std::size_t>(tensor.type());
  const auto mix = [&hash](std::size_t part) { hash = (hash ^ part) * 0x9e3779b97f4a7c15 + (hash >> 29); };
  const std::hash<std::string_view> hash_text;
  for (const std::int64_t size : tensor.shape()) mix(static_cast<std::size_t>(size));
  if (tensor.type() == DataType::string) {
    for (const std::string_view text : tensor.values<std::string_view>()) mix(hash_text(text));
  } else {
    mix(hash_text({tensor.data<char>(), std::min(most_bytes, tensor.byte_size())}));
  }
  return hash;
}

// The groups of two or more whose hashes agree, in the order of their first members.
std::vector<Group> group_by_hash(const Group& constants, std::size_t most_bytes) {
  detail::HashMap<std::size_t, std::size_t> places;
  places.reserve(constants.size());
  std::vector<Group> groups;
  for (Value* constant : constants) {
    const auto [entry, is_new] = places.try_emplace(hash_of(*constant->constant(), most_bytes), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(constant);
  }
  std::erase_if(groups, [](const Group& group) { return group.size() < 2; });
  return groups;
}

bool encloses(const Graph& outer, const Graph& inner) {
  const Graph* graph = &inner;
  while (graph != &outer && graph->owner()) graph = &graph->owner()->graph();
  return graph == &outer;
}

Outcome merge(Group equals, Rewriter& rewriter) {
  // An output has a name of its own to keep, so it can stand in for the others but not give way to them.
  const auto output = std::ranges::find_if(
      equals, [](const Value* each) { return each->is_graph_output() && !each->producer() && !each->graph().owner(); });
  Value* keeper = output != equals.end() ? *output : equals[0];
  std::erase_if(equals, [&](const Value* each) { return each == keeper || each->is_graph_output(); });
  if (equals.empty()) return declined("the copies of '", keeper->name, "' are outputs");

  if (!std::ranges::all_of(equals, [&](const Value* each) { return encloses(keeper->graph(), each->graph()); })) {
    if (!keeper->is_graph_output()) equals.push_back(keeper);
    if (equals.size() < 2) return declined("the copy of '", equals[0]->name, "' is an output of another graph");
    rewriter.insert_before(rewriter.model().graph->return_node());
    keeper = rewriter.constant(*keeper->constant(), keeper->name);
  }
  for (Value* each : equals) rewriter.replace(each, keeper);
  return applied("'", keeper->name, "' stands for ", equals.size(), equals.size() == 1 ? " copy" : " copies");
}

// The hash only finds candidates. Comparing them in full decides.
void merge_equals(Group candidates, Rewriter& rewriter) {
  while (candidates.size() > 1) {
    Group equals;
    Group others;
    for (Value* each : candidates) (*each->constant() == *candidates[0]->constant() ? equals : others).push_back(each);
    candidates = std::move(others);
    if (equals.size() > 1)
      rewriter.attempt(initializer_pass_name, equals[0]->graph().return_node(),
                       [&] { return merge(equals, rewriter); });
  }
}

// Most weights differ within their first bytes, and then the rest is never hashed.
void merge_duplicates(Rewriter& rewriter) {
  Group constants;
  collect_constants(*rewriter.model().graph, constants);
  // A copy that moves to the main graph would be stored dense.
  std::erase_if(constants, [](const Value* each) { return sparse_form(*each->constant()); });
  for (const Group& alike : group_by_hash(constants, 256))
    for (Group& candidates : group_by_hash(alike, std::numeric_limits<std::size_t>::max()))
      merge_equals(std::move(candidates), rewriter);
}

}  // namespace

Pass eliminate_duplicate_initializer() {
  return {.name = std::string(initializer_pass_name),
          .summary =
              "Keeps one copy of the initializers and Constant nodes that agree in type, shape and every byte, across "
              "subgraphs. An input's default is no constant, and an output keeps its own copy.",
          .sweep = merge_duplicates};
}

}  // namespace isonnx::passes
