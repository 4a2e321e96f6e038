#include <algorithm>
#include <unordered_set>

#include "lib/ops/evaluate.hpp"
#include "lib/ops/held_bytes.hpp"
#include "passes/catalog.hpp"

namespace isonnx::passes {
namespace {

using std::size_t;

// A file may grow by this much for each node that it loses.
constexpr size_t file_slack = 1024;
constexpr size_t most_session_slack = size_t{16} << 20;
constexpr size_t most_readers_weighed = 64;

bool has_constant_inputs(const Node& node) {
  return !node.is_return() && node.subgraphs().empty() &&
         std::ranges::all_of(node.inputs(), [](const Value* input) { return !input || input->constant(); });
}

// The bytes of the outputs that are read; nothing unless all their shapes are known.
std::optional<size_t> output_bytes(const Node& node, const Rewriter& rewriter) {
  double total = 0;
  for (const Value* output : node.outputs()) {
    if (!output || !output->is_used()) continue;
    const Facts& facts = rewriter.facts(output);
    const std::optional<Shape> shape = facts.fixed_shape();
    if (!shape) return std::nullopt;
    auto bytes = static_cast<double>(element_size(facts.type));
    for (const std::int64_t size : *shape) bytes *= static_cast<double>(size);
    total += bytes;
  }
  return total < 0x1p56 ? static_cast<size_t>(total) : size_t{1} << 56;
}

// What folding `node` saves of a constant: what is left once its other readers, which must fold too, have their shares.
size_t saving_on(const Value& constant, const Node& node, const Rewriter& rewriter) {
  if (constant.uses().size() > most_readers_weighed) return 0;
  size_t left = ops::held_bytes(*constant.constant());
  for (const Use& use : constant.uses()) {
    if (use.node == &node) continue;
    const std::optional<size_t> share = has_constant_inputs(*use.node) && !use.node->is("DequantizeLinear")
                                            ? output_bytes(*use.node, rewriter)
                                            : std::nullopt;
    if (!share || *share >= left) return 0;
    left -= *share;
  }
  return left;
}

// The most bytes that the outputs may take. A session widens weights once, and spends up to an eighth of its memory on
// other results that outgrow their inputs.
size_t allowance(const Node& node, const Rewriter& rewriter) {
  const RewriteOptions& options = rewriter.options();
  std::unordered_set<const Value*> seen;
  size_t bytes = 0;
  for (const Value* input : node.inputs())
    if (input && seen.insert(input).second)
      bytes += options.for_session ? ops::held_bytes(*input->constant()) : saving_on(*input, node, rewriter);
  if (!options.for_session) return bytes + file_slack;
  const size_t slack = memory_budget(options.limits) / 8 / (node.graph().nodes().size() + 1);
  return bytes * (node.is("Cast") || node.is("DequantizeLinear") ? 8 : 1) + std::min(slack, most_session_slack);
}

std::vector<Datum> evaluate(const Node& node, size_t allowed, const Rewriter& rewriter) {
  std::vector<Datum> inputs;
  size_t input_bytes = 0;
  for (const Value* input : node.inputs()) {
    inputs.emplace_back(input ? *input->constant() : Tensor());
    input_bytes += input ? ops::held_bytes(*input->constant()) : 0;
  }
  // Temporaries may be wider than both the inputs and the outputs.
  const size_t room = 8 * (allowed + input_bytes) + (size_t{1} << 20);
  const size_t budget = rewriter.options().limits.memory;
  ops::StandaloneHost host(budget > 0 ? std::min(room, budget) : room);
  return ops::evaluate(host, node, inputs);
}

size_t freed_by_folding(const Node& node) {
  size_t bytes = 0;
  for (const Value* input : node.inputs())
    if (input && input->has_one_use()) bytes += ops::held_bytes(*input->constant());
  return bytes;
}

// `growth` is what the folds for a session have added to its constants, which may come to half of its memory.
Outcome fold_node(Node& node, Rewriter& rewriter, size_t& growth) {
  if (node.is("Constant") || node.is("Identity") || !has_constant_inputs(node) || !node.is_used()) return no_match();
  const OperatorDefinition* definition = builtin_operators().find(node);
  if (!definition || definition->is_dynamic) return no_match();
  if (definition->is_random) return declined("it draws new numbers on each run");
  const bool stays_quantized = !rewriter.options().for_session || rewriter.is_relaxed();
  if (node.op_type == "DequantizeLinear" && stays_quantized) return declined("quantized weights stay quantized");

  const RewriteOptions& options = rewriter.options();
  const size_t freed = freed_by_folding(node);
  size_t allowed = allowance(node, rewriter);
  if (options.for_session) {
    const size_t most_growth = memory_budget(options.limits) / 2;
    allowed = std::min(allowed, freed + most_growth - std::min(growth, most_growth));
  }
  const auto too_large = [](size_t bytes) { return declined("its result of ", bytes, " bytes would bloat the model"); };
  if (const size_t expected = output_bytes(node, rewriter).value_or(0); expected > allowed) return too_large(expected);
  std::vector<Datum> results;
  try {
    results = evaluate(node, allowed, rewriter);
  } catch (const Error& error) {
    return declined("it fails: ", error.what());
  }

  size_t bytes = 0;
  for (Value* output : node.outputs()) {
    if (!output || !output->is_used()) continue;
    const Tensor& result = results[output->index()].tensor();
    if (result.rank() > options.limits.rank) return declined("its result has rank ", result.rank(), ", over the limit");
    bytes += ops::held_bytes(result);
    rewriter.replace(output, rewriter.constant(result, output->name));
  }
  if (bytes > allowed) return too_large(bytes);
  if (options.for_session && bytes > freed) growth += bytes - freed;
  return applied();
}

}  // namespace

Pass fold_constants() {
  return {.name = "fold_constants",
          .summary =
              "Computes nodes whose inputs are all constant, with the same arithmetic as a run. It leaves random "
              "operators, nodes that fail, the DequantizeLinear of quantized weights, and results that would add more "
              "than 1 KiB to the file.",
          .rewrite = [growth = size_t{0}](Node& node, Rewriter& rewriter) mutable {
            return fold_node(node, rewriter, growth);
          }};
}

}  // namespace isonnx::passes
