#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/tensor/gather.hpp"
#include "lib/ops/tensor/indices.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

// One Gemm for each group, on the tokens that chose it. A row's bits do not depend on the rows beside it.
class GroupedMatMul : public Operator {
 public:
  explicit GroupedMatMul(const Node& node) : is_transposed_(node.get<int64_t>("transB", 0) != 0) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    require_index_type(context, 2);
    const DataType type = common_type(context, 0, 2);
    if (type != DataType::undefined) require_type(context, bias_input, {type});
    const auto shape_of = [&](size_t input, size_t rank) {
      require_rank(context, input, rank);
      return context.has_shape(input) ? context.shape(input) : Dims(rank);
    };
    const Dims tokens = shape_of(0, 2);
    const Dims weights = shape_of(1, 3);
    const Dims choices = shape_of(2, 2);
    const Dims bias = shape_of(bias_input, 2);
    unify(tokens[1], weights[is_transposed_ ? 2 : 1], "the inner sizes of the tokens and the weights");
    unify(weights[0], bias[0], "the groups of the weights and the bias");
    context.set_output(
        0, type,
        Dims{unify(tokens[0], choices[0], "the rows of the tokens and the indices"), choices[1],
             unify(weights[is_transposed_ ? 1 : 2], bias[1], "the columns of the weights and the bias")});
  }

  void compute(ComputeContext& context) const override {
    const Tensor choices = wide_indices(context, 2);
    const std::span<const int64_t> groups = choices.values<int64_t>();
    const int64_t group_count = context.input(1).shape()[0];
    for (const int64_t group : groups)
      require(group >= 0 && group < group_count, "the group ", group, " is out of range for ", group_count, " groups");
    if (context.output().count() == 0) return;

    Tensor order = context.allocate(DataType::int64, {choices.count()});
    const std::span<int64_t> rows(order.mutable_data<int64_t>(), groups.size());
    const auto group_of = [&](int64_t row) { return groups[static_cast<size_t>(row)]; };
    std::iota(rows.begin(), rows.end(), 0);
    kernels::Pace pace(device_of(context));
    std::ranges::sort(rows, pace.counting(30, std::less()), group_of);
    for (auto first = rows.begin(), last = first; first != rows.end(); first = last) {
      context.host().check_cancelled();
      last = std::ranges::upper_bound(first, rows.end(), group_of(*first), {}, group_of);
      multiply_group(context, group_of(*first), {first, last});
    }
  }

  double flops(const ComputeContext& context) const override {
    return 2 * static_cast<double>(context.output_shape().count()) * static_cast<double>(context.input(0).shape()[1]);
  }

 private:
  static constexpr size_t bias_input = 3;

  // Fills these rows of the output, seen as a matrix.
  void multiply_group(ComputeContext& context, int64_t group, std::span<const int64_t> rows) const {
    Tensor& output = context.output();
    Tensor tokens = context.allocate(DataType::int64, {std::ssize(rows)});
    std::ranges::transform(rows, tokens.mutable_data<int64_t>(), [&](int64_t row) { return row / output.shape()[1]; });
    const auto of_group = [&](size_t input) {
      const Tensor& all = context.input(input);
      const Shape shape = all.shape().slice(1, all.rank());
      return Tensor(all.type(), shape, all.bytes() + group * Tensor::byte_size(all.type(), shape));
    };
    Tensor chosen = context.allocate(output.type(), {tokens.count(), context.input(0).shape()[1]});
    gather_along(context, context.input(0), 0, tokens.values<int64_t>(), chosen);
    Tensor products =
        multiplied(context, chosen, is_transposed_ ? transposed(context, of_group(1), {1, 0}) : of_group(1));
    if (context.has_input(bias_input))
      products = TensorMath(context, output.type())(Opcode::add, products, of_group(bias_input));
    const size_t row_bytes = products.byte_size() / rows.size();
    for (size_t i = 0; i < rows.size(); ++i)
      std::memcpy(output.mutable_bytes() + static_cast<size_t>(rows[i]) * row_bytes, products.bytes() + i * row_bytes,
                  row_bytes);
  }

  bool is_transposed_;
};

}  // namespace

void define_grouped_matmul(OperatorRegistry& registry) {
  registry.add<GroupedMatMul>({.name = "GroupedMatMul", .since = 29, .inputs = {3, 4}, .widens_halves = true});
}

}  // namespace isonnx::ops
