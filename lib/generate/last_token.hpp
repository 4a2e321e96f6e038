#pragma once

#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>

namespace isonnx::generation {

/// Makes the output `logits` those of the last token alone, so that the model's head runs on one row. Returns how many
/// a token has, if that is known.
std::optional<std::int64_t> keep_last_token(Model& model, Value& logits, const OperatorRegistry& operators);

}  // namespace isonnx::generation
