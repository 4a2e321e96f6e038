#pragma once

#include <isonnx/session.hpp>
#include <map>
#include <string>
#include <vector>

namespace isonnx {

/// What `seeded_inputs` makes.
struct SeededInputOptions {
  std::uint64_t seed = 0;
  /// Shapes by input name. They also settle the named dimensions that other inputs share.
  std::map<std::string, Shape> shapes{};
  Limits limits{};
};

/// Ordinary values that are the same on every machine: floating-point numbers in (-1, 1), and integers and bools that
/// are 0 or 1, so that they serve as indices.
ISONNX_API Tensor seeded_tensor(DataType type, const Shape& shape, std::uint64_t seed);

/// Seeded values for each port that has no default and is not among `given`, followed by `given`. Integer masks and
/// scalars are all ones. A dimension that nothing settles is 1 on the first axis, 64 on the last two of four, and 8
/// elsewhere.
ISONNX_API Inputs seeded_inputs(const std::vector<Port>& ports, const SeededInputOptions& options = {},
                                Inputs given = {});

}  // namespace isonnx
