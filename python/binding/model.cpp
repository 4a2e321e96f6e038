// Loading, describing, optimizing and saving a model.

#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>

#include "python/binding/binding.hpp"

namespace isonnx::python {
namespace {

Model load_bytes(const nb::bytes& bytes, const std::optional<std::filesystem::path>& folder, std::size_t memory,
                 ReadFiles& read, bool shares_transposes) {
  const auto contents = std::as_bytes(std::span(bytes.c_str(), bytes.size()));
  const LibraryCall call;
  return load(contents, {.limits = {.memory = memory},
                         .external_data_folder = folder.value_or(""),
                         .read = &read,
                         .shares_transposes = shares_transposes});
}

Model load_file(const std::filesystem::path& path, const std::optional<std::filesystem::path>& folder,
                std::size_t memory, ReadFiles& read, bool shares_transposes) {
  return load(path, {.limits = {.memory = memory},
                     .external_data_folder = folder.value_or(""),
                     .read = &read,
                     .shares_transposes = shares_transposes});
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

void fix_dimension(Model& model, const std::string& name, std::int64_t size, bool is_denotation) {
  for (const std::vector<Value*>& ports : {model.graph->inputs(), model.graph->outputs()}) {
    for (Value* port : ports) {
      if (!port->declared.shape) continue;
      for (DeclaredDim& dim : *port->declared.shape)
        if (!dim.is_fixed() && (is_denotation ? dim.denotation : dim.name) == name) dim = size;
    }
  }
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
      .def_static("load_file", load_file, nb::arg("path"), nb::arg("folder").none(), nb::arg("memory"), nb::arg("read"),
                  nb::arg("shares_transposes"), WithoutGil())
      .def_static("load_bytes", load_bytes, nb::arg("data"), nb::arg("folder").none(), nb::arg("memory"),
                  nb::arg("read"), nb::arg("shares_transposes"))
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
      .def("fix_dimension", fix_dimension)
      .def("optimize", optimize_model, WithoutGil());

  module.def("default_passes", default_passes);
  module.def("pass_levels", [] {
    nb::dict levels;
    for (const Pass& pass : builtin_passes()) levels[pass.name.c_str()] = to_string(pass.level);
    return levels;
  });
}

}  // namespace isonnx::python
