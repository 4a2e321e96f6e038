#include <cmath>
#include <isonnx/compare.hpp>
#include <isonnx/io.hpp>

#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/json.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

std::int64_t shown_count(const Tensor& tensor) { return std::min<std::int64_t>(tensor.count(), 10); }

std::string first_values(const Tensor& tensor) {
  std::string text;
  for (std::int64_t i = 0; i < shown_count(tensor); ++i) text += join_text(i > 0 ? ", " : "", element_text(tensor, i));
  return join_text("[", text, tensor.count() > shown_count(tensor) ? ", ...]" : "]");
}

// What a JSON number cannot hold exactly stays text.
Json element_json(const Tensor& tensor, std::int64_t position) {
  const DataType type = tensor.type();
  if (type == DataType::string) return tensor.data<std::string_view>()[position];
  if (type == DataType::complex64 || type == DataType::complex128) return element_text(tensor, position);
  const double value = element_value(tensor, position);
  if (type == DataType::boolean) return value != 0;
  if (is_floating(type) && std::isfinite(value)) return value;
  if (is_integer(type) && std::abs(value) < 0x1p53) return static_cast<std::int64_t>(value);
  return element_text(tensor, position);
}

JsonObject tensor_json(const Tensor& tensor) {
  JsonArray values;
  for (std::int64_t i = 0; i < shown_count(tensor); ++i) values.push_back(element_json(tensor, i));
  return {{"type", to_string(tensor.type())},
          {"shape", JsonArray(tensor.shape().begin(), tensor.shape().end())},
          {"first_values", values}};
}

// The values are a row for each map.
JsonObject maps_json(const Maps& maps) {
  return {{"type", maps.is_sequence() ? "sequence of maps" : "map"},
          {"keys", tensor_json(maps.keys())},
          {"values", tensor_json(maps.values())}};
}

void print_maps(const Maps& maps) {
  const Tensor& keys = maps.keys();
  const std::int64_t count = maps.is_sequence() ? maps.values().shape()[0] : 1;
  const std::int64_t shown = std::min<std::int64_t>(count, 10);
  for (std::int64_t row = 0; row < shown; ++row) {
    std::string text;
    for (std::int64_t i = 0; i < shown_count(keys); ++i)
      text += join_text(i > 0 ? ", " : "", element_text(keys, i), ": ",
                        element_text(maps.values(), row * keys.count() + i));
    print("  {", text, keys.count() > shown_count(keys) ? ", ...}" : "}");
  }
  if (count > shown) print("  ...");
}

Json output_json(const NamedDatum& output) {
  const Datum& datum = output.datum;
  JsonObject object = {{"type", datum.is_sequence() ? "sequence" : "nothing"}};
  if (datum.is_tensor()) object = tensor_json(datum.tensor());
  if (datum.is_maps()) object = maps_json(datum.maps());
  if (datum.is_sequence()) {
    JsonArray tensors;
    for (const Tensor& tensor : datum.tensors()) tensors.emplace_back(tensor_json(tensor));
    object.push_back({"tensors", tensors});
  }
  Json named = {{"name", output.name}};
  named.update(object);
  named["digest"] = digest(datum);
  return named;
}

void print_output(const NamedDatum& output) {
  print(output.name, ": ", output.datum, "  digest ", digest(output.datum));
  if (output.datum.is_tensor()) print("  ", first_values(output.datum.tensor()));
  if (output.datum.is_maps()) print_maps(output.datum.maps());
  if (output.datum.is_sequence())
    for (const Tensor& tensor : output.datum.tensors()) print("  ", tensor, " ", first_values(tensor));
}

class Run {
 public:
  Options options() {
    return Options{{"MODEL", &model_, "", "An ONNX file", true},
                   {"--output-dir", &folder_, "DIR", "Write output_0, output_1, ... there"},
                   {"--format", &format_, "npy|pb", "The format of those files (default: npy)"},
                   {"--value", &values_, "NAME", "Also return this inner value, after the outputs"},
                   {"--timeout", &timeout_, "SECONDS", "Give up on a run that takes longer"}} +
           inputs_.options() + session_.options() + common_.options();
  }

  Status operator()() {
    if (folder_.empty() && format_ != "npy") fail(ErrorCode::invalid_argument, "--format needs --output-dir");
    SessionOptions options = session_.session_options(common_.limits());
    options.extra_outputs = values_;
    Progress progress("loading " + model_);
    Files files;
    const Session session = files.session(model_, options);
    progress.clear();
    const Inputs inputs = inputs_.read_or_make(session.inputs(), options, files);
    for (std::size_t i = 0; !folder_.empty() && i < session.outputs().size(); ++i)
      files.read.require_spared(output_path(i));
    progress.show("running");
    RunOptions run;
    if (timeout_)
      run.deadline =
          std::chrono::steady_clock::now() + std::chrono::microseconds(std::llround(1e6 * std::min(*timeout_, 1e9)));
    const Outputs outputs = session.run(inputs, run);
    progress.clear();
    if (!folder_.empty()) write(outputs, session.outputs());
    if (common_.json) {
      JsonArray list;
      for (const NamedDatum& output : outputs) list.push_back(output_json(output));
      print(json_text(JsonObject{{"seeded_inputs", inputs_.has_made_up()}, {"outputs", list}}));
    } else {
      for (const NamedDatum& output : outputs) print_output(output);
    }
    return success;
  }

 private:
  // Files are named by position, so that no name from a model reaches the file system.
  std::filesystem::path output_path(std::size_t position) const {
    return std::filesystem::path(folder_) / join_text("output_", position, ".", format_);
  }

  void write(const Outputs& outputs, const std::vector<Port>& ports) const {
    make_folders(folder_);
    for (std::size_t i = 0; const NamedDatum& output : outputs) {
      const std::filesystem::path path = output_path(i);
      if (format_ == "pb") {
        save_datum(output, path, ports[i].type);
      } else if (output.datum.is_tensor()) {
        save_npy(output.datum.tensor(), path);
      } else {
        fail(ErrorCode::unsupported, "output '", output.name, "' is ", output.datum, "; that needs --format pb");
      }
      ++i;
    }
  }

  std::string model_;
  std::string folder_;
  std::string format_ = "npy";
  std::vector<std::string> values_;
  std::optional<double> timeout_;
  InputFlags inputs_;
  SessionFlags session_;
  CommonFlags common_;
};

}  // namespace

Command run_command() { return command_of<Run>("run", "Run a model, and print or write its outputs"); }

}  // namespace isonnx::tool
