#include "lib/testing/trial_inputs.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "kernels/half.hpp"

namespace isonnx::testing {
namespace {

enum class Kind { ordinary, negative, ties, zeros, extremes, not_finite };
constexpr std::string_view kind_names[] = {"ordinary values", "negative values", "ties",
                                           "signed zeros",    "extreme values",  "infinities and NaN"};

class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ ^ state_ >> 29) >> 16;
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

 private:
  std::uint64_t state_;
};

double draw_float(Kind kind, Draws& draws) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double ordinary = static_cast<double>(draws.bits()) * 0x1p-46 - 2;
  switch (kind) {
    case Kind::ordinary: return ordinary;
    case Kind::negative: return -0.5 - std::abs(ordinary);
    case Kind::ties: return draws.one_of({-1.0, 1.0, 1 + 0x1p-23, 1 + 0x1p-52, 1e-10, 2e-10});
    case Kind::zeros: return draws.one_of({0.0, -0.0, -0.0, -0.0, ordinary});
    case Kind::extremes: return ordinary * draws.one_of({1e-44, 1e-38, 1e-7, 150.0, 1e4, 1.5e38});
    default: return draws.one_of({infinity, -infinity, std::nan(""), ordinary, ordinary, -ordinary, 0.0});
  }
}

// Most integers are small, so that they serve as indices and sizes.
std::int64_t draw_integer(Kind kind, DataType type, Draws& draws) {
  const bool is_signed = is_signed_integer(type);
  const auto largest = static_cast<std::int64_t>(~std::uint64_t{0} >> (64 - bit_width(type) + (is_signed ? 1 : 0)));
  if (kind == Kind::extremes) return draws.one_of<std::int64_t>({largest, largest - 1, is_signed ? ~largest : 0, 1});
  if (kind == Kind::negative && is_signed) return draws.one_of({-1, -2});
  if (kind == Kind::not_finite) return static_cast<std::int64_t>(draws.bits() % 100) & largest;
  return kind == Kind::zeros ? 0 : draws.one_of({0, 1, 1, 2}) & largest;
}

Tensor draw_tensor(DataType type, const Shape& shape, Kind kind, Draws& draws) {
  Tensor tensor = Tensor::zeros(type, shape);
  const std::size_t size = element_size(type);
  for (std::size_t i = 0; i < static_cast<std::size_t>(tensor.count()); ++i) {
    const double number = draw_float(kind, draws);
    const auto single = static_cast<float>(number);
    if (type == DataType::float32) tensor.mutable_data<float>()[i] = single;
    if (type == DataType::float64) tensor.mutable_data<double>()[i] = number;
    if (type == DataType::float16) tensor.mutable_data<std::uint16_t>()[i] = kernels::float_to_float16(single);
    if (type == DataType::bfloat16) tensor.mutable_data<std::uint16_t>()[i] = kernels::float_to_bfloat16(single);
    if (type == DataType::boolean) tensor.mutable_data<bool>()[i] = draws.bits() % 2 == 1;
    if (type == DataType::string) tensor.mutable_data<std::string_view>()[i] = draws.one_of({"", "a", "1"});
    if (is_integer(type)) {
      const std::int64_t integer = draw_integer(kind, type, draws);
      std::memcpy(tensor.mutable_bytes() + i * size, &integer, size);
    }
  }
  return tensor;
}

// In the first two rounds all dynamic axes have one size. Then they differ, unless they have one name.
class Sizes {
 public:
  static constexpr int rounds = 4;

  explicit Sizes(int round) : round_(round) {}

  Shape shape_of(const ValueType& type) {
    Shape shape;
    for (const DeclaredDim& dim : type.shape.value_or(std::vector<DeclaredDim>(2))) {
      const std::string name = dim.name.empty() ? join_text("axis ", shape.size()) : dim.name;
      shape.push_back(dim.is_fixed() ? dim.size.value_or(0) : size_of(name));
    }
    return shape;
  }

 private:
  std::int64_t size_of(const std::string& name) {
    if (round_ < 2) return round_ == 0 ? 4 : 1;
    const std::int64_t place = places_.try_emplace(name, std::ssize(places_)).first->second % 5;
    return round_ == 2 ? 2 + place : 9 - place;
  }

  int round_;
  std::map<std::string, std::int64_t> places_;
};

}  // namespace

std::vector<Trial> make_trials(const Model& model) {
  std::vector<Trial> trials;
  for (std::size_t kind = 0; kind < std::size(kind_names); ++kind) {
    for (int round = 0; round < Sizes::rounds; ++round) {
      Draws draws(node_id_for(join_text(kind, round)));
      Sizes sizes(round);
      Trial& trial = trials.emplace_back(Trial{std::string(kind_names[kind]), Kind(kind) == Kind::ordinary, {}});
      for (const Value* input : model.graph->inputs()) {
        if (input->declared.kind != ValueType::Kind::tensor)
          fail(ErrorCode::unsupported, "cannot make up the input '", input->name, "', a ", input->declared);
        if (input->initializer && round % 2 == 0) continue;
        const Shape shape = sizes.shape_of(input->declared);
        trial.inputs.push_back({input->name, draw_tensor(input->declared.type, shape, Kind(kind), draws)});
        trial.description += join_text(", ", input->name, " of shape ", shape);
      }
    }
  }
  return trials;
}

}  // namespace isonnx::testing
