// ONNX Runtime's settings.

#include <nanobind/stl/map.h>

#include <isonnx/stand_in.hpp>

#include "python/binding/binding.hpp"

namespace isonnx::python {

void bind_stand_in(nb::module_& module) {
  module.attr("onnxruntime_version") = +stand_in::version;
  module.attr("external_data_entry") = +stand_in::external_data_entry;
  module.def("with_environment", stand_in::with_environment);
  module.def("check_session_entries", stand_in::check_session_entries);
  module.def("check_run_entry", stand_in::check_run_entry);
  module.def("announce", [](const Session& session, const SessionOptions& options, nb::handle model) {
    stand_in::announce(session, options.level, to_text(model));
  });
}

}  // namespace isonnx::python
