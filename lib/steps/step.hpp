#pragma once

// A step is what a run executes at a time: one operator, or several that lowering has fused. It is plain data, and goes
// through three phases. `create` packs its weights, once. A `Specialization` chooses its schedules for the shapes at
// hand, and keeps them until those change. Running it decides nothing.

#include <isonnx/operator.hpp>

#include "kernels/formula/formula.hpp"

namespace isonnx::ops {
class ConstantWeights;
}

namespace isonnx::steps {

/// An input of the step, or the result of an earlier part.
struct Operand {
  std::size_t index = 0;
  bool is_part = false;

  bool operator==(const Operand&) const = default;
};

/// An input and an output that are these transposes of what an operator's shape function knows.
struct Layout {
  std::size_t input;
  std::size_t output;
  Shape perm;
};

/// An operator or a formula. Its result is the step's if it is the last part, and else one later part reads it.
struct Part {
  /// The only part of a step reads that step's inputs in order, and need not list them.
  std::vector<Operand> operands{};

  /// Null for a formula.
  std::unique_ptr<Operator> op{};
  std::vector<Layout> layouts{};
  /// Whether that is channels-last, for input 0 and the output.
  bool is_channels_last = false;
  /// What the operator is to adopt, where that is not simply its constant input 1.
  std::shared_ptr<ops::ConstantWeights> weights{};

  /// A finished formula of the operands, which may be float32, float16, bfloat16 or bool.
  kernels::Formula formula{};
  /// The type and the rank of its result. Its scalar constants may have had more axes than any operand.
  DataType type = DataType::float32;
  std::size_t rank = 0;

  /// The model's node, for messages, if it is not the one that the step is named after.
  std::string place{};
};

struct Step {
  std::vector<Part> parts{};
  /// Its name, which profiles show, says what it stands for.
  OperatorDefinition definition{};
  /// Whether the last part is a Concat over the last axis, so that the others may write straight into its result.
  bool joins_channels = false;

  /// The step of one part.
  static Step of(Part part, OperatorDefinition definition);
};

/// Makes one step of `reader` and of those that make its inputs. `producers` has an entry for each input, without parts
/// where the input stays one; in the result, a producer's own inputs take that place. Each part must list its operands.
Step compose(Step reader, std::vector<Step> producers);

/// The shape function of a step. `results` receives the facts of its parts, if it has several.
void infer(const Step& step, InferContext& context, std::vector<Facts>& results);

/// Lets the parts pack their constant inputs.
void create(Step& step, PrepareContext& context);

}  // namespace isonnx::steps
