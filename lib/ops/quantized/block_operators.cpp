// The two things that are done with a `BlockMatrix`. lib/ops/contrib/block_quantized.cpp composes operators of them.

#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/product/weights.hpp"
#include "lib/ops/quantized/block_matrix.hpp"
#include "lib/ops/tensor/indices.hpp"

namespace isonnx::ops {
namespace {

class BlockOperator : public OperatorWithTraits {
 public:
  explicit BlockOperator(const Node& node) : matrix_(node) {}

  void adopt(const kernels::PackedWeights& weights) final { packed_ = weights; }

 protected:
  static BlockMatrix::Operands operands_of(const ComputeContext& context) {
    BlockMatrix::Operands operands = {};
    for (size_t i = BlockMatrix::codes; i < operands.size(); ++i) operands[i] = context.optional_input(i);
    return operands;
  }

  BlockMatrix matrix_;
  kernels::PackedWeights packed_;
};

class BlockMatMul : public BlockOperator {
 public:
  explicit BlockMatMul(const Node& node) : BlockOperator(node), has_constant_weights_(constant_block_operands(node)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32});
    matrix_.check(context);
    context.set_output(0, DataType::float32);
    if (context.has_shape(0))
      context.set_output(0, DataType::float32, matmul_shape(context.shape(0), {matrix_.depth(), matrix_.columns()}));
  }

  void prepare(PrepareContext& context) override {
    if (!has_constant_weights_ || matrix_.depth() == 0 || matrix_.columns() == 0) return;
    BlockMatrix::Operands operands = {};
    std::array<Facts, BlockMatrix::groups + 1> facts;
    std::array<const Facts*, BlockMatrix::groups + 1> described = {};
    for (size_t i = BlockMatrix::codes; i < operands.size(); ++i)
      if ((operands[i] = context.constant(i))) described[i] = &(facts[i] = Facts::of(*operands[i]));
    try {
      matrix_.check({described, {}});
      packed_ =
          matrix_.weights(operands, [](DataType type, const Shape& shape) { return Tensor::allocate(type, shape); })
              ->packed(device_of(context));
    } catch (const Error& error) {  // it may lie in a branch that never runs
      if (error.code() != ErrorCode::invalid_input) throw;
      return;
    }
    for (size_t i = BlockMatrix::codes; i < operands.size(); ++i)
      if (operands[i]) context.release(i);
  }

  void compute(ComputeContext& context) const override {
    Tensor& output = context.output();
    if (matrix_.depth() == 0) std::fill_n(output.mutable_data<float>(), output.count(), 0.0F);
    if (output.count() == 0 || matrix_.depth() == 0) return;
    kernels::PackedWeights weights = packed_;
    Tensor memory;
    if (!weights) {
      const auto fed = matrix_.weights(
          operands_of(context), [&](DataType type, const Shape& shape) { return context.allocate(type, shape); });
      weights = pack_for_step(context.host(), fed->stored(), fed->shape(), memory);
    }
    geometry(context).run(device_of(context), context.input(0).data<float>(), weights, output.mutable_data<float>(),
                          {});
  }

  SourceKind source_kind() const override { return SourceKind::product; }
  std::unique_ptr<Source> source(const ComputeContext& context, bool /*is_channels_last*/) const override {
    return packed_ ? std::make_unique<Source>(Source{MatrixSource{geometry(context), &packed_}}) : nullptr;
  }

  double flops(const ComputeContext& context) const override {
    return 2 * static_cast<double>(context.output_shape().count()) * static_cast<double>(matrix_.depth());
  }

 private:
  kernels::BatchedProduct geometry(const ComputeContext& context) const {
    const Shape& left = context.input(0).shape();
    return {{left, left.strides()}, {{matrix_.depth(), matrix_.columns()}, {matrix_.columns(), 1}}};
  }

  bool has_constant_weights_;
};

// The columns that input 0 picks, as rows. One that is out of range gives zeros.
class BlockGather : public BlockOperator {
 public:
  using BlockOperator::BlockOperator;

  void infer(InferContext& context) const override {
    require_index_type(context, 0);
    matrix_.check(context);
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) shape->emplace_back(matrix_.depth());
    context.set_output(0, DataType::float32, shape);
  }

  void compute(ComputeContext& context) const override {
    const Tensor picks = wide_indices(context, 0);
    const BlockMatrix::Operands operands = operands_of(context);
    float* const rows = context.output().mutable_data<float>();
    context.parallel_for(picks.count(), 16 * matrix_.depth(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t column = from_start(picks.data<int64_t>()[i], matrix_.columns());
        float* const row = rows + i * matrix_.depth();
        if (column < 0 || column >= matrix_.columns()) {
          std::fill_n(row, matrix_.depth(), 0.0F);
        } else if (packed_) {
          packed_.copy_column(column, DataType::float32, reinterpret_cast<std::byte*>(row));
        } else {
          matrix_.decode_column(operands, column, row);
        }
      }
    });
  }
};

}  // namespace

void define_block_operators(OperatorRegistry& registry) {
  registry.add<BlockMatMul>({.name = "BlockMatMul", .domain = "isonnx", .inputs = {3, 5}});
  registry.add<BlockGather>({.name = "BlockGather", .domain = "isonnx", .inputs = {3, 4}});
}

}  // namespace isonnx::ops
