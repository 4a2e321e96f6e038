#include <algorithm>
#include <isonnx/operator_context.hpp>

#include "kernels/device.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"

namespace isonnx {
namespace {

// Lists of sizes are short; a longer tensor of unknown contents is not worth an unknown for each element.
constexpr std::int64_t longest_unknown_list = 1024;

}  // namespace

bool InferContext::has_shapes() const {
  return std::ranges::all_of(inputs_, [](const Facts* facts) { return !facts || facts->shape; });
}

const Dims& InferContext::shape(std::size_t index) const {
  const Facts& facts = input(index);
  if (!facts.shape) fail(ErrorCode::internal, "the rank of input ", index, " is unknown");
  return *facts.shape;
}

const Tensor* InferContext::constant(std::size_t index) const {
  if (!has_input(index)) return nullptr;
  contents_read_ |= std::uint64_t{1} << std::min<std::size_t>(index, 63);
  return input(index).constant ? &input(index).constant : nullptr;
}

std::optional<Dims> InferContext::elements(std::size_t index) const {
  if (!has_input(index)) return std::nullopt;
  if (const Tensor* contents = constant(index)) return to_dims(ops::read_ints(*contents));
  if (input(index).elements) return input(index).elements;
  const std::optional<Shape> fixed = input(index).fixed_shape();
  if (!fixed || fixed->count() > longest_unknown_list) return std::nullopt;
  return Dims(static_cast<std::size_t>(fixed->count()));
}

std::optional<Shape> InferContext::ints(std::size_t index) const {
  if (const Tensor* contents = constant(index)) return ops::read_ints(*contents);
  const std::optional<Dims> dims = elements(index);
  return dims ? to_shape(*dims) : std::nullopt;
}

std::vector<Facts> InferContext::infer_subgraph(std::string_view attribute, std::span<const Facts> inputs) const {
  if (!subgraphs_) fail(ErrorCode::internal, "subgraphs cannot be inferred here");
  return (*subgraphs_)(attribute, inputs);
}

const Shape& ComputeContext::output_shape(std::size_t index) const {
  const std::optional<Shape>& shape = specs_[index].shape;
  if (!shape) fail(ErrorCode::internal, "the shape function left output ", index, " without a shape");
  return *shape;
}

void ComputeContext::parallel_for(std::int64_t count, std::int64_t cost,
                                  FunctionRef<void(std::int64_t, std::int64_t)> body) const {
  device_of(*this).parallel_for(count, cost, body);
}

}  // namespace isonnx
