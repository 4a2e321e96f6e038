#pragma once

// Parts for the operators' element rules, which follow sizes through the arithmetic that a graph does on them.

#include <isonnx/operator.hpp>

namespace isonnx::ops {

/// The most elements of a tensor whose contents are followed.
inline constexpr std::int64_t most_followed_elements = 64;

inline bool holds_sizes(DataType type) {
  return type == DataType::int64 || type == DataType::int32 || type == DataType::boolean;
}

/// The shape of a tensor that is small enough to follow.
std::optional<Shape> small_shape(const Facts& facts);

/// The elements of a small tensor of int64, int32 or bool, of which any may be unknown.
std::optional<Dims> elements_of(const Facts& facts);

/// 1 or 0, or unknown where neither is proved.
Dim truth_of_less(const Dim& a, const Dim& b);
Dim truth_of_equal(const Dim& a, const Dim& b);

/// Unknown for a huge number, with which the graph's arithmetic could wrap round as polynomials do not.
Dim modest(const Dim& dim);

/// The rule for an operator that keeps the elements of input 0 in their order.
inline std::optional<Dims> same_elements(const ElementQuery& q) { return elements_of(*q.inputs[0]); }

/// One element of each input.
using Sizes = std::span<const Dim>;

std::optional<Dims> map_elements(Dim (*function)(Sizes), const ElementQuery& q);

/// The rule for an elementwise operator whose inputs broadcast.
template <Dim (*Function)(Sizes)>
std::optional<Dims> each(const ElementQuery& q) {
  return map_elements(Function, q);
}

inline OperatorDefinition with(OperatorDefinition definition, RangeRule range, ElementRule elements = nullptr) {
  definition.range = range;
  definition.elements = elements;
  return definition;
}

}  // namespace isonnx::ops
