#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

std::string_view code_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::invalid_model: return "invalid_model";
    case ErrorCode::invalid_input: return "invalid_input";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::io: return "io";
    case ErrorCode::limit_exceeded: return "limit_exceeded";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::internal: break;
  }
  return "internal";
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    with_gil([&] {
      const nb::object error_of = nb::module_::import_("isonnx._errors").attr("error_of");
      const nb::object raised = error_of(to_python(std::string_view(error.what())), code_name(error.code()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    });
  }
}

}  // namespace
}  // namespace isonnx::python

NB_MODULE(_core, module) {
  using namespace isonnx::python;
  // An array that is still alive at exit is the program's business, and no leak of ours.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  watch_forks_and_exit();
  module.attr("version") = ISONNX_VERSION;
  module.attr("numerics_version") = isonnx::numerics_version;
  bind_tensor(module);
  bind_session(module);
  bind_model(module);
  bind_verify(module);
  bind_generator(module);
  bind_stand_in(module);
}
