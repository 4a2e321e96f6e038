// The environment, its threads and its providers. Nothing is logged or reported, and there is only the CPU.

#include "compat/options.hpp"

struct OrtThreadingOptions {
  int threads = 0;
};

struct OrtArenaCfg {};
struct OrtPrepackedWeightsContainer {};

namespace isonnx::compat {
namespace {

void serve_global_threads(OrtApi& api) {
  serve(api.CreateThreadingOptions, [](OrtThreadingOptions*& out) { out = new OrtThreadingOptions; });
  serve(api.SetGlobalIntraOpNumThreads, [](OrtThreadingOptions& options, int count) { options.threads = count; });
  accept(api.SetGlobalInterOpNumThreads, api.SetGlobalSpinControl, api.SetGlobalIntraOpThreadAffinity);
  serve(api.CreateEnvWithGlobalThreadPools, [](auto /*level*/, auto /*id*/, const OrtThreadingOptions& options,
                                               OrtEnv*& out) { out = new OrtEnv{options.threads}; });
  serve(api.CreateEnvWithCustomLoggerAndGlobalThreadPools,
        [](auto /*logger*/, auto /*its_data*/, auto /*level*/, auto /*id*/, const OrtThreadingOptions& options,
           OrtEnv*& out) { out = new OrtEnv{options.threads}; });
  serve(api.CreateEnvWithOptions, [](const OrtEnvCreationOptions& options, OrtEnv*& out) {
    out = new OrtEnv{options.threading_options ? options.threading_options->threads : 0};
  });
  serve_release(api.ReleaseThreadingOptions);
}

void serve_providers(OrtApi& api) {
  serve(api.GetAvailableProviders, [](char**& names, int& count) {
    static char name[] = "CPUExecutionProvider";
    static char* all[] = {name};
    names = all;
    count = 1;
  });
  serve(api.SessionOptionsAppendExecutionProvider,
        [](auto /*options*/, std::string_view name, auto... /*its_options*/) {
          if (name != "CPU" && name != "CPUExecutionProvider")
            fail(ErrorCode::invalid_argument, "the provider '", name, "' is not available; isonnx runs on the CPU");
        });
  serve(api.GetEpDevices, [](auto /*environment*/, const OrtEpDevice* const*& devices, std::size_t& count) {
    static constexpr const OrtEpDevice* none = nullptr;
    devices = &none;
    count = 0;
  });
  accept(api.ReleaseAvailableProviders, api.SessionOptionsSetEpSelectionPolicy);
}

// Sessions share equal weights in any case, and size their own arenas.
void serve_shared_memory(OrtApi& api) {
  serve(api.CreateArenaCfg, [](auto /*most*/, auto /*strategy*/, auto /*first*/, auto /*waste*/, OrtArenaCfg*& out) {
    out = new OrtArenaCfg;
  });
  serve(api.CreateArenaCfgV2,
        [](auto /*keys*/, auto /*values*/, auto /*count*/, OrtArenaCfg*& out) { out = new OrtArenaCfg; });
  serve(api.CreatePrepackedWeightsContainer,
        [](OrtPrepackedWeightsContainer*& out) { out = new OrtPrepackedWeightsContainer; });
  serve_release(api.ReleaseArenaCfg, api.ReleasePrepackedWeightsContainer);
  accept(api.CreateAndRegisterAllocator, api.RegisterAllocator, api.UnregisterAllocator);
}

}  // namespace

void serve_environment(OrtApi& api) {
  serve(api.CreateEnv, [](auto /*level*/, auto /*id*/, OrtEnv*& out) { out = new OrtEnv; });
  serve(api.CreateEnvWithCustomLogger,
        [](auto /*logger*/, auto /*its_data*/, auto /*level*/, auto /*id*/, OrtEnv*& out) { out = new OrtEnv; });
  serve_release(api.ReleaseEnv);
  accept(api.EnableTelemetryEvents, api.DisableTelemetryEvents, api.SetLanguageProjection,
         api.UpdateEnvWithCustomLogLevel);
  serve(api.GetBuildInfoString,
        [] { return "ORT Build Info: isonnx " ISONNX_VERSION ", standing in for ONNX Runtime"; });
  serve_global_threads(api);
  serve_providers(api);
  serve_shared_memory(api);
}

}  // namespace isonnx::compat
