// Loading, describing, optimizing and saving a model.

#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/stand_in.hpp>

#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

// `source` is bytes or a path.
Model load_model(nb::handle source, const std::optional<std::filesystem::path>& folder, std::size_t memory,
                 ReadFiles& read, bool shares_transposes, nb::handle initializers) {
  LoadOptions options = {.limits = {.memory = memory},
                         .external_data_folder = folder.value_or(""),
                         .read = &read,
                         .shares_transposes = shares_transposes};
  for (const NamedDatum& given : to_named_data(initializers))
    options.initializers[given.name] = given.datum.tensor().clone();
  const auto without_gil = [&](const auto& contents) {
    const LibraryCall call;
    return load(contents, options);
  };
  if (!nb::isinstance<nb::bytes>(source)) return without_gil(nb::cast<std::filesystem::path>(source));
  const auto bytes = nb::borrow<nb::bytes>(source);
  return without_gil(std::as_bytes(std::span(bytes.c_str(), bytes.size())));
}

nb::bytes serialize_to_bytes(const Model& model) {
  std::string bytes;
  {
    const LibraryCall call;
    bytes = serialize(model);
  }
  return nb::bytes(bytes.data(), bytes.size());
}

// The keys are the fields of isonnx.ModelMetadata.
nb::dict metadata_of(const Model& model) {
  nb::dict custom;
  for (const auto& [key, value] : model.annotations.metadata) custom[to_python(key)] = to_python(value);
  nb::dict fields;
  fields["producer_name"] = to_python(model.producer_name);
  fields["graph_name"] = to_python(model.graph->name);
  fields["domain"] = to_python(model.domain);
  fields["description"] = to_python(model.annotations.doc_string);
  fields["graph_description"] = to_python(model.graph->annotations.doc_string);
  fields["version"] = model.model_version.value_or(std::numeric_limits<std::int64_t>::max());
  fields["custom_metadata_map"] = custom;
  return fields;
}

std::vector<Port> input_ports(const Model& model) {
  std::vector<Port> ports;
  for (const Value* input : model.graph->inputs())
    ports.push_back({input->name, input->declared, static_cast<bool>(input->initializer)});
  return ports;
}

std::vector<Port> inferred_outputs(const Model& model, const SessionOptions& options) {
  validate(model, options.limits);
  std::vector<Port> ports;
  for (ValueType& type : inferred_output_types(model))
    ports.push_back({model.graph->outputs()[ports.size()]->name, std::move(type)});
  return ports;
}

// The same steps as those of `isonnx optimize`.
Report optimize_model(Model& model, std::vector<std::string> passes, std::vector<std::string> skip,
                      std::string_view level) {
  const OptimizeOptions options{.level = to_level(level), .passes = std::move(passes), .skip = std::move(skip)};
  validate(model);
  Report report = optimize(model, options);
  annotate_shapes(model);
  return report;
}

nb::list entries_to_python(const std::vector<Report::Entry>& entries) {
  nb::list list;
  for (const Report::Entry& entry : entries)
    list.append(nb::make_tuple(entry.pass, to_python(entry.place), to_python(entry.reason), entry.needs_relaxed));
  return list;
}

}  // namespace

void bind_model(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<Report>(module, "Report")
      .def_prop_ro("applied", [](const Report& report) { return entries_to_python(report.applied); })
      .def_prop_ro("declined", [](const Report& report) { return entries_to_python(report.declined); });

  nb::class_<ReadFiles>(module, "ReadFiles").def(nb::init<>()).def("require_unchanged", &ReadFiles::require_unchanged);

  nb::class_<Model>(module, "Model")
      .def_static("load", load_model, nb::arg("source"), nb::arg("folder").none(), nb::arg("memory"), nb::arg("read"),
                  nb::arg("shares_transposes"), nb::arg("initializers"))
      .def("copy", [](const Model& model) { return model; })
      .def("serialize", serialize_to_bytes)
      .def(
          "save",
          [](const Model& model, const Path& path, bool external_data, const std::optional<Path>& source,
             const ReadFiles& read) {
            save(model, path, {.external_data = external_data, .source = source.value_or(""), .read = &read});
          },
          nb::arg("path"), nb::arg("external_data"), nb::arg("source").none(), nb::arg("read"), WithoutGil())
      .def("metadata", metadata_of)
      .def("inputs", input_ports)
      .def("unsupported_operators", [](const Model& model) { return unsupported_operators(model); })
      .def("inferred_outputs", inferred_outputs, WithoutGil())
      .def("fix_dimension", stand_in::fix_dimension)
      .def("optimize", optimize_model, WithoutGil());

  module.def("default_passes", default_passes);
  module.def("pass_levels", [] {
    nb::dict levels;
    for (const Pass& pass : builtin_passes()) levels[pass.name.c_str()] = to_string(pass.level);
    return levels;
  });
}

}  // namespace isonnx::python
