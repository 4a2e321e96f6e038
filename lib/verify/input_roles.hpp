#pragma once

// What a model does with each input, which says what values are valid for it.

#include <isonnx/model.hpp>
#include <map>
#include <string>
#include <vector>

namespace isonnx::verification {

struct InputRole {
  /// Later ones are stricter.
  enum class Kind {
    number,  ///< Any value will do.
    index,   ///< It picks from an axis of known size.
    small,   ///< It becomes a size, a count, or an index whose range is not known.
    mask,    ///< It tells real positions from padding.
  };

  Kind kind = Kind::number;
  /// For an index, the size of the axis. The indices of GatherND and ScatterND have one for each coordinate.
  Shape bounds{};
  bool may_count_from_the_end = false;
  /// The constants that it is tested for equality with.
  std::vector<double> landmarks{};
  /// For a map, the keys that the model looks up.
  Tensor keys{};
};

/// The role of each input by name, where the inputs have these shapes.
std::map<std::string, InputRole> input_roles(const Model& model, const std::map<std::string, Shape>& shapes);

}  // namespace isonnx::verification
