#include "lib/verify/input_sizes.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace isonnx::verification {
namespace {

using std::int64_t;

enum class Side { first, inner, last };

// The size for a dynamic axis, by how many others were met before it, and by where it lies in its tensor.
using SizeRule = std::function<int64_t(int64_t place, Side side)>;

std::vector<SizeRule> size_rules(bool tries_empty_axes) {
  const auto by_side = [](int64_t first, int64_t inner, int64_t last) -> SizeRule {
    return [=](int64_t /*place*/, Side side) {
      return side == Side::first ? first : side == Side::inner ? inner : last;
    };
  };
  const auto one_axis_at = [](int64_t chosen, int64_t size) -> SizeRule {
    return [=](int64_t place, Side /*side*/) { return place == chosen ? size : 4; };
  };
  std::vector<SizeRule> rules = {by_side(4, 4, 4), by_side(1, 1, 1),
                                 [](int64_t place, Side /*side*/) { return 2 + place % 5; }};
  if (tries_empty_axes) rules.push_back(one_axis_at(0, 0));
  rules.emplace_back([](int64_t place, Side /*side*/) { return 9 - place % 5; });
  for (const int64_t place : {0, 1, 2}) rules.push_back(one_axis_at(place, 1));
  // Images, and then signals beside a state that has the batch on an inner axis.
  for (const int64_t size : {17, 32, 48, 64, 96, 224})
    for (const int64_t batch : {2, 1}) rules.push_back(by_side(batch, size, size));
  for (const int64_t size : {288, 512, 576})
    for (const int64_t batch : {2, 1}) rules.push_back(by_side(batch, batch, size));
  // One axis as the sum of two others, as the mask of a decoder is.
  for (const int64_t size : {4, 1, 9})
    for (const int64_t chosen : {1, 2, 3, 4})
      rules.emplace_back([=](int64_t place, Side /*side*/) { return place == chosen ? 2 * size : size; });
  return rules;
}

const ValueType& tensor_type_in(const ValueType& type) { return type.element ? tensor_type_in(*type.element) : type; }

bool is_named(const DeclaredDim& dim) { return !dim.name.empty() && dim.name != "?"; }

double elements_in(const InputShapes& shapes) {
  double total = 0;
  for (const auto& [name, shape] : shapes) total += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  return total;
}

// An input of unknown rank becomes a matrix.
std::vector<DeclaredDim> dims_of(const ValueType& type) {
  return tensor_type_in(type).shape.value_or(std::vector<DeclaredDim>(2));
}

Side side_of(std::size_t axis, std::size_t rank) {
  return axis == 0 ? Side::first : axis + 1 == rank ? Side::last : Side::inner;
}

std::string axis_name(const std::vector<DeclaredDim>& dims, std::size_t axis) {
  if (is_named(dims[axis])) return dims[axis].name;
  return side_of(axis, dims.size()) == Side::last ? "last axis" : join_text("axis ", axis);
}

// What the options leave no choice about.
struct Settled {
  Settled(const std::vector<Port>& ports, const VerifyOptions& options) : shapes(options.shapes) {
    for (const NamedDatum& input : options.inputs)
      if (input.datum.is_tensor()) shapes[input.name] = input.datum.tensor().shape();
    for (const Port& port : ports) {
      const auto& dims = tensor_type_in(port.type).shape;
      const auto shape = shapes.find(port.name);
      has_choices |= shape == shapes.end() && (!dims || !std::ranges::all_of(*dims, &DeclaredDim::is_fixed));
      if (shape == shapes.end() || !dims || dims->size() != shape->second.size()) continue;
      for (std::size_t axis = 0; axis < dims->size(); ++axis)
        if (is_named((*dims)[axis])) sizes.try_emplace((*dims)[axis].name, shape->second[axis]);
    }
  }

  InputShapes shapes;
  AxisSizes sizes;
  bool has_choices = false;
};

class Sizes {
 public:
  Sizes(const SizeRule& rule, std::map<std::string, int64_t> settled) : rule_(rule), by_name_(std::move(settled)) {}

  InputShapes complete(InputShapes shapes, const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      const auto [entry, is_new] = shapes.try_emplace(port.name);
      const std::vector<DeclaredDim> dims = dims_of(port.type);
      for (std::size_t axis = 0; is_new && axis < dims.size(); ++axis)
        entry->second.push_back(dims[axis].is_fixed() ? dims[axis].size.value_or(0)
                                                      : size_of(axis_name(dims, axis), side_of(axis, dims.size())));
    }
    return shapes;
  }

 private:
  // Exporters name a mask's length "past + sequence".
  int64_t size_of(std::string_view name, Side side) {
    if (const auto known = by_name_.find(std::string(name)); known != by_name_.end()) return known->second;
    if (const std::size_t plus = name.find(" + "); plus != std::string_view::npos && name.size() < 256) {
      const int64_t first = size_of(name.substr(0, plus), side);
      return first + size_of(name.substr(plus + 3), side);
    }
    std::uint16_t number = 0;
    if (const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
        error == std::errc() && end == name.data() + name.size())
      return number;
    return by_name_[std::string(name)] = rule_(next_place_++, side);
  }

  const SizeRule& rule_;
  std::map<std::string, int64_t> by_name_;
  int64_t next_place_ = 0;
};

}  // namespace

std::vector<InputShapes> candidate_shapes(const std::vector<Port>& ports, const VerifyOptions& options) {
  const Settled settled(ports, options);
  // Inner values are often a thousand times the size of the inputs.
  const double spare = std::min(0x1p21, static_cast<double>(memory_budget(options.session.limits)) / 4096);
  std::vector<InputShapes> candidates;
  for (const SizeRule& rule : size_rules(options.tries_empty_axes)) {
    InputShapes shapes = Sizes(rule, settled.sizes).complete(settled.shapes, ports);
    const bool is_too_large = !candidates.empty() && elements_in(shapes) > 8 * elements_in(candidates[0]) + spare;
    if (!is_too_large && std::ranges::count(candidates, shapes) == 0) candidates.push_back(std::move(shapes));
    if (!settled.has_choices) break;
  }
  return candidates;
}

AxisSizes open_axes(const std::vector<Port>& ports, const VerifyOptions& options, const Inputs& inputs) {
  const Settled settled(ports, options);
  AxisSizes sizes;
  for (const Port& port : ports) {
    const auto input = std::ranges::find(inputs, port.name, &NamedDatum::name);
    if (input == inputs.end() || !input->datum.is_tensor() || settled.shapes.contains(port.name)) continue;
    const std::vector<DeclaredDim> dims = dims_of(port.type);
    for (std::size_t axis = 0; axis < dims.size() && dims.size() == input->datum.tensor().rank(); ++axis) {
      const std::string name = axis_name(dims, axis);
      if (!dims[axis].is_fixed() && !settled.sizes.contains(name) && name.find(" + ") == std::string::npos)
        sizes.try_emplace(name, input->datum.tensor().shape()[axis]);
    }
  }
  return sizes;
}

InputShapes shapes_with(const std::vector<Port>& ports, const VerifyOptions& options, const AxisSizes& sizes) {
  Settled settled(ports, options);
  settled.sizes.insert(sizes.begin(), sizes.end());
  const SizeRule otherwise = [](int64_t /*place*/, Side /*side*/) { return 1; };
  return Sizes(otherwise, settled.sizes).complete(settled.shapes, ports);
}

}  // namespace isonnx::verification
