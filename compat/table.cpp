// The table starts with every entry answering "not implemented", and each file then fills in its own.

#include <array>
#include <cstdio>
#include <isonnx/stand_in.hpp>
#include <utility>

#include "compat/entry.hpp"

namespace isonnx::compat {
namespace {

static_assert(ORT_API_VERSION >= 24, "the headers must be those of ONNX Runtime 1.24 or later");

constexpr std::uint32_t newest_version = 32;

[[gnu::noinline]] OrtStatus* not_implemented(const char* name) noexcept {
  char message[160];
  std::snprintf(message, sizeof message, "%s is not implemented in isonnx", name);
  return new_status(ORT_NOT_IMPLEMENTED, message);
}

// An entry that returns no status works on what only such entries could have made.
template <class Name, class Result, class... Arguments, bool is_noexcept>
void leave_out(Result (*&entry)(Arguments...) noexcept(is_noexcept), Name /*name*/) {
  entry = [](Arguments... /*arguments*/) noexcept -> Result {
    if constexpr (std::is_same_v<Result, OrtStatus*>) return not_implemented(Name()());
    if constexpr (std::is_same_v<Result, const char*>) return "";
    return Result();
  };
}

#define ISONNX_ORT_ENTRY(name) leave_out(api.name, [] { return #name; });
void leave_out_all(OrtApi& api) {
#include "OrtApi.inc"
}
void leave_out_all(OrtModelEditorApi& api) {
#include "OrtModelEditorApi.inc"
}
void leave_out_all(OrtCompileApi& api) {
#include "OrtCompileApi.inc"
}
void leave_out_all(OrtInteropApi& api) {
#include "OrtInteropApi.inc"
}
void leave_out_all(OrtEpApi& api) {
#include "OrtEpApi.inc"
}
#undef ISONNX_ORT_ENTRY

using LaterEntry = OrtStatus* (*)();

// A client may have a later header than ours, so each table goes on past its end.
template <class Api>
struct Table {
  Table() {
    leave_out_all(api);
    later.fill([] { return not_implemented("an entry from after the headers that this library was built with"); });
  }

  Api api{};
  std::array<LaterEntry, 128> later{};
};

constexpr std::size_t entries_of_version_24 = 415;
constexpr const char* later_names[] = {
    "RunOptionsEnableProfiling",        "RunOptionsDisableProfiling", "KernelInfoGetAttributeArray_string",
    "SetPerSessionThreadPoolCallbacks", "GetMemPatternEnabled",       "GetSessionExecutionMode",
    "SessionReleaseCapturedGraph",      "GetExperimentalFunction",    "KernelContext_GetSyncStream"};

// GetExperimentalFunction returns a function, and null for none.
template <std::size_t... places>
void name_later_entries(Table<OrtApi>& table, std::index_sequence<places...> /*places*/) {
  constexpr std::size_t known = sizeof(OrtApi) / sizeof(LaterEntry) - entries_of_version_24;
  constexpr LaterEntry named[] = {[] {
    return std::string_view(later_names[places]) == "GetExperimentalFunction" ? nullptr
                                                                              : not_implemented(later_names[places]);
  }...};
  for (std::size_t place = known; place < std::size(named); ++place) table.later[place - known] = named[place];
}

template <class Api>
void serve_table(const Api* (*&entry)()) {
  entry = [] {
    static const Table<Api> table;
    return &std::as_const(table.api);
  };
}

Table<OrtApi> main_table() {
  Table<OrtApi> table;
  name_later_entries(table, std::make_index_sequence<std::size(later_names)>());
  OrtApi& api = table.api;
  for (const auto fill :
       {serve_statuses, serve_environment, serve_memory, serve_options, serve_sessions, serve_metadata, serve_runs,
        serve_bindings, serve_tensors, serve_strings, serve_containers, serve_types})
    fill(api);
  serve_table(api.GetModelEditorApi);
  serve_table(api.GetCompileApi);
  serve_table(api.GetInteropApi);
  serve_table(api.GetEpApi);
  return table;
}

const OrtApi* api_of_version(std::uint32_t version) noexcept {
  static const Table<OrtApi> table = main_table();
  if (version >= 1 && version <= newest_version) return &table.api;
  std::fprintf(stderr, "isonnx: the program asks for version %u of ONNX Runtime's API; there are 1 to %u\n", version,
               newest_version);
  return nullptr;
}

}  // namespace
}  // namespace isonnx::compat

extern "C" {

[[gnu::visibility("default")]] const OrtApiBase* OrtGetApiBase() noexcept {
  static constexpr OrtApiBase base = {isonnx::compat::api_of_version,
                                      []() noexcept { return +isonnx::stand_in::version; }};
  return &base;
}

[[gnu::visibility("default")]] OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions* /*options*/,
                                                                                       int /*use_arena*/) noexcept {
  return nullptr;
}
}
