#include "lib/io/names.hpp"

namespace isonnx::io {

std::string_view NamePool::claim_like(std::string_view stem) {
  if (stem.empty()) stem = "value";
  std::string& name = made_.emplace_back();
  do {
    name = join_text(stem, "_", ++counters_[stem]);
  } while (!claim(name));
  return name;
}

void ValueNames::enter(const Graph& graph) {
  std::vector<std::string_view>& scope = scopes_.emplace_back();
  // All that can keep their names do so before any is renamed, so that no new name takes the place of an old one.
  std::vector<const Value*> clashing;
  const auto claim = [&](const Value* value) {
    if (!value || &value->graph() != &graph || !names_.try_emplace(value, value->name).second) return;
    if (pool_.claim(value->name)) {
      scope.emplace_back(value->name);
    } else {
      clashing.push_back(value);
    }
  };
  for (const Value* input : graph.inputs()) claim(input);
  for (const Value* output : graph.outputs()) claim(output);
  for (const Node& node : graph.nodes())
    for (const Value* output : node.outputs()) claim(output);
  for (const Value& constant : graph.initializers()) claim(&constant);
  for (const Value* value : clashing) names_[value] = add(value->name);
}

void ValueNames::leave() {
  if (scopes_.size() > 1)
    for (const std::string_view name : scopes_.back()) pool_.release(name);
  scopes_.pop_back();
}

std::string_view ValueNames::operator[](const Value& value) const {
  const auto found = names_.find(&value);
  if (found == names_.end()) fail(ErrorCode::invalid_model, "'", value.name, "' is read outside its graph");
  return found->second;
}

std::string_view ValueNames::add(std::string_view stem) { return scopes_.back().emplace_back(pool_.claim_like(stem)); }

}  // namespace isonnx::io
