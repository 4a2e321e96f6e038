// Passes over the values that a graph computes from shapes. The analysis knows their elements as formulas.

#include <algorithm>
#include <isonnx/traversal.hpp>
#include <unordered_map>

#include "passes/catalog.hpp"
#include "passes/layout.hpp"

namespace isonnx::passes {
namespace {

using std::size_t;

constexpr std::string_view shape_arithmetic_pass_name = "simplify_shape_arithmetic";
constexpr size_t most_known_bytes = 1024;
constexpr size_t highest_indexed_rank = 8;

// Nodes with constant inputs are fold_constants' to judge, and an Identity may be there for its name.
Outcome replace_known_outputs(Node& node, Rewriter& rewriter) {
  const auto is_computed = [](const Value* input) { return input && !input->constant(); };
  if (node.is("Identity") || std::ranges::none_of(node.inputs(), is_computed)) return no_match();
  Outcome outcome = no_match();
  for (Value* output : node.outputs()) {
    if (!output || !output->is_used()) continue;
    const Facts& facts = rewriter.facts(output);
    if (!facts.constant || facts.is_optional || facts.is_sequence || facts.constant.byte_size() > most_known_bytes)
      continue;
    rewriter.replace(output, rewriter.constant(facts.constant, output->name));
    outcome = applied();
  }
  return outcome;
}

bool has_pass_of_its_own(const Node& node) {
  return node.is("Shape") || node.is("Size") || node.is("Gather") || node.is("Slice");
}

// Walks the model in order, and remembers where each list of sizes can be had.
class SizeReuser {
 public:
  explicit SizeReuser(Rewriter& rewriter) : rewriter_(rewriter) {}

  Outcome visit(Node& node) {
    if (node.is("Identity") || !node.subgraphs().empty()) return no_match();
    Outcome outcome = no_match();
    for (Value* output : node.outputs()) {
      if (!output || !output->is_used()) continue;
      const Facts& facts = rewriter_.facts(output);
      if (!facts.elements || !facts.shape || std::ranges::any_of(*facts.elements, &Dim::is_unknown)) continue;
      Value*& holder = holders_[key_of(facts.type, *facts.shape, *facts.elements)];
      if (!is_available(holder, node)) {
        holder = cheaper_form(node, facts);
        if (!holder) holder = output;
        if (holder->produced_by("Shape")) index_sizes(*holder->producer());
      }
      if (holder == output) continue;
      outcome = applied(*facts.elements, " now comes from ", to_string(*holder->producer()));
      rewriter_.replace(output, holder);
    }
    return outcome;
  }

 private:
  // Consecutive axes of the tensor that a Shape node reads.
  struct Axes {
    Node* shape = nullptr;
    size_t first = 0;
  };

  static std::string key_of(DataType type, const Dims& shape, std::span<const Dim> elements) {
    return join_text(type, shape, elements);
  }

  static bool is_available(const Value* holder, const Node& reader) {
    return holder && is_in_scope(holder->producer(), reader);
  }

  void index_sizes(Node& shape) {
    const std::optional<Dims>& dims = rewriter_.facts(shape.input(0)).shape;
    if (!dims || dims->size() > highest_indexed_rank) return;
    for (size_t first = 0; first < dims->size(); ++first) {
      for (size_t count = 1; first + count <= dims->size(); ++count) {
        Axes& known = axes_with_[join_text(std::span(*dims).subspan(first, count))];
        if (!is_in_scope(known.shape, shape)) known = {&shape, first};
      }
    }
  }

  // One node that gives the list without whatever `node` needs for it.
  Value* cheaper_form(Node& node, const Facts& facts) {
    if (facts.type != DataType::int64 || facts.rank() != 1 || node.is("Shape")) return nullptr;
    if (Value* shape = read_from_tensor(node, *facts.elements)) return shape;
    return node.is("Concat") || facts.elements->size() < 2 ? nullptr : join_from_parts(node, *facts.elements);
  }

  // The new Shape stands beside the old one, so that the tensor need not live any longer.
  Value* read_from_tensor(Node& node, const Dims& sizes) {
    const auto found = axes_with_.find(join_text(sizes));
    if (found == axes_with_.end() || !is_in_scope(found->second.shape, node) || rewriter_.opset() < 15) return nullptr;
    const auto [shape, first] = found->second;
    rewriter_.insert_before(*shape);
    Value* result = rewriter_.op("Shape", {shape->input(0)}, {{"start", first}, {"end", first + sizes.size()}});
    rewriter_.insert_before(node);
    return result;
  }

  Value* join_from_parts(const Node& node, const Dims& sizes) {
    std::vector<Value*> parts;
    for (const Dim& size : sizes) {
      const auto found = size.is_number() ? holders_.end() : holders_.find(key_of(DataType::int64, {1}, {&size, 1}));
      if (!size.is_number() && (found == holders_.end() || !is_available(found->second, node))) return nullptr;
      parts.push_back(size.is_number() ? nullptr : found->second);
    }
    for (size_t i = 0; i < sizes.size(); ++i)
      if (!parts[i]) parts[i] = add_ints({sizes[i].number()}, rewriter_);
    return rewriter_.op("Concat", parts, {{"axis", 0}});
  }

  Rewriter& rewriter_;
  std::unordered_map<std::string, Value*> holders_;
  std::unordered_map<std::string, Axes> axes_with_;
};

Pass known_value_pass(std::string name, std::vector<std::string> roots, std::string summary) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .roots = std::move(roots),
          .rewrite = replace_known_outputs};
}

}  // namespace

Pass eliminate_shape_op() {
  return known_value_pass("eliminate_shape_op", {"Shape", "Size"},
                          "Replaces a Shape or Size by a constant where the sizes that it reads are fixed.");
}

Pass eliminate_shape_gather() {
  return known_value_pass("eliminate_shape_gather", {"Gather"},
                          "Replaces a Gather that picks only fixed sizes from a shape by a constant.");
}

Pass eliminate_slice_after_shape() {
  return known_value_pass("eliminate_slice_after_shape", {"Slice"},
                          "Replaces a Slice that takes only fixed sizes from a shape by a constant.");
}

Pass simplify_shape_arithmetic() {
  return {.name = std::string(shape_arithmetic_pass_name),
          .summary =
              "Replaces what is computed from shapes by a constant where it is the same on every run, else by an "
              "earlier value that is proved equal, or by a single Shape or Concat.",
          .rewrite =
              [](Node& node, Rewriter& rewriter) {
                return has_pass_of_its_own(node) ? no_match() : replace_known_outputs(node, rewriter);
              },
          .sweep =
              [](Rewriter& rewriter) {
                SizeReuser reuser(rewriter);
                rewrite_in_order(shape_arithmetic_pass_name, rewriter, [&](Node& node) { return reuser.visit(node); });
              }};
}

}  // namespace isonnx::passes
