#include "passes/fold_constants.hpp"

#include <algorithm>
#include <unordered_set>

#include "kernels/product/packed_weights.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "passes/catalog.hpp"
#include "passes/operands.hpp"

namespace isonnx::passes {
namespace {

using std::size_t;

// A file may grow by this much for each node that it loses.
constexpr size_t file_slack = 1024;
constexpr size_t most_session_slack = size_t{16} << 20;
constexpr size_t most_readers_weighed = 64;
// A fold's work must be in proportion to its tensors: about a tenth of a second, and 40 cycles for each byte.
constexpr std::int64_t least_checks = 256;
constexpr size_t bytes_per_check = size_t{32} << 10;

bool dequantizes(const Node& node) { return node.op_type == "DequantizeLinear" || node.is("DequantizePacked"); }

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
  size_t left = constant.constant()->held_bytes();
  for (const Use& use : constant.uses()) {
    if (use.node == &node) continue;
    const std::optional<size_t> share =
        has_constant_inputs(*use.node) && !dequantizes(*use.node) ? output_bytes(*use.node, rewriter) : std::nullopt;
    if (!share || *share >= left) return 0;
    left -= *share;
  }
  return left;
}

// A session's rewrites may add half of its memory to its constants.
size_t room_in_session(const Node& node, const Rewriter& rewriter) {
  size_t room = memory_budget(rewriter.options().limits) / 2;
  room -= std::min(room, static_cast<size_t>(std::max<std::int64_t>(rewriter.growth(), 0)));
  for (const Value* input : node.inputs())
    if (input && input->has_one_use()) room += input->constant()->held_bytes();
  return room;
}

// The most bytes that the outputs may take. A session widens weights once, and spends up to an eighth of its memory on
// other results that outgrow their inputs.
size_t allowance(const Node& node, const Rewriter& rewriter) {
  const RewriteOptions& options = rewriter.options();
  std::unordered_set<const Value*> seen;
  size_t bytes = 0;
  for (const Value* input : node.inputs())
    if (input && seen.insert(input).second)
      bytes += options.for_session ? input->constant()->held_bytes() : saving_on(*input, node, rewriter);
  if (!options.for_session) return bytes + file_slack;
  const size_t slack = memory_budget(options.limits) / 8 / (node.graph().nodes().size() + 1);
  const size_t widening = node.is("Cast") || dequantizes(node) ? 8 : 1;
  return std::min(bytes * widening + std::min(slack, most_session_slack), room_in_session(node, rewriter));
}

std::vector<Datum> evaluate(const Node& node, size_t expected, size_t allowed, const Rewriter& rewriter) {
  std::vector<Datum> inputs;
  size_t input_bytes = 0;
  for (const Value* input : node.inputs()) {
    inputs.emplace_back(input ? *input->constant() : Tensor());
    input_bytes += input ? input->constant()->held_bytes() : 0;
  }
  // Temporaries may be wider than both the inputs and the outputs.
  const size_t room = 8 * (allowed + input_bytes) + (size_t{1} << 20);
  const size_t budget = rewriter.options().limits.memory;
  ops::StandaloneHost host(budget > 0 ? std::min(room, budget) : room);
  host.allow_checks(least_checks + static_cast<std::int64_t>((input_bytes + expected) / bytes_per_check));
  return ops::evaluate(host, node, inputs);
}

// A session leaves large weights as they are stored, for its lowering to pack or to fold.
Outcome fold_unless_weights(Node& node, Rewriter& rewriter) {
  if (!has_constant_inputs(node) || !node.is_used()) return no_match();
  const bool for_session = rewriter.options().for_session;
  if (dequantizes(node) && (!for_session || rewriter.is_relaxed())) return declined("quantized weights stay quantized");
  if (for_session && converts_a_constant(node) && kernels::outgrow_the_cache(node.input(0)->constant()->count()))
    return no_match();
  return fold_node(node, rewriter);
}

}  // namespace

bool converts_a_constant(const Node& node) {
  return (node.is("Transpose") || node.is("Cast") || node.is("DequantizeLinear")) && node.input(0) &&
         node.input(0)->constant();
}

Outcome fold_node(Node& node, Rewriter& rewriter) {
  if (node.is("Constant") || node.is("Identity") || !has_constant_inputs(node) || !node.is_used()) return no_match();
  const OperatorDefinition* definition = builtin_operators().find(node);
  if (!definition || definition->is_dynamic) return no_match();
  if (definition->is_random) return declined("it draws new numbers on each run");
  if (node.is("Squeeze") && !rewriter.facts(node.output()).shape && node.input(1) &&
      node.input(1)->constant()->count() == 0)
    return declined("engines disagree on an empty list of axes");
  if (std::ranges::any_of(node.inputs(), [&](const Value* input) { return must_stay_sparse(input, rewriter); }))
    return declined("sparse tensors stay sparse");

  const size_t allowed = allowance(node, rewriter);
  const auto too_large = [](size_t bytes) { return declined("its result of ", bytes, " bytes would bloat the model"); };
  const size_t expected = output_bytes(node, rewriter).value_or(0);
  if (expected > allowed) return too_large(expected);
  std::vector<Datum> results;
  try {
    results = evaluate(node, expected, allowed, rewriter);
  } catch (const Error& error) {
    return declined("it fails: ", error.what());
  }

  size_t bytes = 0;
  for (Value* output : node.outputs()) {
    if (!output || !output->is_used()) continue;
    const Tensor& result = results[output->index()].tensor();
    if (result.rank() > rewriter.options().limits.rank)
      return declined("its result has rank ", result.rank(), ", over the limit");
    bytes += result.held_bytes();
    rewriter.replace(output, rewriter.constant(result, output->name));
  }
  return bytes > allowed ? too_large(bytes) : applied();
}

Pass fold_constants() {
  return {.name = "fold_constants",
          .summary =
              "Computes nodes whose inputs are all constant, with the same arithmetic as a run. It leaves random "
              "operators, nodes that fail or take very long, the DequantizeLinear of quantized weights, and results "
              "that would add more than 1 KiB to the file.",
          .rewrite = fold_unless_weights};
}

}  // namespace isonnx::passes
