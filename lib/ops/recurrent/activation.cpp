#include "lib/ops/recurrent/activation.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/memory/scratch.hpp"

namespace isonnx::ops {
namespace {

using Kind = Activation::Kind;

// A function's name, and the defaults of the parameters that it takes.
struct Spelling {
  std::string_view name;
  Kind kind;
  std::optional<float> alpha{};
  std::optional<float> beta{};
};

constexpr Spelling spellings[] = {
    {"Sigmoid", Kind::sigmoid},
    {"Tanh", Kind::tanh},
    {"Relu", Kind::relu},
    {"Softsign", Kind::softsign},
    {"Softplus", Kind::softplus},
    {"LeakyRelu", Kind::leaky_relu, 0.01F},
    {"ThresholdedRelu", Kind::thresholded_relu, 1.0F},
    {"Elu", Kind::elu, 1.0F},
    {"Affine", Kind::affine, 1.0F, 0.0F},
    {"ScaledTanh", Kind::scaled_tanh, 1.0F, 1.0F},
    {"HardSigmoid", Kind::hard_sigmoid, 0.2F, 0.5F},
};

// Exporters differ in how they capitalize these names.
const Spelling& find_spelling(std::string_view name) {
  const auto same_letter = [](char a, char b) { return (a | 0x20) == (b | 0x20); };
  for (const Spelling& spelling : spellings)
    if (std::ranges::equal(spelling.name, name, same_letter)) return spelling;
  fail(ErrorCode::invalid_model, "'", name, "' is not an activation of a recurrent operator");
}

// A list of parameters is used up in order, by the functions that take one.
float take_parameter(std::span<const float>& values, std::optional<float> fallback) {
  if (!fallback || values.empty()) return fallback.value_or(0);
  return std::exchange(values, values.subspan(1)).front();
}

}  // namespace

std::vector<Activation> Activation::of(const Node& node, std::span<const Kind> defaults, int64_t directions) {
  const auto names = node.get<Attribute::Strings>("activations", {});
  const auto all_alphas = node.get<Attribute::Floats>("activation_alpha", {});
  const auto all_betas = node.get<Attribute::Floats>("activation_beta", {});
  std::span<const float> alphas = all_alphas;
  std::span<const float> betas = all_betas;
  const size_t count = defaults.size() * directions;
  // RNN's default lists both directions, and gets written into models that have one.
  require_valid(names.empty() || names.size() == count || names.size() == 2 * defaults.size(), "expected ", count,
                " activations, got ", names.size());
  std::vector<Activation> activations;
  for (size_t i = 0; i < count; ++i) {
    if (names.empty()) {
      activations.push_back({defaults[i % defaults.size()]});
    } else {
      const Spelling& each = find_spelling(names[i]);
      activations.push_back({each.kind, take_parameter(alphas, each.alpha), take_parameter(betas, each.beta)});
    }
  }
  return activations;
}

template <class T>
void Activation::operator()(const BlockArithmetic<T>& op, Block<T> x) const {
  if (kind == Kind::sigmoid || kind == Kind::tanh || kind == Kind::relu)
    return op(x, kind == Kind::sigmoid ? Opcode::sigmoid : kind == Kind::tanh ? Opcode::tanh : Opcode::relu, x);
  const kernels::Scratch<T> spare(3 * op.rows * op.columns);
  const Block<T> a = {spare.data(), op.columns};
  const Block<T> b = a.from(op.rows, 0);
  const Block<T> c = b.from(op.rows, 0);
  switch (kind) {
    case Kind::softsign:
      op(a, Opcode::abs, x);
      op(a, Opcode::add, a, T{1});
      return op(x, Opcode::div, x, a);
    case Kind::softplus:  // with the roundings of the Softplus operator
      op(a, Opcode::abs, x);
      op(a, Opcode::neg, a);
      op(a, Opcode::exp, a);
      op(b, Opcode::add, a, T{1});
      op(c, Opcode::sub, b, T{1});
      op(c, Opcode::sub, a, c);
      op(c, Opcode::div, c, b);
      op(a, Opcode::log, b);
      op(a, Opcode::add, a, c);
      op(x, Opcode::relu, x);
      return op(x, Opcode::add, x, a);
    case Kind::leaky_relu:
    case Kind::elu:
      if (kind == Kind::elu) {
        op(a, Opcode::exp, x);
        op(a, Opcode::sub, a, T{1});
      }
      op(a, Opcode::mul, kind == Kind::elu ? a : x, T{alpha});
      op(b, Opcode::less, x, T{0});
      return op(x, Opcode::select, b, a, x);
    case Kind::thresholded_relu: op(a, Opcode::less, T{alpha}, x); return op(x, Opcode::select, a, x, T{0});
    case Kind::scaled_tanh:
      op(x, Opcode::mul, x, T{beta});
      op(x, Opcode::tanh, x);
      return op(x, Opcode::mul, x, T{alpha});
    default:  // affine and hard_sigmoid
      op(x, Opcode::mul, x, T{alpha});
      op(x, Opcode::add, x, T{beta});
      if (kind == Kind::hard_sigmoid) op(x, Opcode::clamp, x, T{0}, T{1});
  }
}

template void Activation::operator()(const BlockArithmetic<float>&, Block<float>) const;
template void Activation::operator()(const BlockArithmetic<double>&, Block<double>) const;

}  // namespace isonnx::ops
