#include "lib/io/node_order.hpp"

#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/error.hpp>
#include <unordered_set>

namespace isonnx::io {
namespace {

using Names = std::vector<std::string_view>;

void add_reads(const proto::NodeProto& node, Names& reads);

// Adds the names that `graph` reads from the graphs around it.
void add_captures(const proto::GraphProto& graph, Names& reads) {
  std::unordered_set<std::string_view> defined;
  Names inner;
  for (const auto& input : graph.input()) defined.insert(input.name());
  for (const auto& tensor : graph.initializer()) defined.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) defined.insert(tensor.values().name());
  for (const auto& node : graph.node()) {
    defined.insert(node.output().begin(), node.output().end());
    add_reads(node, inner);
  }
  for (const auto& output : graph.output()) inner.emplace_back(output.name());
  for (const std::string_view name : inner)
    if (defined.insert(name).second) reads.push_back(name);
}

void add_reads(const proto::NodeProto& node, Names& reads) {
  reads.insert(reads.end(), node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) add_captures(attribute.g(), reads);
    for (const auto& graph : attribute.graphs()) add_captures(graph, reads);
  }
}

}  // namespace

std::vector<int> sorted_order(const NodeProtos& nodes) {
  const auto count = static_cast<std::size_t>(nodes.size());
  detail::HashMap<std::string_view, int> producers;
  producers.reserve(count);
  for (int i = 0; i < nodes.size(); ++i)
    for (const std::string& name : nodes[i].output())
      if (!name.empty()) producers.try_emplace(name, i);

  // A depth-first search on a stack of its own. The reads that each open node has left lie on top of its parent's.
  enum class State : char { unseen, open, placed };
  struct Frame {
    int node;
    std::size_t first_read;
  };
  std::vector<State> states(count);
  std::vector<Frame> stack;
  Names reads;
  std::vector<int> order;
  const auto state = [&](int node) -> State& { return states[static_cast<std::size_t>(node)]; };
  const auto visit = [&](int node) {
    if (state(node) != State::unseen) return;
    state(node) = State::open;
    stack.push_back({node, reads.size()});
    add_reads(nodes[node], reads);
  };
  for (int root = 0; root < nodes.size(); ++root) {
    for (visit(root); !stack.empty();) {
      const Frame frame = stack.back();
      if (reads.size() == frame.first_read) {
        state(frame.node) = State::placed;
        order.push_back(frame.node);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(reads.back());
      reads.pop_back();
      if (producer == producers.end()) continue;
      if (state(producer->second) == State::open)
        fail(ErrorCode::invalid_model, "the graph has a cycle: ", describe(nodes[frame.node]), " reads '",
             producer->first, "', which depends on that node's own output");
      visit(producer->second);
    }
  }
  return order;
}

std::string describe(const proto::NodeProto& node) {
  if (!node.name().empty()) return join_text(node.op_type(), " node '", node.name(), "'");
  for (const std::string& output : node.output())
    if (!output.empty()) return join_text(node.op_type(), " node with output '", output, "'");
  return node.op_type() + " node";
}

}  // namespace isonnx::io
