#pragma once

// What the project's own tests share.

#include <gmock/gmock.h>

#include <isonnx/builder.hpp>
#include <isonnx/session.hpp>
#include <limits>
#include <ostream>

namespace isonnx {

void PrintTo(const Tensor& tensor, std::ostream* out);

namespace test {

using std::int64_t;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#elif defined(__has_feature)
inline constexpr bool is_sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool is_sanitized = false;
#endif

/// Tensors of rank 1, or of the given shape.
Tensor floats(const std::vector<float>& values);
Tensor floats(const std::vector<float>& values, Shape shape);
Tensor ints(const std::vector<int64_t>& values);
Tensor ints(const std::vector<int64_t>& values, Shape shape);
/// 0, 1, 2, ... as float32.
Tensor ramp(Shape shape);
/// Seeded float32 values in (-2, 2) that use their whole significands, so that any other order of summing shows.
Tensor noise(Shape shape, std::uint64_t seed = 1);

/// Matches a tensor of the same type, shape and bits. All NaNs count as one value.
::testing::Matcher<const Tensor&> Is(Tensor expected);
/// Matches a floating-point tensor within `tolerance * (1 + |expected|)`.
::testing::Matcher<const Tensor&> IsNear(Tensor expected, double tolerance = 1e-5);

/// Runs the model on inputs in the order of its own: at `none` and `exact`, on every instruction set, on one thread and
/// on several. Fails the test unless all give the same bits, in shapes that inference agrees with.
std::vector<Tensor> run_everywhere(const Model& model, const std::vector<Tensor>& inputs);

/// The same for one node, with its later inputs both fed and constant. An empty `Tensor` is an omitted input.
std::vector<Tensor> run_node(std::string_view op_type, const std::vector<Tensor>& inputs, const Attributes& attributes,
                             std::size_t output_count, int opset = newest_opset);
Tensor run_op(std::string_view op_type, const std::vector<Tensor>& inputs, const Attributes& attributes = {},
              int opset = newest_opset);

/// The message of the `Error` that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// Whether a deadline would end the run of one node soon, whenever it came. The node must have much work to do.
///
/// What counts is the work between two checks, in units of a reference operator's. Both are taken in this thread's CPU
/// time, so neither the machine's load nor its speed, nor the kind of build, has a say.
::testing::AssertionResult stops_at_deadline(std::string_view op_type, const std::vector<Tensor>& inputs,
                                             const Attributes& attributes = {});

/// The operators of the main graph, in order.
std::vector<std::string> operators_of(const Model& model);

}  // namespace test
}  // namespace isonnx
