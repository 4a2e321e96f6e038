// Any bytes as a model: load, optimize, save and run. Each may throw an isonnx::Error, and do nothing else wrong.

#include <cstdio>
#include <cstdlib>
#include <isonnx/compare.hpp>
#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/seeded_inputs.hpp>

#include "tests/fuzz/limits.hpp"

namespace isonnx::fuzz {
namespace {

[[noreturn]] void report(std::string_view fault) {
  std::fprintf(stderr, "%s\n", std::string(fault).c_str());
  std::abort();
}

// Nothing if it throws an error that blames the model.
template <class Action>
auto attempt(const Action& action) -> std::optional<decltype(action())> {
  try {
    return action();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::internal) report(error.what());
    return std::nullopt;
  }
}

std::optional<Outputs> run(const Model& model, Level level, Isa isa) {
  return attempt([&] {
    const Session session(model, {.level = level, .threads = 1, .isa = isa, .limits = limits});
    const Inputs inputs = seeded_inputs(session.inputs(), {.limits = limits});
    return session.run(inputs, {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200)});
  });
}

void compare_outputs(const Outputs& expected, const std::optional<Outputs>& got) {
  for (std::size_t i = 0; got && i < expected.size(); ++i)
    if (digest(expected.datum(i)) != digest(got->datum(i))) report(join_text("level exact changes output ", i));
}

void try_model(std::span<const std::byte> bytes) {
  const std::optional<Model> model = attempt([&] {
    Model loaded = load(bytes, {.limits = limits});
    validate(loaded, limits);
    return loaded;
  });
  if (!model) return;

  const std::vector<Isa> isas = supported_isas();
  const Level level = bytes.size() % 4 == 0 ? Level::relaxed : Level::exact;
  const std::optional<Outputs> expected = run(*model, Level::none, isas[bytes.size() / 4 % isas.size()]);
  const std::optional<Outputs> lowered = run(*model, level, isas.back());
  if (expected && level == Level::exact) compare_outputs(*expected, lowered);

  attempt([&] {
    Model optimized = *model;
    optimize(optimized, {.level = level, .limits = limits});
    annotate_shapes(optimized);
    const std::string file = serialize(optimized);
    return load(std::as_bytes(std::span(file)), {.limits = limits});
  });
}

}  // namespace
}  // namespace isonnx::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  isonnx::fuzz::try_model(std::as_bytes(std::span(data, size)));
  return 0;
}
