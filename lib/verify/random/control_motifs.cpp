// Motifs with subgraphs, functions and sequences.

#include "lib/verify/random/motifs.hpp"

namespace isonnx::verification {
namespace {

using enum DataType;

constexpr size_t deepest_subgraph = 2;

// Any motif on `x`, and the latest value after it.
Value* draw_body(Sketch& s, Value* x) {
  s.focus(x);
  draw_motif(s);
  return s.operand(numbers(0));
}

// A value of the type and the shape of `like` that depends on `value`.
Value* made_like(Sketch& s, Value* like, Value* value) {
  if (s.type(value) != s.type(like)) value = s.cast(value, s.type(like));
  if (s.shape(value) == s.shape(like)) return value;
  return s.op("Add", {like, s.op("ReduceSum", {value}, {{"keepdims", 0}})});
}

Value* draw_condition(Sketch& s, Value* x) {
  if (s.one_in(3)) return s.filled(boolean, s.one_of({0, 1}));
  if (s.one_in(2)) return s.input(boolean, {});
  return s.op("Equal", {s.op("Gather", {s.op("Shape", {x}), s.integer(s.draw_axis(x))}), s.integer(s.one_of({1, 4}))});
}

void branches(Sketch& s) {
  if (s.depth() == deepest_subgraph) return;
  Value* x = s.operand(numbers());
  Node& node = s.opaque_node("If", {draw_condition(s, x)}, {}, {x});
  for (const char* branch : {"then_branch", "else_branch"}) {
    s.subgraph(node, branch, {}, [&](const std::vector<Value*>& /*inputs*/) {
      return std::vector{s.one_in(4) ? x : made_like(s, x, draw_body(s, x))};
    });
  }
  s.focus(node.output());
}

void loop(Sketch& s) {
  if (s.depth() == deepest_subgraph) return;
  Value* x = s.operand(numbers(1, 3));
  const int64_t trips = s.between(1, 3);
  Value* count = s.integer(trips);
  Value* keeps_going = s.filled(boolean, 1);
  Node& node = s.opaque_node("Loop", {count, keeps_going, x}, {}, {x, x});
  const std::vector<Value*> results =
      s.subgraph(node, "body", {count, keeps_going, x}, [&](const std::vector<Value*>& inputs) {
        Value* computed = draw_body(s, inputs[2]);
        return std::vector{inputs[1], made_like(s, inputs[2], computed), computed};
      });
  s.describe(node.output(1), results[2], trips);
  s.focus(node.output());
}

// What does not depend on the iteration, and yet must stay inside: it draws anew each time, or it fails just when the
// body is never run.
Value* draw_invariant(Sketch& s, Value* x, Value* rows) {
  switch (s.below(3)) {
    case 0: return s.opaque_node(s.one_of({"RandomUniformLike", "RandomNormalLike"}), {x}, {}, {x}).output();
    case 1: return s.op("Gather", {rows, s.integer(s.one_of({0, -1}))});
    default: return draw_unary(s, x);
  }
}

void loop_that_may_not_run(Sketch& s) {
  if (s.depth() == deepest_subgraph) return;
  Value* x = s.operand({Wish::Types::float32, 1, 3});
  Value* count = s.input(int64, {});
  Value* rows = s.op("Slice", {x, s.ints({0}), s.op("Reshape", {count, s.ints({1})})});
  s.describe(rows, x);
  Value* keeps_going = s.filled(boolean, 1);
  Node& node = s.opaque_node("Loop", {count, keeps_going, x}, {}, {x});
  s.subgraph(node, "body", {count, keeps_going, x}, [&](const std::vector<Value*>& inputs) {
    return std::vector{inputs[1], s.op("Add", {inputs[2], draw_invariant(s, x, rows)})};
  });
  s.focus(node.output());
}

// A function with an attribute that has a default, and a constant of its own.
Function scaled_leaky_relu(std::string name, int opset) {
  GraphBuilder g(opset);
  Value* x = g.input(ValueType());
  Value* factor = g.op("Constant", {}, {{"value", Tensor::scalar(1.5F)}});
  constexpr int float_attribute = 1;
  g.output(g.op("LeakyRelu", {g.op("Mul", {x, factor})}, {{"alpha", AttributeReference{"slope", float_attribute}}}));
  return {.domain = "local",
          .name = std::move(name),
          .opsets = {{"", opset}},
          .attribute_defaults = {{"slope", 0.25}},
          .body = g.model().graph};
}

void calls(Sketch& s) {
  Value* x = s.operand({Wish::Types::float32});
  const std::string name = join_text("Leaky", s.bits() % 1'000'000'000);
  s.define(scaled_leaky_relu(name, s.opset()));
  for (int64_t left = s.between(1, 2); left > 0; --left)
    x = s.opaque_node("local." + name, {x}, s.one_in(2) ? Attributes() : Attributes{{"slope", 0.5}}, {x}).output();
  s.focus(x);
}

void sequences(Sketch& s) {
  Value* x = s.operand(numbers());
  const int64_t axis = s.draw_axis(x);
  Value* sequence = nullptr;
  if (s.one_in(3)) {
    std::vector<Value*> inputs = {x};
    if (s.one_in(2)) inputs.push_back(s.one_in(2) ? s.integer(2) : s.ints({1, s.size(x, axis) - 1}));
    sequence = s.op("SplitToSequence", inputs, {{"axis", s.spelled(axis, s.rank(x))}, {"keepdims", s.below(2)}});
  } else {
    sequence = s.op("SequenceConstruct", {x, s.partner(s.type(x), s.shape(x))});
    if (s.one_in(2))
      sequence = s.op("SequenceInsert", {sequence, s.partner(s.type(x), s.shape(x)),
                                         s.one_in(3) ? nullptr : s.integer(s.between(-2, 2))});
    if (s.one_in(4)) sequence = s.op("SequenceErase", {sequence, s.one_in(3) ? nullptr : s.integer(s.between(-2, 1))});
  }
  if (s.one_in(4)) s.op("SequenceLength", {sequence});
  if (s.one_in(3)) {
    s.op("ConcatFromSequence", {sequence}, {{"axis", axis}, {"new_axis", s.one_in(3)}});
  } else {
    s.op("SequenceAt", {sequence, s.integer(s.between(-1, 1))});
  }
}

}  // namespace

std::vector<Motif> control_motifs() {
  return {{branches, 4}, {loop, 2}, {loop_that_may_not_run, 2, 11}, {calls, 1, 13}, {sequences, 2, 11}};
}

}  // namespace isonnx::verification
