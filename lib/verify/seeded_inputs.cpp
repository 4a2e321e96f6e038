#include <isonnx/facts.hpp>
#include <isonnx/seeded_inputs.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/elements.hpp"

namespace isonnx {
namespace verification {
namespace {

class InputMaker {
 public:
  explicit InputMaker(const SeededInputOptions& options) : options_(options), left_(memory_budget(options.limits)) {}

  /// Notes the sizes that `shape` gives to named dimensions.
  void learn(const ValueType& type, const Shape& shape) {
    for (std::size_t axis = 0; type.shape && axis < std::min(shape.size(), type.shape->size()); ++axis)
      if (const std::string& name = (*type.shape)[axis].name; !name.empty() && name != "?")
        sizes_.try_emplace(name, shape[axis]);
  }

  Datum make(const std::string& name, const ValueType& type) {
    if (type.kind == ValueType::Kind::optional && type.element) return make(name, *type.element);
    if (type.kind == ValueType::Kind::sequence && type.element && type.element->kind == ValueType::Kind::tensor)
      return Datum::sequence(type.element->type, {make(name, *type.element).tensor()});
    if (const Facts facts = Facts::of(type); is_data_type(static_cast<std::int64_t>(facts.mapped_type)))
      return make_maps(name, facts);
    if (type.kind != ValueType::Kind::tensor || !is_data_type(static_cast<std::int64_t>(type.type)))
      fail(ErrorCode::invalid_input, "cannot make up input '", name, "' of type ", type, "; give it");
    const Shape shape = shape_for(name, type);
    const std::size_t bytes = Tensor::byte_size(type.type, shape);
    if (bytes > left_)
      fail(ErrorCode::limit_exceeded, "input '", name, "' of ", type.type, shape, " would pass the memory limit");
    left_ -= bytes;
    Tensor tensor = seeded_tensor(type.type, shape, options_.seed ^ node_id_for(name));
    if ((is_integer(type.type) || type.type == DataType::boolean) && (shape.empty() || name.find("mask") != name.npos))
      for (std::int64_t i = 0; i < tensor.count(); ++i) set_element(tensor, i, 1);
    return tensor;
  }

 private:
  Maps make_maps(const std::string& name, const Facts& facts) const {
    constexpr std::int64_t count = 8;
    std::vector<std::int64_t> numbers;
    std::vector<std::string> texts;
    for (std::int64_t i = 0; i < count; ++i) texts.push_back(join_text(numbers.emplace_back(i)));
    const Tensor values = seeded_tensor(facts.mapped_type, {count}, options_.seed ^ node_id_for(name));
    return {facts.key_type == DataType::string ? Tensor::strings(texts, {count}) : Tensor::of(numbers),
            facts.is_sequence ? values.reshaped({1, count}) : values};
  }

  Shape shape_for(const std::string& name, const ValueType& type) {
    if (const auto given = options_.shapes.find(name); given != options_.shapes.end()) return given->second;
    if (!type.shape)
      fail(ErrorCode::invalid_input, "cannot make up input '", name, "', whose rank is unknown; give its shape");
    Shape shape;
    for (const DeclaredDim& dim : *type.shape) {
      const std::int64_t usual = shape.empty() ? 1 : type.shape->size() == 4 && shape.size() >= 2 ? 64 : 8;
      const auto known = sizes_.find(dim.name);
      shape.push_back(dim.is_fixed() ? dim.size.value_or(0) : known != sizes_.end() ? known->second : usual);
    }
    learn(type, shape);
    return shape;
  }

  const SeededInputOptions& options_;
  std::size_t left_;
  std::map<std::string, std::int64_t> sizes_;
};

}  // namespace
}  // namespace verification

Tensor seeded_tensor(DataType type, const Shape& shape, std::uint64_t seed) {
  const kernels::DefaultFloatEnvironment environment;
  const auto draw = [key = verification::scramble(seed)](std::int64_t position) {
    return verification::scramble(key + static_cast<std::uint64_t>(position)) >> 40;
  };
  if (type == DataType::string) {
    std::vector<std::string> texts;
    for (std::int64_t i = 0; i < shape.count(); ++i) texts.push_back(join_text(draw(i) % 100));
    return Tensor::strings(std::move(texts), shape);
  }
  const Tensor tensor = Tensor::allocate(type, shape);
  Tensor real = verification::as_real(tensor);
  for (std::int64_t i = 0; i < real.count(); ++i) {
    const double uniform = (static_cast<double>(draw(i)) + 0.5) * 0x1p-23 - 1;
    verification::set_element(real, i, is_floating(real.type()) ? uniform : uniform > 0);
  }
  return tensor;
}

Inputs seeded_inputs(const std::vector<Port>& ports, const SeededInputOptions& options, Inputs given) {
  verification::InputMaker maker(options);
  const auto port_named = [&](const std::string& name) -> const Port& {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end()) fail(ErrorCode::invalid_input, "the model has no input '", name, "'");
    return *port;
  };
  for (const auto& [name, shape] : options.shapes) maker.learn(port_named(name).type, shape);
  for (const NamedDatum& input : given)
    if (input.datum.is_tensor()) maker.learn(port_named(input.name).type, input.datum.tensor().shape());
  Inputs inputs;
  for (const Port& port : ports)
    if (!port.has_default && std::ranges::find(given, port.name, &NamedDatum::name) == given.end())
      inputs.push_back({port.name, maker.make(port.name, port.type)});
  inputs.insert(inputs.end(), std::make_move_iterator(given.begin()), std::make_move_iterator(given.end()));
  return inputs;
}

}  // namespace isonnx
