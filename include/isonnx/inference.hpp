#pragma once

#include <isonnx/facts.hpp>
#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>
#include <isonnx/options.hpp>
#include <memory>

namespace isonnx {

/// Symbolic shape and range inference over `model`, which must outlive the result, as must `operators`. It trusts the
/// declared types of the main graph's inputs and no others. Where a node is unknown or invalid, it knows nothing.
ISONNX_API std::unique_ptr<Analysis> make_analysis(const Model& model,
                                                   const OperatorRegistry& operators = builtin_operators());

/// Replaces the declared types of the model's inner values by inferred ones, and declares outputs that have none.
ISONNX_API void annotate_shapes(Model& model, const OperatorRegistry& operators = builtin_operators());

/// The declared types of the model's outputs, with what inference adds: a rank, and a number or an input's name for a
/// dimension that is open.
ISONNX_API std::vector<ValueType> inferred_output_types(const Model& model,
                                                        const OperatorRegistry& operators = builtin_operators());

/// Throws if the model is ill-formed, passes a limit, or has a node that breaks its operator's rules. Operators that
/// `operators` lacks are let be.
ISONNX_API void validate(const Model& model, const Limits& limits = {},
                         const OperatorRegistry& operators = builtin_operators());

/// The operators that the model uses and a `Session` would refuse, each named once with its domain and opset.
ISONNX_API std::vector<std::string> unsupported_operators(const Model& model,
                                                          const OperatorRegistry& operators = builtin_operators());

}  // namespace isonnx
