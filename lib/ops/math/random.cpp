// Operators that draw random numbers. A draw depends on the node's key and the element's index, and on nothing else.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/broadcast_map.hpp"
#include "lib/ops/math/cast.hpp"
#include "lib/ops/math/dropout.hpp"
#include "lib/ops/math/expression.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/math/scalar_input.hpp"

namespace isonnx::ops {
namespace {

using expression::Strip;
using std::uint64_t;

// The SplitMix64 sequence that starts at a key, read at any position.
class Draws {
 public:
  Draws(const ComputeContext& context, std::optional<uint64_t> seed) : key_(context.host().random_key(seed)) {}

  /// A multiple of 2^-`bits` in [0, 1).
  double uniform(int64_t position, int bits = 53) const {
    uint64_t z = key_ + (static_cast<uint64_t>(position) + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return static_cast<double>((z ^ z >> 31) >> (64 - bits)) / static_cast<double>(uint64_t{1} << bits);
  }

  /// Standard normal numbers, each by the Box-Muller transform of two uniform ones.
  Strip normal(const kernels::Device& device, int64_t first, int64_t count) const {
    const Strip u(device, first, count, [&](int64_t i) { return uniform(2 * i); });
    const Strip v(device, first, count, [&](int64_t i) { return uniform(2 * i + 1); });
    return sqrt(-2 * log(1 - u)) * cos(2 * std::numbers::pi * v);
  }

 private:
  uint64_t key_;
};

// The attribute is a float everywhere but in Dropout.
std::optional<uint64_t> seed_of(const Node& node) {
  if ((node.is("Dropout") && node.opset < 12) || !node.attribute("seed")) return std::nullopt;
  if (node.op_type == "Dropout") return static_cast<uint64_t>(node.get<int64_t>("seed"));
  return std::bit_cast<std::uint32_t>(node.get<float>("seed"));
}

// A temporary of the output's shape, with `element(index)` in each place.
template <class T, class Element>
Tensor generate(const ComputeContext& context, Element element) {
  constexpr int64_t cost = 20;
  Tensor result = context.allocate(data_type_of<T>, context.output_shape());
  context.parallel_for(result.count(), cost, [&, values = result.mutable_data<T>()](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = element(i);
  });
  return result;
}

int significand_bits(DataType type) {
  switch (type) {
    case DataType::bfloat16: return 8;
    case DataType::float16: return 11;
    case DataType::float32: return 24;
    default: return 53;
  }
}

enum class Distribution { uniform, normal };

// RandomUniform and RandomNormal, and their forms that take the shape from an input.
class Random : public Operator {
 public:
  Random(const Node& node, Distribution distribution)
      : is_normal_(distribution == Distribution::normal),
        type_(type_attribute(node, "dtype", node.input(0) ? DataType::undefined : DataType::float32)),
        offset_(node.get<float>(is_normal_ ? "mean" : "low", 0)),
        scale_(is_normal_ ? node.get<float>("scale", 1) : node.get<float>("high", 1) - offset_),
        seed_(seed_of(node)) {
    require_valid(type_ == DataType::undefined || is_real_type(type_), "dtype cannot be ", type_);
    if (node.input(0)) return;
    shape_ = node.get<Attribute::Ints>("shape");
    require_valid(std::ranges::all_of(shape_, [](int64_t size) { return size >= 0; }), "the shape ", shape_,
                  " has a negative dimension");
  }

  void infer(InferContext& context) const override {
    if (!context.has_input(0)) return context.set_output(0, type_, to_dims(shape_));
    if (type_ == DataType::undefined) require_type(context, 0, is_real_type);
    context.set_output(0, type_ == DataType::undefined ? context.type(0) : type_, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const Draws draws(context, seed_);
    // With no more bits than the type holds, a draw from [0, 1) is never rounded up to 1.
    const int bits = significand_bits(context.output_spec().type);
    const auto uniform = [&](int64_t i) { return draws.uniform(i, bits); };
    const kernels::Device& device = device_of(context);
    Tensor result = context.allocate(DataType::float64, context.output_shape());
    expression::fill_by_strips(context, result, is_normal_ ? 40 : 10, [&](int64_t first, int64_t count) {
      return offset_ +
             scale_ * (is_normal_ ? draws.normal(device, first, count) : Strip(device, first, count, uniform));
    });
    set_converted_output(context, result);
  }

 private:
  bool is_normal_;
  DataType type_;
  Shape shape_;
  double offset_;
  double scale_;
  std::optional<uint64_t> seed_;
};

class Bernoulli : public Operator {
 public:
  explicit Bernoulli(const Node& node)
      : type_(type_attribute(node, "dtype", DataType::undefined)), seed_(seed_of(node)) {
    require_valid(type_ == DataType::undefined || type_ == DataType::boolean || is_arithmetic_type(type_),
                  "dtype cannot be ", type_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    context.set_output(0, type_ == DataType::undefined ? context.type(0) : type_, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const Draws draws(context, seed_);
    const Tensor chances = converted(context, context.input(0), DataType::float64);
    const auto succeeds = [&](int64_t i) { return draws.uniform(i) < chances.data<double>()[i]; };
    set_converted_output(context, generate<bool>(context, succeeds));
  }

 private:
  DataType type_;
  std::optional<uint64_t> seed_;
};

class Multinomial : public Operator {
 public:
  explicit Multinomial(const Node& node)
      : type_(type_attribute(node, "dtype", DataType::int32)),
        samples_(node.get<int64_t>("sample_size", 1)),
        seed_(seed_of(node)) {
    require_valid(type_ == DataType::int32 || type_ == DataType::int64, "dtype must be int32 or int64, got ", type_);
    require_valid(samples_ >= 0, "sample_size must not be negative, got ", samples_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    require_rank(context, 0, 2);
    context.set_output(0, type_, Dims{context.has_shape(0) ? context.shape(0)[0] : Dim(), samples_});
  }

  void compute(ComputeContext& context) const override {
    if (context.output().count() == 0) return;
    const Tensor logits = converted(context, context.input(0), DataType::float64);
    const int64_t classes = logits.shape()[1];
    require(classes > 0, "there are no classes to draw from");
    Tensor totals = context.allocate(DataType::float64, logits.shape());
    kernels::Pace pace(device_of(context));
    for (int64_t start = 0; start < logits.count(); start += classes)
      add_up_weights(device_of(context), pace, logits.data<double>() + start, totals.mutable_data<double>() + start,
                     classes);
    const Draws draws(context, seed_);
    const auto pick = [&](int64_t i) {
      const double* row = totals.data<double>() + i / samples_ * classes;
      return std::upper_bound(row, row + classes - 1, draws.uniform(i) * row[classes - 1]) - row;
    };
    convert_elements(context, generate<int64_t>(context, pick), context.output());
  }

 private:
  static void add_up_weights(const kernels::Device& device, kernels::Pace& pace, const double* logits, double* totals,
                             int64_t classes) {
    const double largest = *std::max_element(logits, logits + classes);
    double total = 0;
    expression::for_each_strip(0, classes, [&](int64_t first, int64_t count) {
      pace.spend(200 + 20 * count);
      const Strip weights = exp(Strip(device, first, count, [&](int64_t i) { return logits[i] - largest; }));
      for (int64_t i = 0; i < count; ++i) totals[first + i] = total += weights[i];
    });
    require(!std::isnan(total), "each row of log-probabilities needs a finite largest value, and no NaN");
  }

  DataType type_;
  int64_t samples_;
  std::optional<uint64_t> seed_;
};

constexpr double default_ratio = 0.5;

class Dropout : public Operator {
 public:
  explicit Dropout(const Node& node) : params_(DropoutParams::of(node)), seed_(seed_of(node)) {
    require_valid(node.opset >= 12 || node.inputs().size() == 1, "the ratio is an attribute before opset 12");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_type(context, 1, is_floating);
    require_type(context, 2, {DataType::boolean});
    for (const size_t input : {1, 2}) require_scalar(context, input);
    context.set_output_like(0, 0);
    context.set_output(1, params_.has_bool_mask ? DataType::boolean : context.type(0), context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const double ratio = dropped_share(context);
    if (ratio == 0) {
      context.set_output(0, context.input(0));
      if (context.has_output(1)) set_mask(context, generate<bool>(context, [](int64_t) { return true; }));
      return;
    }
    const Draws draws(context, seed_);
    const Tensor mask = generate<bool>(context, [&](int64_t i) { return draws.uniform(i) >= ratio; });
    const DataType type = context.input(0).type() == DataType::float64 ? DataType::float64 : DataType::float32;
    const Tensor data = converted(context, context.input(0), type);
    Tensor result = context.allocate(type, data.shape());
    dispatch(FloatTypes(), type, [&]<class T>() {
      const auto scale = static_cast<T>(1 / (1 - ratio));
      map_elements<T, bool, T>(context, {&mask, &data}, result, [=](bool kept, T x) { return kept ? x * scale : 0; });
    });
    set_converted_output(context, result);
    if (context.has_output(1)) set_mask(context, mask);
  }

 private:
  double dropped_share(const ComputeContext& context) const {
    if (context.has_input(2) ? read_int(context.input(2)) == 0 : params_.is_training == false) return 0;
    const double ratio = context.has_input(1) ? read_number(converted(context, context.input(1), DataType::float64))
                                              : params_.ratio.value_or(default_ratio);
    require(ratio >= 0 && ratio < 1, "the ratio must be in [0, 1), got ", ratio);
    return ratio;
  }

  static void set_mask(ComputeContext& context, const Tensor& mask) {
    context.set_output(1, converted(context, mask, context.output_spec(1).type));
  }

  DropoutParams params_;
  std::optional<uint64_t> seed_;
};

const Tensor* scalar_constant(const Value& value) {
  return value.constant() && value.constant()->count() == 1 ? value.constant() : nullptr;
}

std::string_view draws_by_place(const Node& node) {
  if (node.is("Dropout") && DropoutParams::of(node).drops_nothing()) return {};
  return "draws random numbers by each element's place in the batch";
}

}  // namespace

DropoutParams DropoutParams::of(const Node& node) {
  if (node.opset < 12) {
    return {.is_training = node.opset < 7 && node.get<int64_t>("is_test", 0) == 0,
            .ratio = node.get<float>("ratio", default_ratio),
            .has_bool_mask = node.opset >= 10};
  }
  DropoutParams params = {.is_training = false, .ratio = default_ratio};
  if (node.input(1)) {
    const Tensor* ratio = scalar_constant(*node.input(1));
    params.ratio = ratio && is_real_type(ratio->type()) ? std::optional(read_number(*ratio)) : std::nullopt;
  }
  if (node.input(2)) {
    const Tensor* mode = scalar_constant(*node.input(2));
    params.is_training = mode && mode->type() == DataType::boolean ? std::optional(read_int(*mode) != 0) : std::nullopt;
  }
  return params;
}

void define_random(OperatorRegistry& registry) {
  const auto drawing = [](OperatorDefinition definition) {
    definition.is_random = true;
    definition.batch_dependence = draws_by_place;
    return definition;
  };
  registry.add<Random>(drawing({.name = "RandomUniform", .inputs = {0}}), Distribution::uniform);
  registry.add<Random>(drawing({.name = "RandomNormal", .inputs = {0}}), Distribution::normal);
  registry.add<Random>(drawing({.name = "RandomUniformLike"}), Distribution::uniform);
  registry.add<Random>(drawing({.name = "RandomNormalLike"}), Distribution::normal);
  registry.add<Bernoulli>(drawing({.name = "Bernoulli", .since = 15}));
  registry.add<Multinomial>(drawing({.name = "Multinomial", .since = 7}));
  registry.add<Dropout>(drawing({.name = "Dropout", .inputs = {1, 3}, .outputs = {1, 2}}));
}

}  // namespace isonnx::ops
