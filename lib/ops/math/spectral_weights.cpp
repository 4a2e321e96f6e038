// The cosine windows and MelWeightMatrix. They compute in double and convert as Cast does.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/functions.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/cast.hpp"
#include "lib/ops/math/expression.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/scalar_input.hpp"

namespace isonnx::ops {
namespace {

DataType output_type(const Node& node) {
  const DataType type = type_attribute(node, "output_datatype", DataType::float32);
  require_valid(is_arithmetic_type(type), "output_datatype cannot be ", type);
  return type;
}

// a0 - a1 cos(t) + a2 cos(2t), over one turn of t.
class CosineWindow : public Operator {
 public:
  CosineWindow(const Node& node, double a0, double a1, double a2)
      : type_(output_type(node)), is_periodic_(node.get<int64_t>("periodic", 1) != 0), a0_(a0), a1_(a1), a2_(a2) {
    if (!node.is("HammingWindow") || node.opset < 29) return;
    a0_ = node.get<float>("alpha", 0.54F);
    a1_ = node.get<float>("beta", 0.46F);
  }

  void infer(InferContext& context) const override {
    context.set_output(0, type_, Dims{at_least(scalar_input(context, 0), 0, "the size")});
  }

  void compute(ComputeContext& context) const override {
    Tensor window = context.allocate(DataType::float64, context.output_shape());
    const auto period = static_cast<double>(window.count() - (is_periodic_ ? 0 : 1));
    constexpr int64_t cost = 40;
    expression::fill_by_strips(context, window, cost, [&](int64_t first, int64_t count) {
      const auto angle =
          2 * std::numbers::pi * expression::Strip(device_of(context), first, count, std::identity()) / period;
      return a2_ * cos(2 * angle) - a1_ * cos(angle) + a0_;
    });
    set_converted_output(context, window);
  }

 private:
  DataType type_;
  bool is_periodic_;
  double a0_;
  double a1_;
  double a2_;
};

double to_mel(double hertz) { return 2595 * (kernels::log(1 + hertz / 700) / std::numbers::ln10); }
double to_hertz(double mel) { return 700 * (kernels::pow(10, mel / 2595) - 1); }

// The specification leaves the corners of the triangles open. These are the bins that ONNX's reference picks.
class MelWeightMatrix : public Operator {
 public:
  explicit MelWeightMatrix(const Node& node) : type_(output_type(node)) {}

  void infer(InferContext& context) const override {
    const Dim bands = at_least(scalar_input(context, 0), 0, "num_mel_bins");
    const Dim length = at_least(scalar_input(context, 1), 0, "dft_length");
    at_least(scalar_input(context, 2), 1, "sample_rate");
    for (const size_t edge : {3, 4}) {
      require_type(context, edge, is_real_type);
      require_scalar(context, edge);
    }
    context.set_output(0, type_, Dims{floor_div(length, 2) + 1, bands});
  }

  void compute(ComputeContext& context) const override {
    Tensor weights = context.allocate(DataType::float64, context.output_shape());
    std::fill_n(weights.mutable_data<double>(), weights.count(), 0);
    if (weights.count() > 0) draw_triangles(context, weights);
    set_converted_output(context, weights);
  }

 private:
  static void draw_triangles(const ComputeContext& context, Tensor& weights) {
    const int64_t bands = weights.shape()[1];
    const double low = read_number(context.input(3));
    const double high = read_number(context.input(4));
    require(low >= 0 && low <= high, "the edges must ascend from 0, got ", low, " and ", high);
    const double mel_step = (to_mel(high) - to_mel(low)) / static_cast<double>(bands + 2);
    const auto corner = [&](int64_t index) {
      const double hertz = to_hertz(static_cast<double>(index) * mel_step + to_mel(low));
      const double bin = std::floor((read_number(context.input(1)) + 1) * hertz / read_number(context.input(2)));
      require(bin < static_cast<double>(weights.shape()[0]), "the upper edge ", high, " lies past the last bin");
      return static_cast<int64_t>(std::max(bin, 0.0));
    };
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t peak = corner(band + 1);
      weights.mutable_data<double>()[peak * bands + band] = 1;
      for (const int64_t foot : {corner(band), corner(band + 2)})
        for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin)
          weights.mutable_data<double>()[bin * bands + band] =
              static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
  }

  DataType type_;
};

}  // namespace

void define_spectral_weights(OperatorRegistry& registry) {
  registry.add<CosineWindow>({.name = "HannWindow", .since = 17}, 0.5, 0.5, 0.0);
  registry.add<CosineWindow>({.name = "HammingWindow", .since = 17}, 25.0 / 46, 21.0 / 46, 0.0);
  registry.add<CosineWindow>({.name = "BlackmanWindow", .since = 17}, 0.42, 0.5, 0.08);
  registry.add<MelWeightMatrix>({.name = "MelWeightMatrix", .since = 17, .inputs = {5}});
}

}  // namespace isonnx::ops
