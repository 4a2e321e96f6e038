#include "lib/verify/input_values.hpp"

#include <array>
#include <cmath>

#include "lib/verify/elements.hpp"

namespace isonnx::verification {
namespace {

// Where Exp overflows, tiny, huge, where Exp rounds to 1, the least normal numbers, subnormal, and large.
std::array<double, 7> extreme_scales(DataType type) {
  if (type == DataType::float64) return {1500, 1e-170, 8e307, 1e-17, 2e-308, 1e-322, 1e18};
  if (type == DataType::float16) return {24, 1e-3, 3e4, 1e-4, 6e-5, 2e-7, 300};
  return {200, 1e-23, 1.5e38, 1e-8, 1e-38, 1e-44, 1e8};
}

constexpr std::array<double, 7> tie_centres = {0.01, 1, -0.1, 1e-10, 3, -1, 50};

class TensorDrawer {
 public:
  TensorDrawer(Tensor& tensor, InputKind kind, Draws& draws, size_t style)
      : tensor_(tensor), type_(tensor.type()), kind_(kind), draws_(draws), style_(style) {}

  void draw_float(int64_t i) {
    set_element(tensor_, i, float_value());
    // The next bit patterns are the neighbouring numbers.
    if (kind_ == InputKind::ties && bit_width(type_) >= 16)
      set_bits(i, element_bits(tensor_, i) + draws_.bits() % (style_ % 2 == 0 ? 2 : 4));
  }

  void draw_integer(int64_t i) {
    const bool is_signed = is_signed_integer(type_);
    const std::uint64_t largest = ~std::uint64_t{0} >> (64 - bit_width(type_) + (is_signed ? 1 : 0));
    if (kind_ == InputKind::extremes) {
      const std::uint64_t anything = draws_.bits() & largest;
      return set_bits(i, draws_.one_of<std::uint64_t>({largest, largest - 1, is_signed ? ~largest : 0, 1, anything}));
    }
    const bool repeats = kind_ == InputKind::ties || kind_ == InputKind::repeated_indices;
    const int64_t most = repeats ? 2 : bit_width(type_) == 8 ? 255 : 9;
    const auto magnitude = static_cast<std::uint64_t>(draws_.between(1, most)) & largest;
    if (kind_ == InputKind::zeros && !draws_.one_in(4)) return set_bits(i, 0);
    set_bits(i, is_signed && (kind_ == InputKind::negative || draws_.one_in(3)) ? -magnitude : magnitude);
  }

  void draw_index(int64_t i, const InputRole& role) {
    const int64_t held = bit_width(type_) < 32 ? int64_t{1} << (bit_width(type_) - 1) : INT32_MAX;
    const int64_t size = std::min(held, role.bounds[static_cast<size_t>(i) % role.bounds.size()]);
    int64_t index = draws_.below(size);
    if (kind_ == InputKind::repeated_indices) index = style_ % 2 == 0 ? size / 2 : index % 2;
    if (kind_ == InputKind::extremes) index = draws_.one_in(2) ? 0 : size - 1;
    if (kind_ == InputKind::negative && role.may_count_from_the_end) index -= size;
    set_bits(i, static_cast<std::uint64_t>(index));
  }

  // Each row has real positions, and then perhaps padding.
  void draw_mask() {
    const int64_t length = tensor_.rank() == 0 ? 1 : tensor_.shape().back();
    for (int64_t row = 0; row < tensor_.count(); row += length) {
      const int64_t real = style_ % 2 == 0 ? length : draws_.between(1, length);
      for (int64_t i = 0; i < length; ++i) set_element(tensor_, row + i, i < real ? 1 : 0);
    }
  }

 private:
  double variety(const std::array<double, 7>& choices) {
    return choices[(style_ == 0 ? draws_.bits() : style_ - 1) % choices.size()];
  }

  double float_value() {
    const double ordinary = draws_.ordinary();
    switch (kind_) {
      case InputKind::negative: return (-0.25 - std::abs(ordinary)) * (style_ % 4 == 3 ? 100 : 1);
      case InputKind::ties: return variety(tie_centres);
      case InputKind::extremes: return ordinary * variety(extreme_scales(type_));
      case InputKind::zeros:
        return draws_.one_of(
            {0.0, -0.0, -0.0, style_ % 2 == 0 ? -std::abs(ordinary) : -0.0, style_ % 4 == 0 ? ordinary : -0.0});
      case InputKind::not_finite:
        if (!draws_.one_in(style_ % 2 == 0 ? 3 : std::max<int64_t>(2, tensor_.count() / 2))) return ordinary;
        return draws_.one_of({infinity, -infinity, style_ % 4 == 2 ? 0 : std::nan("")});
      default: return style_ % 4 == 3 ? std::abs(ordinary) : ordinary;
    }
  }

  void set_bits(int64_t i, std::uint64_t bits) {
    std::memcpy(tensor_.mutable_bytes() + static_cast<size_t>(i) * element_size(type_), &bits, element_size(type_));
  }

  Tensor& tensor_;
  DataType type_;
  InputKind kind_;
  Draws& draws_;
  size_t style_;
};

}  // namespace

Tensor draw_tensor(DataType type, const Shape& shape, InputKind kind, Draws& draws, const InputRole& role,
                   size_t style) {
  if (type == DataType::string) {
    std::vector<std::string> texts(static_cast<size_t>(shape.count()));
    for (std::string& text : texts)
      text = kind == InputKind::ordinary ? join_text(draws.below(100)) : draws.one_of({"", "a", "A b", "1", "-0"});
    return Tensor::strings(std::move(texts), shape);
  }
  const Tensor tensor = Tensor::allocate(type, shape);
  Tensor real = as_real(tensor);
  TensorDrawer drawer(real, kind, draws, style);
  if (role.kind == InputRole::Kind::mask) {
    drawer.draw_mask();
    return tensor;
  }
  for (int64_t i = 0; i < real.count(); ++i) {
    if (type == DataType::boolean) {
      set_element(real, i, draws.one_in(2) ? 1 : 0);
    } else if (role.kind == InputRole::Kind::index) {
      drawer.draw_index(i, role);
    } else if (role.kind == InputRole::Kind::small) {
      set_element(real, i, is_floating(type) ? draws.one_of({1, 2}) : draws.one_of({0, 1, 1, 2}));
    } else if (is_floating(real.type())) {
      drawer.draw_float(i);
    } else if (!role.landmarks.empty() && draws.one_in(2)) {
      const double landmark = role.landmarks[draws.bits() % role.landmarks.size()];
      set_element(real, i, std::abs(landmark) < 0x1p53 ? landmark : 0);
    } else {
      drawer.draw_integer(i);
    }
  }
  return tensor;
}

}  // namespace isonnx::verification
