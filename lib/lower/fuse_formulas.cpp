#include <algorithm>
#include <map>

#include "lib/lower/fusible.hpp"
#include "lib/lower/primitive.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/product/product.hpp"

namespace isonnx::lower {
namespace {

using Positions = detail::HashMap<const Node*, std::size_t>;

// Longer chains gain nothing more, and each node may bring an operand to stream.
constexpr std::size_t most_nodes = 48;

// Nodes whose only result that is read elsewhere is the root's.
class Group {
 public:
  Group(Node& root, const Dims& shape, const Positions& positions, Lowering& lowering)
      : root_(root), shape_(shape), positions_(positions), lowering_(lowering) {}

  // Takes in producers from the last to the first, so that all readers of one have been decided before it is.
  bool grow() {
    if (!try_to_add(root_)) return false;
    while (!candidates_.empty()) {
      Node& node = *candidates_.begin()->second;
      candidates_.erase(candidates_.begin());
      if (!feeds_only_the_group(node) || is_broadcast_over_rows(node.output())) continue;
      if (members_.size() < most_nodes && try_to_add(node)) continue;
      if (!product_ && is_product(node)) product_ = &node;
    }
    if (product_ && !can_take_a_tail(*product_)) product_ = nullptr;
    return true;
  }

  Outcome fuse() {
    steps::Part fused = {.type = lowering_.facts(root_.output()).type, .rank = shape_.size()};
    std::unordered_map<const Value*, kernels::Term> terms;
    std::vector<Value*> inputs;
    const auto term_of = [&](Value* value) {
      const auto [entry, is_new] = terms.try_emplace(value);
      if (is_new) {
        entry->second = fused.formula.operand(static_cast<int>(inputs.size()));
        inputs.push_back(value);
      }
      return entry->second;
    };
    std::string label;
    if (product_) {
      term_of(product_->output());
      label = product_->op_type;
    }
    for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
      const kernels::Term result = express(**member, fused.formula, term_of, lowering_).value_or(kernels::Term());
      terms[(*member)->output()] = result;
      if (!is_rounding(*member)) label += (label.empty() ? "" : "+") + (*member)->op_type;
    }
    if (label.empty()) label = root_.op_type;
    // Storing a half rounds it.
    kernels::Term last = terms[root_.output()];
    while (is_half(fused.type) && fused.formula.step(last).opcode == ops::rounding_to(fused.type))
      last = fused.formula.step(last).arguments[0];
    fused.formula.finish(last);

    Value* result = lowering_.add(steps::Step::of(std::move(fused), {.name = label, .works_in_place = true}), inputs);
    lowering_.replace(root_.output(), result);
    return product_ ? lowering_.absorb(*result->producer(), {product_}, label) : applied(label);
  }

 private:
  bool try_to_add(Node& node) {
    const Fusibility kind = fusibility(node, lowering_);
    if (kind == Fusibility::none) return false;
    if (kind == Fusibility::rowwise && !has_the_roots_rows(node.input(0))) return false;
    has_row_reductions_ |= kind == Fusibility::rowwise;
    members_.push_back(&node);
    for (const Value* input : node.inputs()) {
      Node* producer = input ? input->producer() : nullptr;
      const auto position = positions_.find(producer);
      if (position != positions_.end() && &producer->graph() == &root_.graph())
        candidates_[position->second] = producer;
    }
    return true;
  }

  // A formula reduces over the result's last axis, so that must be the one that the node reduces over.
  bool has_the_roots_rows(const Value* value) const {
    const Dims* shape = lowering_.shape_if(value);
    return shape && !shape->empty() && !shape_.empty() && shape->back() == shape_.back();
  }

  bool feeds_only_the_group(const Node& node) const {
    const auto is_member = [&](const Use& use) { return std::ranges::find(members_, use.node) != members_.end(); };
    return node.output() && node.output()->is_used() && std::ranges::all_of(node.output()->uses(), is_member);
  }

  // Such a value would be computed again for every row.
  bool is_broadcast_over_rows(const Value* value) const {
    const std::optional<Dims>& shape = lowering_.facts(value).shape;
    if (!shape) return true;
    for (std::size_t back = 2; back <= shape_.size(); ++back)
      if (shape_[shape_.size() - back] != 1 && (back > shape->size() || (*shape)[shape->size() - back] == 1))
        return true;
    return false;
  }

  bool is_product(const Node& node) const {
    const ops::SourceKind kind = lowering_.traits_of(node).source_kind();
    return kind == ops::SourceKind::product || kind == ops::SourceKind::convolution;
  }

  // A product with weights is split between threads by columns, which a row reduction would forbid.
  bool can_take_a_tail(const Node& product) const {
    const Dims* shape = lowering_.shape_if(product.output());
    if (!shape || shape->size() != shape_.size() || product.outputs().size() != 1) return false;
    if (!lowering_.shape_if(root_.output())) return false;
    const ops::MatMulViews* views = lowering_.traits_of(product).matmul_views();
    if (views && !views->result.empty()) return false;
    return !has_row_reductions_ || (views && !product.input(1)->constant());
  }

  Node& root_;
  Dims shape_;
  const Positions& positions_;
  Lowering& lowering_;
  /// From the root backward.
  std::vector<Node*> members_;
  std::map<std::size_t, Node*, std::greater<>> candidates_;
  Node* product_ = nullptr;
  bool has_row_reductions_ = false;
};

}  // namespace

Lowering::Rewrite fuse_formulas(Lowering& start) {
  const auto positions = std::make_shared<Positions>();
  for_each_node(*start.rewriter().model().graph,
                [&](const Node& node) { positions->try_emplace(&node, positions->size()); });
  return [positions](Node& root, Lowering& lowering) {
    const DataType type = lowering.facts(root.output()).type;
    const Dims* shape = lowering.shape_if(root.output(), is_half(type) ? type : DataType::float32);
    if (!shape) return no_match();
    Group group(root, *shape, *positions, lowering);
    return group.grow() ? group.fuse() : no_match();
  };
}

}  // namespace isonnx::lower
