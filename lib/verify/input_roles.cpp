#include "lib/verify/input_roles.hpp"

#include <algorithm>
#include <isonnx/compare.hpp>
#include <isonnx/inference.hpp>
#include <unordered_set>

#include "passes/composites.hpp"

namespace isonnx::verification {
namespace {

using Kind = InputRole::Kind;

InputUse use_of(const Use& use) {
  const OperatorDefinition* definition = builtin_operators().find(*use.node);
  return definition ? definition->use_of(use.index) : InputUse::computed;
}

bool sets_a_size(const Use& use) { return use_of(use) == InputUse::size; }

// The sizes of the axes that the node's indices pick from; none if they are not known.
Shape bounds_at(const Node& node, Analysis& analysis) {
  const std::optional<Shape> data = analysis.facts(*node.input(0)).fixed_shape();
  const std::optional<Shape> indices = analysis.facts(*node.input(1)).fixed_shape();
  if (!data) return {};
  const bool has_coordinates = node.op_type.ends_with("ND");
  std::int64_t first = node.get<std::int64_t>(has_coordinates ? "batch_dims" : "axis", 0);
  if (first < 0) first += std::ssize(*data);
  const std::int64_t count = !has_coordinates ? 1 : indices && !indices->empty() ? indices->back() : 0;
  if (first < 0 || first > std::ssize(*data) - count) return {};
  return data->slice(static_cast<std::size_t>(first), static_cast<std::size_t>(first + count));
}

void note_bounds(InputRole& role, Shape bounds) {
  role.kind = std::max(role.kind, bounds.empty() ? Kind::small : Kind::index);
  if (bounds.empty()) return;
  if (!role.bounds.empty() && role.bounds != bounds)
    bounds = {std::min(std::ranges::min(bounds), std::ranges::min(role.bounds))};
  role.bounds = std::move(bounds);
}

// Follows an integer input through all that is computed from it in integers.
InputRole role_of_integers(const Value& input, Analysis& analysis) {
  struct Visit {
    const Value* value;
    bool is_unchanged;
  };
  InputRole role = {.may_count_from_the_end = true};
  std::unordered_set<const Value*> seen;
  for (std::vector<Visit> pending = {{&input, true}}; !pending.empty();) {
    const Visit visit = pending.back();
    pending.pop_back();
    for (const Use& use : visit.value->uses()) {
      const Node& node = *use.node;
      if (sets_a_size(use)) {
        role.kind = Kind::small;
      } else if (use_of(use) == InputUse::index) {
        note_bounds(role, visit.is_unchanged ? bounds_at(node, analysis) : Shape());
      } else if (node.domain == "isonnx" && node.op_type == "CheckIds") {
        role.may_count_from_the_end = false;
        if (use.index == 0 && seen.insert(node.output()).second) pending.push_back({node.output(), visit.is_unchanged});
      } else if (node.is("Equal")) {
        const Tensor* other = node.input(1 - use.index)->constant();
        if (other && other->count() == 1 && is_integer(other->type()))
          role.landmarks.push_back(element_value(*other, 0));
      } else if (use_of(use) != InputUse::measured) {
        for (const Value* output : node.outputs())
          if (output && is_integer(analysis.facts(*output).type) && seen.insert(output).second)
            pending.push_back({output, visit.is_unchanged && (use_of(use) == InputUse::moved || node.is("Cast"))});
      }
    }
  }
  return role;
}

Tensor vocabulary_of(const Value& map) {
  for (const Use& use : map.uses()) {
    if (const Attribute* words = use.node->attribute("string_vocabulary"))
      return Tensor::strings(words->as<Attribute::Strings>(), {std::ssize(words->as<Attribute::Strings>())});
    if (const Attribute* numbers = use.node->attribute("int64_vocabulary"))
      return Tensor::of(numbers->as<Attribute::Ints>());
  }
  return {};
}

}  // namespace

std::map<std::string, InputRole> input_roles(const Model& model, const std::map<std::string, Shape>& shapes) {
  std::map<std::string, InputRole> roles;
  bool has_integers = false;
  for (const Value* input : model.graph->inputs()) {
    InputRole& role = roles[input->name];
    if (std::ranges::any_of(input->uses(), sets_a_size)) role.kind = Kind::small;
    if (input->name.find("mask") != std::string::npos) role.kind = Kind::mask;
    role.keys = vocabulary_of(*input);
    has_integers |= is_integer(input->declared.type);
  }
  if (!has_integers) return roles;

  Model fixed = model;
  for (Value* input : fixed.graph->inputs())
    if (const auto shape = shapes.find(input->name); shape != shapes.end())
      input->declared.shape.emplace(shape->second.begin(), shape->second.end());
  passes::expand_composites(fixed, builtin_operators(), {});
  const std::unique_ptr<Analysis> analysis = make_analysis(fixed);
  for (const Value* input : fixed.graph->inputs()) {
    InputRole& role = roles[input->name];
    if (!is_integer(input->declared.type) || role.kind == Kind::mask) continue;
    role = role_of_integers(*input, *analysis);
    role.may_count_from_the_end &= model.opset() >= 11 && is_signed_integer(input->declared.type);
  }
  return roles;
}

}  // namespace isonnx::verification
