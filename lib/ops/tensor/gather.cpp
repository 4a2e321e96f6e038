#include "lib/ops/tensor/gather.hpp"

#include <algorithm>

#include "kernels/movement/cells.hpp"
#include "kernels/movement/scatter.hpp"
#include "kernels/product/packed_weights.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/indices.hpp"
#include "lib/ops/tensor/size_lists.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

// Fills output 0 with `count` slices of input 0.
void gather_slices(ComputeContext& context, int64_t count, kernels::Locate locate) {
  Tensor& output = context.output();
  if (output.count() == 0) return;
  const int64_t bytes = static_cast<int64_t>(output.byte_size()) / count;
  const std::byte* source = context.input(0).bytes();
  std::byte* target = output.mutable_bytes();
  context.parallel_for(count, 3 + kernels::cycles_to_move(bytes), [&](int64_t begin, int64_t end) {
    constexpr int64_t batch = 512;
    int64_t places[batch];
    for (int64_t first = begin; first < end; first += batch) {
      const int64_t length = std::min(batch, end - first);
      locate(first, length, places);
      kernels::with_cell(bytes, [&places, source, length, to = target + first * bytes](auto cell) {
        for (int64_t i = 0; i < length; ++i) cell.copy(to + i * cell.size(), source + places[i] * cell.size());
      });
    }
  });
}

class Gather : public OperatorWithTraits {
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
    if (indices.count() != 1) return gather_along(context, data, axis, indices.values<int64_t>(), context.output());
    const int64_t inner = data.shape().count(axis + 1, data.rank());
    set_strided_output(context, 0, data, from_start(*indices.data<int64_t>(), size) * inner, {size * inner, 1},
                       {data.shape().count(0, axis), inner});
  }

 private:
  GatherParams params_;
};

class GatherFromPanels : public Gather {
 public:
  using Gather::Gather;

  void adopt(const kernels::PackedWeights& weights) override { table_ = weights; }

  void compute(ComputeContext& context) const override {
    const Tensor indices = checked_indices(context, 1, table_.columns());
    std::byte* const rows = context.output().mutable_bytes();
    const DataType type = context.output().type();
    const auto row_bytes = static_cast<int64_t>(Tensor::byte_size(type, {table_.shape().depth}));
    context.parallel_for(indices.count(), 4 * table_.shape().depth, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        table_.copy_column(from_start(indices.data<int64_t>()[i], table_.columns()), type, rows + i * row_bytes);
    });
  }

 private:
  kernels::PackedWeights table_;
};

class GatherElements : public Operator {
 public:
  explicit GatherElements(const Node& node) : params_(GatherParams::of(node)) {}

  void infer(InferContext& context) const override {
    require_index_type(context, 1);
    context.set_output(0, context.type(0), context.input(1).shape);
    if (context.has_shapes()) ElementLocator::check(context.shape(0), context.shape(1), params_.axis);
  }

  void compute(ComputeContext& context) const override {
    const Shape& data = context.input(0).shape();
    const Tensor indices = wide_indices(context, 1);
    const ElementLocator locator(data, indices, normalize_axis(params_.axis, data.size()));
    const std::byte* const source = context.input(0).bytes();
    Tensor& output = context.output();
    context.parallel_for(output.count(), 3, [&](int64_t begin, int64_t end) {
      kernels::with_cell(static_cast<int64_t>(element_size(output.type())), [&](auto cell) {
        locator.for_each(begin, end - begin,
                         [=, target = output.mutable_bytes() + begin * cell.size()](int64_t i, int64_t place) {
                           cell.copy(target + i * cell.size(), source + place * cell.size());
                         });
      });
    });
  }

 private:
  GatherParams params_;
};

class GatherND : public Operator {
 public:
  explicit GatherND(const Node& node) : batch_axes_(node.opset < 12 ? 0 : node.get<int64_t>("batch_dims", 0)) {
    require_valid(batch_axes_ >= 0, "batch_dims cannot be negative, got ", batch_axes_);
  }

  void infer(InferContext& context) const override {
    require_index_type(context, 1);
    context.set_output(0, context.type(0));
    if (!context.has_shapes()) return;
    const Dims& data = context.shape(0);
    Dims output = context.shape(1);
    require(batch_axes_ < std::min(std::ssize(data), std::ssize(output)), "batch_dims ", batch_axes_,
            " must be below the ranks of the data ", data, " and the indices ", output);
    require_sizes(output, "the shape of the indices");
    if (!output.back().is_number()) return;
    const int64_t depth = output.back().number();
    require(depth <= std::ssize(data) - batch_axes_, "tuples of ", depth, " indices are too long for the data ", data);
    output.pop_back();
    // As in ONNX Runtime, the data's last batch axes may have size 1, and then serve all of the indices'.
    bool may_be_shared = true;
    for (auto axis = static_cast<size_t>(batch_axes_); axis-- > 0;) {
      may_be_shared &= may_equal(data[axis], 1);
      if (!may_be_shared) output[axis] = unify(output[axis], data[axis], "the batch sizes of the indices and the data");
    }
    output.insert(output.end(), data.begin() + batch_axes_ + depth, data.end());
    context.set_output(0, context.type(0), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    const Tensor indices = wide_indices(context, 1);
    const TupleLocator locator(context.input(0).shape(), indices, static_cast<size_t>(batch_axes_));
    gather_slices(context, locator.tuples(), locator);
  }

 private:
  int64_t batch_axes_;
};

class ReverseSequence : public Operator {
 public:
  explicit ReverseSequence(const Node& node) {
    const auto batch_axis = node.get<int64_t>("batch_axis", 1);
    const auto time_axis = node.get<int64_t>("time_axis", 0);
    is_batch_first_ = batch_axis == 0;
    require_valid((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
                  "batch_axis and time_axis must be 0 and 1, in either order, got ", batch_axis, " and ", time_axis);
  }

  void infer(InferContext& context) const override {
    context.set_output_like(0, 0);
    require_index_type(context, 1);
    require_rank(context, 1, 1);
    if (!context.has_shapes()) return;
    const Dims& input = context.shape(0);
    require(input.size() >= 2, "the input must have a batch axis and a time axis, got shape ", input);
    unify(input[is_batch_first_ ? 0 : 1], context.shape(1)[0], "the batch size and the number of lengths");
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.input(0).shape();
    const int64_t steps = shape[is_batch_first_ ? 1 : 0];
    const Tensor lengths = wide_indices(context, 1);
    for (const int64_t length : lengths.values<int64_t>())
      require(length >= 0 && length <= steps, "a length must be from 0 to ", steps, ", got ", length);
    gather_slices(context, shape.count(0, 2), [&](int64_t first, int64_t count, int64_t* places) {
      for (int64_t i = 0; i < count; ++i) {
        int64_t position[] = {(first + i) / shape[1], (first + i) % shape[1]};
        const int64_t length = lengths.data<int64_t>()[position[is_batch_first_ ? 0 : 1]];
        int64_t& time = position[is_batch_first_ ? 1 : 0];
        if (time < length) time = length - 1 - time;
        places[i] = position[0] * shape[1] + position[1];
      }
    });
  }

 private:
  bool is_batch_first_;
};

}  // namespace

void gather_along(const ComputeContext& context, const Tensor& data, size_t axis, std::span<const int64_t> picks,
                  Tensor& output) {
  if (output.count() == 0) return;
  const int64_t size = data.shape()[axis];
  const int64_t count = std::ssize(picks);
  const int64_t cells = data.shape().count(0, axis) * count;
  const int64_t bytes = static_cast<int64_t>(output.byte_size()) / cells;
  context.parallel_for(cells, 1 + kernels::cycles_to_move(bytes), [&](int64_t begin, int64_t end) {
    kernels::with_cell(bytes, [=, source = data.bytes(), target = output.mutable_bytes()](auto cell) {
      for (int64_t i = begin, row = begin / count; i < end; ++row) {
        const std::byte* from = source + row * size * cell.size();
        const int64_t* pick = picks.data() + (i - row * count);
        for (const int64_t last = std::min(end, (row + 1) * count); i < last; ++i)
          cell.copy(target + i * cell.size(), from + from_start(*pick++, size) * cell.size());
      }
    });
  });
}

std::unique_ptr<Operator> make_gather_from_panels(const Node& node) { return std::make_unique<GatherFromPanels>(node); }

void define_gather(OperatorRegistry& registry) {
  registry.add<Gather>({.name = "Gather", .inputs = {2}, .uses = {InputUse::moved, InputUse::index}});
  registry.add<GatherElements>(
      {.name = "GatherElements", .since = 11, .inputs = {2}, .uses = {InputUse::moved, InputUse::index}});
  registry.add<GatherND>({.name = "GatherND", .since = 11, .inputs = {2}, .uses = {InputUse::moved, InputUse::index}});
  registry.add<ReverseSequence>(
      {.name = "ReverseSequence", .since = 10, .inputs = {2}, .uses = {InputUse::computed, InputUse::size}});
}

}  // namespace isonnx::ops
