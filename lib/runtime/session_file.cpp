// Apart from the rest of Session, so that a program that never opens a file links no protobuf.

#include <isonnx/io.hpp>
#include <isonnx/session.hpp>

namespace isonnx {
namespace {

Session open_session(const std::filesystem::path& path, const SessionOptions& options) {
  Model model = load(path, {.limits = options.limits, .shares_transposes = options.level != Level::none});
  try {
    return Session(std::move(model), options);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    throw error.within(path.string());
  }
}

}  // namespace

Session::Session(const std::filesystem::path& path, const SessionOptions& options)
    : Session(open_session(path, options)) {}

}  // namespace isonnx
