// Operators whose output is their first input with some elements updated.

#include "kernels/movement/scatter.hpp"

#include <algorithm>

#include "kernels/movement/cells.hpp"
#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/halves.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/tensor/indices.hpp"
#include "lib/ops/tensor/scattered_means.hpp"
#include "lib/ops/tensor/size_lists.hpp"

namespace isonnx::ops {
namespace {

using kernels::Reduction;
using kernels::UpdateBatch;

// Shorter slices are faster element by element.
constexpr int64_t shortest_vector_slice = 4;

// An input that stays readable while output 0 is written, which the runtime may have laid over any input.
Tensor apart_from_output(ComputeContext& context, const Tensor& input) {
  if (input.bytes() != context.output().bytes()) return input;
  Tensor copy = context.allocate(input.type(), input.shape());
  kernels::copy_bytes(device_of(context), input.bytes(), copy.mutable_bytes(), input.byte_size());
  return copy;
}

// Output 0, holding the elements of input 0.
Tensor& start_from_data(ComputeContext& context) {
  const Tensor& data = context.input(0);
  Tensor& output = context.output();
  if (output.bytes() != data.bytes())
    kernels::copy_bytes(device_of(context), data.bytes(), output.mutable_bytes(), data.byte_size());
  return output;
}

void require_same_type(const InferContext& context, size_t updates) {
  const DataType type = context.type(0);
  require(type == DataType::undefined || context.type(updates) == DataType::undefined || type == context.type(updates),
          "the updates must be ", type, " like the data, got ", context.type(updates));
}

void require_updates(const Dims& updates, const Dims& expected) {
  require(std::ranges::equal(updates, expected, may_equal), "the updates must have shape ", expected, ", got ",
          updates);
}

void overwrite(const UpdateBatch& batch, int64_t size) {
  kernels::with_cell(batch.length * size, [batch, pitch = batch.slice * size](auto cell) {
    for (int64_t i = 0; i < batch.count; ++i) {
      cell.copy(static_cast<std::byte*>(batch.target) + batch.places[i] * pitch,
                static_cast<const std::byte*>(batch.updates) + batch.sources[i] * pitch);
    }
  });
}

template <class T, class Combine>
void combine_each(UpdateBatch batch, Combine combine) {
  T* target = static_cast<T*>(batch.target);
  const T* updates = static_cast<const T*>(batch.updates);
  if (batch.slice == 1) {
    for (int64_t i = 0; i < batch.count; ++i)
      target[batch.places[i]] = combine(target[batch.places[i]], updates[batch.sources[i]]);
    return;
  }
  for (int64_t i = 0; i < batch.count; ++i) {
    T* to = target + batch.places[i] * batch.slice;
    const T* from = updates + batch.sources[i] * batch.slice;
    for (int64_t j = 0; j < batch.length; ++j) to[j] = combine(to[j], from[j]);
  }
}

void apply_batch(const kernels::Device& device, DataType type, Reduction reduction, const UpdateBatch& batch) {
  if (type == DataType::float32 && batch.length >= shortest_vector_slice)
    return device.kernels<kernels::ScatterKernels>().apply(reduction, batch);
  if (reduction == Reduction::none) return overwrite(batch, static_cast<int64_t>(element_size(type)));
  if (type == DataType::boolean) {  // a sum is "or", and a product is "and"
    type = DataType::uint8;
    reduction = reduction == Reduction::add || reduction == Reduction::max ? Reduction::max : Reduction::min;
  }
  dispatch(NumberTypes(), type, [&]<class T>() {
    switch (reduction) {
      case Reduction::add: return combine_each<T>(batch, scalar::add);
      case Reduction::mul: return combine_each<T>(batch, scalar::multiply);
      case Reduction::max: return combine_each<T>(batch, scalar::maximum);
      default: return combine_each<T>(batch, scalar::minimum);
    }
  });
}

// What ScatterND and ScatterElements share. Their inputs are data, indices and updates.
class IndexedScatter : public Operator {
 public:
  void infer(InferContext& context) const final {
    context.set_output_like(0, 0);
    require_index_type(context, 1);
    require_same_type(context, 2);
    if (averages_) require_type(context, 0, is_arithmetic_type);
    if (reduction_ != Reduction::none) {
      require_type(context, 0, [](DataType type) { return type == DataType::boolean || is_arithmetic_type(type); });
    }
    if (context.has_shapes()) check_shapes(context.shape(0), context.shape(1), context.shape(2));
  }

  void compute(ComputeContext& context) const final {
    if (context.input(2).count() == 0) return context.set_output(0, context.input(0));
    if (averages_) {
      const Tensor indices = wide_indices(context, 1);
      const auto add = [&](Tensor& totals, const Tensor& terms) {
        scatter(device_of(context), totals, indices, terms);
      };
      return set_converted_output(context, scattered_means(context, context.input(0), context.input(2), add));
    }
    if (reduction_ != Reduction::none && is_half(context.input(0).type())) return compute_in_float32(*this, context);
    const Tensor indices = apart_from_output(context, wide_indices(context, 1));
    const Tensor updates = apart_from_output(context, context.input(2));
    scatter(device_of(context), start_from_data(context), indices, updates);
  }

 protected:
  explicit IndexedScatter(const Node& node) {
    if (node.is("Scatter")) return;
    averages_ = attribute_since<std::string>(node, 29, "reduction", "") == "mean";
    reduction_ = averages_ ? Reduction::add
                           : keyword_since<Reduction>(node, 16, "reduction", {"none", "add", "mul", "max", "min"});
  }

  virtual void check_shapes(const Dims& data, const Dims& indices, const Dims& updates) const = 0;
  /// `problem` comes with slices of one element.
  virtual void update(const kernels::Device& device, const Shape& data, const Tensor& indices,
                      kernels::ScatterProblem problem, kernels::ApplyBatch apply) const = 0;

 private:
  void scatter(const kernels::Device& device, Tensor& target, const Tensor& indices, const Tensor& updates) const {
    update(device, target.shape(), indices,
           {.target = target.mutable_bytes(),
            .updates = updates.bytes(),
            .element_size = static_cast<int64_t>(element_size(target.type())),
            .slice = 1,
            .target_slices = target.count(),
            .update_slices = updates.count()},
           [&](const UpdateBatch& batch) { apply_batch(device, updates.type(), reduction_, batch); });
  }

  Reduction reduction_ = Reduction::none;
  bool averages_ = false;
};

class ScatterND : public IndexedScatter {
 public:
  explicit ScatterND(const Node& node) : IndexedScatter(node) {}

 private:
  void check_shapes(const Dims& data, const Dims& indices, const Dims& updates) const override {
    require(!indices.empty(), "the indices cannot be a scalar");
    require_sizes(indices, "the shape of the indices");
    if (!indices.back().is_number()) return;
    const int64_t depth = indices.back().number();
    require(depth <= std::ssize(data), "tuples of ", depth, " indices are too long for the data ", data);
    Dims expected(indices.begin(), indices.end() - 1);
    expected.insert(expected.end(), data.begin() + depth, data.end());
    require_updates(updates, expected);
  }

  void update(const kernels::Device& device, const Shape& data, const Tensor& indices, kernels::ScatterProblem problem,
              kernels::ApplyBatch apply) const override {
    const TupleLocator locator(data, indices, 0);
    problem.slice = problem.update_slices / locator.tuples();
    problem.target_slices /= problem.slice;
    problem.update_slices = locator.tuples();
    kernels::scatter(device, problem, locator, apply);
  }
};

class ScatterElements : public IndexedScatter {
 public:
  explicit ScatterElements(const Node& node) : IndexedScatter(node), axis_(node.get<int64_t>("axis", 0)) {}

 private:
  void check_shapes(const Dims& data, const Dims& indices, const Dims& updates) const override {
    ElementLocator::check(data, indices, axis_);
    require_updates(updates, indices);
  }

  void update(const kernels::Device& device, const Shape& data, const Tensor& indices, kernels::ScatterProblem problem,
              kernels::ApplyBatch apply) const override {
    const size_t axis = normalize_axis(axis_, data.size());
    problem.independent_runs = indices.shape().count(0, axis);
    kernels::scatter(device, problem, ElementLocator(data, indices, axis), apply);
  }

  int64_t axis_;
};

class TensorScatter : public Operator {
 public:
  explicit TensorScatter(const Node& node)
      : axis_(node.get<int64_t>("axis", -2)), mode_(read_keyword<Mode>(node, "mode", {"linear", "circular"})) {}

  void infer(InferContext& context) const override {
    context.set_output_like(0, 0);
    require_same_type(context, 1);
    require_index_type(context, 2);
    require_rank(context, 2, 1);
    if (!context.has_shapes()) return;
    Dims expected = context.shape(0);
    const size_t axis = normalize_axis(axis_, expected.size());
    require(axis != 0, "the sequence axis cannot be the batch axis");
    require_rank(context, 1, expected.size());
    const Dim& steps = context.shape(1)[axis];
    require(!steps.is_number() || !expected[axis].is_number() || steps.number() <= expected[axis].number(),
            "an update of ", steps, " steps does not fit a cache of ", expected[axis]);
    expected[axis] = steps;
    require_updates(context.shape(1), expected);
    if (context.has_input(2)) unify(expected[0], context.shape(2)[0], "the batch size and the number of indices");
  }

  void compute(ComputeContext& context) const override {
    if (context.input(1).count() == 0) return context.set_output(0, context.input(0));
    const Tensor update = apart_from_output(context, context.input(1));
    const Tensor starts = context.has_input(2) ? wide_indices(context, 2) : Tensor();
    Tensor& cache = start_from_data(context);
    const Shape& shape = cache.shape();
    const size_t axis = normalize_axis(axis_, shape.size());
    const int64_t capacity = shape[axis];
    const int64_t steps = update.shape()[axis];
    const int64_t rows = shape.count(1, axis);
    const int64_t step_bytes = shape.count(axis + 1, shape.size()) * static_cast<int64_t>(element_size(cache.type()));
    for (int64_t sample = 0; sample < shape[0]; ++sample) {
      const auto write = [&](int64_t from, int64_t to, int64_t count) {
        kernels::strided_copy(device_of(context), update.bytes() + (sample * rows * steps + from) * step_bytes,
                              {steps * step_bytes, 1},
                              cache.mutable_bytes() + (sample * rows * capacity + to) * step_bytes,
                              {capacity * step_bytes, 1}, 1, {rows, count * step_bytes});
      };
      int64_t start = starts ? starts.data<int64_t>()[sample] : 0;
      if (mode_ == Mode::circular) start = from_start(start % capacity, capacity);
      require(mode_ == Mode::circular || (start >= 0 && start <= capacity - steps), "an update of ", steps,
              " steps at index ", start, " does not fit a cache of ", capacity);
      const int64_t before_end = std::min(steps, capacity - start);
      write(0, start, before_end);
      write(before_end, 0, steps - before_end);
    }
  }

 private:
  enum class Mode { linear, circular };

  int64_t axis_;
  Mode mode_;
};

}  // namespace

void define_scatter(OperatorRegistry& registry) {
  registry.add<ScatterND>({.name = "ScatterND",
                           .since = 11,
                           .inputs = {3},
                           .works_in_place = true,
                           .uses = {InputUse::computed, InputUse::index}});
  registry.add<ScatterElements>({.name = "ScatterElements",
                                 .since = 11,
                                 .inputs = {3},
                                 .works_in_place = true,
                                 .uses = {InputUse::computed, InputUse::index}});
  registry.add<ScatterElements>({.name = "Scatter",
                                 .since = 9,
                                 .inputs = {3},
                                 .works_in_place = true,
                                 .uses = {InputUse::computed, InputUse::index}});
  registry.add<TensorScatter>({.name = "TensorScatter",
                               .since = 24,
                               .inputs = {2, 3},
                               .works_in_place = true,
                               .uses = {InputUse::computed, InputUse::computed, InputUse::size}});
}

}  // namespace isonnx::ops
