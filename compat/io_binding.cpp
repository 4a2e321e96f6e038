#include "compat/memory.hpp"
#include "compat/session.hpp"

struct OrtIoBinding {
  struct Output {
    std::string name;
    /// The client's value, or else the last run's result.
    std::optional<OrtValue> value;
    bool is_clients;
  };

  isonnx::Session session;
  isonnx::Inputs inputs{};
  /// A run takes the binding as const.
  mutable std::vector<Output> outputs{};
};

namespace isonnx::compat {
namespace {

template <class Entry>
void bind(std::vector<Entry>& entries, Entry entry, const std::vector<Port>& ports, std::string_view side) {
  if (std::ranges::count(ports, entry.name, &Port::name) == 0)
    fail(ErrorCode::invalid_argument, "the model has no ", side, " '", entry.name, "'");
  const auto earlier = std::ranges::find(entries, entry.name, &Entry::name);
  earlier == entries.end() ? entries.push_back(std::move(entry)) : void(*earlier = std::move(entry));
}

void run_bound(const OrtSession& session, const OrtRunOptions* options, const OrtIoBinding& binding) {
  std::vector<Wanted> wanted;
  for (OrtIoBinding::Output& output : binding.outputs)
    wanted.push_back({output.name, output.is_clients && output.value ? &*output.value : nullptr});
  const std::vector<std::unique_ptr<OrtValue>> results = run(session, options, binding.inputs, wanted);
  for (std::size_t i = 0; i < results.size(); ++i)
    if (results[i]) binding.outputs[i].value = *results[i];
}

}  // namespace

void serve_bindings(OrtApi& api) {
  using Binding = OrtIoBinding;
  serve(api.CreateIoBinding, [](const OrtSession& session, Binding*& out) { out = new Binding{session.session}; });
  serve_release(api.ReleaseIoBinding);
  serve(api.BindInput, [](Binding& binding, std::string_view name, const OrtValue& value) {
    bind(binding.inputs, {std::string(name), value.datum}, binding.session.inputs(), "input");
  });
  serve(api.BindOutput, [](Binding& binding, std::string_view name, const OrtValue& value) {
    bind(binding.outputs, {std::string(name), value, true}, binding.session.outputs(), "output");
  });
  serve(api.BindOutputToDevice, [](Binding& binding, std::string_view name, auto /*memory*/) {
    bind(binding.outputs, {std::string(name), std::nullopt, false}, binding.session.outputs(), "output");
  });
  serve(api.ClearBoundInputs, [](Binding& binding) { binding.inputs.clear(); });
  serve(api.ClearBoundOutputs, [](Binding& binding) { binding.outputs.clear(); });
  accept(api.SynchronizeBoundInputs, api.SynchronizeBoundOutputs);
  serve(api.RunWithBinding, [](auto... arguments) { run_bound(arguments...); });
  serve(api.GetBoundOutputNames,
        [](const Binding& binding, OrtAllocator& allocator, char*& text, std::size_t*& lengths, std::size_t& count) {
          std::string names;
          for (const Binding::Output& output : binding.outputs) names += output.name;
          count = binding.outputs.size();
          text = count == 0 ? nullptr : copy_with(allocator, names);
          lengths = array_with<std::size_t>(allocator, count);
          for (std::size_t i = 0; i < count; ++i) lengths[i] = binding.outputs[i].name.size();
        });
  serve(api.GetBoundOutputValues,
        [](const Binding& binding, OrtAllocator& allocator, OrtValue**& values, std::size_t& count) {
          count = binding.outputs.size();
          values = array_with<OrtValue*>(allocator, count);
          for (std::size_t i = 0; i < count; ++i)
            values[i] = new OrtValue(binding.outputs[i].value.value_or(OrtValue(Datum())));
        });
}

}  // namespace isonnx::compat
