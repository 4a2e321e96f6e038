#include "lib/verify/counterparts.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "lib/ops/base/ranges.hpp"
#include "lib/verify/listing.hpp"

namespace isonnx::verification {
namespace {

using std::size_t;

// How far upstream of a rewritten stretch its inputs are looked for.
constexpr size_t most_substituted = 24;

// A few elements tell most tensors apart.
bool agree(const Datum& a, const Datum& b, const std::optional<Tolerance>& tolerance) {
  if (a.is_tensor() && b.is_tensor()) {
    if (a.type() != b.type() || a.tensor().shape() != b.tensor().shape()) return false;
    const std::int64_t count = a.tensor().count();
    for (std::int64_t i = 0; i < count; i += count / 7 + 1) {
      const auto element = [i](const Tensor& tensor) {
        return Tensor(tensor.type(), {}, tensor.bytes() + static_cast<size_t>(i) * element_size(tensor.type()));
      };
      if (compare(element(b.tensor()), element(a.tensor()), tolerance)) return false;
    }
  }
  return !compare(b, a, tolerance);
}

bool contains(const Values& values, const Value* value) { return std::ranges::find(values, value) != values.end(); }

bool have_same_operation(const Node* a, const Node* b) { return a && b && operation_text(*a) == operation_text(*b); }

constexpr auto name_of = [](const Value* value, const Trace& /*trace*/) { return value->name; };

// Weights identify a node whatever it is called. It is empty for a node that has none.
constexpr auto fingerprint_of = [](const Value* value, const Trace& trace) {
  std::string weights;
  if (const Node* node = trace.source(value))
    for (const Value* read : trace.reads(*node))
      if (read->constant() && is_floating(read->constant()->type()) && read->constant()->count() > 1)
        weights += digest(trace[read]);
  return weights.empty() ? weights : join_text(operation_text(*value->producer()), value->index(), weights);
};

}  // namespace

Counterparts::Counterparts(const Trace& a, const Trace& b, const Backend& backend,
                           const std::optional<Tolerance>& tolerance)
    : a_(a), b_(b), backend_(backend), tolerance_(tolerance) {
  find_originals();
}

// Arithmetic with a constant may give an earlier value again, by chance. Its constant may still be the fault, so such a
// value is matched only with the like of it.
void Counterparts::find_originals() {
  std::unordered_map<std::string, Values> candidates;
  const auto is_weight = [](const Value* read) { return read->constant() && is_floating(read->constant()->type()); };
  for (const Trace* side : {&a_, &b_}) {
    std::unordered_set<const Value*> met;
    for (const Value* value : side->values()) {
      const Datum& datum = (*side)[value];
      const auto original_among = [&](Values& alike) -> const Value* {
        for (const Value* each : alike)
          if (agree(a_[each], datum, tolerance_)) return each;
        return side == &a_ ? alike.emplace_back(value) : nullptr;
      };
      const std::string key = tolerance_ ? to_string(datum) : digest(datum);
      const Value* original = original_among(candidates[key]);
      const Node* node = side->source(value);
      if (original && !met.insert(original).second && node && std::ranges::any_of(side->reads(*node), is_weight))
        original = original_among(candidates[key + node->op_type]);
      originals_[value] = original;
    }
  }
}

const Value* Counterparts::original_of(const Value* value) const {
  const auto found = originals_.find(value);
  return found == originals_.end() ? nullptr : found->second;
}

// Both sides may number their values, and then equal names mean nothing.
bool Counterparts::have_names_survived() const {
  std::unordered_map<std::string_view, const Value*> in_a;
  for (const Value* value : a_.values()) in_a[value->name] = value;
  size_t fitting = 0;
  size_t misleading = 0;
  for (const Value* b : b_.values()) {
    const auto found = in_a.find(b->name);
    if (found == in_a.end() || !b->producer() || !found->second->producer() || b->is_graph_output()) continue;
    const Value* a = found->second;
    const bool fits =
        original_of(b) ? original_of(b) == original_of(a) : a->producer()->op_type == b->producer()->op_type;
    ++(fits ? fitting : misleading);
  }
  return fitting > 3 * misleading;
}

bool Counterparts::could_be_the_cause(const ValuePair& pair) const {
  return to_string(a_[pair.a]) == to_string(b_[pair.b]) && !agree(a_[pair.a], b_[pair.b], tolerance_);
}

Counterparts::Suspects Counterparts::suspects_of(const ValuePair& pair) const {
  const auto unmatched = [this](const Trace& side, const Value* root, const Trace& other, const Value* other_root) {
    std::unordered_set<const Value*> shared;
    for (const Value* value : other.cone(other_root, [](const Value*) { return false; }))
      shared.insert(original_of(value));
    shared.erase(nullptr);
    const auto is_shared = [&](const Value* value) { return shared.contains(original_of(value)); };
    Values values = side.cone(root, is_shared);
    std::erase_if(values, is_shared);
    return values;
  };
  return {unmatched(a_, pair.a, b_, pair.b), unmatched(b_, pair.b, a_, pair.a)};
}

// The earliest two suspects with a key that no other suspect has.
std::optional<ValuePair> Counterparts::by_key(const Suspects& suspects,
                                              FunctionRef<std::string(const Value*, const Trace&)> key_of) const {
  std::unordered_map<std::string, std::pair<Values, Values>> groups;
  std::vector<std::string> keys;
  for (const Value* value : suspects.a) groups[keys.emplace_back(key_of(value, a_))].first.push_back(value);
  for (const Value* value : suspects.b) groups[key_of(value, b_)].second.push_back(value);
  for (const std::string& key : keys) {
    const auto& [a, b] = groups[key];
    if (key.empty() || a.size() != 1 || b.size() != 1 || a[0] == suspects.a.back() || b[0] == suspects.b.back())
      continue;
    if (could_be_the_cause({a[0], b[0]})) return ValuePair{a[0], b[0]};
  }
  return std::nullopt;
}

// The earliest two suspects that differ by no more than rounding does. Values that hardly vary would be alike by
// chance.
std::optional<ValuePair> Counterparts::by_closeness(const Suspects& suspects) const {
  for (const Value* a : suspects.a) {
    if (a == suspects.a.back() || !a_[a].is_tensor() || !is_floating(a_[a].type())) continue;
    const Range range = range_of(a_[a].tensor());
    const double magnitude = std::max(-range.low, range.high);
    if (!std::isfinite(magnitude) || !(range.high - range.low > magnitude / 100)) continue;
    for (const Value* b : suspects.b)
      if (b != suspects.b.back() && agree(a_[a], b_[b], Tolerance{0, 1e-4 * magnitude}) && could_be_the_cause({a, b}))
        return ValuePair{a, b};
  }
  return std::nullopt;
}

// Where one operation gives both values, its operands are counterparts. That they come from one operator too rules out
// a rewrite of two nodes that left the second as it was.
std::optional<ValuePair> Counterparts::by_structure(const ValuePair& pair, const Suspects& suspects) const {
  if (!have_same_operation(a_.source(pair.a), b_.source(pair.b))) return std::nullopt;
  const Values& left = a_.reads(*pair.a->producer());
  const Values& right = b_.reads(*pair.b->producer());
  std::optional<ValuePair> earliest;
  for (size_t i = 0; left.size() == right.size() && i < left.size(); ++i) {
    const ValuePair operands = {left[i], right[i]};
    if (left[i]->constant() && right[i]->constant() && !agree(a_[left[i]], b_[right[i]], tolerance_))
      return std::nullopt;
    if (!contains(suspects.a, left[i]) || !a_.source(left[i])) continue;
    const bool was_folded = right[i]->constant() && could_be_the_cause(operands);
    const bool is_alike = contains(suspects.b, right[i]) && right[i]->produced_by(left[i]->producer()->op_type) &&
                          !agree(a_[left[i]], b_[right[i]], tolerance_);
    if ((was_folded || is_alike) && (!earliest || a_.position(left[i]) < a_.position(earliest->a))) earliest = operands;
  }
  return earliest;
}

// If side B comes right once one of its values is replaced by one of side A, all that follows that value is sound.
std::optional<ValuePair> Counterparts::by_substitution(const ValuePair& pair, const Suspects& suspects) const {
  const auto nearest = [](const Values& values) {
    return std::span(values).last(std::min(values.size(), most_substituted));
  };
  const bool are_alike = have_same_operation(a_.source(pair.a), b_.source(pair.b));
  for (const Value* b : nearest(suspects.b)) {
    Nodes later;
    for (const Value* value : suspects.b)
      if (b_.position(value) > b_.position(b) && b_.source(value) &&
          (later.empty() || later.back() != value->producer()))
        later.push_back(value->producer());
    Runner run;
    for (const Value* a : nearest(suspects.a)) {
      // One operation on one operand gives one result, which shows nothing.
      const bool is_trivial =
          (a == pair.a && b == pair.b) ||
          (are_alike && contains(a_.reads(*pair.a->producer()), a) && contains(b_.reads(*pair.b->producer()), b));
      if (is_trivial || !could_be_the_cause({a, b})) continue;
      try {
        const Inputs inputs = {{"operand", a_[a]}};
        if (!run) run = backend_(b_.excerpt(later, {{"operand", b}}, inputs, {{"result", pair.b}}));
        if (agree(a_[pair.a], run(inputs).datum(0), tolerance_)) return ValuePair{a, b};
      } catch (const Error&) {  // side B cannot take that value, so it is no counterpart
      }
    }
  }
  return std::nullopt;
}

ValuePair Counterparts::first_to_differ(ValuePair pair) const {
  const bool trusts_names = have_names_survived();
  bool has_tried_closeness = false;
  while (true) {
    const Suspects suspects = suspects_of(pair);
    std::optional<ValuePair> earlier = trusts_names ? by_key(suspects, name_of) : std::nullopt;
    if (!earlier && !std::exchange(has_tried_closeness, true)) earlier = by_closeness(suspects);
    if (!earlier) earlier = by_structure(pair, suspects);
    if (!earlier) earlier = by_key(suspects, fingerprint_of);
    if (!earlier) earlier = by_substitution(pair, suspects);
    if (!earlier) return pair;
    pair = *earlier;
  }
}

}  // namespace isonnx::verification
