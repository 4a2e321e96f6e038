#include "compat/entry.hpp"

namespace isonnx::compat {
namespace {

OrtStatus out_of_memory = {ORT_FAIL, "out of memory"};

OrtErrorCode code_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_input: return ORT_INVALID_ARGUMENT;
    case ErrorCode::invalid_model: return ORT_INVALID_GRAPH;
    case ErrorCode::unsupported: return ORT_NOT_IMPLEMENTED;
    default: return ORT_FAIL;
  }
}

}  // namespace

OrtStatus* new_status(OrtErrorCode code, const char* message) noexcept {
  try {
    return new OrtStatus{code, message ? message : ""};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

OrtStatus* current_status() noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return new_status(refusal.status.code, refusal.status.message.c_str());
  } catch (const Error& error) {
    return new_status(code_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return new_status(ORT_RUNTIME_EXCEPTION, error.what());
  } catch (...) {
    return new_status(ORT_FAIL, "an exception of an unknown type");
  }
}

void serve_statuses(OrtApi& api) {
  api.CreateStatus = new_status;
  serve(api.GetErrorCode, [](const OrtStatus& status) { return status.code; });
  serve(api.GetErrorMessage, [](const OrtStatus* status) { return status ? status->message.c_str() : ""; });
  api.ReleaseStatus = [](OrtStatus* status) {
    if (status != &out_of_memory) delete status;
  };
}

}  // namespace isonnx::compat
