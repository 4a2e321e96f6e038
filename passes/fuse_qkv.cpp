// Each column of a product is computed on its own, so setting the weights side by side changes no bit.

#include <unordered_map>

#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

constexpr std::string_view qkv_pass_name = "fuse_qkv";
constexpr std::size_t least_projections = 3;

// A MatMul by a constant matrix, with the Add of a constant row if one follows.
struct Projection {
  Tensor weights;
  Tensor bias;
  Value* result;

  static Projection of(const Node& matmul) {
    Projection projection{*matmul.input(1)->constant(), {}, matmul.output()};
    const Node* add = sole_reader(matmul.output());
    const auto operands = add && add->is("Add") ? ConstantOperand::of(*add) : std::nullopt;
    if (operands && operands->contents().shape() == Shape{projection.width()}) {
      projection.bias = operands->contents();
      projection.result = add->output();
    }
    return projection;
  }

  std::int64_t width() const { return weights.shape()[1]; }
};

bool is_projection(const Node& node) {
  if (!arithmetic_behind(node.output(), "MatMul")) return false;
  const Tensor* weights = node.input(1)->constant();
  // Joining weights that others read too would store them twice.
  return weights && weights->rank() == 2 && weights->count() > 0 && node.input(1)->has_one_use();
}

Outcome merge_products(const std::vector<Node*>& matmuls, Rewriter& rewriter) {
  Value* x = matmuls[0]->input(0);
  const std::optional<std::size_t> rank = rewriter.facts(x).rank();
  if (!rank && rewriter.opset() < 11) return declined("the rank is unknown, and Split takes no negative axis yet");

  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  std::vector<Value*> results;
  Attribute::Ints widths;
  bool has_bias = false;
  for (const Node* matmul : matmuls) {
    if (rewriter.facts(matmul->output()).type == DataType::undefined) return no_match();
    if (must_stay_sparse(matmul->input(1), rewriter)) return declined("sparse tensors stay sparse");
    const Projection each = Projection::of(*matmul);
    if (!weights.empty() && each.weights.shape()[0] != weights[0].shape()[0]) return no_match();
    weights.push_back(each.weights);
    biases.push_back(each.bias ? each.bias : filled(each.weights.type(), {each.width()}, -0.0));  // x + -0 is x
    has_bias |= static_cast<bool>(each.bias);
    results.push_back(each.result);
    widths.push_back(each.width());
  }

  Value* joined = rewriter.op("MatMul", {x, rewriter.constant(compute("Concat", weights, {{"axis", 1}}))});
  if (has_bias) joined = rewriter.op("Add", {joined, rewriter.constant(compute("Concat", biases, {{"axis", 0}}))});
  const Attribute axis("axis", rank ? static_cast<std::int64_t>(*rank) - 1 : -1);
  const Node& split = rewriter.opset() < 13 ? rewriter.node("Split", {joined}, {axis, {"split", widths}}, widths.size())
                                            : rewriter.node("Split", {joined, rewriter.constant(Tensor::of(widths))},
                                                            {axis}, widths.size());
  for (std::size_t i = 0; i < results.size(); ++i) supersede(results[i], split.output(i), rewriter);
  return applied(matmuls.size(), " products became one");
}

// The new nodes go in front of the first product, which only a walk in order can tell.
void fuse_in(Graph& graph, Rewriter& rewriter) {
  std::unordered_map<const Value*, std::size_t> places;
  std::vector<std::vector<Node*>> groups;
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs()) fuse_in(*subgraph.graph, rewriter);
    if (!is_projection(node) || !node.is_used()) continue;
    const auto [entry, is_new] = places.try_emplace(node.input(0), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(&node);
  }
  for (const std::vector<Node*>& group : groups)
    if (group.size() >= least_projections)
      rewriter.attempt(qkv_pass_name, *group[0], [&] { return merge_products(group, rewriter); });
}

void fuse_projections(Rewriter& rewriter) { fuse_in(*rewriter.model().graph, rewriter); }

}  // namespace

Pass fuse_qkv() {
  return {.name = std::string(qkv_pass_name),
          .summary =
              "Turns three or more MatMuls of one value by constant matrices, with their biases, into one MatMul, one "
              "Add and a Split.",
          .sweep = fuse_projections};
}

}  // namespace isonnx::passes
