#include "tools/flags.hpp"

#include <charconv>
#include <isonnx/io.hpp>
#include <isonnx/seeded_inputs.hpp>
#include <limits>

#include "tools/feed.hpp"
#include "tools/terminal.hpp"

namespace isonnx::tool {
namespace {

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    if (!shape.empty() && *at == 'x') ++at;
    std::int64_t dim = 0;
    const auto [next, error] = std::from_chars(at, end, dim);
    if (error != std::errc() || *at == '-')
      fail(ErrorCode::invalid_argument, "--shape takes sizes such as 1x3x224x224, got '", text, "'");
    shape.push_back(dim);
    at = next;
  }
  return shape;
}

Inputs with_feeds(Inputs inputs, const Inputs& fed) {
  std::erase_if(inputs,
                [&](const NamedDatum& input) { return std::ranges::count(fed, input.name, &NamedDatum::name) > 0; });
  inputs.insert(inputs.end(), fed.begin(), fed.end());
  return inputs;
}

}  // namespace

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options CommonFlags::options() {
  return {
      {"--json", &json, "", "Print one JSON object"},
      {"--max-memory", &memory_mb_, "MIB", "The most memory for tensors (default: the machine's or the cgroup's)"},
      {"--max-nesting", &nesting_, "N",
       join_text("How deep subgraphs and functions may nest (default: ", nesting_, ")")},
      {"--max-rank", &rank_, "N", join_text("The most axes of a tensor (default: ", rank_, ")")},
      {"--max-nodes", &nodes_, "N", join_text("The most nodes once functions are inlined (default: ", nodes_, ")")}};
}

Limits CommonFlags::limits() const {
  return {.nesting = nesting_,
          .rank = rank_,
          .nodes = nodes_,
          .memory = std::min<std::uint64_t>(memory_mb_, 1ULL << 40) << 20};
}

std::vector<Port> input_ports(const Model& model) {
  std::vector<Port> ports;
  for (const Value* input : model.graph->inputs())
    ports.push_back({input->name, input->declared, static_cast<bool>(input->initializer)});
  return ports;
}

Level parse_level(std::string_view name) {
  return name == "none" ? Level::none : name == "relaxed" ? Level::relaxed : Level::exact;
}

Option ShapeFlags::option(std::string help) { return {"--shape", &assignments_, "NAME=1x3x224x224", std::move(help)}; }

std::map<std::string, Shape> ShapeFlags::shapes() const {
  std::map<std::string, Shape> shapes;
  for (const std::string& text : assignments_) {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos)
      fail(ErrorCode::invalid_argument, "--shape takes NAME=1x3x224x224, got '", text, "'");
    shapes[text.substr(0, equals)] = parse_shape(std::string_view(text).substr(equals + 1));
  }
  return shapes;
}

Options SessionFlags::options() {
  return {{"--level", &level_, "none|exact|relaxed",
           join_text("How far the model may be rewritten (default: ", default_level_, ")")},
          {"--threads", &threads_, "N", "How many threads to use (default: one for each core)"},
          {"--isa", &isa_, "scalar|avx2|avx512|neon", "The instruction set (default: the fastest that the CPU has)"},
          {"--seed", &seed_, "N", "The seed of random operators and of made-up inputs (default: 0)"}};
}

SessionOptions SessionFlags::session_options(const Limits& limits, std::uint64_t least_threads) {
  SessionOptions options{
      .level = names_a_level() ? parse_level(level_) : default_level_,
      .threads = static_cast<int>(std::min<std::uint64_t>(threads_, std::numeric_limits<int>::max())),
      .seed = seed_,
      .limits = limits};
  for (const Isa isa : {Isa::scalar, Isa::avx2, Isa::avx512, Isa::neon})
    if (to_string(isa) == isa_) options.isa = isa;
  if (const std::uint64_t most = std::max(threads_, least_threads); most > 1 && !parallelism_)
    parallelism_.emplace(tbb::global_control::max_allowed_parallelism, std::min<std::uint64_t>(most, 4096));
  return options;
}

Options InputFlags::sample_options() {
  return {{"--input", &feeds_, "NAME=FILE",
           "An input, from a .npy file or a TensorProto .pb; or several, from a .npz file"},
          {"--inputs", &folders_, "DIR",
           "A sample, from input_0.pb, input_1.pb, ...; or a folder of such folders, or of .npz or .npy files"}};
}

Options InputFlags::options() {
  return {sample_options()[0],
          {"--inputs", &folders_, "DIR", "The inputs, from input_0.pb, input_1.pb, ..."},
          shapes.option("The shape of a made-up input")};
}

Inputs InputFlags::read_feeds(const std::vector<Port>& ports, const Limits& limits, Files& files) const {
  Inputs inputs;
  for (const std::string& word : feeds_)
    for (NamedDatum& input : read_feed(word, ports, limits, files)) inputs.push_back(std::move(input));
  return inputs;
}

Inputs InputFlags::read(const std::vector<Port>& ports, const Limits& limits, Files& files) const {
  Inputs inputs = folders_.empty() ? Inputs() : load_data_set(folders_.back(), "input", ports, limits, &files.read);
  return with_feeds(std::move(inputs), read_feeds(ports, limits, files));
}

std::vector<Inputs> InputFlags::read_samples(const Model& model, const Limits& limits, Files& files) const {
  const std::vector<Port> ports = input_ports(model);
  std::vector<Inputs> samples;
  for (const std::string& folder : folders_)
    for (Inputs& sample : read_sample_folder(folder, ports, limits, files)) samples.push_back(std::move(sample));
  if (samples.empty() && !feeds_.empty()) samples.emplace_back();
  const Inputs fed = read_feeds(ports, limits, files);
  for (Inputs& sample : samples) sample = with_feeds(std::move(sample), fed);
  return samples;
}

Inputs InputFlags::read_or_make(const std::vector<Port>& ports, const SessionOptions& options, Files& files) {
  const std::map<std::string, Shape> wanted = shapes.shapes();
  Inputs given = read(ports, options.limits, files);
  if (names_files() && wanted.empty()) return given;
  const std::size_t given_count = given.size();
  Inputs inputs = seeded_inputs(ports, {options.seed, wanted, options.limits}, std::move(given));
  std::string made;
  for (const NamedDatum& input : std::span(inputs).first(inputs.size() - given_count))
    made += join_text(made.empty() ? "" : ", ", input.name, " ", input.datum);
  has_made_up_ = !made.empty();
  if (has_made_up_) print_notice(join_text("using seeded inputs (seed ", options.seed, "): ", made));
  return inputs;
}

}  // namespace isonnx::tool
