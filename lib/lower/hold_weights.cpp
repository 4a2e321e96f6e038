#include "kernels/movement/strided_copy.hpp"
#include "lib/lower/layout.hpp"
#include "lib/lower/stages.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/product/constant_weights.hpp"
#include "lib/ops/quantized/block_matrix.hpp"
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
  Levels levels = {*scales, zero_points ? *zero_points : Tensor(), {0, 0}, DataType::undefined};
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

// The matrix whose rows a Gather picks: a constant, or the Transpose of one.
struct Table {
  Node* lookup;
  const Value* constant;
  bool is_transposed;
};

// Whether row i of the table is column i of the weights, bit for bit.
bool holds_the_columns(const Table& table, const Tensor& weights, const ops::WeightView& view) {
  const int64_t depth = view.shape.depth;
  const int64_t columns = view.shape.columns;
  const Tensor& rows = *table.constant->constant();
  if (view.is_column_major != table.is_transposed) return rows == weights;
  if (table.is_transposed || rows.type() != weights.type() || weights.rank() != 2 ||
      rows.shape() != Shape{columns, depth})
    return false;
  return kernels::is_transpose(weights.bytes(), columns, rows.bytes(), depth, element_size(rows.type()), depth,
                               columns);
}

std::optional<Table> table_of(Node& node, Lowering& lowering) {
  if (!node.is("Gather") || !lowering.operator_of(node)) return std::nullopt;
  const std::optional<TransposedValue> turned = as_transposed(node.input(0), lowering);
  const Table table = {&node, turned ? node.input(0)->producer()->input(0) : node.input(0), turned.has_value()};
  const Tensor* rows = table.constant->constant();
  const int64_t axis = ops::GatherParams::of(node).axis;
  if (!rows || rows->rank() != 2 || !kernels::outgrow_the_cache(rows->count()) ||
      (turned && turned->perm != Shape{1, 0}) || (axis != 0 && axis != -2) ||
      (rows->type() != DataType::float32 && !is_half(rows->type())))
    return std::nullopt;
  return table;
}

// Whether the node is that operator on a matrix of blocks, with constants that fit it.
bool reads_blocks(const Node& node, std::string_view op_type, Lowering& lowering) {
  return node.domain == "isonnx" && node.op_type == op_type && lowering.shape_if(node.output()) &&
         !node.input(ops::BlockMatrix::groups) && ops::constant_block_operands(node);
}

bool have_the_same_blocks(const Node& a, const Node& b) {
  const auto are_equal = [](const Tensor* x, const Tensor* y) {
    return x && y ? x->count() == y->count() && x->reshaped(y->shape()) == *y : x == y;
  };
  return ops::BlockMatrix(a).is_read_like(ops::BlockMatrix(b)) &&
         std::ranges::equal(*ops::constant_block_operands(a), *ops::constant_block_operands(b), are_equal);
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
      if (const std::optional<Table> table = table_of(node, lowering); table && lookups_.size() < most_tables)
        lookups_.push_back(*table);
      if (block_lookups_.size() < most_tables && reads_blocks(node, "BlockGather", lowering))
        block_lookups_.push_back(&node);
    });
  }

  Outcome operator()(Node& node, Lowering& lowering) {
    if (reads_blocks(node, "BlockMatMul", lowering)) return hold_blocks(node, lowering);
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

    const auto is_tied = [&](const Table& table) {
      return !origin->dequantize && !table.lookup->is_erased() && holds_the_columns(table, stored, view);
    };
    const auto tied = std::partition(lookups_.begin(), lookups_.end(), std::not_fn(is_tied));
    if (tied == lookups_.end()) {
      if (origin->constant == node.input(1)) return no_match();
      const auto weights = std::make_shared<ops::ConstantWeights>(stored, view, *levels);
      const bool scales_sums = lowering.rewriter().is_relaxed() && weights->scale_sums();
      hand_over(node, 1, weights, lowering);
      return applied("as ", stored.type(), scales_sums ? ", with scaled sums" : "");
    }
    const auto table = std::make_shared<ops::ConstantWeights>(*tied->constant->constant(),
                                                              ops::WeightView{view.shape, !tied->is_transposed});
    hand_over(node, 1, table, lowering);
    for (const Table& each : std::span(tied, lookups_.end())) {
      Node* lookup = each.lookup;
      lowering.step_of(*lookup)->parts[0].op = ops::make_gather_from_panels(*lookup);
      hand_over(*lookup, 0, table, lowering);
    }
    lookups_.erase(tied, lookups_.end());
    return applied("with the Gather that reads the same table");
  }

 private:
  Outcome hold_blocks(Node& product, Lowering& lowering) {
    const ops::BlockMatrix matrix(product);
    const auto is_apart = [&](const Node* lookup) {
      return lookup->is_erased() || !have_the_same_blocks(*lookup, product);
    };
    const auto tied = std::partition(block_lookups_.begin(), block_lookups_.end(), is_apart);
    const bool is_tied = tied != block_lookups_.end();
    const bool is_relaxed = lowering.rewriter().is_relaxed();
    if ((!is_tied && !is_relaxed) || matrix.depth() == 0 || matrix.columns() == 0) return no_match();
    const auto allocate = [](DataType type, const Shape& shape) { return Tensor::allocate(type, shape); };
    const auto weights = matrix.weights(*ops::constant_block_operands(product), allocate);
    const bool scales_sums = is_relaxed && weights->scale_sums();
    if (!is_tied && !scales_sums) return no_match();
    std::vector<Node*> readers(tied, block_lookups_.end());
    readers.push_back(&product);
    for (Node* reader : readers)
      for (std::size_t input = ops::BlockMatrix::codes; reader->input(input); ++input)
        hand_over(*reader, input, weights, lowering);
    block_lookups_.erase(tied, block_lookups_.end());
    return applied(is_tied ? "with the Gather that reads the same table" : "with scaled sums");
  }

  std::vector<Table> lookups_;
  std::vector<Node*> block_lookups_;
};

}  // namespace

Lowering::Rewrite hold_weights(Lowering& lowering) { return WeightHolding(lowering); }

}  // namespace isonnx::lower
