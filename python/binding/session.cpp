// Running a model.

#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

struct CancelFlag {
  std::atomic<bool> is_set = false;
};

// A run lets go of the GIL, and another thread could then reach the same state.
struct GuardedState {
  State& get() {
    if (is_running) fail(ErrorCode::invalid_argument, "the state is in use by another run");
    return state;
  }

  State state;
  bool is_running = false;
};

std::string_view kind_name(const ValueType& type) {
  constexpr std::string_view names[] = {"unknown", "tensor", "sequence", "optional", "map", "sparse_tensor", "opaque"};
  return names[static_cast<int>(type.kind)];
}

nb::object dims_of(const ValueType& type) {
  if (!type.shape) return nb::none();
  nb::list dims;
  for (const DeclaredDim& dim : *type.shape) {
    if (dim.is_fixed()) {
      dims.append(dim.size);
    } else {
      dims.append(dim.name.empty() ? nb::object(nb::none()) : to_python(dim.name));
    }
  }
  return dims;
}

SessionOptions session_options(std::string_view level, int threads, const std::optional<std::string>& isa,
                               std::uint64_t seed, nb::handle extra_outputs, std::size_t memory, nb::handle ties) {
  std::vector<Tie> pairs;
  for (const nb::handle tie : ties) pairs.push_back({to_text(tie[0]), to_text(tie[1])});
  return {.level = to_level(level),
          .threads = threads,
          .isa = isa ? std::optional(choose("instruction set", *isa, supported_isas())) : std::nullopt,
          .seed = seed,
          .extra_outputs = to_texts(extra_outputs),
          .limits = {.memory = memory},
          .ties = std::move(pairs)};
}

// Leaves `model` empty, so that each weight is freed as soon as it is packed.
Session take_model(Model& model, const SessionOptions& options) {
  return Session(std::exchange(model, Model()), options);
}

nb::list run_session(const Session& session, nb::handle inputs, nb::handle outputs, nb::handle buffers,
                     std::optional<std::uint64_t> run_number, const CancelFlag* cancel, std::optional<nb::list> profile,
                     GuardedState* state) {
  const Inputs given = to_named_data(inputs);
  std::vector<ProfileEntry> steps;
  const RunOptions options{.outputs = to_texts(outputs),
                           .output_buffers = to_named_data(buffers),
                           .run_number = run_number,
                           .cancel = cancel ? &cancel->is_set : nullptr,
                           .profile = profile ? &steps : nullptr,
                           .state = state ? &state->get() : nullptr};
  if (state) state->is_running = true;
  const std::unique_ptr<GuardedState, decltype([](GuardedState* held) { held->is_running = false; })> hold(state);
  std::vector<NamedDatum> results;
  {
    const LibraryCall call;
    const Outputs computed = session.run(given, options);
    results.assign(computed.begin(), computed.end());
  }
  // Python holds these outputs already.
  for (NamedDatum& result : results)
    if (std::ranges::count(options.output_buffers, result.name, &NamedDatum::name) > 0) result.datum.reset();
  for (const ProfileEntry& step : steps)
    profile->append(nb::make_tuple(step.op_type, to_python(step.name), step.output, step.start_us, step.duration_us));
  return to_python(std::move(results));
}

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<ValueType>(module, "ValueType")
      .def_prop_ro("kind", kind_name)
      .def_prop_ro("type", [](const ValueType& type) { return static_cast<int>(type.type); })
      .def_prop_ro("shape", dims_of)
      .def_prop_ro("element",
                   [](const ValueType& type) { return type.element ? std::optional(*type.element) : std::nullopt; });

  nb::class_<Port>(module, "Port")
      .def_prop_ro("name", [](const Port& port) { return to_python(port.name); })
      .def_ro("type", &Port::type)
      .def_ro("has_default", &Port::has_default);

  nb::class_<CancelFlag>(module, "CancelFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const CancelFlag& flag) { return flag.is_set.load(); },
          [](CancelFlag& flag, bool is_set) { flag.is_set = is_set; });

  nb::class_<SessionOptions>(module, "SessionOptions")
      .def_static("of", session_options, nb::arg("level"), nb::arg("threads"), nb::arg("isa").none(), nb::arg("seed"),
                  nb::arg("extra_outputs"), nb::arg("memory"), nb::arg("ties"))
      .def_prop_ro("level", [](const SessionOptions& options) { return to_string(options.level); });

  nb::class_<GuardedState>(module, "State")
      .def("get",
           [](GuardedState& self, nb::handle name) { return to_python(Inputs{{"", self.get().get(to_text(name))}}); })
      .def("set",
           [](GuardedState& self, nb::handle values) {
             for (const NamedDatum& value : to_named_data(values)) self.get().set(value.name, value.datum.tensor());
           })
      .def("copy", [](GuardedState& self) { return GuardedState{self.get()}; })
      .def("truncate", [](GuardedState& self, std::int64_t length) { self.get().truncate(length); })
      .def("reset", [](GuardedState& self) { self.get().reset(); });

  nb::class_<Session>(module, "Session")
      .def_static("take", take_model, WithoutGil())
      .def("inputs", &Session::inputs, nb::rv_policy::copy)
      .def("outputs", &Session::outputs, nb::rv_policy::copy)
      .def("run", run_session, nb::arg("inputs"), nb::arg("outputs"), nb::arg("buffers"), nb::arg("run_number").none(),
           nb::arg("cancel").none(), nb::arg("profile").none(), nb::arg("state").none())
      .def("new_state", [](const Session& session) { return GuardedState{session.new_state()}; });

  module.def("supported_isas", [] {
    std::vector<std::string_view> names;
    for (const Isa isa : supported_isas()) names.push_back(to_string(isa));
    return names;
  });
}

}  // namespace isonnx::python
