// Motifs of elementwise operators and reductions.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lib/verify/elements.hpp"
#include "lib/verify/random/motifs.hpp"

namespace isonnx::verification {
namespace {

using enum DataType;

// `x` with a scalar constant.
Value* with(Sketch& s, std::string_view op_type, Value* x, double number) {
  Value* constant =
      s.filled(s.type(x), number, s.one_in(12) ? Shape::filled(s.shape(x).size() + s.bits() % 2, 1) : Shape());
  return op_type == "Add" || op_type == "Mul" ? s.commuted(op_type, x, constant) : s.op(op_type, {x, constant});
}

// Mostly `number`.
double nearly(Sketch& s, double number) { return s.one_in(12) ? number * 1.25 : number; }

void functions(Sketch& s) {
  Value* x = s.operand(floats(0));
  for (int64_t left = s.between(1, 3); left > 0; --left) x = draw_unary(s, x);
}

void repetition(Sketch& s) {
  const auto draw_name = [&] {
    return s.one_of({"Abs", "Relu", "Neg", "Neg", "Sign", "Floor", "Ceil", "Reciprocal", "Sigmoid"});
  };
  const char* first = draw_name();
  Value* x = s.op(first, {s.operand(floats(0))});
  s.op(s.one_in(3) ? draw_name() : first, {x});
}

void binary(Sketch& s) {
  Value* x = s.operand(numbers(0));
  for (int64_t left = s.between(1, 2); left > 0; --left) {
    Value* other = s.partner(s.type(x), s.one_in(2) ? s.shape(x) : s.draw_broadcast(s.shape(x)));
    const char* op_type = is_floating(s.type(x))
                              ? s.one_of({"Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean", "Pow"})
                              : s.one_of({"Add", "Sub", "Mul"});
    x = s.commuted(op_type, x, other);
  }
}

void unit_operand(Sketch& s) {
  Value* x = s.operand(numbers(0));
  if (is_floating(s.type(x)) && s.one_in(3)) x = draw_unary(s, x);
  const std::string_view op_type =
      s.one_of({"Add", "Add", "Sub", "Mul", "Mul", "Div", is_floating(s.type(x)) ? "Pow" : "Add"});
  const bool is_additive = (op_type == "Add" || op_type == "Sub") != (op_type != "Div" && s.one_in(6));
  const double unit = is_additive ? s.one_of({0.0, -0.0}) : 1;
  Value* constant = s.filled(s.type(x), unit, s.draw_broadcast(s.shape(x)));
  if (op_type == "Div" && !is_floating(s.type(x))) {
    s.op(op_type, {x, constant});
  } else {
    s.commuted(op_type, x, constant);
  }
}

Value* input_of_rows(Sketch& s, DataType type, int64_t length) { return s.input(type, {s.draw_size(), length}); }

void scales_and_shifts(Sketch& s) {
  Value* x = s.one_in(4) && !s.is_tame() ? input_of_rows(s, s.one_of({int32, int64}), 3) : s.operand(numbers());
  for (int64_t left = s.between(2, 4); left > 0; --left) {
    const std::string_view op_type = s.one_of({"Add", "Sub", "Mul", "Div"});
    if (op_type == "Div") {
      x = with(s, op_type, x, s.one_of({3, -2, 7}));
    } else {
      x = s.commuted(op_type, x, s.weights(s.type(x), s.draw_broadcast(s.shape(x))));
    }
  }
}

Value* draw_clamp(Sketch& s, Value* x) {
  if (s.one_in(4)) return s.op(s.one_in(3) ? "Abs" : "Relu", {x});
  const std::optional<double> low =
      s.one_in(5) ? std::nullopt : std::optional(s.one_of({0.0, 0.0, -0.0, -1.0, 0.5, 1.5, -infinity}));
  const std::optional<double> high =
      s.one_in(5) ? std::nullopt : std::optional(s.one_of({6.0, 1.0, 1.0, 0.0, -0.0, -0.5, infinity}));
  return s.clip(x, low, high);
}

void clamps(Sketch& s) {
  Value* x = s.operand(floats(0));
  if (s.one_in(3)) x = draw_unary(s, x);
  for (int64_t left = s.between(1, 3); left > 0; --left) x = draw_clamp(s, x);
}

DataType draw_any_type(Sketch& s) {
  return s.one_of({float32, float32, float64, float16, s.opset() < 13 ? float16 : bfloat16, int64, int32, int16, int8,
                   uint8, uint32, boolean});
}

void casts(Sketch& s) {
  Value* x = s.one_in(3) ? input_of_rows(s, draw_any_type(s), 3) : s.operand(numbers(0));
  Value* const first = x;
  for (int64_t left = s.between(1, 3); left > 0; --left) {
    if (s.opset() >= 15 && s.one_in(5)) {
      x = s.op("CastLike", {x, s.one_in(2) ? first : s.input(draw_any_type(s), {})});
    } else {
      x = s.cast(x, s.one_in(3) ? s.type(first) : draw_any_type(s));
    }
  }
}

void choice(Sketch& s) {
  Value* x = s.operand(floats(0));
  const Shape shape = s.draw_broadcast(s.shape(x));
  Value* condition = s.one_in(3)   ? s.filled(boolean, s.one_of({0, 1}), shape)
                     : s.one_in(2) ? s.partner(boolean, shape)
                                   : with(s, s.one_in(2) ? "Less" : "Greater", x, 0);
  for (int64_t left = s.below(3); left > 0; --left) {
    const char* op_type = s.one_of({"Not", "Not", "Not", "And", "Or", "Xor"});
    condition = op_type[0] == 'N' ? s.op(op_type, {condition})
                                  : s.op(op_type, {condition, s.filled(boolean, s.one_of({0, 1}))});
  }
  s.op("Where", {condition, x, s.one_in(5) ? x : s.partner(s.type(x), s.one_in(2) ? shape : Shape())});
}

void arg_of_function(Sketch& s) {
  Value* x = s.one_in(8) && !s.is_tame() ? input_of_rows(s, s.one_of({int32, int8}), 5) : s.operand(floats());
  const int64_t axis = s.draw_axis(x);
  if (is_floating(s.type(x)) && s.one_in(3)) x = s.op(s.one_of({"Abs", "Sigmoid", "Tanh"}), {x});
  const std::string_view function =
      is_floating(s.type(x))
          ? s.one_of({"Exp", "Log", "Sqrt", "Softmax", "Softmax", "LogSoftmax", "Neg", "Cast", "Sigmoid", "Relu"})
          : s.one_of({"Neg", "Cast"});
  Attributes attributes;
  if (function == "Cast") attributes.emplace_back("to", s.one_of({float32, float64, float16, int32}));
  if (function.ends_with("Softmax"))
    attributes.emplace_back("axis", s.spelled(s.one_in(4) ? s.draw_axis(x) : axis, s.rank(x)));
  x = s.op(function, {x}, attributes);
  attributes = {{"axis", s.spelled(axis, s.rank(x))}, {"keepdims", s.below(2)}};
  if (s.opset() >= 12) attributes.emplace_back("select_last_index", s.below(2));
  s.op(s.one_in(3) ? "ArgMin" : "ArgMax", {x}, attributes);
}

void softmax(Sketch& s) {
  Value* x = s.operand(floats());
  const std::string_view op_type = s.one_in(5) ? "LogSoftmax" : "Softmax";
  x = s.op(op_type, {x}, {{"axis", s.spelled(s.one_in(2) ? s.rank(x) - 1 : s.draw_axis(x), s.rank(x))}});
  if (!s.one_in(3)) s.op("Log", {x});
}

void reduction(Sketch& s) {
  Value* x = s.operand(floats());
  const auto draw_axes = [&](size_t count) {
    Shape axes = count == 1 && s.one_in(2) ? Shape{s.rank(x) - 1} : s.draw_permutation(s.rank(x)).slice(0, count);
    if (s.opset() < 11) std::ranges::sort(axes);
    for (int64_t& axis : axes) axis = s.spelled(axis, s.rank(x));
    return axes;
  };
  const Shape axes = draw_axes(s.rank(x) > 1 && s.one_in(3) ? 2 : 1);
  const char* op_type = s.one_of(
      {"ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceSumSquare", "ReduceProd"});
  const bool keeps = s.one_in(2);
  Value* reduced = s.with_axes(op_type, x, axes, {{"keepdims", keeps}});
  if (!keeps && !s.one_in(4)) reduced = s.with_axes("Unsqueeze", reduced, s.one_in(3) ? draw_axes(axes.size()) : axes);
  if (s.one_in(2)) s.commuted(s.one_of({"Sub", "Div", "Mul"}), x, reduced);
}

void gelu(Sketch& s) {
  Value* x = s.operand(floats());
  Value* curve = nullptr;
  if (s.one_in(2)) {
    const double root = nearly(s, std::numbers::sqrt2);
    curve = s.op("Erf", {s.one_in(2) ? with(s, "Div", x, root) : with(s, "Mul", x, 1 / root)});
  } else {
    Value* cube = s.one_in(2) ? with(s, "Pow", x, 3) : s.op("Mul", {s.op("Mul", {x, x}), x});
    Value* cubic = s.commuted("Add", x, with(s, "Mul", cube, nearly(s, 0.044715)));
    curve = s.op("Tanh", {with(s, "Mul", cubic, 0.7978845608)});
  }
  Value* gate = with(s, "Add", curve, nearly(s, 1));
  if (s.one_in(2)) {
    with(s, "Mul", s.commuted("Mul", x, gate), 0.5);
  } else {
    s.commuted("Mul", with(s, "Mul", x, nearly(s, 0.5)), gate);
  }
}

void hard_gate(Sketch& s) {
  Value* x = s.operand(floats());
  if (s.one_in(2)) {
    Value* gate =
        s.op("HardSigmoid", {x}, {{"alpha", s.one_of({1.0 / 6, 1.0 / 6, 0.166667, 0.2})}, {"beta", nearly(s, 0.5)}});
    s.commuted("Mul", x, gate);
    return;
  }
  Value* shifted = with(s, "Add", x, 3);
  Value* gate = s.clip(shifted, s.one_in(8) ? 2 : 0, 6);
  if (s.one_in(2)) gate = s.commuted("Mul", x, gate);
  with(s, "Div", gate, nearly(s, 6));
}

void layer_normalization(Sketch& s) {
  Value* x = s.operand(floats(2));
  const int64_t rank = s.rank(x);
  Shape axes = s.one_in(4) ? Shape{rank - 2, rank - 1} : Shape{s.one_in(6) ? s.draw_axis(x) : rank - 1};
  const Shape normalized = s.shape(x).slice(s.shape(x).size() - axes.size(), s.shape(x).size());
  if (s.opset() >= 17 && s.one_in(6)) {
    s.op("LayerNormalization", {x, s.weights(s.type(x), normalized)}, {{"axis", -std::ssize(axes)}});
    return;
  }
  for (int64_t& axis : axes) axis = s.spelled(axis, rank);
  Value* centered = s.op("Sub", {x, s.with_axes("ReduceMean", x, axes)});
  Value* squares = s.one_in(2) ? s.op("Mul", {centered, centered}) : with(s, "Pow", centered, s.one_in(10) ? 4 : 2);
  if (s.one_in(10)) axes = {s.draw_axis(x)};
  Value* variance = s.with_axes("ReduceMean", squares, axes);
  Value* y = s.op(
      "Div", {centered, s.op("Sqrt", {with(s, "Add", variance, s.is_tame() ? 0.01 : s.one_of({1e-5, 0x1p-10, 0.0}))})});
  for (const char* op_type : {"Mul", "Add"})
    if (!s.one_in(3))
      y = s.commuted(op_type, y, s.weights(s.type(x), s.one_in(6) ? s.draw_broadcast(s.shape(y)) : normalized));
}

void quantized_round_trip(Sketch& s) {
  const DataType type = s.one_of({int8, uint8});
  const double scale = s.one_of({0.1, 0.02, 1.0, 3e38, 1e-44});
  const double zero = s.one_of({0, 0, 7});
  Value* x = s.one_in(2) ? s.partner(type, {s.draw_size(), 3})
                         : s.op("QuantizeLinear",
                                {s.operand({Wish::Types::float32}), s.filled(float32, scale), s.filled(type, zero)});
  x = s.op("DequantizeLinear", {x, s.filled(float32, scale), s.filled(type, zero)});
  if (s.one_in(4)) return;
  const DataType new_type = s.one_in(8) ? uint8 : type;
  s.op("QuantizeLinear",
       {x, s.filled(float32, s.one_in(4) ? 2 * scale : scale), s.filled(new_type, s.one_in(6) ? 1 : zero)});
}

void dropout(Sketch& s) {
  Value* x = s.operand(floats());
  if (s.opset() >= 12 && s.one_in(2)) {
    Value* mode = s.one_in(4) ? s.input(boolean, {}) : s.filled(boolean, s.one_of({0, 1}));
    s.focus(s.opaque_node("Dropout", {x, s.filled(float32, s.one_of({0.0, 0.5})), mode}, {}, {x}).output());
  } else {
    s.node("Dropout", {x}, {}, s.opset() >= 10 && s.one_in(2) ? 2 : 1);
  }
}

// Two nodes that are the same, or nearly.
void twins(Sketch& s) {
  Value* x = s.operand(floats());
  Value* other = s.partner(s.type(x), s.shape(x));
  const int64_t family = s.below(4);
  const char* binary_type = s.one_of({"Add", "Mul", "Sub", "Div", "Max"});
  const auto twin = [&](bool deviates) {
    switch (family) {
      case 0: return deviates ? s.op(binary_type, {other, x}) : s.op(binary_type, {x, other});
      case 1: return s.op("LeakyRelu", {x}, {{"alpha", deviates ? 0.2 : 0.1}});
      case 2: return s.op("Mul", {x, s.filled(s.type(x), deviates ? -0.0 : 0.0)});
      default: return s.opaque_node(deviates ? "RandomNormalLike" : "RandomUniformLike", {x}, {}, {x}).output();
    }
  };
  Value* first = twin(false);
  s.op("Concat", {first, twin(s.one_in(2))}, {{"axis", 0}});
}

// Two constants that are the same, or differ in one element, in their shapes or in their types.
void similar_constants(Sketch& s) {
  Value* x = s.operand({Wish::Types::float32});
  const int64_t width = s.size(x, -1);
  const Tensor first = s.draw(float32, {width});
  Tensor second = first.clone();
  switch (s.below(5)) {
    case 0: set_element(second, width - 1, 0.5); break;
    case 1: second = second.reshaped({1, 1, width}); break;
    case 2: second = Tensor(int32, {width}, second.bytes(), second.owner()); break;
    default: break;
  }
  s.op("Add", {x, s.constant(first)});
  Value* copy = s.constant(second);
  s.op("Mul", {x, second.type() == float32 ? copy : s.cast(copy, float32)});
}

void constant_expression(Sketch& s) {
  Value* x = s.operand(floats());
  Value* constant = s.weights(s.type(x), s.draw_broadcast(s.shape(x)));
  constant = s.one_in(2) ? draw_unary(s, constant) : s.op("Div", {constant, s.weights(s.type(x), {})});
  s.commuted("Add", x, s.one_in(4) ? s.op("Identity", {constant}) : constant);
}

}  // namespace

Value* draw_unary(Sketch& s, Value* x) {
  if (s.is_tame()) return s.op(s.one_of({"Relu", "Abs", "Neg", "Sigmoid", "Tanh"}), {x});
  if (s.opset() >= 20 && s.one_in(8)) return s.op(s.one_of({"HardSwish", "Mish", "Gelu", "Round"}), {x});
  return s.op(
      s.one_of({"Relu", "Relu", "Abs",         "Neg",  "Neg",  "Exp",        "Log",      "Sqrt",     "Sigmoid",
                "Tanh", "Erf",  "Floor",       "Ceil", "Sign", "Reciprocal", "Softplus", "Softsign", "LeakyRelu",
                "Elu",  "Selu", "HardSigmoid", "Sin",  "Cos",  "Identity",   "Identity"}),
      {x});
}

std::vector<Motif> arithmetic_motifs() {
  return {{functions, 3},
          {repetition, 2},
          {binary, 3},
          {unit_operand, 3, 1, true},
          {scales_and_shifts, 2, 1, true},
          {clamps, 3, 1, true},
          {casts, 3},
          {choice, 2},
          {arg_of_function, 4, 1, true},
          {softmax, 2, 1, true},
          {reduction, 3},
          {gelu, 3, 1, true},
          {hard_gate, 2, 1, true},
          {layer_normalization, 2, 1, true},
          {quantized_round_trip, 1, 10},
          {dropout},
          {twins, 2},
          {similar_constants, 2},
          {constant_expression}};
}

}  // namespace isonnx::verification
