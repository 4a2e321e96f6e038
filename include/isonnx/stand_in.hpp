#pragma once

// What ONNX Runtime's settings mean here. The Python package and the C ABI both stand in for it by these.

#include <isonnx/session.hpp>
#include <map>

namespace isonnx::stand_in {

/// The release of ONNX Runtime that programs are told they have.
inline constexpr char version[] = "1.32.0";
/// The session config entry that names the folder of external data.
inline constexpr char external_data_entry[] = "session.model_external_initializers_file_folder_path";

/// `options` as ISONNX_LEVEL, ISONNX_THREADS and ISONNX_ISA overrule them. Throws for a value that makes no sense.
ISONNX_API SessionOptions with_environment(SessionOptions options);

/// Says on standard error how the session runs, if ISONNX_VERBOSE is 1.
ISONNX_API void announce(const Session& session, Level level, std::string_view model);

/// Throws for each config entry that is not done, unless it cannot change a result or a file. `rewrites_show` holds at
/// `Level::relaxed`, and where the optimized model is saved.
ISONNX_API void check_session_entries(const std::map<std::string, std::string>& entries, bool rewrites_show);
ISONNX_API void check_run_entry(std::string_view key);

/// Gives this size to each open dimension of the inputs and outputs that has this name, or this denotation.
ISONNX_API void fix_dimension(Model& model, std::string_view name, std::int64_t size, bool is_denotation);

}  // namespace isonnx::stand_in
