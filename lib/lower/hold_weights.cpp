#include "kernels/movement/strided_copy.hpp"
#include "lib/lower/layout.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/product/constant_weights.hpp"
#include "lib/ops/quantized/quantize.hpp"
#include "lib/ops/tensor/gather.hpp"

namespace isonnx::lower {
namespace {

using Levels = ops::ConstantWeights::Levels;
using std::int64_t;

// A smaller block's scales would take as much memory as its weights.
constexpr int64_t least_block = 8;
constexpr std::size_t most_tables = 8;

// The constant that float32 weights are made from, by steps that lose nothing.
struct Origin {
  Value* constant;
  bool is_transposed = false;
  const Node* dequantize = nullptr;
};

std::optional<Origin> origin_of(Value* weights, Lowering& lowering) {
  Origin origin = {weights};
  while (!origin.constant->constant()) {
    const Node* node = origin.constant->producer();
    if (!node || origin.dequantize || !lowering.operator_of(*node)) return std::nullopt;
    const bool gives_float32 = lowering.shape_if(origin.constant) != nullptr;
    if (const std::optional<TransposedValue> turned = as_transposed(origin.constant, lowering)) {
      if (turned->perm != Shape{1, 0}) return std::nullopt;
      origin.is_transposed = !origin.is_transposed;
    } else if (node->is("DequantizeLinear") && gives_float32) {
      origin.dequantize = node;
    } else if (!node->is("Cast") || !gives_float32 || !is_half(lowering.facts(node->input(0)).type)) {
      return std::nullopt;
    }
    origin.constant = node->input(0);
  }
  return origin;
}

// Also sets the view's block. Nothing unless the scales change only from column to column, or from block to block.
std::optional<Levels> levels_of(const Node& dequantize, ops::WeightView& view) {
  const Tensor& codes = *dequantize.input(0)->constant();
  const Tensor* scales = dequantize.input(1)->constant();
  const Tensor* zero_points = dequantize.input(2) ? dequantize.input(2)->constant() : nullptr;
  if (codes.rank() != 2 || !is_integer(codes.type()) || bit_width(codes.type()) > 8 || !scales ||
      scales->type() != DataType::float32 || (dequantize.input(2) && !zero_points))
    return std::nullopt;
  Levels levels = {*scales, zero_points ? *zero_points : Tensor(), {0, 0}};
  view.shape.block = view.shape.depth;
  if (scales->count() == 1) return levels;
  const ops::QuantizeParams params = ops::QuantizeParams::of(dequantize);
  const bool is_along_columns = ops::normalize_axis(params.axis, 2) == (view.is_column_major ? 0 : 1);
  levels.strides.column_stride = 1;
  if (params.block_size == 0) return is_along_columns ? std::optional(levels) : std::nullopt;
  if (is_along_columns || params.block_size < least_block) return std::nullopt;
  view.shape.block = std::min(params.block_size, view.shape.depth);
  levels.strides = view.is_column_major ? kernels::MatrixStrides{1, scales->shape()[1]}
                                        : kernels::MatrixStrides{view.shape.columns, 1};
  return levels;
}

// Whether row i of the table is column i of the weights, bit for bit.
bool holds_the_columns(const Tensor& table, const Tensor& weights, const ops::WeightView& view) {
  const int64_t depth = view.shape.depth;
  const int64_t columns = view.shape.columns;
  if (table.type() != weights.type() || weights.rank() != 2 || table.shape() != Shape{columns, depth}) return false;
  if (view.is_column_major) return table == weights;
  return kernels::is_transpose(weights.bytes(), columns, table.bytes(), depth, element_size(table.type()), depth,
                               columns);
}

bool looks_up_rows(const Node& node, Lowering& lowering) {
  const Tensor* table = node.is("Gather") ? node.input(0)->constant() : nullptr;
  if (!table || table->rank() != 2 || !kernels::outgrow_the_cache(table->count()) || !lowering.operator_of(node))
    return false;
  const int64_t axis = ops::GatherParams::of(node).axis;
  return (axis == 0 || axis == -2) && (table->type() == DataType::float32 || is_half(table->type()));
}

// From here on a node's weights are its step's, and the graph keeps only their type and shape.
void hand_over(Node& node, std::size_t input, std::shared_ptr<ops::ConstantWeights> weights, Lowering& lowering) {
  const Facts& facts = lowering.facts(node.input(input));
  const Tensor hollow(facts.type, facts.fixed_shape().value(), nullptr);
  lowering.step_of(node)->parts[0].weights = std::move(weights);
  lowering.rewriter().insert_before(node);
  lowering.rewriter().set_input(node, input, lowering.rewriter().constant(hollow));
}

class WeightHolding {
 public:
  explicit WeightHolding(Lowering& lowering) {
    for_each_node(*lowering.rewriter().model().graph, [&](Node& node) {
      if (lookups_.size() < most_tables && looks_up_rows(node, lowering)) lookups_.push_back(&node);
    });
  }

  Outcome operator()(Node& node, Lowering& lowering) {
    const std::optional<Shape> shape =
        lowering.shape_if(node.input(1)) ? lowering.facts(node.input(1)).fixed_shape() : std::nullopt;
    ops::WeightView view;
    if (!shape || !node.input(0) || node.input(0)->constant() || !lowering.shape_if(node.output()) ||
        shape->count() == 0 || !lowering.traits_of(node).view_weights(*shape, view) ||
        !kernels::outgrow_the_cache(shape->count()))
      return no_match();
    const std::optional<Origin> origin = origin_of(node.input(1), lowering);
    if (!origin) return no_match();
    view.is_column_major ^= origin->is_transposed;
    const Tensor& stored = *origin->constant->constant();
    const std::optional<Levels> levels = origin->dequantize ? levels_of(*origin->dequantize, view) : Levels();
    if (!levels) return declined("no format has such scales");

    const auto is_tied = [&](const Node* lookup) {
      return !origin->dequantize && !lookup->is_erased() &&
             holds_the_columns(*lookup->input(0)->constant(), stored, view);
    };
    const auto tied = std::partition(lookups_.begin(), lookups_.end(), std::not_fn(is_tied));
    if (tied == lookups_.end()) {
      if (origin->constant == node.input(1)) return no_match();
      hand_over(node, 1, std::make_shared<ops::ConstantWeights>(stored, view, *levels), lowering);
      return applied("as ", stored.type());
    }
    const auto table =
        std::make_shared<ops::ConstantWeights>(*(*tied)->input(0)->constant(), ops::WeightView{view.shape, true});
    hand_over(node, 1, table, lowering);
    for (Node* lookup : std::span(tied, lookups_.end())) {
      lowering.step_of(*lookup)->parts[0].op = ops::make_gather_from_panels(*lookup);
      hand_over(*lookup, 0, table, lowering);
    }
    lookups_.erase(tied, lookups_.end());
    return applied("with the Gather that reads the same table");
  }

 private:
  std::vector<Node*> lookups_;
};

}  // namespace

Lowering::Rewrite hold_weights(Lowering& lowering) { return WeightHolding(lowering); }

}  // namespace isonnx::lower
