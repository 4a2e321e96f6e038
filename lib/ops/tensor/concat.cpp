#include "lib/ops/tensor/concat.hpp"

#include <algorithm>

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dim.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/tensor/growing.hpp"
#include "lib/ops/tensor/size_lists.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {

SplitParams SplitParams::of(const Node& node) {
  // Opset 1 takes the sizes either way.
  const int input_since = node.opset == 1 && node.input(1) ? 1 : 13;
  if (node.opset == 1) node.accept_attribute("split");
  SplitParams params{node.get<int64_t>("axis", 0), IntsArgument(node, "split", 1, input_since), node.outputs().size(),
                     node.opset >= 18};
  if (node.opset >= 18 && node.attribute("num_outputs")) {
    const auto count = node.get<int64_t>("num_outputs");
    require_valid(!params.sizes.is_given(), "either the sizes or num_outputs may be given, not both");
    require_valid(count == std::ssize(node.outputs()), "num_outputs is ", count, ", but there are ", params.parts);
  }
  return params;
}

Dims SplitParams::even_sizes(const Dim& size) const {
  if (!may_be_uneven) {
    require(!size.is_number() || size.number() % static_cast<int64_t>(parts) == 0, "a size of ", size,
            " does not split into ", parts, " equal parts");
    return Dims(parts, floor_div(size, parts));
  }
  const Dim largest = ceil_div(size, parts);
  Dims result = {largest};
  for (Dim left = size - largest; result.size() < parts; left = left - result.back())
    result.push_back(min(largest, left));
  return result;
}

namespace {

// As in ONNX Runtime, a part of length 0 along the axis is passed over, whatever its other sizes. If all are, the first
// gives the shape.
class Concat : public OperatorWithTraits {
 public:
  explicit Concat(const Node& node) : params_(ConcatParams::of(node)) {}
  explicit Concat(int64_t axis) : params_{axis} {}

  std::optional<AxisEdit> follow_transpose(const Node& /*node*/, const Shape& perm) const override {
    return AxisEdit{.attributes = {{"axis", moved_axes({params_.axis}, perm)[0]}}, .output_perm = perm};
  }

  std::vector<CachePorts> caches() const override { return {{0, 0, params_.axis}}; }
  void grow_caches_in_place() override { grows_in_place_ = true; }

  void infer(InferContext& context) const override {
    size_t known = 0;
    while (known < context.input_count() && !context.has_shape(known)) ++known;
    if (known == context.input_count()) return context.set_output(0, common_type(context));
    const size_t rank = context.shape(known).size();
    const size_t axis = normalize_axis(params_.axis, rank);
    Dim total = 0;
    for (size_t i = 0; i < context.input_count(); ++i) {
      require_rank(context, i, rank);
      total = total + (context.has_shape(i) ? context.shape(i)[axis] : Dim());
    }
    std::optional<Dims> output = sizes_of_long_parts(context, axis);
    if (!output) output = context.has_shapes() ? sizes_in_any_case(context, axis) : Dims(rank);
    (*output)[axis] = total;
    context.set_output(0, common_type(context), std::move(output));
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.output_shape();
    if (grows_in_place_) {
      std::vector<Tensor> parts;
      for (size_t i = 1; i < context.input_count(); ++i) parts.push_back(context.input(i));
      append_rows(context, 0, context.input(0), normalize_axis(params_.axis, shape.size()), parts);
      return;
    }
    const int64_t count = shape.count();
    for (size_t i = 0; i < context.input_count(); ++i)
      if (context.input(i).count() == count) return context.set_output(0, context.input(i).reshaped(shape));

    const int64_t rows = shape.count(0, normalize_axis(params_.axis, shape.size()));
    // Many rows go in blocks, so that narrow parts fill the output's cache lines together.
    constexpr int64_t block_bytes = 64 << 10;
    const auto row_bytes = static_cast<int64_t>(context.output().byte_size()) / rows;
    const int64_t block = 8 * row_bytes <= block_bytes ? block_bytes / row_bytes : rows;
    context.parallel_for(kernels::divide_up(rows, block), block_bytes / 16, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) copy_rows(context, rows, i * block, std::min(block, rows - i * block));
    });
  }

 private:
  static void copy_rows(ComputeContext& context, int64_t rows, int64_t first, int64_t count) {
    Tensor& output = context.output();
    const size_t size = element_size(output.type());
    const int64_t width = output.count() / rows;
    std::byte* target = output.mutable_bytes() + first * width * size;
    for (size_t i = 0; i < context.input_count(); ++i) {
      const Tensor& part = context.input(i);
      const int64_t columns = part.count() / rows;
      const std::byte* const source = part.bytes() + first * columns * size;
      if (count == 1) {
        kernels::copy_bytes(device_of(context), source, target, columns * size);
      } else {
        kernels::strided_copy(device_of(context), source, {columns, 1}, target, {width, 1}, size, {count, columns});
      }
      target += columns * size;
    }
  }

  // What the parts agree on that surely have a length; nothing if there are none.
  static std::optional<Dims> sizes_of_long_parts(const InferContext& context, size_t axis) {
    std::optional<Dims> sizes;
    for (size_t i = 0; i < context.input_count(); ++i) {
      if (!context.has_shape(i) || !is_positive(context.shape(i)[axis])) continue;
      const Dims& part = context.shape(i);
      if (!sizes) sizes = part;
      for (size_t other = 0; other < part.size(); ++other) {
        Dim& size = (*sizes)[other];
        if (other == axis || size == part[other]) continue;
        require(may_equal(size, part[other]), "input ", i, " of shape ", part, " must have size ", size, " on axis ",
                other);
        size = better_known(size, part[other]);
      }
    }
    return sizes;
  }

  // The sizes that hold whichever parts turn out to be passed over.
  static Dims sizes_in_any_case(const InferContext& context, size_t axis) {
    Dims sizes = context.shape(0);
    for (size_t i = 1; i < context.input_count(); ++i)
      for (size_t other = 0; other < sizes.size(); ++other)
        if (context.shape(i)[axis] != 0 && sizes[other] != context.shape(i)[other]) sizes[other] = Dim();
    return sizes;
  }

  ConcatParams params_;
  bool grows_in_place_ = false;
};

class Split : public OperatorWithTraits {
 public:
  explicit Split(const Node& node) : params_(SplitParams::of(node)) {}

  std::optional<AxisEdit> follow_transpose(const Node& /*node*/, const Shape& perm) const override {
    return AxisEdit{.attributes = {{"axis", moved_axes({params_.axis}, perm)[0]}}, .output_perm = perm};
  }

  void infer(InferContext& context) const override {
    for (size_t i = 0; i < params_.parts; ++i) context.set_output(i, context.type(0));
    if (!context.has_shape(0)) return;
    Dims shape = context.shape(0);
    const size_t axis = normalize_axis(params_.axis, shape.size());
    for (size_t i = 0; Dim & size : sizes(context, shape[axis])) {
      shape[axis] = std::move(size);
      context.set_output(i++, context.type(0), shape);
    }
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const size_t axis = normalize_axis(params_.axis, input.rank());
    const Shape strides = input.shape().strides();
    int64_t first = 0;
    for (size_t i = 0; i < params_.parts; ++i) {
      const Shape& shape = context.output_shape(i);
      if (context.has_output(i)) set_strided_output(context, i, input, first, strides, shape);
      first += shape[axis] * strides[axis];
    }
  }

 private:
  Dims sizes(const InferContext& context, const Dim& whole) const {
    if (!params_.sizes.is_given()) return params_.even_sizes(whole);
    const std::optional<Shape> numbers = params_.sizes.get(context);
    const Dims result = numbers ? to_dims(*numbers) : context.elements(1).value_or(Dims(params_.parts));
    require(result.size() == params_.parts, "there are ", result.size(), " sizes for ", params_.parts, " outputs");
    require_sizes(result, "the sizes");
    Dim total = 0;
    for (const Dim& size : result) total = total + size;
    require(may_equal(total, whole), "the sizes ", result, " must add up to ", whole);
    return result;
  }

  SplitParams params_;
};

}  // namespace

Tensor concatenated(const ComputeContext& context, const std::vector<Tensor>& parts, int64_t axis) {
  return compute_inside(context, Concat(axis), parts);
}

void define_concat(OperatorRegistry& registry) {
  registry.add<Concat>({.name = "Concat", .inputs = {1, Arity::any}, .uses = {InputUse::moved}});
  registry.add<Split>(
      {.name = "Split", .inputs = {1, 2}, .outputs = {1, Arity::any}, .uses = {InputUse::moved, InputUse::size}});
}

}  // namespace isonnx::ops
