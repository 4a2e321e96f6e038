#include "lib/verify/aim/goals.hpp"

#include <algorithm>
#include <cmath>
#include <isonnx/evaluation.hpp>

#include "lib/verify/proof/plain_form.hpp"

namespace isonnx::verification {
namespace {

using std::int64_t;
using std::size_t;

constexpr size_t most_unmatched = 16;
constexpr size_t most_neighbours = 400;
constexpr size_t most_goals = 96;
constexpr size_t most_landmarks = 48;

void add_landmark(std::vector<double>& landmarks, double number) {
  if (std::isfinite(number) && landmarks.size() < most_landmarks && std::ranges::count(landmarks, number) == 0)
    landmarks.push_back(number);
}

// Its small constants and its attributes; and for a Cast, where the type runs out.
std::vector<double> numbers_named_by(const Node& node) {
  std::vector<double> numbers;
  for (const Value* input : node.inputs()) {
    const Tensor* constant = input ? input->constant() : nullptr;
    if (!constant || !is_ordinary_number(constant->type()) ||
        constant->count() > (is_integer(constant->type()) ? 8 : 1))
      continue;
    for (int64_t i = 0; i < constant->count(); ++i) add_landmark(numbers, element_value(*constant, i));
  }
  if (node.is("Cast") && node.opset >= 6) {
    const auto type = static_cast<DataType>(node.get<int64_t>("to"));
    const double limit = type == DataType::float16   ? 65520
                         : type == DataType::float32 ? 0x1p24
                                                     : range_of(type).high + 1;
    if (limit < 0x1p53) numbers.insert(numbers.end(), {limit, -limit});
    return numbers;
  }
  for (const Attribute& attribute : node.attributes) {
    if (const auto* number = std::get_if<float>(&attribute.content)) add_landmark(numbers, *number);
    if (const auto* number = std::get_if<int64_t>(&attribute.content))
      add_landmark(numbers, static_cast<double>(*number));
  }
  return numbers;
}

// The coordinates of the first, a middle and the last element in which two constants of one type and rank differ.
std::vector<Shape> differences(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.rank() != b.rank() || a.type() == DataType::string) return {};
  if (a.shape() != b.shape()) return {a.shape(), b.shape()};
  const size_t size = element_size(a.type());
  std::vector<int64_t> places;
  for (int64_t i = 0; i < a.count(); ++i)
    if (const size_t at = static_cast<size_t>(i) * size; std::memcmp(a.bytes() + at, b.bytes() + at, size) != 0)
      places.push_back(i);
  std::vector<Shape> found;
  for (size_t i = 0; i < 3 && !places.empty(); ++i) {
    Shape index = a.shape();
    int64_t place = places[(places.size() - 1) * i / 2];
    for (size_t axis = a.rank(); axis-- > 0; place /= a.shape()[axis]) index[axis] = place % a.shape()[axis];
    if (found.empty() || found.back() != index) found.push_back(index);
  }
  return found;
}

class GoalFinder {
 public:
  GoalFinder(Remainder& remainder, const OperatorRegistry& operators) : remainder_(remainder), operators_(operators) {}

  Aims find() {
    for (const auto& [base, number] : remainder_.witnesses) aim_at_witness(const_cast<Value*>(base), number);
    for (side_ = 0; side_ < 2; ++side_)
      for (Node* node : unmatched(side_)) aim_at_constants(*node);
    for (side_ = 0; side_ < 2; ++side_)
      for (const Node* node : unmatched(side_))
        for (const double number : numbers_named_by(*node)) add_landmark(aims_.near_landmarks, number);
    aims_.landmarks = aims_.near_landmarks;
    for (side_ = 0; side_ < 2; ++side_)
      for (Node* node : unmatched(side_)) aim_at_operands(*node);
    for (side_ = 0; side_ < 2; ++side_)
      for (Node* node : neighbours()) aim_at_decision(*node);
    for (side_ = 0; side_ < 2; ++side_)
      for_each_node(*remainder_.models[side_].graph, [&](Node& node) {
        for (const Subgraph& subgraph : node.subgraphs())
          aims_.goals.push_back({.side = side_, .place = &subgraph.graph->return_node()});
      });
    return std::move(aims_);
  }

 private:
  std::span<Node* const> unmatched(size_t side) const {
    return std::span(remainder_.unmatched[side]).first(std::min(remainder_.unmatched[side].size(), most_unmatched));
  }

  void add(Goal goal) {
    goal.side = side_;
    const auto is_alike = [&](const Goal& each) {
      return each.value == goal.value && each.other == goal.other && each.landmark == goal.landmark &&
             each.length == goal.length && each.index == goal.index && each.contest_axis == goal.contest_axis;
    };
    if (goal.value && !goal.value->constant() && aims_.goals.size() < most_goals &&
        std::ranges::none_of(aims_.goals, is_alike))
      aims_.goals.push_back(goal);
  }

  void aim_at_witness(Value* base, double number) {
    const Graph* top = &base->graph();
    while (top->owner()) top = &top->owner()->graph();
    side_ = top == &*remainder_.models[0].graph ? 0 : 1;
    add_landmark(aims_.near_landmarks, number);
    add({.place = &base->graph().return_node(), .value = base, .landmark = number});
  }

  // An activation that is shut gives no hint of the way to open it. What goes into it does.
  Value* before_activations(Value* value) const {
    while (value->producer() && is_elementwise(*value->producer(), operators_)) {
      const std::vector<Value*>& inputs = value->producer()->inputs();
      const auto is_scalar = [](const Value* input) {
        return !input || (input->constant() && input->constant()->count() == 1);
      };
      if (inputs[0]->constant() || !std::all_of(inputs.begin() + 1, inputs.end(), is_scalar)) break;
      value = inputs[0];
    }
    return value;
  }

  // A wrong element matters where an index picks it, where what it multiplies is not zero, or where its unit fires.
  void aim_at_element(Node& node, const Tensor& constant, const Shape& index) {
    const OperatorDefinition& definition = *operators_.find(node);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      add_landmark(aims_.near_landmarks, static_cast<double>(index[axis]));
      const int64_t length = constant.shape()[axis];
      for (size_t i = 0; i < node.inputs().size() && length > 1; ++i) {
        if (!node.input(i)) continue;
        if (definition.use_of(i) != InputUse::computed) {
          add({.place = &node, .value = node.input(i), .landmark = static_cast<double>(index[axis])});
        } else if (index[axis] < length) {
          add({.place = &node, .value = before_activations(node.input(i)), .length = length, .index = index[axis]});
        }
      }
      if (index[axis] < length && length > 1 && definition.use_of(0) == InputUse::computed)
        add({.place = &node.graph().return_node(), .value = node.output(), .length = length, .index = index[axis]});
    }
  }

  void aim_at_constants(Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Tensor* own = node.input(i) ? node.input(i)->constant() : nullptr;
      for (const Node* other : own && own->count() > 1 ? unmatched(1 - side_) : std::span<Node* const>())
        if (other->op_type == node.op_type && other->input(i) && other->input(i)->constant())
          for (const Shape& index : differences(*own, *other->input(i)->constant())) aim_at_element(node, *own, index);
    }
  }

  // Either side's numbers are where the two may part.
  void aim_at_operands(Node& node) {
    std::vector<double> numbers = numbers_named_by(node);
    for (const Node* other : unmatched(1 - side_).first(std::min<size_t>(3, unmatched(1 - side_).size())))
      for (const double number : numbers_named_by(*other)) add_landmark(numbers, number);
    numbers.resize(std::min<size_t>(numbers.size(), 8));
    add_landmark(numbers, 0);
    aim_at_decision(node);
    for (Value* input : node.inputs())
      for (const double number : numbers) add({.place = &node, .value = input, .landmark = number});
  }

  void aim_at_decision(Node& node) {
    const std::string& op = node.op_type;
    const std::vector<double> numbers = numbers_named_by(node);
    for (const double number : numbers) add_landmark(aims_.landmarks, number);
    const bool compares =
        op.starts_with("Less") || op.starts_with("Greater") || op == "Equal" || op == "Max" || op == "Min";
    if (compares && node.inputs().size() == 2) {
      const size_t variable = node.input(0)->constant() ? 1 : 0;
      add({.place = &node, .value = node.input(variable), .other = node.input(1 - variable)});
    } else if (op == "Clip" || op == "ThresholdedRelu") {
      for (const double number : numbers) add({.place = &node, .value = node.input(0), .landmark = number});
    } else if (op == "ArgMax" || op == "TopK" || op == "Hardmax") {
      add({.place = &node, .value = node.input(0), .contest_axis = node.get<int64_t>("axis", op == "ArgMax" ? 0 : -1)});
    }
  }

  // By their distance from an unmatched node, along edges in either direction and out of subgraphs.
  std::vector<Node*> neighbours() const {
    std::vector<Node*> found(unmatched(side_).begin(), unmatched(side_).end());
    if (found.empty())
      for (const Value* output : remainder_.models[side_].graph->outputs())
        if (output->producer()) found.push_back(output->producer());
    NodeSet seen(found.begin(), found.end());
    const auto visit = [&](Node* node) {
      if (node && !node->is_return() && found.size() < most_neighbours && seen.insert(node).second)
        found.push_back(node);
    };
    for (size_t next = 0; next < found.size(); ++next) {
      const Node& node = *found[next];
      visit(node.graph().owner());
      for (const Value* input : node.inputs()) visit(input ? input->producer() : nullptr);
      for (const Subgraph& subgraph : node.subgraphs())
        for (const Value* output : subgraph.graph->outputs()) visit(output->producer());
      for (const Value* output : node.outputs())
        for (const Use& use : output ? output->uses() : std::span<const Use>()) visit(use.node);
    }
    return found;
  }

  Remainder& remainder_;
  const OperatorRegistry& operators_;
  size_t side_ = 0;
  Aims aims_;
};

}  // namespace

Aims aims_at(Remainder& remainder, const OperatorRegistry& operators) {
  return GoalFinder(remainder, operators).find();
}

}  // namespace isonnx::verification
