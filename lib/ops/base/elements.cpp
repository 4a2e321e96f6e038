#include "lib/ops/base/elements.hpp"

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/dim.hpp"

namespace isonnx::ops {
namespace {

Dim truth(bool proved, bool disproved) { return proved ? Dim(1) : disproved ? Dim(0) : Dim(); }
bool is_less(const Dim& a, const Dim& b) { return !a.is_unknown() && !b.is_unknown() && is_at_most(a + 1, b); }

// Where the element at `position` of a result of shape `to` lies in an operand of shape `from`.
size_t broadcast_source(int64_t position, const Shape& to, const Shape& from) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = from[from.size() - back];
    if (size != 1) source += position % size * stride;
    position /= to[to.size() - back];
    stride *= size;
  }
  return static_cast<size_t>(source);
}

}  // namespace

std::optional<Shape> small_shape(const Facts& facts) {
  if (!facts.shape || facts.is_sequence || facts.is_optional) return std::nullopt;
  int64_t count = 1;
  for (const Dim& dim : *facts.shape) {
    if (!dim.is_number() || dim.number() < 0 || dim.number() > most_followed_elements) return std::nullopt;
    count *= dim.number();
    if (count > most_followed_elements) return std::nullopt;
  }
  return facts.fixed_shape();
}

std::optional<Dims> elements_of(const Facts& facts) {
  const std::optional<Shape> shape = holds_sizes(facts.type) ? small_shape(facts) : std::nullopt;
  if (!shape) return std::nullopt;
  if (!facts.constant) return facts.elements ? facts.elements : Dims(static_cast<size_t>(shape->count()));
  if (facts.type != DataType::boolean) return to_dims(read_ints(facts.constant));
  Dims truths;
  for (int64_t i = 0; i < shape->count(); ++i) truths.emplace_back(facts.constant.data<std::uint8_t>()[i] != 0);
  return truths;
}

Dim truth_of_less(const Dim& a, const Dim& b) { return truth(is_less(a, b), is_at_most(b, a)); }
Dim truth_of_equal(const Dim& a, const Dim& b) { return truth(a == b, is_less(a, b) || is_less(b, a)); }

Dim modest(const Dim& dim) {
  constexpr int64_t limit = int64_t{1} << 31;
  return dim.is_number() && (dim.number() > limit || dim.number() < -limit) ? Dim() : dim;
}

std::optional<Dims> map_elements(Dim (*function)(Sizes), const ElementQuery& q) {
  if (q.node.opset < 7) return std::nullopt;
  const Shape& shape = q.shape;
  std::vector<std::pair<Shape, Dims>> operands;
  for (const Facts* input : q.inputs) {
    std::optional<Dims> elements = input ? elements_of(*input) : std::nullopt;
    if (!elements || input->shape->size() > shape.size()) return std::nullopt;
    operands.emplace_back(*input->fixed_shape(), std::move(*elements));
  }
  Dims result;
  for (int64_t position = 0; position < shape.count(); ++position) {
    Dims picked;
    for (const auto& [from, elements] : operands) picked.push_back(elements[broadcast_source(position, shape, from)]);
    result.push_back(function(picked));
  }
  return result;
}

}  // namespace isonnx::ops
