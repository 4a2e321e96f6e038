#pragma once

// A random graph while it is drawn. Each node is run on an example as it is added, which gives its shapes, and throws
// if it is invalid.
//
// The compiler chooses the order of a call's arguments, so at most one of them may draw or add anything. Within braces
// the order is fixed.

#include <isonnx/builder.hpp>
#include <isonnx/detail/function_ref.hpp>
#include <isonnx/verify.hpp>
#include <unordered_map>
#include <vector>

#include "lib/verify/draws.hpp"

namespace isonnx::verification {

using Ints = Attribute::Ints;

/// What a pattern needs of its operand.
struct Wish {
  enum class Types { numbers, floats, float32 };

  Types types = Types::numbers;
  size_t least_rank = 1;
  size_t most_rank = 5;
};

constexpr Wish floats(size_t least_rank = 1, size_t most_rank = 5) {
  return {Wish::Types::floats, least_rank, most_rank};
}
constexpr Wish numbers(size_t least_rank = 1, size_t most_rank = 5) {
  return {Wish::Types::numbers, least_rank, most_rank};
}

class Sketch : public Draws {
 public:
  /// A tame sketch keeps to float32 and float64, and to ordinary constants.
  Sketch(std::uint64_t seed, bool is_tame);

  int opset() const { return opset_; }
  bool is_tame() const { return is_tame_; }
  /// The operators to steer toward.
  std::vector<std::string> roots;

  const Shape& shape(const Value* value) const { return examples_.at(value).tensor().shape(); }
  int64_t rank(const Value* value) const { return std::ssize(shape(value)); }
  int64_t size(const Value* value, int64_t axis) const;
  DataType type(const Value* value) const { return examples_.at(value).type(); }

  /// Mostly the latest value; else an earlier one, or a new input.
  Value* operand(const Wish& wish);
  /// Makes `value` the latest.
  void focus(Value* value) { visible_.push_back(value); }
  /// A new input of the main graph. Axes of size 4 may be dynamic.
  Value* input(DataType type, const Shape& shape);
  /// An input, a constant or an earlier value, of this type and shape.
  Value* partner(DataType type, const Shape& shape);

  /// An initializer or a Constant node; now and then an input's default, which only looks like one.
  Value* constant(const Tensor& contents);
  Value* ints(const Shape& values) { return constant(Tensor::of(Ints(values.begin(), values.end()))); }
  Value* integer(int64_t value) { return constant(Tensor::scalar(value)); }
  Value* filled(DataType type, double number, const Shape& shape = {});
  /// Mostly ordinary numbers.
  Tensor draw(DataType type, const Shape& shape);
  Value* weights(DataType type, const Shape& shape) { return constant(draw(type, shape)); }

  int64_t draw_size();
  /// An axis of `value`, counted from the front.
  int64_t draw_axis(const Value* value) { return below(rank(value)); }
  /// `axis`, or where the opset allows, the same counted from the end.
  int64_t spelled(int64_t axis, int64_t rank) { return opset_ >= 11 && one_in(3) ? axis - rank : axis; }
  Shape draw_permutation(int64_t rank);
  /// A shape that broadcasts against `shape`, and now and then enlarges it.
  Shape draw_broadcast(const Shape& shape);

  Node& node(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes, size_t output_count);
  Value* op(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes = {}) {
    return node(op_type, inputs, std::move(attributes), 1).output();
  }
  /// A node that cannot be run alone, whose outputs are like `likes`.
  Node& opaque_node(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes,
                    const std::vector<Value*>& likes);

  // These write a node as the opset demands.
  Value* with_axes(std::string_view op_type, Value* x, const Shape& axes, Attributes attributes = {});
  Value* slice(Value* x, const Shape& starts, const Shape& ends, const Shape& axes, const Shape& steps = {});
  Value* pad(Value* x, const Shape& pads, double fill, std::string_view mode = "constant");
  Value* clip(Value* x, std::optional<double> low, std::optional<double> high);
  Node& split(Value* x, int64_t axis, const Shape& sizes);
  Value* cast(Value* x, DataType to) { return op("Cast", {x}, {{"to", to}}); }
  /// With the operands in either order.
  Value* commuted(std::string_view op_type, Value* a, Value* b) {
    return one_in(3) ? op(op_type, {b, a}) : op(op_type, {a, b});
  }

  /// Draws a graph attribute of `owner`, which must be the last node. `body` gets inputs that are like `likes`, and
  /// returns the outputs.
  std::vector<Value*> subgraph(Node& owner, const std::string& attribute, const std::vector<Value*>& likes,
                               FunctionRef<std::vector<Value*>(const std::vector<Value*>&)> body);
  /// Says that `value` is like the example of `like`, with one more leading axis if `count` is given.
  void describe(const Value* value, const Value* like, std::optional<int64_t> count = std::nullopt);
  size_t depth() const { return depth_; }

  /// Lets nodes name the operators of `domain`, in its first version.
  void import_domain(const std::string& domain);
  /// Adds a function of the domain "local".
  void define(Function function);

  /// Makes outputs of nearly all values that nothing reads, and of a few that are read.
  Model finish();

 private:
  bool fits(const Value* value, const Wish& wish) const;
  DataType draw_type(Wish::Types types);
  void note(Value* value, Datum example);

  bool is_tame_;
  int opset_;
  // Whether its tensors are large enough for whole vectors, tiles and several threads.
  bool is_large_;
  bool is_dynamic_;
  GraphBuilder main_;
  GraphBuilder* builder_ = &main_;
  size_t depth_ = 0;
  std::unordered_map<const Value*, Datum> examples_;
  // The computed tensors and the inputs that the current graph can read, the latest last.
  std::vector<Value*> visible_;
  std::vector<Value*> computed_;
  std::vector<Function> functions_;
};

}  // namespace isonnx::verification
