// Most changes to the bytes of a model only break its encoding. These change the graph, and leave a file that loads.

#include <isonnx/io.hpp>
#include <isonnx/operator.hpp>
#include <isonnx/seeded_inputs.hpp>
#include <random>

#include "tests/fuzz/limits.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace isonnx::fuzz {
namespace {

using std::int64_t;

class Mutator {
 public:
  Mutator(Model& model, unsigned seed) : model_(model), random_(seed) {
    for_each_node(*model.graph, [&](Node& node) { nodes_.push_back(&node); });
  }

  void mutate() {
    if (nodes_.empty()) return;
    Node& node = *pick(nodes_);
    Value* const input = node.inputs().empty() ? nullptr : pick(node.inputs());
    switch (below(18)) {
      case 0: node.op_type = pick(builtin_operators().definitions())->name; break;
      case 1: pick(model_.opsets).version = 1 + static_cast<int>(below(newest_opset)); break;
      case 2: node.set_input(below(node.inputs().size() + 1), earlier_value(node)); break;
      case 3: node.set_input(below(node.inputs().size() + 1), new_constant(node)); break;
      case 4: below(2) ? node.truncate_inputs(below(node.inputs().size() + 1)) : add_output(node); break;
      case 5: add_attribute(node); break;
      case 6:
      case 7:
      case 8:
        if (!node.attributes.empty()) change(node.attributes[below(node.attributes.size())]);
        break;
      case 9: resize_everywhere(); break;
      case 10: node.set_input(below(node.inputs().size() + 1), nullptr); break;
      case 11: omit_output(node); break;
      default:
        if (input) change(*input);
    }
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }

  template <class List>
  auto pick(List&& list) -> std::conditional_t<std::is_lvalue_reference_v<List>, decltype(list[0]),
                                               typename std::decay_t<List>::value_type> {
    return list[below(list.size())];
  }

  int64_t integer() {
    static const std::vector<int64_t> edges = {
        16,        17,       33, 257, 65537, INT32_MAX, INT32_MIN, int64_t{1} << 32, int64_t{1} << 40, int64_t{1} << 62,
        INT64_MAX, INT64_MIN};
    return below(3) == 0 ? pick(edges) : static_cast<int64_t>(below(9)) - 2;
  }

  float real() {
    using Float = std::numeric_limits<float>;
    static const std::vector<float> edges = {0,
                                             -0.0F,
                                             1,
                                             -1,
                                             0.5F,
                                             1e-9F,
                                             1e9F,
                                             -1e20F,
                                             Float::max(),
                                             Float::denorm_min(),
                                             Float::infinity(),
                                             -Float::infinity(),
                                             Float::quiet_NaN()};
    return pick(edges);
  }

  DataType any_type() {
    const auto number = static_cast<int>(1 + below(26));
    return is_data_type(number) ? static_cast<DataType>(number) : DataType::float32;
  }

  // Drops, adds or changes an entry.
  template <class List, class Draw>
  void change_list(List& list, const Draw& draw) {
    if (list.empty() || below(8) == 0) return list.push_back(draw());
    if (below(8) == 0) return list.pop_back();
    list[below(list.size())] = draw();
  }

  Value* earlier_value(const Node& reader) {
    std::vector<Value*> values = model_.graph->inputs();
    values.push_back(nullptr);
    for (Value& constant : model_.graph->initializers()) values.push_back(&constant);
    for (auto node = reader.graph().nodes().begin(); &*node != &reader; ++node) values.push_back(node->output());
    return pick(values);
  }

  Value* new_constant(const Node& reader) {
    std::vector<int64_t> values(below(5));
    for (int64_t& value : values) value = integer();
    const Tensor contents = below(3) == 0 ? Tensor::scalar(real())
                            : below(2)    ? Tensor::scalar(integer())
                                          : Tensor::of(values);
    return reader.graph().add_initializer("added", contents);
  }

  static void add_output(Node& node) {
    node.graph().add_output(node.add_output(join_text("extra", node.outputs().size())));
  }

  // The readers of that output get another value.
  void omit_output(Node& node) {
    if (node.outputs().empty() || !node.subgraphs().empty()) return;
    Node& copy = node.graph().add_node(node.op_type, &node);
    copy.domain = node.domain;
    copy.attributes = node.attributes;
    for (Value* input : node.inputs()) copy.set_input(copy.inputs().size(), input);
    const Value* const omitted = pick(node.outputs());
    for (Value* output : node.outputs()) {
      Value* const heir = output && output != omitted ? copy.add_output(output->name) : earlier_value(copy);
      if (!output || output == omitted) copy.add_omitted_output();
      while (output && output->is_used()) output->uses()[0].node->set_input(output->uses()[0].index, heir);
    }
    node.graph().erase(node);
  }

  void add_attribute(Node& node) {
    static const std::vector<std::string> numbers = {
        "axis",       "keepdims",    "group",      "ceil_mode", "count_include_pad",
        "block_size", "num_outputs", "batch_dims", "layout",    "num_heads"};
    static const std::vector<std::string> lists = {"axes",         "pads", "strides",        "dilations",
                                                   "kernel_shape", "perm", "output_padding", "output_shape"};
    if (below(2)) return node.set_attribute({pick(numbers), integer()});
    Attribute::Ints values(size_t{1} << below(3), 1);
    pick(values) = integer();
    node.set_attribute({pick(lists), values});
  }

  void change(Attribute& attribute) {
    if (auto* number = std::get_if<int64_t>(&attribute.content))
      *number = attribute.name == "to" ? static_cast<int64_t>(any_type()) : integer();
    if (auto* number = std::get_if<float>(&attribute.content)) *number = real();
    if (auto* list = std::get_if<Attribute::Ints>(&attribute.content)) change_list(*list, [&] { return integer(); });
    if (auto* list = std::get_if<Attribute::Floats>(&attribute.content)) change_list(*list, [&] { return real(); });
    if (auto* tensor = std::get_if<Tensor>(&attribute.content)) change(*tensor);
    if (auto* text = std::get_if<std::string>(&attribute.content)) {
      const std::size_t size = text->size();
      text->resize(size + 16);
      text->resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text->data()), size, text->size()));
    }
  }

  void change(Tensor& tensor) {
    if (tensor.count() > 0 && below(3) != 0 && tensor.type() != DataType::string) {
      tensor = tensor.clone();
      const std::size_t at = below(static_cast<std::size_t>(tensor.count()));
      if (tensor.type() == DataType::int64) tensor.mutable_data<int64_t>()[at] = integer();
      if (tensor.type() == DataType::int32)
        tensor.mutable_data<std::int32_t>()[at] = static_cast<std::int32_t>(integer());
      if (tensor.type() == DataType::float32) tensor.mutable_data<float>()[at] = real();
      if (element_size(tensor.type()) < 4) tensor.mutable_bytes()[at] = static_cast<std::byte>(random_());
      return;
    }
    Shape shape = tensor.shape();
    change_list(shape, [&] { return integer(); });
    const bool is_retyped = below(4) == 0;
    refill(tensor, is_retyped ? any_type() : tensor.type(), is_retyped ? tensor.shape() : shape);
  }

  void refill(Tensor& tensor, DataType type, const Shape& shape) {
    if (shape.count() <= 1024) tensor = seeded_tensor(type, shape, random_());
  }

  void change(Value& value) {
    if (value.initializer) return change(value.initializer);
    if (!value.declared.shape || below(4) == 0) {
      value.declared.type = any_type();
    } else {
      change_list(*value.declared.shape, [&] { return below(4) == 0 ? DeclaredDim("n") : DeclaredDim(integer()); });
    }
  }

  // Sizes that must agree go on agreeing.
  void resize_everywhere() {
    const auto from = static_cast<int64_t>(1 + below(6));
    const int64_t to = below(3) == 0 ? 0 : integer();
    for (Value* input : model_.graph->inputs()) {
      if (!input->declared.shape) continue;
      for (DeclaredDim& dim : *input->declared.shape)
        if (dim.size == from) dim.size = to;
    }
    for (Value& constant : model_.graph->initializers()) {
      Shape shape = constant.initializer.shape();
      std::ranges::replace(shape, from, to);
      if (shape != constant.initializer.shape()) refill(constant.initializer, constant.initializer.type(), shape);
    }
  }

  Model& model_;
  std::minstd_rand random_;
  std::vector<Node*> nodes_;
};

}  // namespace
}  // namespace isonnx::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) try {
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  isonnx::Model model = isonnx::load(std::as_bytes(std::span(data, size)), {.limits = isonnx::fuzz::limits});
  isonnx::fuzz::Mutator(model, seed / 4).mutate();
  const std::string file = isonnx::serialize(model);
  if (file.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(file, data);
  return file.size();
} catch (const isonnx::Error&) {
  return LLVMFuzzerMutate(data, size, most);
}
