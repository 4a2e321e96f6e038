#include "compat/options.hpp"

#include "compat/value.hpp"

namespace isonnx::compat {
namespace {

template <bool is_denotation>
constexpr auto override_dimension = [](OrtSessionOptions& options, std::string_view name, std::int64_t size) {
  if (size < 0) fail(ErrorCode::invalid_argument, "the size of '", name, "' must be zero or more, got ", size);
  options.dimensions.push_back({std::string(name), size, is_denotation});
};

void add_initializer(OrtSessionOptions& options, std::string_view name, const OrtValue& value) {
  if (!options.initializers.try_emplace(std::string(name), value.datum.tensor().clone()).second)
    fail(ErrorCode::invalid_argument, "the initializer '", name, "' has been added already");
}

void serve_config_entries(OrtApi& api) {
  serve(api.AddSessionConfigEntry, [](OrtSessionOptions& options, std::string_view key, std::string_view value) {
    options.entries[std::string(key)] = value;
  });
  serve(api.HasSessionConfigEntry, [](const OrtSessionOptions& options, std::string_view key, int& out) {
    out = options.entries.contains(std::string(key));
  });
  serve(api.GetSessionConfigEntry,
        [](const OrtSessionOptions& options, std::string_view key, char* buffer, std::size_t& size) {
          const auto entry = options.entries.find(std::string(key));
          if (entry == options.entries.end())
            fail(ErrorCode::invalid_argument, "the session's options have no entry '", key, "'");
          const std::size_t room = std::exchange(size, entry->second.size() + 1);
          if (buffer && room < size)
            fail(ErrorCode::invalid_argument, "the entry takes ", size, " bytes, and the buffer has ", room);
          if (buffer) std::copy_n(entry->second.c_str(), size, buffer);
        });
  serve(api.AddRunConfigEntry, [](OrtRunOptions& options, std::string_view key, std::string_view value) {
    stand_in::check_run_entry(key);
    options.entries[std::string(key)] = value;
  });
  serve(api.GetRunConfigEntry, [](const OrtRunOptions& options, std::string_view key) {
    const auto entry = options.entries.find(key);
    return entry == options.entries.end() ? nullptr : entry->second.c_str();
  });
}

void serve_run_options(OrtApi& api) {
  serve(api.CreateRunOptions, [](OrtRunOptions*& out) { out = new OrtRunOptions; });
  serve(api.RunOptionsSetTerminate, [](OrtRunOptions& options) { options.is_terminated = true; });
  serve(api.RunOptionsUnsetTerminate, [](OrtRunOptions& options) { options.is_terminated = false; });
  serve(api.RunOptionsSetRunLogSeverityLevel, [](OrtRunOptions& options, int level) { options.log_severity = level; });
  serve(api.RunOptionsGetRunLogSeverityLevel,
        [](const OrtRunOptions& options, int& out) { out = options.log_severity; });
  serve(api.RunOptionsSetRunLogVerbosityLevel,
        [](OrtRunOptions& options, int level) { options.log_verbosity = level; });
  serve(api.RunOptionsGetRunLogVerbosityLevel,
        [](const OrtRunOptions& options, int& out) { out = options.log_verbosity; });
  serve(api.RunOptionsSetRunTag,
        [](OrtRunOptions& options, const char* tag) { options.tag = std::string(tag ? tag : ""); });
  serve(api.RunOptionsGetRunTag, [](const OrtRunOptions& options, const char*& out) { out = options.tag.c_str(); });
  serve_release(api.ReleaseRunOptions);
}

}  // namespace

void serve_options(OrtApi& api) {
  using Options = OrtSessionOptions;
  serve(api.CreateSessionOptions, [](Options*& out) { out = new Options; });
  serve(api.CloneSessionOptions, [](const Options& options, Options*& out) { out = new Options(options); });
  serve_release(api.ReleaseSessionOptions);
  serve(api.SetSessionGraphOptimizationLevel, [](Options& options, GraphOptimizationLevel level) {
    if (level > ORT_ENABLE_LAYOUT && level != ORT_ENABLE_ALL)
      fail(ErrorCode::invalid_argument, "there is no graph optimization level ", static_cast<int>(level));
    options.level = level == ORT_DISABLE_ALL ? Level::none : Level::exact;
  });
  serve(api.SetIntraOpNumThreads, [](Options& options, int count) { options.threads = count; });
  serve(api.DisablePerSessionThreads, [](Options& options) { options.has_own_threads = false; });
  serve(api.SetOptimizedModelFilePath, [](Options& options, std::string_view path) { options.optimized_path = path; });
  serve(api.EnableProfiling, [](Options& options, std::string_view prefix) { options.profile_prefix = prefix; });
  serve(api.DisableProfiling, [](Options& options) { options.profile_prefix.reset(); });
  serve(api.AddFreeDimensionOverride, override_dimension<true>);
  serve(api.AddFreeDimensionOverrideByName, override_dimension<false>);
  serve(api.AddInitializer,
        [](Options& options, std::string_view name, const OrtValue& value) { add_initializer(options, name, value); });
  serve(api.AddExternalInitializers,
        [](Options& options, const char* const* names, const OrtValue* const* values, std::size_t count) {
          for (std::size_t i = 0; i < count; ++i)
            add_initializer(options, required(required(names)[i]), *required(required(values)[i]));
        });
  accept(api.SetSessionExecutionMode, api.SetInterOpNumThreads, api.EnableMemPattern, api.DisableMemPattern,
         api.EnableCpuMemArena, api.DisableCpuMemArena, api.SetSessionLogId, api.SetSessionLogVerbosityLevel,
         api.SetSessionLogSeverityLevel, api.SetUserLoggingFunction, api.SetDeterministicCompute);
  serve_config_entries(api);
  serve_run_options(api);
}

}  // namespace isonnx::compat
