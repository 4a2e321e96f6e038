#pragma once

// The sizes that the search gives to dynamic axes.

#include <isonnx/verify.hpp>
#include <map>
#include <string>
#include <vector>

namespace isonnx::verification {

using InputShapes = std::map<std::string, Shape>;

/// Different shapes for the inputs, in the order in which to try them: small ones with the size 1 among them, and then
/// what image and audio models need. Axes of one name get one size, and what `options` settles stays.
std::vector<InputShapes> candidate_shapes(const std::vector<Port>& ports, const VerifyOptions& options);

using AxisSizes = std::map<std::string, std::int64_t>;

/// The dynamic axes that `options` leaves open, by name, with the sizes that they have in `inputs`.
AxisSizes open_axes(const std::vector<Port>& ports, const VerifyOptions& options, const Inputs& inputs);

/// The shapes of the inputs where those axes have these sizes.
InputShapes shapes_with(const std::vector<Port>& ports, const VerifyOptions& options, const AxisSizes& sizes);

}  // namespace isonnx::verification
