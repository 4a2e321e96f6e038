#include "lib/ops/tensor/gather.hpp"

#include "kernels/cells.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/indices.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

class Gather : public Operator {
 public:
  explicit Gather(const Node& node) : params_(GatherParams::of(node)) {}

  void infer(InferContext& context) const override {
    require_index_type(context, 1);
    if (!context.has_shapes()) return context.set_output(0, context.type(0));
    const Dims& data = context.shape(0);
    const Dims& indices = context.shape(1);
    const auto axis = data.begin() + static_cast<std::ptrdiff_t>(normalize_axis(params_.axis, data.size()));
    Dims output(data.begin(), axis);
    output.insert(output.end(), indices.begin(), indices.end());
    output.insert(output.end(), axis + 1, data.end());
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& data = context.input(0);
    const size_t axis = normalize_axis(params_.axis, data.rank());
    const int64_t size = data.shape()[axis];
    const Tensor indices = checked_indices(context, 1, size);
    const int64_t* picks = indices.data<int64_t>();
    const int64_t count = indices.count();
    const int64_t outer = data.shape().count(0, axis);
    const int64_t inner = data.shape().count(axis + 1, data.rank());
    if (count == 1)
      return set_strided_output(context, 0, data, from_start(*picks, size) * inner, {size * inner, 1}, {outer, inner});
    if (context.output().count() == 0) return;

    std::byte* output = context.output().mutable_bytes();
    const int64_t bytes = inner * static_cast<int64_t>(element_size(data.type()));
    context.parallel_for(outer * count, 1 + kernels::cycles_to_move(bytes), [&](int64_t begin, int64_t end) {
      kernels::with_cell(bytes, [=, source = data.bytes()](auto cell) {
        for (int64_t i = begin, row = begin / count; i < end; ++row) {
          const std::byte* from = source + row * size * cell.size();
          for (const int64_t last = std::min(end, (row + 1) * count); i < last; ++i)
            cell.copy(output + i * cell.size(), from + from_start(picks[i - row * count], size) * cell.size());
        }
      });
    });
  }

 private:
  GatherParams params_;
};

}  // namespace

void define_gather(OperatorRegistry& registry) { registry.add<Gather>({.name = "Gather", .inputs = {2}}); }

}  // namespace isonnx::ops
