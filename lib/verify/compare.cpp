#include <cmath>
#include <isonnx/compare.hpp>
#include <isonnx/graph.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/elements.hpp"

namespace isonnx {
namespace verification {
namespace {

using std::int64_t;
using std::uint64_t;

// What equal elements of a real or string tensor share.
uint64_t canonical_bits(const Tensor& tensor, int64_t position) {
  if (tensor.type() == DataType::string) return node_id_for(tensor.data<std::string_view>()[position]);
  if (is_floating(tensor.type()) && std::isnan(element_value(tensor, position))) return ~uint64_t{0};
  return element_bits(tensor, position);
}

// A number that grows by one from each value of the type to the next.
uint64_t ordinal(const Tensor& tensor, int64_t position) {
  const DataType type = tensor.type();
  const uint64_t bits = element_bits(tensor, position);
  if (is_signed_integer(type)) return bits ^ (uint64_t{1} << (8 * element_size(type) - 1));
  if (!is_floating(type) || type == DataType::float8e8m0) return bits;
  const uint64_t sign = uint64_t{1} << (bit_width(type) - 1);
  return (bits & sign) != 0 ? sign - (bits & (sign - 1)) : sign + bits;
}

bool elements_agree(const Tensor& actual, const Tensor& expected, int64_t i,
                    const std::optional<Tolerance>& tolerance) {
  if (actual.type() == DataType::string)
    return actual.data<std::string_view>()[i] == expected.data<std::string_view>()[i];
  if (canonical_bits(actual, i) == canonical_bits(expected, i)) return true;
  if (!tolerance || !is_floating(actual.type())) return false;
  const double wanted = element_value(expected, i);
  const double error = std::abs(element_value(actual, i) - wanted);
  return std::isfinite(error) && error <= tolerance->atol + tolerance->rtol * std::abs(wanted);
}

void note_error(const Tensor& actual, const Tensor& expected, int64_t i, Difference& difference) {
  const double wanted = element_value(expected, i);
  const double error = std::abs(element_value(actual, i) - wanted);
  const uint64_t a = ordinal(actual, i);
  const uint64_t b = ordinal(expected, i);
  const double relative = error == 0 ? 0 : error / std::abs(wanted);
  difference.absolute = std::max(difference.absolute, std::isnan(error) ? infinity : error);
  difference.relative = std::max(difference.relative, std::isnan(relative) ? infinity : relative);
  difference.ulps = std::max(difference.ulps, std::isnan(error) ? ~uint64_t{0} : std::max(a, b) - std::min(a, b));
}

Shape coordinates(int64_t position, const Shape& shape) {
  Shape index = shape;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

std::string three_digits(double number) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, number, std::chars_format::general, 3).ptr};
}

std::optional<Difference> compare_elements(const Tensor& actual, const Tensor& expected,
                                           const std::optional<Tolerance>& tolerance) {
  if (actual == expected) return std::nullopt;
  Difference difference;
  for (int64_t i = 0; i < actual.count(); ++i) {
    if (elements_agree(actual, expected, i, tolerance)) continue;
    if (difference.count++ == 0) difference.first = i;
    if (actual.type() != DataType::string) note_error(actual, expected, i, difference);
  }
  if (difference.count == 0) return std::nullopt;
  difference.message =
      join_text(difference.count, " of ", actual.count(), " elements differ, first at ",
                coordinates(difference.first, actual.shape()), ": expected ", element_text(expected, difference.first),
                ", got ", element_text(actual, difference.first));
  if (is_floating(actual.type()) && std::isfinite(difference.absolute))
    difference.message += join_text("; largest error ", three_digits(difference.absolute), " (relative ",
                                    three_digits(difference.relative), ", ", difference.ulps, " ULP)");
  return difference;
}

bool are_alike(const Maps& a, const Maps& b) {
  if (a.values().type() != b.values().type() || a.keys().type() != b.keys().type()) return false;
  return a.values().shape() == b.values().shape();
}

// Files and Python's lists cannot tell the keys of a sequence without maps.
bool is_empty_sequence(const Datum& datum) {
  if (datum.is_sequence()) return datum.tensors().empty();
  return datum.is_maps() && datum.maps().is_sequence() && datum.maps().values().shape()[0] == 0;
}

std::optional<Difference> compare_maps(const Maps& actual, const Maps& expected,
                                       const std::optional<Tolerance>& tolerance) {
  if (std::optional<Difference> difference = compare_elements(actual.keys(), expected.keys(), std::nullopt))
    return Difference{.message = "the keys of the map: " + difference->message};
  std::optional<Difference> difference = compare(actual.values(), expected.values(), tolerance);
  if (difference)
    difference->message = join_text("key ", element_text(actual.keys(), difference->first % actual.keys().count()),
                                    " of the map: ", difference->message);
  return difference;
}

uint64_t hash(const Tensor& tensor, uint64_t state) {
  const auto absorb = [&](auto word) { state = scramble(state ^ static_cast<uint64_t>(word)); };
  absorb(tensor.type());
  absorb(tensor.rank());
  for (const int64_t dim : tensor.shape()) absorb(dim);
  const Tensor real = as_real(tensor);
  for (int64_t i = 0; i < real.count(); ++i) absorb(canonical_bits(real, i));
  return state;
}

}  // namespace
}  // namespace verification

std::optional<Difference> compare(const Datum& actual, const Datum& expected, std::optional<Tolerance> tolerance) {
  const kernels::DefaultFloatEnvironment environment;
  if (actual.is_nothing() && expected.is_nothing()) return std::nullopt;
  if (actual.is_tensor() && expected.is_tensor() && actual.type() == expected.type() &&
      actual.tensor().shape() == expected.tensor().shape())
    return verification::compare_elements(verification::as_real(actual.tensor()),
                                          verification::as_real(expected.tensor()), tolerance);
  if (actual.is_maps() || expected.is_maps()) {
    if (verification::is_empty_sequence(actual) && verification::is_empty_sequence(expected)) return std::nullopt;
    if (actual.is_maps() && expected.is_maps() && verification::are_alike(actual.maps(), expected.maps()))
      return verification::compare_maps(actual.maps(), expected.maps(), tolerance);
  }
  if (!actual.is_sequence() || !expected.is_sequence() || actual.tensors().size() != expected.tensors().size())
    return Difference{.message = join_text("expected ", expected, ", got ", actual)};
  for (std::size_t i = 0; i < actual.tensors().size(); ++i) {
    if (std::optional<Difference> difference = compare(actual.tensors()[i], expected.tensors()[i], tolerance)) {
      difference->message = join_text("tensor ", i, " of the sequence: ", difference->message);
      return difference;
    }
  }
  return std::nullopt;
}

std::string digest(const Datum& datum) {
  std::uint64_t state =
      datum.is_tensor() ? verification::hash(datum.tensor(), 0) : verification::scramble(datum.is_sequence());
  if (datum.is_sequence())
    for (const Tensor& tensor : datum.tensors()) state = verification::hash(tensor, state);
  if (datum.is_maps())
    state = verification::hash(datum.maps().values(), verification::hash(datum.maps().keys(), state));
  std::string text(16, '0');
  for (std::size_t i = 0; i < text.size(); ++i) text[i] = "0123456789abcdef"[state >> (60 - 4 * i) & 15];
  return text;
}

}  // namespace isonnx
