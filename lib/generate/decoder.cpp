#include "lib/generate/decoder.hpp"

#include <algorithm>
#include <isonnx/evaluation.hpp>
#include <isonnx/io.hpp>

#include "lib/generate/last_token.hpp"

namespace isonnx {
namespace {

using generation::Description;
using std::int64_t;

constexpr std::string_view cache_switch = "use_cache_branch";
// The room that is set aside for a cache. A longer one is copied as it grows.
constexpr int64_t most_reserved = 1 << 15;

Value* port_called(const std::vector<Value*>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Value::name);
  return found == ports.end() ? nullptr : *found;
}

// Empty unless `name` fits `from`. Whatever stands for its "%d" goes into `to`.
std::string renamed(const std::string& name, const std::string& from, std::string to) {
  const std::size_t gap = from.find("%d");
  if (gap == std::string::npos || to.find("%d") == std::string::npos || name.size() + 2 < from.size() ||
      !name.starts_with(from.substr(0, gap)) || !name.ends_with(from.substr(gap + 2)))
    return {};
  return to.replace(to.find("%d"), 2, name.substr(gap, name.size() + 2 - from.size()));
}

std::vector<Tie> find_ties(const Graph& graph, const Description& description) {
  auto patterns = description.cache_names;
  patterns.insert(patterns.end(), {{"past_key_values%d", "present%d"}, {"past%d", "present%d"}});
  std::vector<Tie> ties;
  for (const Value* input : graph.inputs()) {
    const auto output_by = [&](const auto& pattern) { return renamed(input->name, pattern.first, pattern.second); };
    const auto fitting = std::ranges::find_if(
        patterns, [&](const auto& pattern) { return port_called(graph.outputs(), output_by(pattern)); });
    if (fitting != patterns.end()) {
      ties.push_back({output_by(*fitting), input->name});
    } else if (!input->initializer && input->name != description.ids_name && input->name != description.mask_name &&
               input->name != description.positions_name && input->name != cache_switch) {
      fail(ErrorCode::unsupported, "the decoder's input '", input->name,
           "' is neither tokens, a mask, positions, nor a cache that it also gives");
    }
  }
  if (ties.empty()) fail(ErrorCode::unsupported, "the model takes no past keys and values; export it with them");
  return ties;
}

// For one sample and no token. The model may leave the size of a head open, which it is then told.
Tensor empty_cache(Value& input, const Description& description) {
  std::optional<std::vector<DeclaredDim>>& dims = input.declared.shape;
  if (!dims || dims->empty())
    fail(ErrorCode::unsupported, "the model does not declare the shape of '", input.name, "'");
  if (!dims->back().is_fixed() && description.head_size && std::ranges::count(*dims, false, &DeclaredDim::is_fixed) > 2)
    dims->back() = *description.head_size;
  Shape shape;
  for (const DeclaredDim& dim : *dims)
    shape.push_back(dim.is_fixed()                                                 ? dim.size.value_or(0)
                    : shape.empty() || dim.name.find("batch") != std::string::npos ? 1
                                                                                   : 0);
  if (std::ranges::count(shape, 0) > 1)
    fail(ErrorCode::unsupported, "'", input.name, "' is ", input.declared,
         ", and no genai_config.json or config.json gives its open sizes");
  return Tensor::zeros(input.declared.type, shape);
}

}  // namespace

Generator::Decoder::Decoder(const std::filesystem::path& path, const GeneratorOptions& options)
    : description_(Description::of(path)) {
  if (options.context && (*options.context < 1 || *options.context > description_.context.value_or(INT64_MAX)))
    fail(ErrorCode::invalid_argument, "the context must be from 1 to ", description_.context.value_or(INT64_MAX),
         " tokens, got ", *options.context);
  if (options.context) description_.context = options.context;
  SessionOptions settings = options.session;
  Model model =
      load(description_.model, {.limits = settings.limits, .shares_transposes = settings.level != Level::none});
  try {
    Value* logits = port_called(model.graph->outputs(), description_.logits_name);
    if (!logits || !port_called(model.graph->inputs(), description_.ids_name))
      fail(ErrorCode::unsupported, "a decoder must take '", description_.ids_name, "' and give '",
           description_.logits_name, "'");
    settings.ties = find_ties(*model.graph, description_);
    for (const Tie& tie : settings.ties)
      empty_caches_.push_back({tie.input, empty_cache(*port_called(model.graph->inputs(), tie.input), description_)});
    vocabulary_ =
        generation::keep_last_token(model, *logits, settings.operators ? *settings.operators : builtin_operators());
    session_.emplace(std::move(model), settings);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    throw error.within(description_.model.string());
  }
}

State Generator::Decoder::start() const {
  State state = session_->new_state();
  for (const NamedDatum& cache : empty_caches_) state.set(cache.name, cache.datum.tensor());
  state.reserve(std::min(description_.context.value_or(most_reserved), most_reserved));
  return state;
}

std::vector<Tensor> Generator::Decoder::run(const std::vector<State*>& states, const std::vector<int64_t>& lengths,
                                            Tokens tokens) const {
  const int64_t batch = std::ssize(states);
  const int64_t count = std::ssize(tokens) / batch;
  const int64_t total = std::ranges::max(lengths) + count;
  const auto table = [&](int64_t columns, const auto& element) {
    Tensor values = Tensor::allocate(DataType::int64, {batch, columns});
    for (int64_t row = 0; row < batch; ++row)
      for (int64_t column = 0; column < columns; ++column)
        values.mutable_data<int64_t>()[row * columns + column] = element(lengths[row], column);
    return values;
  };
  Inputs inputs;
  for (const Port& port : session_->inputs()) {
    Tensor value;
    if (port.name == description_.ids_name) value = Tensor::view(tokens, {batch, count});
    if (port.name == description_.mask_name)
      value = table(total, [&](int64_t length, int64_t place) { return place < length + count; });
    if (port.name == description_.positions_name) value = table(count, std::plus());
    if (port.name == cache_switch) value = Tensor::of<bool>({lengths[0] > 0});
    if (value)
      inputs.push_back({port.name, port.type.type == DataType::undefined ? value : converted(value, port.type.type)});
  }
  RunOptions options;
  batch == 1 ? void(options.state = states[0]) : void(options.states = states);
  const Tensor logits = converted(session_->run(inputs, options)[description_.logits_name], DataType::float32);
  const int64_t width = logits.count() / batch;
  std::vector<Tensor> rows;
  for (int64_t row = 0; row < batch; ++row)
    rows.emplace_back(DataType::float32, Shape{width}, logits.data<float>() + row * width, logits.owner());
  return rows;
}

}  // namespace isonnx
