// DFT and STFT. They compute in double and round once.

#include "kernels/fourier.hpp"

#include <algorithm>

#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/scalar_input.hpp"

namespace isonnx::ops {
namespace {

using Complex = kernels::FourierTransform::Complex;
using kernels::Pace;

// The elements of a tensor whose last axis holds a real number, or the two parts of a complex one.
class Samples {
 public:
  Samples(const ComputeContext& context, const Tensor& tensor)
      : doubles_(converted(context, tensor, DataType::float64)), is_complex_(tensor.shape().back() == 2) {}

  Complex operator[](int64_t index) const {
    const auto* parts = doubles_.data<double>();
    return is_complex_ ? Complex(parts[2 * index], parts[2 * index + 1]) : Complex(parts[index]);
  }

 private:
  Tensor doubles_;
  bool is_complex_;
};

constexpr int64_t cycles_per_sample = 50;

// Transforms `count` signals. `load(i, values, pace)` writes signal i, and `store` takes its spectrum.
void transform_all(const ComputeContext& context, int64_t count, int64_t length,
                   FunctionRef<void(int64_t, Complex*, Pace&)> load,
                   FunctionRef<void(int64_t, const Complex*, Pace&)> store) {
  kernels::FourierTransform transform(length);
  const int64_t shares = std::min<int64_t>(count, device_of(context).threads());
  const int64_t share_size = kernels::divide_up(count, shares);
  Tensor tables = context.allocate(DataType::complex128, {transform.table_size()});
  Tensor workspaces = context.allocate(DataType::complex128, {shares, transform.workspace_size()});
  transform.prepare(device_of(context), tables.mutable_data<Complex>(), workspaces.mutable_data<Complex>());
  context.parallel_for(shares, share_size * length * cycles_per_sample, [&](int64_t first, int64_t last) {
    Pace pace(device_of(context));
    Complex* values = workspaces.mutable_data<Complex>() + first * transform.workspace_size();
    for (int64_t i = first * share_size; i < std::min(count, last * share_size); ++i) {
      load(i, values, pace);
      transform.run(values, pace);
      store(i, values, pace);
    }
  });
}

void check_parts(const Dims& shape, bool must_be_real) {
  require(may_equal(shape.back(), 1) || may_equal(shape.back(), 2), "the last dimension must be 1 or 2, got shape ",
          shape);
  require(!must_be_real || may_equal(shape.back(), 1), "a one-sided spectrum needs a real signal, got shape ", shape);
}

Dim unique_bins(const Dim& length) { return floor_div(length, 2) + 1; }

class DFT : public Operator {
 public:
  explicit DFT(const Node& node)
      : axis_(node.opset < 20 ? node.get<int64_t>("axis", 1) : -2),
        is_inverse_(node.get<int64_t>("inverse", 0) != 0),
        is_one_sided_(node.get<int64_t>("onesided", 0) != 0) {
    require_valid(node.opset >= 20 || node.inputs().size() < 3, "the axis is an attribute before opset 20");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    context.set_output(0, context.type(0));
    const Dim given_length = scalar_input(context, 1);
    const Dim axis = context.has_input(2) ? scalar_input(context, 2) : axis_;
    if (!context.has_shape(0)) return;
    Dims shape = context.shape(0);
    require(shape.size() >= 2, "the input needs a signal axis and an axis of parts, got shape ", shape);
    check_parts(shape, is_one_sided_ && !is_inverse_);
    if (axis.is_number()) {
      Dim& size = shape[signal_axis(axis.number(), shape.size())];
      const Dim own_length = gives_real() ? (size - 1) * 2 : size;
      const Dim length = at_least(context.has_input(1) ? given_length : own_length, 1, "the length of the transform");
      size = is_one_sided_ && !is_inverse_ ? unique_bins(length) : length;
    } else {
      shape = Dims(shape.size());
    }
    shape.back() = gives_real() ? 1 : 2;
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    Tensor result = context.allocate(DataType::float64, context.output_shape());
    if (result.count() > 0) transform(context, result);
    set_converted_output(context, result);
  }

 private:
  bool gives_real() const { return is_one_sided_ && is_inverse_; }

  static size_t signal_axis(int64_t axis, size_t rank) {
    const size_t normal = normalize_axis(axis, rank);
    require(normal + 1 < rank, "axis ", axis, " holds the parts of the numbers, and cannot be transformed");
    return normal;
  }

  void transform(const ComputeContext& context, Tensor& result) const {
    const Shape& shape = context.input(0).shape();
    const size_t axis = signal_axis(context.has_input(2) ? read_int(context.input(2)) : axis_, shape.size());
    const int64_t given = shape[axis];
    const int64_t kept = result.shape()[axis];
    const int64_t length = context.has_input(1) ? read_int(context.input(1)) : gives_real() ? kept : given;
    const int64_t used = std::min(given, gives_real() ? length / 2 + 1 : length);
    const int64_t stride = shape.count(axis + 1, shape.size() - 1);
    const auto position = [&](int64_t signal, int64_t size, int64_t k) {
      return (signal / stride * size + k) * stride + signal % stride;
    };
    // Between two conjugations, the forward transform is the inverse one.
    const Samples samples(context, context.input(0));
    const auto load = [&](int64_t signal, Complex* values, Pace& pace) {
      std::fill_n(values, length, 0);
      for (int64_t k = 0; k < used; ++k) {
        pace.spend(cycles_per_sample);
        const Complex sample = samples[position(signal, given, k)];
        values[k] = is_inverse_ ? std::conj(sample) : sample;
        if (!gives_real()) continue;
        if (k == 0 || 2 * k == length) {
          values[k] = sample.real();
        } else {
          values[length - k] = sample;
        }
      }
    };
    const auto store = [&](int64_t signal, const Complex* values, Pace& pace) {
      for (int64_t k = 0; k < kept; ++k) {
        pace.spend(cycles_per_sample);
        const Complex value = is_inverse_ ? std::conj(values[k]) / static_cast<double>(length) : values[k];
        if (gives_real()) {
          result.mutable_data<double>()[position(signal, kept, k)] = value.real();
        } else {
          result.mutable_data<Complex>()[position(signal, kept, k)] = value;
        }
      }
    };
    transform_all(context, shape.count(0, axis) * stride, length, load, store);
  }

  int64_t axis_;
  bool is_inverse_;
  bool is_one_sided_;
};

class STFT : public Operator {
 public:
  explicit STFT(const Node& node) : is_one_sided_(node.get<int64_t>("onesided", 1) != 0) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    if (context.type(0) != DataType::undefined) require_type(context, 2, {context.type(0)});
    require_rank(context, 2, 1);
    Dims signal = context.has_shape(0) ? context.shape(0) : Dims(3);
    // PyTorch's exporters leave out the last axis of a real signal.
    if (signal.size() == 2) signal.push_back(1);
    require(signal.size() == 3, "the signal must have rank 2 or 3, got shape ", signal);
    check_parts(signal, is_one_sided_);
    const Dim step = at_least(scalar_input(context, 1), 1, "frame_step");
    Dim length = context.has_input(2) || context.has_input(3) ? scalar_input(context, 3) : signal[1];
    if (context.has_shape(2)) length = unify(length, context.shape(2)[0], "frame_length and the window's length");
    at_least(length, 1, "the length of a frame");
    const Dim frames = floor_div(at_least(signal[1] - length, 0, "the signal's length less a frame's"), step) + 1;
    context.set_output(0, context.type(0), Dims{signal[0], frames, is_one_sided_ ? unique_bins(length) : length, 2});
  }

  void compute(ComputeContext& context) const override {
    Tensor result = context.allocate(DataType::float64, context.output_shape());
    if (result.count() > 0) transform(context, result);
    set_converted_output(context, result);
  }

 private:
  static void transform(const ComputeContext& context, Tensor& result) {
    const Tensor& signal = context.input(0);
    const Samples samples(context, signal.rank() == 2 ? signal.reshaped({signal.count(), 1}) : signal);
    const Tensor window = context.has_input(2) ? converted(context, context.input(2), DataType::float64) : Tensor();
    const int64_t signal_length = context.input(0).shape()[1];
    const int64_t step = read_int(context.input(1));
    const int64_t length = context.has_input(3) ? read_int(context.input(3)) : window ? window.count() : signal_length;
    const int64_t frames = result.shape()[1];
    const int64_t bins = result.shape()[2];
    const auto load = [&](int64_t frame, Complex* values, Pace& pace) {
      const int64_t start = frame / frames * signal_length + frame % frames * step;
      pace.for_each(0, length, 10,
                    [&](int64_t k) { values[k] = samples[start + k] * (window ? window.data<double>()[k] : 1); });
    };
    const auto store = [&](int64_t frame, const Complex* values, Pace& /*pace*/) {
      std::copy_n(values, bins, result.mutable_data<Complex>() + frame * bins);
    };
    transform_all(context, result.shape()[0] * frames, length, load, store);
  }

  bool is_one_sided_;
};

}  // namespace

void define_fourier(OperatorRegistry& registry) {
  registry.add<DFT>({.name = "DFT", .since = 17, .inputs = {1, 3}});
  registry.add<STFT>({.name = "STFT", .since = 17, .inputs = {2, 4}});
}

}  // namespace isonnx::ops
