#include <cmath>
#include <isonnx/layer_errors.hpp>

#include "tools/commands.hpp"
#include "tools/flags.hpp"
#include "tools/json.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

std::string three_digit_text(double number) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, number, std::chars_format::general, 3).ptr};
}

// JSON has no infinities. They become null, and `largest_error` tells which: it is 0 where the values are equal.
Json measures_json(const ErrorMeasures& measures) {
  return JsonObject{{"snr_db", measures.snr_db}, {"cosine", measures.cosine}, {"largest_error", measures.largest}};
}

void print_layers_json(const LayerErrors& errors, bool has_made_up) {
  JsonArray layers;
  for (const LayerError& layer : errors.layers)
    layers.emplace_back(JsonObject{{"value_a", layer.value_a},
                                   {"value_b", layer.value_b},
                                   {"op_type", layer.op_type},
                                   {"node", layer.node},
                                   {"position", layer.position},
                                   {"is_output", layer.is_output},
                                   {"own", measures_json(layer.own)},
                                   {"accumulated", measures_json(layer.accumulated)}});
  print(json_text(JsonObject{{"samples", errors.samples},
                             {"seeded_inputs", has_made_up},
                             {"unmatched", errors.unmatched},
                             {"layers", layers}}));
}

// The outputs are listed in any case.
void print_layers(const LayerErrors& errors, std::size_t most_rows) {
  Table table("rrrrrrll");
  table.row("own dB", "cosine", "largest", "accumulated dB", "cosine", "largest", "operator", "value");
  std::size_t rows = 0;
  for (const LayerError& layer : errors.layers) {
    if (rows >= most_rows && !layer.is_output) continue;
    ++rows;
    const auto& [own, all] = std::tie(layer.own, layer.accumulated);
    table.row(fixed(own.snr_db, 1), fixed(own.cosine, 5), three_digit_text(own.largest), fixed(all.snr_db, 1),
              fixed(all.cosine, 5), three_digit_text(all.largest), layer.op_type,
              layer.value_a + (layer.is_output ? " (output)" : ""));
  }
  table.print();
  print(rows, " of ", errors.layers.size(), " layers, worst first; samples: ", errors.samples,
        "; values of A without a counterpart: ", errors.unmatched);
}

class Compare {
 public:
  Options options() {
    return Options{{"A", &a_, "", "An ONNX file, which runs as written", true},
                   {"B", &b_, "", "Its quantized or float16 form (default: A itself, at level relaxed)"},
                   {"--chart", &chart_, "FILE.svg", "Draw every layer's signal-to-noise ratio there"},
                   {"--top", &top_, "N", "How many layers the table lists (default: 20)"}} +
           inputs_.sample_options() + Options{inputs_.shapes.option("The shape of a made-up input")} +
           session_.options() + common_.options();
  }

  Status operator()() {
    require_file_name("--chart", chart_);
    const Limits limits = common_.limits();
    Progress progress("loading " + a_);
    Files files;
    const Model a = files.model(a_, limits);
    const Model b = b_.empty() ? a : files.model(b_, limits);
    LayerOptions options{.samples = inputs_.read_samples(a, limits, files),
                         .session = session_.session_options(limits),
                         .progress = [&](std::string_view text) { progress.show(text); }};
    if (b_.empty() && !session_.names_a_level()) options.session.level = Level::relaxed;
    if (!chart_.empty()) files.read.require_spared(chart_);
    progress.clear();
    if (options.samples.empty()) options.samples = {inputs_.read_or_make(input_ports(a), options.session, files)};
    const LayerErrors errors = compare_layers(a, b, options);
    progress.clear();
    if (!chart_.empty()) write_file(chart_, layer_chart(errors));
    common_.json ? print_layers_json(errors, inputs_.has_made_up()) : print_layers(errors, top_);
    return success;
  }

 private:
  std::string a_;
  std::string b_;
  std::string chart_;
  std::uint64_t top_ = 20;
  InputFlags inputs_;
  SessionFlags session_{Level::none};
  CommonFlags common_;
};

}  // namespace

Command compare_command() {
  return command_of<Compare>("compare", "Show which layer quantizing, float16 or a level hurts");
}

}  // namespace isonnx::tool
