#pragma once

// GoogleTest matchers for tensors and models. Link `isonnx::testing`.
//
//     EXPECT_THAT(outputs["scores"], HasSameBitsAs(expected));
//     EXPECT_THAT(optimized, IsEquivalentTo(original));
//     EXPECT_THAT(model, IsDeterministic());

#include <gmock/gmock.h>

#include <isonnx/verify.hpp>
#include <ostream>

namespace isonnx {

/// Shows a tensor's type, shape and first elements in GoogleTest's messages.
void PrintTo(const Tensor& tensor, std::ostream* out);

/// Shows a small model node by node in GoogleTest's messages.
void PrintTo(const Model& model, std::ostream* out);

namespace testing {

/// Matches a tensor of the same type, shape and bits: 0 is not -0, and all NaNs are one value.
::testing::Matcher<const Tensor&> HasSameBitsAs(Tensor expected);

/// Matches a tensor of the same type and shape whose elements are within `tolerance`.
::testing::Matcher<const Tensor&> IsCloseTo(Tensor expected, Tolerance tolerance);

/// Matches a model for which `verify` finds no difference from `original`. If it finds one, the message has the kind of
/// input, the first value that differs, and the nodes on both sides.
::testing::Matcher<const Model&> IsEquivalentTo(Model original, VerifyOptions options = {});

/// Matches a model for which `verify_determinism` finds no difference.
::testing::Matcher<const Model&> IsDeterministic(VerifyOptions options = {.rounds = 3});

}  // namespace testing
}  // namespace isonnx
