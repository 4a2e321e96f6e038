#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <isonnx/printable.hpp>
#include <isonnx/stand_in.hpp>

namespace isonnx::stand_in {
namespace {

// These tune threads, memory and logs, or choose among kernels.
constexpr std::string_view tuning_prefixes[] = {"session.intra_op.", "session.inter_op.", "session.log_", "memory."};
constexpr std::string_view tuning[] = {"session.disable_prepacking",
                                       "session.dynamic_block_base",
                                       "session.force_spinning_stop",
                                       "session.intra_op_thread_affinities",
                                       "session.prepack.enable_parallel",
                                       "session.use_device_allocator_for_initializers",
                                       "session.use_env_allocators",
                                       "session.use_ort_model_bytes_directly",
                                       "session.use_ort_model_bytes_for_initializers",
                                       "mlas.disable_kleidiai",
                                       "session.x64quantprecision"};  // no 8-bit product saturates here in any case

// The one value of each that says what isonnx does.
constexpr std::pair<std::string_view, std::string_view> fixed_entries[] = {
    {"ep.context_enable", "0"},
    {"mlas.enable_gemm_fastmath_arm64_bfloat16", "0"},
    {"optimization.disable_specified_optimizers", ""},
    {"optimization.enable_cast_chain_elimination", "0"},
    {"optimization.enable_gelu_approximation", "0"},
    {"session.allow_released_opsets_only", "0"},
    {"session.disable_aot_function_inlining", "0"},
    {"session.disable_cpu_ep_fallback", "0"},
    {"session.disable_double_qdq_remover", "0"},
    {"session.disable_quant_qdq", "0"},
    {"session.enable_quant_qdq_cleanup", "0"},
    {"session.load_model_format", "ONNX"},
    {"session.save_model_format", "ONNX"},
    {"session.set_denormal_as_zero", "0"},
    {"session.strict_shape_type_inference", "0"}};

constexpr std::string_view holding_back_rewrites[] = {"optimization.disable_specified_optimizers",
                                                      "session.disable_aot_function_inlining",
                                                      "session.disable_double_qdq_remover",
                                                      "session.disable_qdq_constant_folding",
                                                      "session.disable_quant_qdq",
                                                      "session.qdqisint8allowed"};

constexpr std::string_view run_tuning[] = {"disable_synchronize_execution_providers", "gpu_graph_id",
                                           "memory.enable_memory_arena_shrinkage"};

std::string_view variable(const char* name) {
  const char* text = std::getenv(name);
  return text ? text : "";
}

template <class Enum>
std::optional<Enum> chosen_by(const char* name, const std::vector<Enum>& choices) {
  if (variable(name).empty()) return std::nullopt;
  for (const Enum choice : choices)
    if (to_string(choice) == variable(name)) return choice;
  fail(ErrorCode::invalid_argument, name, " must be one of ", choices, ", got '", printable(variable(name)), "'");
}

}  // namespace

SessionOptions with_environment(SessionOptions options) {
  options.level = chosen_by<Level>("ISONNX_LEVEL", {Level::none, Level::exact, Level::relaxed}).value_or(options.level);
  if (const std::optional<Isa> isa = chosen_by("ISONNX_ISA", supported_isas())) options.isa = isa;
  if (const std::string_view text = variable("ISONNX_THREADS"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), options.threads);
    if (error != std::errc() || end != text.data() + text.size() || options.threads < 0 || options.threads > 4096)
      fail(ErrorCode::invalid_argument, "ISONNX_THREADS must be a number from 0 to 4096, got '", printable(text), "'");
  }
  return options;
}

void announce(const Session& session, Level level, std::string_view model) {
  if (variable("ISONNX_VERBOSE") != "1") return;
  std::fputs(join_text("isonnx: ", model.empty() ? "a model in memory" : printable(model), ": level ", level, ", ",
                       session.isa(), ", threads ", session.threads(), "\n")
                 .c_str(),
             stderr);
}

void check_session_entries(const std::map<std::string, std::string>& entries, bool rewrites_show) {
  for (const auto& entry : entries) {
    const std::string_view key = entry.first;
    if (key == external_data_entry || std::ranges::count(tuning, key) > 0 ||
        std::ranges::any_of(tuning_prefixes, [&](std::string_view prefix) { return key.starts_with(prefix); }))
      continue;
    const auto* fixed = std::ranges::find_if(fixed_entries, [&](const auto& each) { return each.first == key; });
    const bool is_fixed = fixed != std::end(fixed_entries);
    const bool holds_back = std::ranges::count(holding_back_rewrites, key) > 0;
    if ((is_fixed && fixed->second == entry.second) || (holds_back && !rewrites_show)) continue;
    fail(ErrorCode::invalid_argument, "the session config entry '", key, "' is not supported",
         holds_back ? " with relaxed or optimized_model_filepath"
         : is_fixed ? join_text(" with any value but '", fixed->second, "'")
                    : "");
  }
}

void check_run_entry(std::string_view key) {
  if (std::ranges::count(run_tuning, key) == 0)
    fail(ErrorCode::invalid_argument, "the run config entry '", key, "' is not supported");
}

void fix_dimension(Model& model, std::string_view name, std::int64_t size, bool is_denotation) {
  for (const std::vector<Value*>& ports : {model.graph->inputs(), model.graph->outputs()}) {
    for (Value* port : ports) {
      if (!port->declared.shape) continue;
      for (DeclaredDim& dim : *port->declared.shape)
        if (!dim.is_fixed() && (is_denotation ? dim.denotation : dim.name) == name) dim = size;
    }
  }
}

}  // namespace isonnx::stand_in
