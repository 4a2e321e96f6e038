#include "lib/analysis/range_search.hpp"

#include <algorithm>

#include "lib/ops/base/ranges.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

constexpr int most_producers = 40;
constexpr int64_t most_scanned_elements = 1 << 14;

class RangeSearch {
 public:
  RangeSearch(Analysis& analysis, const OperatorRegistry& operators) : analysis_(analysis), operators_(operators) {}

  Range of(const Value* value) {
    if (!value) return {};
    if (const Tensor* contents = value->constant()) {
      if (contents->count() > std::min(most_scanned_elements, elements_left_)) return range_of(contents->type());
      elements_left_ -= contents->count();
      return range_of(*contents);
    }
    // An invalid node has no type, so the rules see only valid ones.
    const DataType type = analysis_.facts(*value).type;
    const Node* producer = value->producer();
    const bool is_numeric = is_real_type(type) || is_integer(type);
    const OperatorDefinition* definition = producer && is_numeric ? operators_.find(*producer) : nullptr;
    if (!definition || producer->inputs().size() > size_t{most_producers} || --budget_ < 0) return range_of(type);
    if (!definition->range) return of_moved(*producer, *definition).value_or(range_of(type));
    const auto search = [this](const Value* input) { return of(input); };
    return value->index() == 0 ? definition->range({*producer, type, search, analysis_}) : range_of(type);
  }

 private:
  std::optional<Range> of_moved(const Node& node, const OperatorDefinition& definition) {
    std::optional<Range> all;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (definition.use_of(i) != InputUse::moved) continue;
      const Range one = of(node.input(i));
      all = all ? bounds::either(*all, one) : one;
    }
    return all;
  }

  Analysis& analysis_;
  const OperatorRegistry& operators_;
  int budget_ = most_producers;
  int64_t elements_left_ = 4 * most_scanned_elements;
};

}  // namespace

Range infer_range(const Value& value, Analysis& analysis, const OperatorRegistry& operators) {
  return RangeSearch(analysis, operators).of(&value);
}

}  // namespace isonnx::ops
