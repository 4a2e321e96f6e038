// Exporters build a sequence for every list in the source, even where its tensors are known one by one.

#include "passes/catalog.hpp"
#include "passes/layout.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;
using std::size_t;

// Each insertion copies the list, so longer ones stay sequences.
constexpr int64_t longest_list = 256;

// The tensors of a sequence that is built from them.
std::optional<std::vector<Value*>> tensors_of(const Value* sequence) {
  if (sequence->produced_by("SequenceEmpty")) return std::vector<Value*>();
  const Node* construct = sequence->produced_by("SequenceConstruct");
  if (!construct || std::ssize(construct->inputs()) > longest_list) return std::nullopt;
  return construct->inputs();
}

// A constant position from the front, below `limit`. An omitted one stands for `fallback`.
std::optional<int64_t> position_in(const Value* position, int64_t length, int64_t limit, int64_t fallback) {
  const Tensor* given = position ? position->constant() : nullptr;
  if (position && (!given || given->count() != 1)) return std::nullopt;
  int64_t index = given ? ops::read_int(*given) : fallback;
  if (index < 0) index += length;
  return index >= 0 && index < limit ? std::optional(index) : std::nullopt;
}

Outcome read_listed_tensors(Node& node, Rewriter& rewriter) {
  std::optional<std::vector<Value*>> tensors = tensors_of(node.input(0));
  if (!tensors) return no_match();
  const int64_t length = std::ssize(*tensors);
  if (node.is("SequenceLength")) return forward(node, rewriter.constant(Tensor::scalar(length)), rewriter);
  if (node.is("ConcatFromSequence")) {
    if (length == 0) return declined("the sequence is empty");
    if (node.get<int64_t>("new_axis", 0) != 0) return declined("stacking would take a node for each tensor");
    return forward(node, rewriter.op("Concat", *tensors, {{"axis", node.get<int64_t>("axis")}}), rewriter);
  }
  const bool inserts = node.is("SequenceInsert");
  const std::optional<int64_t> index =
      inserts ? position_in(node.input(2), length, length + 1, length) : position_in(node.input(1), length, length, -1);
  if (!index) return declined("the position is no constant within the sequence");
  if (node.is("SequenceAt")) return forward(node, (*tensors)[static_cast<size_t>(*index)], rewriter);
  if (inserts) {
    tensors->insert(tensors->begin() + *index, node.input(1));
  } else {
    tensors->erase(tensors->begin() + *index);
  }
  return tensors->empty() ? no_match() : forward(node, rewriter.op("SequenceConstruct", *tensors), rewriter);
}

// The sizes of the parts that a SplitToSequence makes of an axis.
std::optional<Shape> part_sizes(const Node& split, const Dim& whole) {
  const Tensor* given = split.input(1) ? split.input(1)->constant() : nullptr;
  if (split.input(1) && !given) return std::nullopt;
  if (given && given->rank() > 0)
    return given->count() <= longest_list ? std::optional(ops::read_ints(*given)) : std::nullopt;
  const int64_t size = given ? ops::read_int(*given) : 1;
  if (!whole.is_number() || size <= 0 || whole.number() / size >= longest_list) return std::nullopt;
  Shape sizes = Shape::filled(static_cast<size_t>(whole.number() / size), size);
  if (whole.number() % size != 0) sizes.push_back(whole.number() % size);
  return sizes;
}

// The Split's parts are listed in a SequenceConstruct, which its readers then see through.
Outcome split_to_tensors(Node& node, Rewriter& rewriter) {
  const std::optional<Dims>& shape = rewriter.facts(node.input(0)).shape;
  if (!shape) return no_match();
  const size_t axis = ops::normalize_axis(node.get<int64_t>("axis", 0), shape->size());
  const std::optional<Shape> sizes = part_sizes(node, (*shape)[axis]);
  if (!sizes || sizes->empty()) return declined("the number of parts is unknown, zero or large");
  const auto sees_through = [count = std::ssize(*sizes)](const Use& use) {
    return use.node->is("SequenceLength") ||
           (use.node->is("SequenceAt") && position_in(use.node->input(1), count, count, 0));
  };
  if (!std::ranges::all_of(node.output()->uses(), sees_through))
    return declined("the sequence is not only read at constant positions");

  // Without a `split` input, keepdims=0 drops the axis, as Gather does for a scalar index.
  std::vector<Value*> parts;
  if (!node.input(1) && node.get<int64_t>("keepdims", 1) == 0) {
    for (int64_t i = 0; i < std::ssize(*sizes); ++i)
      parts.push_back(rewriter.op("Gather", {node.input(0), rewriter.constant(Tensor::scalar(i))}, {{"axis", axis}}));
  } else {
    parts = add_split(node.input(0), axis, *sizes, rewriter).outputs();
  }
  return forward(node, rewriter.op("SequenceConstruct", parts), rewriter);
}

}  // namespace

Pass eliminate_sequences() {
  return {.name = "eliminate_sequences",
          .summary =
              "Reads the tensors of a sequence directly where they are known one by one: SequenceAt and SequenceLength "
              "go, ConcatFromSequence becomes Concat, and a SplitToSequence that is read at constant positions becomes "
              "Split or Gather.",
          .roots = {"SequenceAt", "SequenceLength", "SequenceInsert", "SequenceErase", "ConcatFromSequence",
                    "SplitToSequence"},
          .rewrite = [](Node& node, Rewriter& rewriter) {
            return node.is("SplitToSequence") ? split_to_tensors(node, rewriter) : read_listed_tensors(node, rewriter);
          }};
}

}  // namespace isonnx::passes
