#pragma once

// Arithmetic on bounds, for the operators' range rules. Rounding is monotone, so where an operator is one IEEE
// operation, the same operation on the bounds gives bounds. The polynomial functions need not be monotone, and theirs
// are loosened.

#include <isonnx/evaluation.hpp>
#include <isonnx/value_rules.hpp>

namespace isonnx::ops {

namespace bounds {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline bool holds_infinity(const Range& x) { return x.low == -infinity || x.high == infinity; }

Range point(double number);
Range either(const Range& a, const Range& b);
Range negated(const Range& x);
Range magnitude(const Range& x);
Range maximum(const Range& a, const Range& b);
Range minimum(const Range& a, const Range& b);
Range sum(const Range& a, const Range& b);
Range multiplied(const Range& a, const Range& b);
Range divided(const Range& a, const Range& b);
Range squared(const Range& x);

/// Leaves room for far more error than any of our functions has. A bound near the subnormals keeps only its sign.
Range loosened(Range x);

/// The range of a result once it is stored in the output's type.
Range result(const RangeQuery& q, const Range& x);

/// The same for bounds that hold in floating point alone.
Range float_result(const RangeQuery& q, const Range& x);

/// The rule for sizes and positions.
Range of_count(const RangeQuery& q);

/// The rule for a sum or a mean of any number of elements, none included.
Range of_total(const RangeQuery& q);

/// The rule for a sum of products.
Range of_product(const RangeQuery& q);

}  // namespace bounds
}  // namespace isonnx::ops
