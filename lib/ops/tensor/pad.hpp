#pragma once

#include "kernels/movement/padding.hpp"
#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

using kernels::PadMode;

struct PadParams {
  /// Nothing unless the pads, the axes and, in constant mode, the value are attributes or constants.
  static std::optional<PadParams> of(const Node& node);

  /// What is added before each of `rank` axes, then what is added after each. Throws if the pads do not fit the rank.
  Shape pads_for(size_t rank) const;

  /// The value as a number, with the sign of a zero; nothing for types that `read_number` does not take.
  std::optional<double> fill_number() const;

  PadMode mode = PadMode::constant;
  /// As in `pads_for`, but only for `axes`. Negative ones remove elements.
  Shape pads{};
  /// Nothing stands for all axes.
  std::optional<Shape> axes{};
  /// One element, or no tensor for the type's zero. Before opset 11 it is float32, whatever the data's type.
  Tensor value{};
};

}  // namespace isonnx::ops
