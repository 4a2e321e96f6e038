// CumSum, CumProd and LogCumSumExp, in index order from the first element itself.

#include <algorithm>
#include <cmath>

#include "kernels/formula/functions.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/scalar_input.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

template <auto combine, int identity>
class Cumulative : public Operator {
 public:
  explicit Cumulative(const Node& node)
      : is_exclusive_(node.get<int64_t>("exclusive", 0) != 0), is_reversed_(node.get<int64_t>("reverse", 0) != 0) {}

  void infer(InferContext& context) const override {
    require_type(context, 0,
                 [](DataType type) { return is_real_type(type) || (is_integer(type) && bit_width(type) >= 32); });
    const Dim axis = scalar_input(context, 1);
    if (axis.is_number() && context.has_shape(0)) normalize_axis(axis.number(), context.shape(0).size());
    context.set_output_like(0, 0);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output();
    if (output.count() == 0) return;
    const size_t axis = normalize_axis(read_int(context.input(1)), input.rank());
    const int64_t length = input.shape()[axis];
    const int64_t stride = input.shape().count(axis + 1, input.rank());
    dispatch(Types<float, double, std::uint32_t, std::uint64_t>(), without_sign(input.type()), [&]<class T>() {
      context.parallel_for(input.count() / length, 2 * length, [&](int64_t begin, int64_t end) {
        kernels::Pace pace(device_of(context));
        while (begin < end) {
          const int64_t width = std::min(end - begin, stride - begin % stride);
          const int64_t first = (begin / stride * length + (is_reversed_ ? length - 1 : 0)) * stride + begin % stride;
          scan(input.data<T>() + first, output.mutable_data<T>() + first, length, is_reversed_ ? -stride : stride,
               width, pace);
          begin += width;
        }
      });
    });
  }

 private:
  // Scans `width` neighbouring lines at once.
  template <class T>
  void scan(const T* input, T* output, int64_t length, int64_t step, int64_t width, kernels::Pace& pace) const {
    if (is_exclusive_) {
      std::fill_n(output, width, T{identity});
      if (--length == 0) return;
      output += step;
    }
    std::copy_n(input, width, output);
    if (width == 1) {
      T total = *input;
      return pace.for_each(1, length, 4,
                           [=, &total](int64_t i) { output[i * step] = total = combine(total, input[i * step]); });
    }
    pace.for_each(1, length, 10 + width, [=](int64_t i) {
      map_dense(output + i * step, width, combine, output + (i - 1) * step, input + i * step);
    });
  }

  bool is_exclusive_;
  bool is_reversed_;
};

class LogCumSumExp : public Operator {
 public:
  explicit LogCumSumExp(const Node& node) : axis_(node.get<int64_t>("axis", 0)) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    if (context.has_shape(0)) normalize_axis(axis_, context.shape(0).size());
    context.set_output_like(0, 0);
  }

  void compute(ComputeContext& context) const override {
    constexpr int64_t cycles_per_element = 300;
    const Tensor x = converted(context, context.input(0), DataType::float64);
    Tensor y = context.allocate(DataType::float64, x.shape());
    const size_t axis = normalize_axis(axis_, x.rank());
    const Lines lines = x.count() > 0 ? lines_over(x.shape(), axis, axis + 1) : Lines{0, 1, 1};
    context.parallel_for(lines.count(), cycles_per_element * lines.length, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        double total = 0;
        for (int64_t i = 0, at = lines.start(line); i < lines.length; ++i, at += lines.inner) {
          if ((i + 1) % (1 << 14) == 0) context.host().check_cancelled();
          total = i == 0 ? x.data<double>()[at] : add_logarithms(total, x.data<double>()[at]);
          y.mutable_data<double>()[at] = total;
        }
      }
    });
    set_converted_output(context, y);
  }

 private:
  // log(e^a + e^b)
  static double add_logarithms(double a, double b) {
    const double high = scalar::maximum(a, b);
    return std::isfinite(high) ? high + kernels::log1p(kernels::exp(scalar::minimum(a, b) - high)) : high;
  }

  int64_t axis_;
};

}  // namespace

void define_cumulative(OperatorRegistry& registry) {
  registry.add<Cumulative<scalar::add, 0>>({.name = "CumSum",
                                            .since = 11,
                                            .inputs = {2},
                                            .widens_halves = true,
                                            .uses = {InputUse::computed, InputUse::size}});
  registry.add<Cumulative<scalar::multiply, 1>>({.name = "CumProd",
                                                 .since = 26,
                                                 .inputs = {2},
                                                 .widens_halves = true,
                                                 .uses = {InputUse::computed, InputUse::size}});
  registry.add<LogCumSumExp>({.name = "LogCumSumExp", .since = 29});
}

}  // namespace isonnx::ops
