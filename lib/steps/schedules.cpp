#include "lib/steps/schedules.hpp"

#include "kernels/movement/strided_copy.hpp"
#include "kernels/product/attention.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/quantized/products.hpp"

namespace isonnx::steps {
namespace {

using std::int64_t;
using std::size_t;

class TaskRun {
 public:
  TaskRun(const Step& step, Task& task, std::span<BoundPart> parts, ComputeContext& context)
      : step_(step), task_(task), parts_(parts), context_(context), device_(device_of(context)) {}

  void by_operator(std::span<Datum> outputs) const {
    if (parts_.size() == 1) return compute(context_, outputs);
    BoundPart& part = parts_[task_.last];
    ops::InnerHost inner(context_.host());
    Datum result;
    ComputeContext own(is_last() ? context_.host() : inner, part.inputs, {&part.spec, 1}, {&result, 1});
    compute(own, {&result, 1});
    (is_last() ? outputs[0] : part.result) = std::move(result);
  }

  void by_formula() const {
    Tensor& result = allocate_result();
    if (result.count() == 0) return;
    bind_formula(task_.last).evaluate(device_, result.mutable_bytes(), result.type());
  }

  void by_blocks() const {
    const BoundPart& part = parts_[task_.first];
    const kernels::ImageTarget target = image_target();
    if (const auto* window = std::get_if<ops::WindowSource>(&part.source->kernel)) {
      kernels::run_layer(device_, window->layer, bind_epilogue(0), input(part, 0).shape()[0], floats(part, 0), target);
    } else if (const auto* matrix = std::get_if<ops::MatrixSource>(&part.source->kernel)) {
      if (matrix->weights)
        return matrix->geometry.run(device_, floats(part, 0), *matrix->weights, target.pixels, bind_epilogue(0));
      matrix->geometry.run(device_, floats(part, 0), floats(part, 1), target.pixels, bind_epilogue(0));
    } else if (const auto* loop = std::get_if<ops::LoopSource>(&part.source->kernel)) {
      loop->run(context_, input(part, 0), target.pixels, bind_epilogue(0));
    } else {
      multiply_integers(part, std::get<ops::IntegerSource>(part.source->kernel), target);
    }
  }

  void by_rows() const {
    const BoundPart& scores = parts_[task_.sources[0]];
    const BoundPart& mixing = parts_[task_.sources[1]];
    const auto geometry = [](const BoundPart& part) -> const auto& {
      return std::get<ops::MatrixSource>(part.source->kernel).geometry;
    };
    kernels::attend(device_, geometry(scores), bind_epilogue(0), geometry(mixing), floats(scores, 0), floats(scores, 1),
                    floats(mixing, 1), image_target().pixels, bind_epilogue(1));
  }

  void by_bands() const {
    for (size_t i = 0; i < task_.sources.size(); ++i) bind_epilogue(i);
    const Tensor& image = input(parts_[task_.first], 0);
    const auto allocate = [&](DataType type, const Shape& shape) { return context_.allocate(type, shape); };
    kernels::run_in_bands(device_, task_.layers, task_.epilogues, image.shape()[0], image.data<float>(), image_target(),
                          allocate);
  }

  // A part that was written in place has been left without elements.
  void by_slices() const {
    Tensor& output = context_.output();
    float* target = output.mutable_data<float>();
    for (const Datum* operand : parts_.back().inputs) {
      const Tensor& image = operand->tensor();
      if (image.count() == 0) continue;
      const int64_t channels = image.shape().back();
      if (image.bytes())
        kernels::strided_copy(device_, image.bytes(), {channels, 1}, target, {output.shape().back(), 1}, sizeof(float),
                              {image.count() / channels, channels});
      target += channels;
    }
  }

 private:
  static const Tensor& input(const BoundPart& part, size_t index) { return part.inputs[index]->tensor(); }
  static const float* floats(const BoundPart& part, size_t index) { return input(part, index).data<float>(); }

  bool is_last() const { return task_.last + 1 == parts_.size(); }

  void compute(ComputeContext& context, std::span<Datum> outputs) const {
    const Part& part = step_.parts[task_.last];
    if (part.is_channels_last) return ops::Traits::of(*part.op).compute_channels_last(context);
    ops::compute_directly(*part.op, step_.definition, context, outputs);
  }

  Tensor& allocate_result() const {
    if (is_last()) return context_.output();
    BoundPart& part = parts_[task_.last];
    part.result = context_.allocate(part.spec.type, *part.spec.shape);
    return part.result.tensor();
  }

  kernels::ImageTarget image_target() const {
    Tensor& result = task_.first_channel ? context_.output() : allocate_result();
    return {result.mutable_data<float>() + task_.first_channel.value_or(0), result.shape().back()};
  }

  const kernels::FormulaLoop& bind_formula(size_t index) const {
    BoundPart& part = parts_[index];
    for (size_t i = 0; i < part.inputs.size(); ++i)
      if (part.inputs[i]) part.loop->bind(i, input(part, i).bytes());
    return *part.loop;
  }

  const kernels::FormulaLoop* bind_formula_after(size_t index) const {
    return index < task_.last && parts_[index + 1].is_epilogue ? &bind_formula(index + 1) : nullptr;
  }

  const kernels::Epilogue& bind_epilogue(size_t number) const {
    const BoundPart& part = parts_[task_.sources[number]];
    bind_formula_after(task_.sources[number]);
    if (part.source->has_bias) task_.epilogues[number].rebind(floats(part, 2));
    return task_.epilogues[number];
  }

  void multiply_integers(const BoundPart& part, const ops::IntegerSource& source, kernels::ImageTarget target) const {
    const kernels::FormulaLoop* formula = bind_formula_after(task_.first);
    const auto to_floats = device_.kernels<kernels::QuantizationKernels>().sums_to_floats;
    const Tensor* zero_points = part.inputs.size() > 2 && part.inputs[2] ? &input(part, 2) : nullptr;
    const auto finish = [&](int64_t row, int64_t column, const kernels::SumTile& sums) {
      float* block = target.pixels + row * target.stride + column;
      to_floats(sums, source.factors ? source.factors + column : nullptr,
                source.offsets ? source.offsets + column : nullptr, block, target.stride);
      if (formula) formula->run(row, column, {block, target.stride, sums.rows, sums.columns}, true);
    };
    ops::multiply_bytes(context_, {input(part, 0).reshaped(source.image), source.window, zero_points}, *source.weights,
                        nullptr, finish);
  }

  const Step& step_;
  Task& task_;
  std::span<BoundPart> parts_;
  ComputeContext& context_;
  const kernels::Device& device_;
};

}  // namespace

std::string_view name_of(Schedule schedule) {
  constexpr std::string_view names[] = {"operator", "formula", "blocks", "rows", "bands", "slices"};
  return names[static_cast<size_t>(schedule)];
}

void run(const Step& step, Task& task, std::span<BoundPart> parts, ComputeContext& context, std::span<Datum> outputs) {
  const TaskRun run(step, task, parts, context);
  switch (task.schedule) {
    case Schedule::by_operator: return run.by_operator(outputs);
    case Schedule::by_formula: return run.by_formula();
    case Schedule::by_blocks: return run.by_blocks();
    case Schedule::by_rows: return run.by_rows();
    case Schedule::by_bands: return run.by_bands();
    case Schedule::by_slices: return run.by_slices();
  }
}

}  // namespace isonnx::steps
