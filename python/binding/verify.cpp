// The search for a difference. It runs without the GIL, and takes it back to call an engine.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include <isonnx/io.hpp>
#include <isonnx/layer_errors.hpp>
#include <isonnx/verify.hpp>

#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

// The verifier keeps what it is given, for longer than Python keeps the arrays.
std::vector<NamedDatum> copy_named_data(nb::handle pairs) {
  std::vector<NamedDatum> data = to_named_data(pairs);
  for (auto& [name, datum] : data) {
    if (datum.is_tensor()) {
      datum = datum.tensor().clone();
    } else if (datum.is_sequence()) {
      std::vector<Tensor> tensors = datum.tensors();
      for (Tensor& tensor : tensors) tensor = tensor.clone();
      datum = Datum::sequence(datum.type(), std::move(tensors));
    }
  }
  return data;
}

std::vector<Inputs> copy_samples(nb::handle samples) {
  std::vector<Inputs> all;
  for (const nb::handle sample : samples) all.push_back(copy_named_data(sample));
  return all;
}

// An engine's exception is a finding. KeyboardInterrupt and SystemExit are not, and end the search.
template <class Call>
auto call_engine(const Call& call) {
  decltype(call()) result;
  with_gil([&] {
    try {
      result = call();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      fail(ErrorCode::invalid_input, nb::type_name(error.type()).c_str(), ": ", to_text(nb::str(error.value())));
    }
  });
  return result;
}

void release_with_gil(const nb::object* object) {
  with_gil([&] { delete object; });
}

// `prepare` takes a Model and the names of its outputs, and returns a function from named inputs to named outputs.
Backend to_backend(nb::handle prepare) {
  return [prepare](const Model& model) -> Runner {
    const auto run = call_engine([&] {
      nb::list names;
      for (const Value* output : model.graph->outputs()) names.append(to_python(output->name));
      return std::shared_ptr<const nb::object>(new nb::object(prepare(Model(model), names)), release_with_gil);
    });
    return [run](const Inputs& inputs) {
      return call_engine([&] { return Outputs(copy_named_data((*run)(to_python(inputs)))); });
    };
  };
}

VerifyOptions verify_options(std::optional<std::pair<double, double>> tolerance, nb::handle inputs,
                             const std::vector<std::pair<std::string, std::vector<std::int64_t>>>& shapes,
                             const std::vector<InputKind>& kinds, std::size_t rounds, bool empty_axes,
                             bool mixes_samples, std::int64_t timeout_ms, SessionOptions session, nb::handle samples,
                             std::size_t steps, std::int64_t effort_ms) {
  std::vector<Tie> ties = std::exchange(session.ties, {});
  VerifyOptions options{.inputs = copy_named_data(inputs),
                        .shapes = {shapes.begin(), shapes.end()},
                        .kinds = kinds,
                        .rounds = rounds,
                        .tries_empty_axes = empty_axes,
                        .checks_batches = !mixes_samples,
                        .timeout = std::chrono::milliseconds(timeout_ms),
                        .session = session,
                        .samples = copy_samples(samples),
                        .ties = std::move(ties),
                        .steps = steps,
                        .effort = std::chrono::milliseconds(effort_ms)};
  if (tolerance) options.tolerance = Tolerance{.rtol = tolerance->first, .atol = tolerance->second};
  return options;
}

// The check runs on up to 7 threads, which must be real ones on a small machine too. A forked child has those anyway,
// and must stay out of oneTBB.
Verdict verify_on_real_threads(const Model& model, const VerifyOptions& options) {
  if (is_forked_child()) return verify_determinism(model, options);
  const tbb::global_control parallelism(tbb::global_control::max_allowed_parallelism,
                                        std::max(7, tbb::info::default_concurrency()));
  return verify_determinism(model, options);
}

nb::list lines_to_python(const std::vector<std::string>& lines) {
  nb::list list;
  for (const std::string& line : lines) list.append(to_python(line));
  return list;
}

// In the order of the fields of isonnx.LayerError.
nb::list layers_to_python(const LayerErrors& errors) {
  const auto measures = [](const ErrorMeasures& each) {
    return nb::make_tuple(each.snr_db, each.cosine, each.largest);
  };
  nb::list list;
  for (const LayerError& layer : errors.layers)
    list.append(nb::make_tuple(to_python(layer.value_a), to_python(layer.value_b), to_python(layer.op_type),
                               to_python(layer.node), layer.position, layer.is_output, measures(layer.own),
                               measures(layer.accumulated)));
  return list;
}

LayerErrors compare_on_samples(const Model& a, const Model& b, nb::handle samples, const SessionOptions& session) {
  const LayerOptions options = {.samples = copy_samples(samples), .session = session};
  const LibraryCall call;
  return compare_layers(a, b, options);
}

}  // namespace

void bind_verify(nb::module_& module) {
  nb::enum_<InputKind>(module, "InputKind")
      .value("given", InputKind::given)
      .value("ordinary", InputKind::ordinary)
      .value("negative", InputKind::negative)
      .value("ties", InputKind::ties)
      .value("extremes", InputKind::extremes)
      .value("zeros", InputKind::zeros)
      .value("not_finite", InputKind::not_finite)
      .value("repeated_indices", InputKind::repeated_indices)
      .value("aimed", InputKind::aimed);

  nb::class_<VerifyOptions>(module, "VerifyOptions")
      .def_static("of", verify_options, nb::arg("tolerance").none(), nb::arg("inputs"), nb::arg("shapes"),
                  nb::arg("kinds"), nb::arg("rounds"), nb::arg("empty_axes"), nb::arg("mixes_samples"),
                  nb::arg("timeout_ms"), nb::arg("session"), nb::arg("samples"), nb::arg("steps"),
                  nb::arg("effort_ms"));

  nb::class_<Divergence>(module, "Divergence")
      .def_prop_ro("value_a", [](const Divergence& place) { return to_python(place.value_a); })
      .def_prop_ro("value_b", [](const Divergence& place) { return to_python(place.value_b); })
      .def_prop_ro("within", [](const Divergence& place) { return lines_to_python(place.within); })
      .def_prop_ro("nodes_a", [](const Divergence& place) { return lines_to_python(place.nodes_a); })
      .def_prop_ro("nodes_b", [](const Divergence& place) { return lines_to_python(place.nodes_b); })
      .def_prop_ro("message", [](const Divergence& place) { return to_python(place.difference.message); });

  nb::class_<Counterexample>(module, "Counterexample")
      .def_ro("kind", &Counterexample::kind)
      .def_ro("sample", &Counterexample::sample)
      .def_ro("step", &Counterexample::step)
      .def_ro("setting", &Counterexample::setting)
      .def_ro("divergence", &Counterexample::divergence)
      .def_prop_ro("inputs", [](const Counterexample& found) { return to_python(found.inputs); })
      .def_prop_ro("output", [](const Counterexample& found) { return to_python(found.output); })
      .def_prop_ro("message", [](const Counterexample& found) { return to_python(found.difference.message); });

  nb::class_<Verdict>(module, "Verdict")
      .def_ro("trials", &Verdict::trials)
      .def_ro("invalid_trials", &Verdict::invalid_trials)
      .def_ro("proved", &Verdict::proved)
      .def_ro("excepts_empty_tensors", &Verdict::excepts_empty_tensors)
      .def_ro("rules", &Verdict::rules)
      .def_ro("largest_error", &Verdict::largest_error)
      .def_prop_ro("unmatched_a", [](const Verdict& verdict) { return lines_to_python(verdict.unmatched_a); })
      .def_prop_ro("unmatched_b", [](const Verdict& verdict) { return lines_to_python(verdict.unmatched_b); })
      .def_prop_ro("unreached", [](const Verdict& verdict) { return lines_to_python(verdict.unreached); })
      .def_ro("counterexample", &Verdict::counterexample)
      .def("text", [](const Verdict& verdict) { return to_python(to_string(verdict)); })
      .def("save_repro", save_repro, WithoutGil());

  nb::class_<LayerErrors>(module, "LayerErrors")
      .def_prop_ro("layers", layers_to_python)
      .def_ro("unmatched", &LayerErrors::unmatched)
      .def("save_chart", [](const LayerErrors& errors, const std::filesystem::path& path, const ReadFiles& read) {
        read.require_spared(path);
        write_file(path, layer_chart(errors));
      });

  module.def("compare_layers", compare_on_samples);
  module.def("verify", verify, WithoutGil());
  module.def("verify_determinism", verify_on_real_threads, WithoutGil());
  module.def(
      "verify_backend",
      [](const Model& model, nb::handle prepare, const VerifyOptions& options) {
        return verify_backend(model, to_backend(prepare), options);
      },
      WithoutGil());
}

}  // namespace isonnx::python
