#pragma once

// The module isonnx._core: the library's calls, as they are. The files in python/isonnx give them their Python manners.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <isonnx/session.hpp>

#include "python/binding/gil.hpp"

namespace isonnx::python {

namespace nb = nanobind;

/// Releases the GIL for the whole of a bound call.
using WithoutGil = nb::call_guard<LibraryCall>;

/// A model's text need not be UTF-8. Bytes that are not become lone surrogates, as they do in a file name.
nb::str to_python(std::string_view text);
/// The reverse, for a str or a bytes object.
std::string to_text(nb::handle text);
std::vector<std::string> to_texts(nb::handle texts);

/// A Tensor, a pair of an element type and a list of Tensors, Maps, or None. Python may write to these tensors, so
/// elements that anything else can reach are copied.
nb::object to_python(Datum datum);
/// Pairs of a name and such a value. The result views the tensors that `pairs` holds.
std::vector<NamedDatum> to_named_data(nb::handle pairs);
nb::list to_python(std::vector<NamedDatum> data);

/// The value among `choices` that `to_string` gives this name.
template <class Enum>
Enum choose(std::string_view what, std::string_view name, const std::vector<Enum>& choices) {
  for (const Enum choice : choices)
    if (to_string(choice) == name) return choice;
  fail(ErrorCode::invalid_argument, "the ", what, " must be one of ", choices, ", got '", name, "'");
}

inline Level to_level(std::string_view name) {
  return choose<Level>("level", name, {Level::none, Level::exact, Level::relaxed});
}

void bind_tensor(nb::module_& module);
void bind_model(nb::module_& module);
void bind_session(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_stand_in(nb::module_& module);
void bind_verify(nb::module_& module);

}  // namespace isonnx::python
