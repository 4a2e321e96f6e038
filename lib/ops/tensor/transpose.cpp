// Operators that only put axes in another order.

#include "lib/ops/tensor/transpose.hpp"

#include <algorithm>

#include "lib/ops/base/keyword.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/size_lists.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {

TransposeParams TransposeParams::of(const Node& node) {
  const auto perm = node.get<Attribute::Ints>("perm", {});
  require_list_length(perm.size());
  try {
    return {normalize_axes(perm, perm.size())};
  } catch (const Error&) {
    fail(ErrorCode::invalid_model, "perm ", perm, " is not a permutation");
  }
}

Shape TransposeParams::permutation(size_t rank) const {
  if (!perm.empty()) {
    require(perm.size() == rank, "perm ", perm, " does not fit rank ", rank);
    return perm;
  }
  Shape reversed = first_axes(rank);
  std::ranges::reverse(reversed);
  return reversed;
}

namespace {

class Transpose : public Operator {
 public:
  explicit Transpose(const Node& node) : params_(TransposeParams::of(node)) {}

  void infer(InferContext& context) const override {
    std::optional<Dims> output;
    if (context.has_shapes()) {
      output = permuted(context.shape(0), params_.permutation(context.shape(0).size()));
    } else if (!params_.perm.empty()) {
      output.emplace(params_.perm.size());
    }
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    set_transposed_output(context, input, input.shape(), params_.permutation(input.rank()));
  }

 private:
  TransposeParams params_;
};

// What DepthToSpace and SpaceToDepth share.
class BlockShuffle : public Operator {
 protected:
  enum class Order { blocks_first, depth_first };

  BlockShuffle(const Node& node, int mode_since)
      : block_(node.get<int64_t>("blocksize")), order_(keyword_since<Order>(node, mode_since, "mode", {"DCR", "CRD"})) {
    require_valid(block_ > 0 && block_ <= INT32_MAX, "blocksize must be positive and fit 32 bits, got ", block_);
  }

  static Dims image_shape(const InferContext& context) {
    require_rank(context, 0, 4);
    return context.has_shapes() ? context.shape(0) : Dims(4);
  }

  static Dim divide(const Dim& size, int64_t divisor) {
    require(!size.is_number() || size.number() % divisor == 0, "the size ", size, " is not a multiple of ", divisor);
    return floor_div(size, divisor);
  }

  int64_t block_;
  Order order_;
};

class DepthToSpace : public BlockShuffle {
 public:
  explicit DepthToSpace(const Node& node) : BlockShuffle(node, 11) {}

  void infer(InferContext& context) const override {
    const Dims x = image_shape(context);
    context.set_output(0, context.type(0), Dims{x[0], divide(x[1], block_ * block_), x[2] * block_, x[3] * block_});
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape& x = input.shape();
    const int64_t depth = context.output_shape()[1];
    if (order_ == Order::blocks_first) {
      set_transposed_output(context, input, {x[0], block_, block_, depth, x[2], x[3]}, {0, 3, 4, 1, 5, 2});
    } else {
      set_transposed_output(context, input, {x[0], depth, block_, block_, x[2], x[3]}, {0, 1, 4, 2, 5, 3});
    }
  }
};

class SpaceToDepth : public BlockShuffle {
 public:
  explicit SpaceToDepth(const Node& node) : BlockShuffle(node, 28) {}

  void infer(InferContext& context) const override {
    const Dims x = image_shape(context);
    context.set_output(0, context.type(0),
                       Dims{x[0], x[1] * (block_ * block_), divide(x[2], block_), divide(x[3], block_)});
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape& y = context.output_shape();
    set_transposed_output(context, input, {y[0], input.shape()[1], y[2], block_, y[3], block_},
                          order_ == Order::blocks_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4});
  }
};

}  // namespace

void define_transpose(OperatorRegistry& registry) {
  registry.add<Transpose>({.name = "Transpose", .uses = {InputUse::moved}});
  registry.add<DepthToSpace>({.name = "DepthToSpace", .uses = {InputUse::moved}});
  registry.add<SpaceToDepth>({.name = "SpaceToDepth", .uses = {InputUse::moved}});
}

}  // namespace isonnx::ops
