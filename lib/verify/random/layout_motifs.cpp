// Motifs that move elements, and that compute with shapes.

#include <algorithm>

#include "lib/verify/random/motifs.hpp"

namespace isonnx::verification {
namespace {

using enum DataType;

Value* draw_transpose(Sketch& s, Value* x) {
  if (s.one_in(6) || s.rank(x) == 0) return s.op("Transpose", {x});
  return s.op("Transpose", {x}, {{"perm", s.draw_permutation(s.rank(x))}});
}

void transposes(Sketch& s) {
  Value* x = s.operand(numbers(2));
  for (int64_t left = s.between(1, 2); left > 0; --left) x = draw_transpose(s, x);
}

Value* draw_unsqueeze(Sketch& s, Value* x) {
  const int64_t count = s.one_in(3) ? 2 : 1;
  Shape axes = s.draw_permutation(s.rank(x) + count).slice(0, static_cast<size_t>(count));
  if (s.opset() < 11) std::ranges::sort(axes);
  for (int64_t& axis : axes) axis = s.spelled(axis, s.rank(x) + count);
  return s.with_axes("Unsqueeze", x, axes);
}

Value* draw_squeeze(Sketch& s, Value* x) {
  Shape axes;
  for (const int64_t axis : s.draw_permutation(s.rank(x)))
    if (s.size(x, axis) == 1 && (axes.empty() || s.one_in(3))) axes.push_back(s.spelled(axis, s.rank(x)));
  if (s.opset() < 11) std::ranges::sort(axes);
  return axes.empty() ? draw_unsqueeze(s, x) : s.with_axes("Squeeze", x, axes);
}

// Merges and splits neighbouring axes, and writes some sizes as 0 or -1.
Value* draw_reshape(Sketch& s, Value* x) {
  const Shape& from = s.shape(x);
  Shape target;
  for (const int64_t size : from) {
    if (!target.empty() && s.one_in(4)) {
      target.back() *= size;
    } else if (size % 2 == 0 && s.one_in(4)) {
      target.append(Shape{2, size / 2});
    } else {
      target.push_back(size);
    }
  }
  if (s.one_in(8)) std::ranges::reverse(target);
  for (size_t axis = 0; axis < std::min(from.size(), target.size()); ++axis)
    if (target[axis] == from[axis] && s.one_in(2)) target[axis] = 0;
  if (!target.empty() && !s.one_in(3)) target[s.bits() % target.size()] = -1;
  return s.op("Reshape", {x, s.ints(target)});
}

void views(Sketch& s) {
  Value* x = s.operand(numbers());
  for (int64_t left = s.between(1, 3); left > 0; --left) x = draw_view(s, x);
}

void squeezes(Sketch& s) {
  Value* x = draw_unsqueeze(s, draw_unsqueeze(s, s.operand(numbers(0, 3))));
  if (s.one_in(2)) x = draw_transpose(s, x);
  for (int64_t left = s.below(3); left > 0; --left) x = draw_squeeze(s, x);
}

void merged_transpose(Sketch& s) {
  Value* x = s.operand(numbers(4, 4));
  const Shape d = s.shape(x);
  Value* merged = s.op("Reshape", {x, s.ints({0, d[1], d[2] * d[3]})});
  Value* moved = s.op("Transpose", {merged}, {{"perm", {0, 2, 1}}});
  s.op("Reshape", {moved, s.ints(s.one_in(3) ? Shape{0, d[3], d[2], d[1]} : Shape{0, d[2], d[3], d[1]})});
}

void expansion(Sketch& s) {
  Value* x = s.operand(numbers());
  if (s.one_in(3)) {
    Shape repeats = Shape::filled(s.shape(x).size(), 1);
    if (s.one_in(2)) repeats[s.bits() % repeats.size()] = 2;
    s.op("Tile", {x, s.ints(repeats)});
  } else {
    s.op("Expand", {x, s.ints(s.draw_broadcast(s.shape(x)))});
  }
}

void slices(Sketch& s) {
  Value* x = s.operand(numbers(1, 3));
  for (int64_t left = s.between(1, 2); left > 0; --left) x = draw_slice(s, x);
}

Shape draw_parts(Sketch& s, int64_t whole) {
  Shape sizes;
  for (int64_t left = whole; left > 0; left -= sizes.back())
    sizes.push_back(sizes.size() == 2 ? left : s.between(1, left));
  return sizes;
}

Shape counting(int64_t first, int64_t count) {
  Shape numbers;
  while (std::ssize(numbers) < count) numbers.push_back(first + std::ssize(numbers));
  return numbers;
}

void pieces(Sketch& s) {
  Value* x = s.operand(numbers());
  const int64_t axis = s.draw_axis(x);
  int64_t start = 0;
  for (const int64_t size : draw_parts(s, s.size(x, axis))) {
    const int64_t first = s.one_in(8) ? 0 : start;
    if (s.one_in(4)) {
      s.op("Gather", {x, s.ints(counting(first, size))}, {{"axis", axis}});
    } else {
      s.slice(x, {first}, {first + size}, {s.spelled(axis, s.rank(x))});
    }
    start += size;
  }
}

void gather(Sketch& s) {
  Value* x = s.operand(numbers());
  const int64_t axis = s.draw_axis(x);
  const int64_t size = s.size(x, axis);
  Value* indices = s.one_in(4)   ? s.input(int64, {s.between(1, 4)})
                   : s.one_in(4) ? s.integer(s.spelled(s.below(size), size))
                                 : s.ints(s.one_in(2) ? counting(0, size) : s.draw_permutation(size));
  s.op("Gather", {x, indices}, {{"axis", s.spelled(axis, s.rank(x))}});
}

void scatter(Sketch& s) {
  Value* x = s.operand(numbers(1, 3));
  Attributes attributes;
  if (s.opset() >= 16 && s.one_in(2))
    attributes.emplace_back("reduction", s.opset() < 18 ? "add" : s.one_of({"add", "mul", "max"}));
  Shape updates = s.shape(x);
  updates[0] = s.draw_size();
  if (s.one_in(2)) {
    s.op("ScatterND", {x, s.input(int64, {updates[0], 1}), s.partner(s.type(x), updates)}, attributes);
  } else {
    s.op("ScatterElements", {x, s.input(int64, updates), s.partner(s.type(x), updates)}, attributes);
  }
}

void split_and_join(Sketch& s) {
  Value* x = s.operand(numbers());
  const int64_t axis = s.draw_axis(x);
  const Shape sizes =
      s.one_in(3) && s.size(x, axis) % 2 == 0 ? Shape::filled(2, s.size(x, axis) / 2) : draw_parts(s, s.size(x, axis));
  std::vector<Value*> parts = s.split(x, s.spelled(axis, s.rank(x)), sizes).outputs();
  if (s.one_in(4)) return;
  if (s.one_in(4)) std::ranges::reverse(parts);
  s.op("Concat", parts, {{"axis", s.spelled(s.one_in(4) ? s.draw_axis(x) : axis, s.rank(x))}});
}

void concats(Sketch& s) {
  Value* x = s.operand(numbers());
  int64_t axis = s.draw_axis(x);
  for (int64_t left = s.between(1, 3); left > 0; --left) {
    if (s.one_in(4)) axis = s.draw_axis(x);
    Shape other = s.shape(x);
    if (s.one_in(2)) other[static_cast<size_t>(axis)] = s.below(3);
    std::vector<Value*> parts = {x};
    if (!s.one_in(8)) parts.push_back(s.partner(s.type(x), other));
    if (s.one_in(2)) std::ranges::reverse(parts);
    x = s.op("Concat", parts, {{"axis", s.spelled(axis, s.rank(x))}});
  }
}

void padding(Sketch& s) {
  Value* x = s.operand(floats());
  Shape pads = Shape::filled(2 * s.shape(x).size(), 0);
  if (s.one_in(4)) {
    // The shape stays, but the elements move.
    pads[0] = 1;
    pads[pads.size() / 2] = -1;
  } else if (s.one_in(2)) {
    for (int64_t& each : pads) each = s.one_of({0, 0, 0, 1, 1, 2});
  }
  const double fill = s.one_of({0.0, -0.0, 1.5});
  s.pad(x, pads, fill, s.one_of({"constant", "constant", "edge", "reflect"}));
}

// One size of `x`, as a list.
Value* size_list(Sketch& s, Value* x, int64_t axis) {
  if (s.opset() >= 15 && s.one_in(4)) return s.op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  Value* shape = s.op("Shape", {x});
  if (s.one_in(3)) return s.slice(shape, {axis}, {axis + 1}, {0});
  if (s.one_in(2)) return s.op("Gather", {shape, s.ints({s.spelled(axis, s.rank(x))})});
  return s.with_axes("Unsqueeze", s.op("Gather", {shape, s.integer(axis)}), {0});
}

void computed_reshape(Sketch& s) {
  Value* x = s.operand(numbers(2, 3));
  Value* measured = s.one_in(4) ? s.partner(s.type(x), s.shape(x)) : x;
  std::vector<Value*> sizes;
  for (const int64_t axis : s.one_in(2) ? s.draw_permutation(s.rank(x)) : counting(0, s.rank(x)))
    sizes.push_back(s.one_in(4) ? s.ints({s.size(x, axis)}) : size_list(s, measured, axis));
  if (s.one_in(3)) {
    sizes[1] = s.op("Mul", {sizes[0], sizes[1]});
    sizes.erase(sizes.begin());
  }
  if (s.one_in(3)) sizes.back() = s.ints({-1});
  Attributes attributes;
  if (s.opset() >= 14 && s.one_in(4)) attributes.emplace_back("allowzero", 1);
  s.op("Reshape", {x, s.op("Concat", sizes, {{"axis", 0}})}, attributes);
}

void size_arithmetic(Sketch& s) {
  Value* x = s.operand(numbers());
  Value* size = s.one_in(6) ? s.with_axes("Unsqueeze", s.op("Size", {x}), {0}) : size_list(s, x, s.draw_axis(x));
  Value* const first = size;
  for (int64_t left = s.between(1, 3); left > 0; --left) {
    const std::string_view op_type = s.one_of({"Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max"});
    if (s.opset() < 12 && (op_type == "Mod" || op_type == "Min" || op_type == "Max")) continue;
    const bool divides = op_type == "Div" || op_type == "Mod";
    size = s.op(op_type, {size, !divides && s.one_in(3) ? first : s.ints({s.one_of({1, 2, 2, 3, 5, -1, -2})})});
    if (s.one_in(8)) size = s.cast(s.cast(size, s.one_of({int32, float32, uint8})), int64);
  }
  if (s.one_in(4)) s.op("Where", {s.op(s.one_of({"Equal", "Less", "Greater"}), {size, first}), size, first});
}

void sized_by_shape(Sketch& s) {
  Value* x = s.operand(numbers());
  const int64_t axis = s.draw_axis(x);
  switch (s.below(s.opset() < 11 ? 3 : 5)) {
    case 0: {
      Value* shape = s.op("Shape", {s.partner(s.type(x), s.shape(x))});
      s.op(s.one_in(2) ? "Expand" : "Reshape", {x, shape});
      break;
    }
    case 1: s.op("Expand", {s.partner(s.type(x), s.draw_broadcast(s.shape(x))), s.op("Shape", {x})}); break;
    case 2: {
      Value* shape = s.op("Shape", {x});
      s.op("Mul", {x, s.op("ConstantOfShape", {shape}, {{"value", s.draw(s.type(x), {1})}})});
      break;
    }
    case 3: s.op("Slice", {x, s.ints({s.below(2)}), size_list(s, x, s.draw_axis(x)), s.ints({axis})}); break;
    default: {
      Value* end = s.with_axes("Squeeze", size_list(s, x, axis), {0});
      s.op("Gather", {x, s.op("Range", {s.integer(s.below(2)), end, s.integer(s.between(1, 2))})}, {{"axis", axis}});
    }
  }
}

}  // namespace

Value* draw_view(Sketch& s, Value* x) {
  switch (s.below(6)) {
    case 0: return s.op("Flatten", {x}, {{"axis", s.between(0, s.rank(x))}});
    case 1: return draw_unsqueeze(s, x);
    case 2: return draw_squeeze(s, x);
    default: return draw_reshape(s, x);
  }
}

Value* draw_slice(Sketch& s, Value* x) {
  Shape starts;
  Shape ends;
  Shape axes;
  Shape steps;
  for (const int64_t axis : s.draw_permutation(s.rank(x))) {
    if (!axes.empty() && !s.one_in(3)) break;
    const int64_t size = s.size(x, axis);
    const int64_t step = s.opset() < 10 ? 1 : s.one_of({1, 1, 1, 1, 2, 3, -1, -1, -2});
    axes.push_back(s.spelled(axis, s.rank(x)));
    steps.push_back(step);
    starts.push_back(step > 0 ? s.one_of<int64_t>({0, 0, 0, 1, -2, -size, -99})
                              : s.one_of<int64_t>({-1, size - 1, size - 2, 99}));
    ends.push_back(step > 0 ? s.one_of<int64_t>({INT64_MAX, INT32_MAX, size, size, size - 1, -1, 2})
                            : s.one_of<int64_t>({INT64_MIN, -size - 1, -99, 0}));
  }
  const bool omits_steps = steps == Shape::filled(steps.size(), 1) && s.one_in(2);
  return s.slice(x, starts, ends, axes, omits_steps ? Shape() : steps);
}

std::vector<Motif> layout_motifs() {
  return {{transposes, 4}, {views, 3},   {squeezes, 2},         {merged_transpose},   {expansion},
          {slices, 3},     {pieces, 2},  {gather, 2},           {scatter, 1, 11},     {split_and_join, 2},
          {concats, 2},    {padding, 2}, {computed_reshape, 3}, {size_arithmetic, 2}, {sized_by_shape, 2}};
}

}  // namespace isonnx::verification
