#include <algorithm>
#include <cmath>
#include <isonnx/evaluation.hpp>
#include <isonnx/layer_errors.hpp>
#include <map>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/layers/matching.hpp"
#include "lib/verify/paired_ports.hpp"

namespace isonnx {
namespace verification {
namespace {

using std::size_t;

class ErrorSums {
 public:
  // What a mask has set to the lowest number stays out, in whichever type.
  void add(const Tensor& expected, const Tensor& actual) {
    if (!expected || expected.shape() != actual.shape()) return;
    is_measured_ = true;
    const Tensor left = converted(expected, DataType::float64);
    const Tensor right = converted(actual, DataType::float64);
    for (std::int64_t i = 0; i < left.count(); ++i) {
      const double a = left.data<double>()[i];
      const double b = right.data<double>()[i];
      if (std::isnan(a) || (std::abs(a) > 1e30 && b * std::copysign(1, a) >= 1e4)) continue;
      const double error = std::isfinite(a - b) ? std::abs(a - b) : HUGE_VAL;
      largest_ = std::max(largest_, error);
      signal_ += a * a;
      other_ += b * b;
      product_ += a * b;
      noise_ += error * error;
    }
  }

  bool is_measured() const { return is_measured_; }

  ErrorMeasures measures() const {
    if (noise_ == 0) return {};
    if (!std::isfinite(noise_) || signal_ == 0) return {-HUGE_VAL, 0, largest_};
    constexpr double decibels_per_log = 4.342944819032518;
    const double cosine = other_ == 0 ? 0 : product_ / std::sqrt(signal_) / std::sqrt(other_);
    const double logarithm = compute("Log", {Tensor::scalar(signal_ / noise_)}).values<double>()[0];
    return {decibels_per_log * logarithm, std::clamp(cosine, -1.0, 1.0), largest_};
  }

 private:
  bool is_measured_ = false;
  double signal_ = 0;
  double other_ = 0;
  double product_ = 0;
  double noise_ = 0;
  double largest_ = 0;
};

SessionOptions as_written(SessionOptions options) {
  options.level = Level::none;
  return options;
}

class LayerComparison {
 public:
  LayerComparison(const Model& a, const Model& b, const SessionOptions& options)
      : a_(a, as_written(options)),
        b_(with_ports_of(a, b), options),
        matches_(b_.layers().size()),
        accumulated_(matches_.size()),
        own_(matches_.size()),
        has_run_(a_.layers().size()) {}

  void add(const Inputs& sample) {
    Recording in_a(a_.layers().size());
    bool is_new_ground = false;
    a_.run(sample, [&](size_t layer, size_t /*occurrence*/, const Tensor& values) {
      in_a[layer].push_back(values.clone());
      is_new_ground |= !has_run_[layer];
      has_run_[layer] = true;
      return Tensor();
    });
    if (is_new_ground) match_layers(a_, in_a, b_, sample, matches_);
    for (std::vector<ErrorSums>* sums : {&accumulated_, &own_})
      b_.run(sample, [&](size_t layer, size_t occurrence, const Tensor& values) {
        const Tensor expected = counterpart(in_a, matches_, layer, occurrence);
        (*sums)[layer].add(expected, values);
        return sums == &own_ ? expected : Tensor();
      });
  }

  // Of the values of B that stand for one of A, the worst does.
  LayerErrors result() const {
    std::map<size_t, LayerError> by_place;
    for (size_t j = 0; j < matches_.size(); ++j) {
      if (!own_[j].is_measured()) continue;
      const size_t place = matches_[j].value_or(0);
      const Layer& layer = a_.layers()[place];
      const LayerError error = {layer.names[0],           b_.layers()[j].names[0],    layer.op_type,     layer.node, 0,
                                layer.output.has_value(), accumulated_[j].measures(), own_[j].measures()};
      const auto [entry, is_new] = by_place.try_emplace(place, error);
      if (error.own.snr_db < entry->second.own.snr_db) entry->second = error;
    }
    LayerErrors errors{.unmatched = static_cast<size_t>(std::ranges::count(has_run_, true)) - by_place.size()};
    for (const auto& entry : by_place) errors.layers.push_back(entry.second);
    for (size_t position = 0; LayerError & layer : errors.layers) layer.position = position++;
    std::ranges::stable_sort(errors.layers, {}, [](const LayerError& layer) { return layer.own.snr_db; });
    return errors;
  }

 private:
  TappedModel a_;
  TappedModel b_;
  LayerMatches matches_;
  std::vector<ErrorSums> accumulated_;
  std::vector<ErrorSums> own_;
  std::vector<bool> has_run_;
};

}  // namespace
}  // namespace verification

LayerErrors compare_layers(const Model& a, const Model& b, const LayerOptions& options) {
  if (options.samples.empty()) fail(ErrorCode::invalid_argument, "comparing layers needs at least one sample");
  const kernels::DefaultFloatEnvironment environment;
  verification::LayerComparison comparison(a, b, options.session);
  for (std::size_t number = 1; number <= options.samples.size(); ++number) {
    if (options.progress) options.progress(join_text("sample ", number, " of ", options.samples.size()));
    try {
      comparison.add(options.samples[number - 1]);
    } catch (const Error& error) {
      throw error.within(join_text("sample ", number));
    }
  }
  LayerErrors errors = comparison.result();
  errors.samples = options.samples.size();
  return errors;
}

}  // namespace isonnx
