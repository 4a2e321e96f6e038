#include "passes/operands.hpp"

#include <cmath>
#include <cstring>
#include <isonnx/sparse.hpp>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/evaluate.hpp"

namespace isonnx::passes {
namespace {

constexpr int numpy_broadcasting_since = 7;
constexpr std::size_t most_duplicated_bytes = std::size_t{1} << 16;

bool holds_numbers(DataType type) {
  return is_full_float(type) || is_half(type) || is_integer(type) || type == DataType::boolean;
}

template <class T>
bool all_finite(std::span<const T> numbers) {
  bool finite = true;
  for (const T number : numbers) finite &= std::abs(number) <= std::numeric_limits<T>::max();
  return finite;
}

}  // namespace

Node* arithmetic_behind(const Value* value, std::string_view op_type) {
  Node* producer = value ? value->produced_by(op_type) : nullptr;
  return producer && producer->opset >= numpy_broadcasting_since && producer->input(0) && producer->input(1) ? producer
                                                                                                             : nullptr;
}

Node* sole_reader(const Value* value) {
  Node* reader = value->has_one_use() ? value->uses()[0].node : nullptr;
  return reader && !reader->is_return() && &reader->graph() == &value->graph() ? reader : nullptr;
}

bool is_large_and_shared(const Value* constant) {
  return !constant->has_one_use() && constant->constant()->byte_size() > most_duplicated_bytes;
}

bool must_stay_sparse(const Value* value, const Rewriter& rewriter) {
  return !rewriter.options().for_session && value && value->constant() && sparse_form(*value->constant());
}

std::optional<ConstantOperand> ConstantOperand::of(const Node& node) {
  if (!arithmetic_behind(node.output(), node.op_type)) return std::nullopt;
  if (node.input(1)->constant()) return ConstantOperand{node.input(0), node.input(1)};
  const bool commutes = node.is("Add") || node.is("Mul") || node.is("And") || node.is("Or") || node.is("Xor");
  if (commutes && node.input(0)->constant()) return ConstantOperand{node.input(1), node.input(0)};
  return std::nullopt;
}

std::optional<double> single_number(const Value* value) {
  const Tensor* contents = value ? value->constant() : nullptr;
  return contents && contents->count() == 1 ? uniform_number(*contents) : std::nullopt;
}

std::optional<double> uniform_number(const Tensor& tensor) {
  if (tensor.count() == 0 || !holds_numbers(tensor.type())) return std::nullopt;
  // The elements are all alike if the tensor equals itself shifted by one.
  const std::size_t size = element_size(tensor.type());
  if (std::memcmp(tensor.bytes(), tensor.bytes() + size, tensor.byte_size() - size) != 0) return std::nullopt;
  return ops::read_number(Tensor(tensor.type(), {}, tensor.bytes()));
}

bool keeps_shape(const Facts& value, const Facts& operand) {
  if (!operand.shape) return false;
  if (operand.shape->empty()) return true;
  if (!value.shape || value.shape->size() < operand.shape->size()) return false;
  return std::equal(operand.shape->rbegin(), operand.shape->rend(), value.shape->rbegin(),
                    [](const Dim& own, const Dim& target) {
                      return own == 1 || own == target || (target.is_number() && target.number() != 1);
                    });
}

bool is_finite(const Tensor& tensor) {
  if (tensor.type() == DataType::float64) return all_finite(tensor.values<double>());
  return !is_floating(tensor.type()) || all_finite(converted(tensor, DataType::float32).values<float>());
}

Tensor filled(DataType type, const Shape& shape, double number) {
  return converted(Tensor::of(std::vector<double>(static_cast<std::size_t>(shape.count()), number), shape), type);
}

Node& rebuild(const Node& original, const std::vector<Value*>& inputs, Rewriter& rewriter) {
  Node& node = rewriter.node(original.op_type, inputs, original.attributes);
  node.opset = original.opset;  // an inlined function may be written in an older one
  node.name = original.name;
  node.annotations = original.annotations;
  return node;
}

void supersede(Value* old, Value* successor, Rewriter& rewriter) {
  successor->name = old->name;
  rewriter.replace(old, successor);
}

}  // namespace isonnx::passes
