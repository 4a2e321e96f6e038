#pragma once

// What an operator's definition tells about the values that go in and come out, beyond their types and shapes.

#include <isonnx/detail/function_ref.hpp>
#include <isonnx/facts.hpp>
#include <isonnx/graph.hpp>
#include <span>

namespace isonnx {

/// What an operator does with an input.
enum class InputUse : std::uint8_t {
  /// Anything but the below.
  computed,
  /// Each element of each output is an element of such an input, as it is.
  moved,
  /// Only its shape is read.
  measured,
  /// It gives sizes, counts or axes.
  size,
  /// It picks places in input 0.
  index,
};

/// A valid node whose first output is to be bounded.
struct RangeQuery {
  const Node& node;
  /// The output's type: an integer, or floating point of 16 bits or more.
  DataType type;
  FunctionRef<Range(const Value*)> range_of;
  Analysis& analysis;

  Range input(std::size_t index = 0) const { return range_of(node.input(index)); }
  const Facts& facts(std::size_t index) const { return analysis.facts(*node.input(index)); }
};

/// Gives bounds that hold on every run. Passes rely on them to keep the bits.
using RangeRule = Range (*)(const RangeQuery&);

/// A valid node whose first output is a small tensor of int64, int32 or bool.
struct ElementQuery {
  const Node& node;
  /// An omitted input is null. The first is there.
  std::span<const Facts* const> inputs;
  DataType type;
  const Shape& shape;
};

/// Gives the output's elements, which may be symbolic or unknown, so that a shape which a graph computes is known.
using ElementRule = std::optional<Dims> (*)(const ElementQuery&);

}  // namespace isonnx
