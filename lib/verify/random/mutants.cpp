#include <algorithm>
#include <isonnx/evaluation.hpp>
#include <isonnx/inference.hpp>
#include <isonnx/random_graphs.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/input_values.hpp"

namespace isonnx {
namespace verification {
namespace {

// Each edit takes a random node, and does nothing where that does not suit it.
class Mutator : Draws {
 public:
  Mutator(Model& model, std::uint64_t seed, bool is_tame) : Draws(seed), model_(model), is_tame_(is_tame) {}

  void run() {
    for (int64_t left = between(1, 3); left > 0; --left) {
      std::vector<Node*> nodes;
      for_each_node(*model_.graph, [&](Node& node) { nodes.push_back(&node); });
      if (nodes.empty()) return;
      const auto edit = one_of({&Mutator::change_constant, &Mutator::change_constant, &Mutator::feed_constant,
                                &Mutator::change_attribute, &Mutator::exchange_operands, &Mutator::change_operator,
                                &Mutator::add_reader, &Mutator::open_axis});
      (this->*edit)(*nodes[bits() % nodes.size()]);
    }
  }

 private:
  // The place of an operand that is a constant of numbers.
  std::optional<size_t> draw_constant(const Node& node) {
    const size_t start = bits();
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const size_t index = (start % 64 + i) % node.inputs().size();
      const Tensor* constant = node.input(index) ? node.input(index)->constant() : nullptr;
      if (constant && constant->count() > 0 && is_ordinary_number(constant->type())) return index;
    }
    return std::nullopt;
  }

  double near(double number, bool is_real) {
    if (!is_real) return one_of({0.0, 0.0, 1.0, -1.0, number + 1, number - 1, number + 100});
    if (is_tame_ || one_in(2)) return one_of({0.0, 1.0, -number, 2 * number, number + 0.5});
    return one_of(
        {-0.0, number * (1 + 0x1p-22), infinity, -infinity, std::numeric_limits<double>::quiet_NaN(), 1e30, 1e-40});
  }

  void change_constant(Node& node) {
    const std::optional<size_t> index = draw_constant(node);
    if (!index) return;
    Tensor changed = node.input(*index)->constant()->clone();
    const int64_t place = below(changed.count());
    const double old = element_value(changed, place);
    const bool is_real = is_floating(changed.type());
    const double number =
        changed.type() == DataType::boolean ? 1 - old : near(is_real ? old : std::clamp(old, -1e9, 1e9), is_real);
    const bool is_whole = one_in(3);
    for (int64_t i = 0; i < changed.count(); ++i)
      if (is_whole || i == place) set_element(changed, i, number);
    if (is_real && one_in(6)) {  // it may now enlarge what it is broadcast against
      Shape shape = Shape::filled(static_cast<size_t>(between(1, 4)), 1);
      shape.append(changed.shape());
      changed = changed.reshaped(shape);
    }
    node.set_input(*index, node.graph().add_initializer("mutated", changed));
  }

  void feed_constant(Node& node) {
    const std::optional<size_t> index = draw_constant(node);
    if (!index) return;
    const Tensor& contents = *node.input(*index)->constant();
    Value* input =
        model_.graph->add_input(join_text("fed_", model_.graph->inputs().size()),
                                ValueType::tensor(contents.type(), {contents.shape().begin(), contents.shape().end()}));
    if (one_in(2)) input->initializer = contents;
    node.set_input(*index, input);
  }

  void change_attribute(Node& node) {
    if (node.attributes.empty()) return;
    const size_t index = bits() % node.attributes.size();
    Attribute::Content& content = node.attributes[index].content;
    if (one_in(5)) {
      node.remove_attribute(std::string(node.attributes[index].name));
    } else if (auto* whole = std::get_if<int64_t>(&content)) {
      *whole = one_of<int64_t>({0, 1, -1, *whole % 1000 + 1});
    } else if (auto* real = std::get_if<float>(&content)) {
      *real = static_cast<float>(near(*real, true));
    } else if (auto* list = std::get_if<Attribute::Ints>(&content); list && !list->empty()) {
      int64_t& element = (*list)[bits() % list->size()];
      one_in(2) ? std::swap(element, list->front()) : void(element = element % 1000 + one_of({-1, 1}));
    }
  }

  void exchange_operands(Node& node) {
    if (node.inputs().size() < 2) return;
    Value* first = node.input(0);
    node.set_input(0, node.input(1));
    node.set_input(1, first);
  }

  void change_operator(Node& node) {
    if (!node.domain.empty() || !node.attributes.empty() || !node.subgraphs().empty()) return;
    if (node.inputs().size() == 1)
      node.op_type = one_of({"Neg", "Abs", "Relu", "Tanh", is_tame_ ? "Sigmoid" : "Sqrt", "RandomUniformLike"});
    if (node.inputs().size() == 2) node.op_type = one_of({"Add", "Sub", "Mul", "Max"});
  }

  void add_reader(Node& node) {
    if (!node.graph().owner() && node.output() && !node.output()->is_graph_output())
      model_.graph->add_output(node.output());
  }

  void open_axis(Node& /*node*/) {
    const std::vector<Value*>& inputs = model_.graph->inputs();
    if (inputs.empty()) return;
    std::optional<std::vector<DeclaredDim>>& dims = inputs[bits() % inputs.size()]->declared.shape;
    if (dims && !dims->empty()) (*dims)[bits() % dims->size()] = "opened";
  }

  Model& model_;
  bool is_tame_;
};

}  // namespace
}  // namespace verification

std::optional<Model> mutant_of(const Model& model, std::uint64_t seed, Level level) {
  const kernels::DefaultFloatEnvironment environment;
  Model mutant = model;
  verification::Mutator(mutant, seed, level == Level::relaxed).run();
  try {
    validate(mutant);
    return mutant;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace isonnx
