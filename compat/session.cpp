#include "compat/session.hpp"

#include <sched.h>

#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>

#include "compat/memory.hpp"
#include "compat/types.hpp"

namespace isonnx::compat {
namespace {

// More threads than cores would get no workers, but would still cut each loop into as many shares.
SessionOptions settings_of(const OrtEnv& environment, const OrtSessionOptions& options) {
  cpu_set_t cores;
  const int most = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
  return stand_in::with_environment(
      {.level = options.level,
       .threads = std::clamp(options.has_own_threads ? options.threads : environment.threads, 0, most)});
}

template <class Source>
Model load_model(const Source& source, const OrtSessionOptions& options, Level level, ReadFiles& read) {
  const auto folder = options.entries.find(stand_in::external_data_entry);
  try {
    return load(source, {.external_data_folder = folder == options.entries.end() ? "" : folder->second,
                         .read = &read,
                         .shares_transposes = level != Level::none && options.optimized_path.empty(),
                         .initializers = options.initializers});
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) throw Refusal{{ORT_NO_SUCHFILE, error.what()}};
    if (error.code() == ErrorCode::invalid_model) throw Refusal{{ORT_INVALID_PROTOBUF, error.what()}};
    const std::string_view message = error.what();
    const std::size_t advice = message.find("LoadOptions::external_data_folder");
    if (advice == std::string_view::npos) throw;
    fail(error.code(), message.substr(0, advice), "the session config entry ", stand_in::external_data_entry);
  }
}

// `path` is empty for a model in memory.
template <class Source>
OrtSession* open_session(const OrtEnv& environment, const Source& source, std::string_view path,
                         const OrtSessionOptions* given) {
  const OrtSessionOptions defaults;
  const OrtSessionOptions& options = given ? *given : defaults;
  const SessionOptions settings = settings_of(environment, options);
  stand_in::check_session_entries(options.entries, settings.level == Level::relaxed || !options.optimized_path.empty());
  ReadFiles read;
  Model model = load_model(source, options, settings.level, read);
  for (const auto& [name, size, is_denotation] : options.dimensions)
    stand_in::fix_dimension(model, name, size, is_denotation);
  try {
    validate(model);
    if (!options.optimized_path.empty()) {
      Model optimized = model;
      optimize(optimized, {.level = settings.level});
      save(optimized, options.optimized_path, {.source = path, .read = &read});
    }
    const std::vector<ValueType> types = inferred_output_types(model);
    const OrtModelMetadata metadata = metadata_of(model);
    OrtSession opened = {
        Session(std::move(model), settings), {}, {}, {}, metadata, std::make_shared<Profile>(options.profile_prefix)};
    for (const Port& port : opened.session.inputs())
      (port.has_default ? opened.defaults : opened.inputs).push_back(port);
    for (std::size_t i = 0; i < types.size(); ++i)
      opened.outputs.push_back({opened.session.outputs()[i].name, types[i]});
    stand_in::announce(opened.session, settings.level, path);
    return new OrtSession(std::move(opened));
  } catch (const Error& error) {
    if (path.empty()) throw;
    throw error.within(std::string(path));
  }
}

constexpr auto open_file = [](const OrtEnv& environment, std::string_view path, const OrtSessionOptions* options,
                              OrtSession*& out) {
  out = open_session(environment, std::filesystem::path(path), path, options);
};
constexpr auto open_bytes = [](const OrtEnv& environment, const void* data, std::size_t size,
                               const OrtSessionOptions* options, OrtSession*& out) {
  out = open_session(environment, list_of(static_cast<const std::byte*>(data), size), "", options);
};

const Port& port_at(const std::vector<Port>& ports, std::size_t index) {
  if (index >= ports.size())
    fail(ErrorCode::invalid_argument, "the index ", index, " is out of range for ", ports.size(), " inputs or outputs");
  return ports[index];
}

template <std::vector<Port> OrtSession::* ports>
void serve_ports(auto& count, auto& name, auto& type) {
  serve(count, [](const OrtSession& session, std::size_t& out) { out = (session.*ports).size(); });
  serve(name, [](const OrtSession& session, std::size_t index, OrtAllocator& allocator, char*& out) {
    out = copy_with(allocator, port_at(session.*ports, index).name);
  });
  serve(type, [](const OrtSession& session, std::size_t index, OrtTypeInfo*& out) {
    out = new OrtTypeInfo(port_at(session.*ports, index).type);
  });
}

}  // namespace

void serve_sessions(OrtApi& api) {
  serve(api.CreateSession, open_file);
  serve(api.CreateSessionFromArray, open_bytes);
  serve(api.CreateSessionWithPrepackedWeightsContainer,
        [](auto environment, auto path, auto options, auto /*container*/, auto out) {
          open_file(environment, path, options, out);
        });
  serve(api.CreateSessionFromArrayWithPrepackedWeightsContainer,
        [](auto environment, auto data, auto size, auto options, auto /*container*/, auto out) {
          open_bytes(environment, data, size, options, out);
        });
  api.ReleaseSession = [](OrtSession* session) {
    const std::unique_ptr<OrtSession> owned(session);
    try {
      if (session) session->profile->end();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "isonnx: %s\n", error.what());
    }
  };
  serve_ports<&OrtSession::inputs>(api.SessionGetInputCount, api.SessionGetInputName, api.SessionGetInputTypeInfo);
  serve_ports<&OrtSession::outputs>(api.SessionGetOutputCount, api.SessionGetOutputName, api.SessionGetOutputTypeInfo);
  serve_ports<&OrtSession::defaults>(api.SessionGetOverridableInitializerCount,
                                     api.SessionGetOverridableInitializerName,
                                     api.SessionGetOverridableInitializerTypeInfo);
  constexpr auto on_the_cpu = [](auto /*session*/, const OrtMemoryInfo** places, std::size_t count) {
    std::ranges::fill(list_of(places, count), &cpu_memory());
  };
  serve(api.SessionGetMemoryInfoForInputs, on_the_cpu);
  serve(api.SessionGetMemoryInfoForOutputs, on_the_cpu);
  serve(api.SessionEndProfiling, [](OrtSession& session, OrtAllocator& allocator, char*& out) {
    out = copy_with(allocator, session.profile->end());
  });
  serve(api.SessionGetProfilingStartTimeNs,
        [](const OrtSession& session, std::uint64_t& out) { out = session.profile->start_ns(); });
}

}  // namespace isonnx::compat
