// Motifs of convolutions, pools and matrix products, with what comes before and after them.

#include <algorithm>

#include "lib/verify/elements.hpp"
#include "lib/verify/random/motifs.hpp"

namespace isonnx::verification {
namespace {

using enum DataType;

// A batch of signals or images.
Value* image(Sketch& s) { return s.operand(floats(s.one_in(4) ? 3 : 4, 4)); }

Shape spatial(Sketch& s, const Value* x, std::initializer_list<int64_t> choices, size_t sides = 1) {
  Shape values;
  while (values.size() < sides * (s.shape(x).size() - 2)) values.push_back(s.one_of(choices));
  return values;
}

// Mostly of the spatial axes, and with a constant.
Value* pad_image(Sketch& s, Value* x, double fill) {
  Shape pads;
  for (int side = 0; side < 2; ++side) {
    pads.append(Shape{0, s.one_in(24) ? 1 : 0});
    pads.append(spatial(s, x, {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 2, 2, -1}));
  }
  return s.pad(x, pads, fill, s.one_in(8) ? "edge" : "constant");
}

// A kernel that fits, with strides and padding.
Attributes draw_window(Sketch& s, const Value* x, Shape& kernel, bool has_dilations) {
  kernel = spatial(s, x, {1, 2, 3, 3, 3});
  Shape dilations = spatial(s, x, {1, 1, 1, 1, has_dilations ? 2 : 1});
  Shape pads = s.one_in(2) ? spatial(s, x, {0, 1}, 2) : spatial(s, x, {0}, 2);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t size = s.shape(x)[axis + 2];
    kernel[axis] = std::max<int64_t>(1, std::min(kernel[axis], size));
    if (2 * kernel[axis] - 1 > size) dilations[axis] = 1;
    if (kernel[axis] == 1) pads[axis] = pads[axis + kernel.size()] = 0;
  }
  Attributes attributes = {{"kernel_shape", kernel}};
  if (s.one_in(2)) attributes.emplace_back("strides", spatial(s, x, {1, 2, 2, 3}));
  if (s.one_in(6)) {
    attributes.emplace_back("auto_pad", s.one_of({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  } else {
    attributes.emplace_back("pads", pads);
    if (has_dilations) attributes.emplace_back("dilations", dilations);
  }
  return attributes;
}

Value* draw_pool(Sketch& s, Value* x, bool is_max) {
  Shape kernel;
  Attributes attributes = draw_window(s, x, kernel, s.opset() >= (is_max ? 10 : 19));
  if (s.opset() >= 10 && s.one_in(3)) attributes.emplace_back("ceil_mode", 1);
  if (!is_max) attributes.emplace_back("count_include_pad", s.below(2));
  return s.node(is_max ? "MaxPool" : "AveragePool", {x}, attributes, is_max && s.one_in(4) ? 2 : 1).output();
}

void padded_pool(Sketch& s) {
  Value* x = image(s);
  const bool is_max = s.one_in(2);
  if (is_max && s.one_in(2)) x = s.op(s.one_of({"Relu", "Abs", "Sigmoid", "Tanh", "Sqrt"}), {x});
  x = pad_image(s, x,
                is_max ? s.one_of({0.0, 0.0, -0.0, -infinity, -infinity, -1.0}) : s.one_of({0.0, 0.0, 0.0, -0.0, 1.0}));
  draw_pool(s, x, is_max);
}

// Mostly one value for each channel.
Value* per_channel(Sketch& s, const Value* x, size_t axis) {
  if (s.one_in(4)) return s.weights(s.type(x), s.draw_broadcast(s.shape(x)));
  Shape shape = Shape::filled(s.shape(x).size() - axis, 1);
  shape[0] = s.shape(x)[axis];
  return s.weights(s.type(x), shape);
}

Value* draw_batch_norm(Sketch& s, Value* x) {
  const Shape shape = {s.size(x, 1)};
  const DataType type = s.type(x);
  const double epsilon = s.one_of({1e-5, 0.1});
  return s.op("BatchNormalization",
              {x, s.weights(type, shape), s.weights(type, shape), s.weights(type, shape),
               s.filled(type, s.one_of({0.7, 2.1}), shape)},
              {{"epsilon", epsilon}});
}

// What a fusion takes into a product's store, or a pass into its weights.
Value* draw_tail(Sketch& s, Value* x, size_t channel_axis) {
  for (int64_t left = s.between(0, 3); left > 0; --left) {
    switch (s.below(7)) {
      case 0: {
        Value* shift = s.weights(s.type(x), {});
        x = s.op(s.one_in(2) ? "Sub" : "Add", {x, shift});
        break;
      }
      case 1: x = s.commuted("Mul", x, per_channel(s, x, channel_axis)); break;
      case 2: x = s.rank(x) > 1 ? draw_batch_norm(s, x) : x; break;
      case 3: x = s.commuted("Add", x, s.partner(s.type(x), s.shape(x))); break;
      case 4: x = draw_unary(s, x); break;
      default: x = s.commuted("Add", x, per_channel(s, x, channel_axis));
    }
  }
  return x;
}

Value* draw_conv(Sketch& s, Value* x) {
  const int64_t channels = s.size(x, 1);
  const int64_t groups = s.one_in(4) ? channels : channels % 2 == 0 && s.one_in(4) ? 2 : 1;
  const int64_t filters = groups * (groups > 2 ? s.one_of({1, 1, 2}) : std::min<int64_t>(s.draw_size(), 33));
  const bool is_transposed = s.one_in(6);
  Shape kernel;
  Attributes attributes = draw_window(s, x, kernel, true);
  attributes.emplace_back("group", groups);
  Shape shape = is_transposed ? Shape{channels, filters / groups} : Shape{filters, channels / groups};
  shape.append(kernel);
  std::vector<Value*> inputs = {x, s.one_in(10) ? s.input(s.type(x), shape) : s.weights(s.type(x), shape)};
  if (s.one_in(2)) inputs.push_back(s.weights(s.type(x), {filters}));
  return s.op(is_transposed ? "ConvTranspose" : "Conv", inputs, attributes);
}

void convolution(Sketch& s) {
  Value* x = image(s);
  if (s.one_in(2)) x = pad_image(s, x, s.one_of({0.0, 0.0, -0.0, 1.0}));
  draw_tail(s, draw_conv(s, x), 1);
}

Value* draw_resize(Sketch& s, Value* x) {
  std::vector<float> scales = {1, 1};
  while (std::ssize(scales) < s.rank(x)) scales.push_back(s.one_of({1.0F, 2.0F, 2.0F, 1.5F}));
  Value* unused_region = s.opset() < 13 ? s.filled(float32, 0, {0}) : nullptr;
  Value* factors = s.constant(Tensor::of(scales));
  return s.op("Resize", {x, unused_region, factors}, {{"mode", s.one_of({"nearest", "linear"})}});
}

// What carries a channels-last layout on, or ends it.
void spatial_network(Sketch& s) {
  Value* x = draw_conv(s, s.operand({Wish::Types::float32, 3, 4}));
  for (int64_t left = s.between(1, 3); left > 0 && s.shape(x).count() > 0; --left) {
    const int64_t axis = s.one_in(2) ? 1 : s.draw_axis(x);
    switch (s.below(10)) {
      case 0: x = draw_pool(s, x, s.one_in(2)); break;
      case 1: x = s.op(s.one_of({"GlobalAveragePool", "GlobalMaxPool"}), {x}); break;
      case 2: {
        Value* other = s.partner(float32, s.shape(x));
        x = s.op("Concat", {x, other}, {{"axis", s.spelled(axis, s.rank(x))}});
        break;
      }
      case 3: x = s.split(x, axis, {1, s.size(x, axis) - 1}).output(); break;
      case 4: x = draw_slice(s, x); break;
      case 5: x = pad_image(s, x, 0.5); break;
      case 6: x = s.opset() >= 11 ? draw_resize(s, x) : x; break;
      case 7: x = s.op("Mul", {x, s.op("Sigmoid", {s.op("GlobalAveragePool", {x})})}); break;
      case 8: draw_view(s, s.one_in(2) ? s.op("GlobalAveragePool", {x}) : x); return;
      default: x = draw_tail(s, draw_conv(s, x), 1);
    }
  }
}

// Layers that read each other, and branches that a Concat joins.
void stacked_layers(Sketch& s) {
  Value* x = s.input(float32, {s.between(1, 2), s.between(1, 5), 4, s.between(3, 7)});
  for (int64_t left = s.between(2, 4); left > 0 && s.shape(x).count() > 0; --left) {
    x = s.one_in(4) ? draw_pool(s, x, s.one_in(2)) : draw_tail(s, draw_conv(s, x), 1);
    if (!s.one_in(3) || s.rank(x) != 4) continue;
    Value* branch = s.op("Conv", {x, s.weights(float32, {s.between(1, 5), s.size(x, 1), 1, 1})});
    x = s.op("Concat", {branch, s.one_in(2) ? x : s.op("MaxPool", {x}, {{"kernel_shape", {1, 1}}})}, {{"axis", 1}});
  }
}

void normalization(Sketch& s) { draw_batch_norm(s, s.operand(floats(2))); }

Value* transposed_matrices(Sketch& s, Value* x) {
  Shape perm;
  while (std::ssize(perm) < s.rank(x)) perm.push_back(std::ssize(perm));
  std::swap(perm[perm.size() - 2], perm.back());
  return s.op("Transpose", {x}, {{"perm", perm}});
}

// A matrix that may come through a Transpose.
Value* matrix(Sketch& s, DataType type, int64_t rows, int64_t columns) {
  if (s.one_in(2)) return s.weights(type, {rows, columns});
  if (s.one_in(2)) return s.partner(type, {rows, columns});
  if (s.one_in(6)) return s.op("Transpose", {s.partner(type, {rows, columns})}, {{"perm", {0, 1}}});
  return transposed_matrices(s, s.partner(type, {columns, rows}));
}

void matmul(Sketch& s) {
  Value* x = s.operand(s.one_in(2) ? floats(2, 2) : floats(1, 4));
  if (s.rank(x) > 1 && s.one_in(3)) x = s.op("Transpose", {x}, {{"perm", s.draw_permutation(s.rank(x))}});
  x = s.op("MatMul", {x, matrix(s, s.type(x), s.size(x, -1), s.draw_size())});
  if (s.rank(x) > 1 && s.one_in(4)) x = s.op("Transpose", {x}, {{"perm", s.draw_permutation(s.rank(x))}});
  draw_tail(s, x, s.shape(x).size() - 1);
}

Value* draw_gemm(Sketch& s, Value* x, int64_t columns, int64_t one_odd_in) {
  const bool transposes_a = s.one_in(one_odd_in);
  const bool transposes_b = s.one_in(one_odd_in);
  const int64_t depth = s.size(x, transposes_a ? 0 : 1);
  const int64_t rows = s.size(x, transposes_a ? 1 : 0);
  std::vector<Value*> inputs = {
      x, transposes_b ? matrix(s, s.type(x), columns, depth) : matrix(s, s.type(x), depth, columns)};
  if (s.opset() < 11 || s.one_in(2))
    inputs.push_back(s.weights(s.type(x), s.one_in(4) ? Shape{rows, 1} : Shape{columns}));
  const auto factor = [&] { return s.one_in(one_odd_in) ? s.one_of({0.0, 0.3, -1.0}) : 1; };
  return s.op("Gemm", inputs,
              {{"transA", transposes_a}, {"transB", transposes_b}, {"alpha", factor()}, {"beta", factor()}});
}

void gemm(Sketch& s) {
  Value* x = s.operand(floats(2, 2));
  if (s.one_in(3)) x = s.op("Transpose", {x});
  draw_tail(s, draw_gemm(s, x, s.draw_size(), 3), 1);
}

void flattened_gemm(Sketch& s) {
  Value* x = s.operand(floats(3, 3));
  const Shape d = s.shape(x);
  const int64_t columns = s.draw_size();
  Value* product = draw_gemm(s, s.op("Reshape", {x, s.ints({-1, d[2]})}), columns, 10);
  s.op("Reshape", {product, s.ints({-1, s.one_in(5) ? d[0] : d[1], columns})});
}

void projections(Sketch& s) {
  Value* x = s.operand(floats(1, 3));
  for (int64_t left = s.between(2, 4); left > 0; --left) {
    const int64_t width = s.draw_size();
    Value* y = s.op("MatMul", {x, s.weights(s.type(x), {s.size(x, -1), width})});
    if (s.one_in(2)) s.commuted("Add", y, s.weights(s.type(x), {s.one_in(6) ? 1 : width}));
  }
}

void attention(Sketch& s) {
  Value* queries = s.operand({Wish::Types::float32, 2, 4});
  const bool has_heads = s.rank(queries) == 4 && s.one_in(2);
  const auto heads = [&](Value* x) { return has_heads ? s.op("Transpose", {x}, {{"perm", {0, 2, 1, 3}}}) : x; };
  Shape shape = s.shape(queries);
  if (s.one_in(2)) shape[has_heads ? 1 : shape.size() - 2] = s.draw_size();
  if (shape.size() > 2 && s.one_in(6)) shape[0] = 1;
  Value* scores = s.op("MatMul", {heads(queries), transposed_matrices(s, heads(s.partner(float32, shape)))});
  if (s.one_in(2)) scores = s.op("Div", {scores, s.filled(float32, 1.7)});
  const Shape mask = s.draw_broadcast(s.shape(scores));
  if (s.one_in(3)) scores = s.op("Add", {scores, s.partner(float32, mask)});
  if (s.one_in(3))
    scores = s.op("Where", {s.partner(boolean, mask), scores, s.filled(float32, s.one_of({-infinity, -1e9}))});
  scores = s.op("Softmax", {scores}, {{"axis", s.rank(scores) - (s.one_in(8) ? 2 : 1)}});
  if (s.one_in(2)) shape.back() = s.draw_size();
  Value* mixed = s.op("MatMul", {scores, heads(s.partner(float32, shape))});
  if (s.rank(mixed) == 4) heads(mixed);
}

void einsum(Sketch& s) {
  Value* x = s.operand(floats(2, 3));
  const std::string batch = s.rank(x) == 2 ? "" : s.one_of({"b", "..."});
  const bool turns_a = s.one_in(3);
  const bool turns_b = s.one_in(3);
  Shape shape = s.shape(x);
  shape[shape.size() - (turns_b ? 1 : 2)] = s.size(x, turns_a ? -2 : -1);
  shape[shape.size() - (turns_b ? 2 : 1)] = s.draw_size();
  const std::string equation = join_text(batch, turns_a ? "ji," : "ij,", batch, turns_b ? "kj->" : "jk->", batch,
                                         s.one_of({"ik", "ik", "ik", "ki", "i"}));
  s.op("Einsum", {x, s.partner(s.type(x), shape)}, {{"equation", equation}});
}

void sliced_table(Sketch& s) {
  Value* table = s.weights(float32, {5, 4});
  Value* rows = s.op("Slice", {table, s.ints({0}), s.one_in(2) ? s.input(int64, {1}) : s.ints({s.between(1, 4)}),
                               s.ints({s.one_of({0, 0, 1})})});
  s.op("MatMul", {rows, s.weights(float32, {s.size(rows, 1), s.draw_size()})});
}

void integer_product(Sketch& s) {
  Value* x = s.operand({Wish::Types::float32, 2, 3});
  const std::vector<Value*> quantized = s.node("DynamicQuantizeLinear", {x}, {}, 3).outputs();
  const DataType type = s.one_of({int8, uint8});
  Value* product = s.op("MatMulInteger", {quantized[0], s.weights(type, {s.size(x, -1), s.draw_size()}), quantized[2],
                                          s.weights(type, {})});
  Value* y = s.op("Mul", {s.cast(product, float32), s.op("Mul", {quantized[1], s.filled(float32, 0.01)})});
  draw_tail(s, y, s.shape(y).size() - 1);
}

// A product between DequantizeLinear and QuantizeLinear, as static quantization writes it.
void dequantized_product(Sketch& s) {
  const DataType type = s.one_of({int8, uint8});
  const auto dequantized = [&](Value* x, double scale, double zero) {
    return s.op("DequantizeLinear", {x, s.filled(float32, scale), s.filled(s.type(x), zero)});
  };
  const auto rounded = [&](Value* x) {
    return dequantized(s.op("QuantizeLinear", {x, s.filled(float32, 0.05), s.filled(type, 9)}), 0.05, 9);
  };
  const bool is_conv = s.one_in(2);
  Value* x = rounded(s.operand(is_conv ? Wish{Wish::Types::float32, 4, 4} : Wish{Wish::Types::float32, 2, 3}));
  const int64_t width = s.draw_size();
  Value* weights =
      dequantized(s.weights(int8, is_conv ? Shape{width, s.size(x, 1), 1, 1} : Shape{s.size(x, -1), width}), 0.01, 0);
  Value* y = s.one_in(4) ? x : s.op(is_conv ? "Conv" : "MatMul", {x, weights});
  y = rounded(s.one_in(2) ? s.op("Relu", {y}) : y);
  switch (s.below(5)) {
    case 0: rounded(s.op("Add", {y, rounded(s.partner(float32, s.shape(y)))})); break;
    case 1: rounded(s.one_in(2) ? draw_view(s, y) : draw_slice(s, y)); break;
    case 2: rounded(s.op("Concat", {y, rounded(s.partner(float32, s.shape(y)))}, {{"axis", s.rank(y) - 1}})); break;
    case 3: rounded(is_conv ? draw_pool(s, y, true) : s.op("Transpose", {y})); break;
    default: break;
  }
}

// Enough channels and pixels for Winograd's form.
void wide_convolution(Sketch& s) {
  if (!s.one_in(2)) return;
  const std::int64_t filters = s.one_of({16, 19});
  Value* image = s.input(float32, {1, 16, 8, s.one_of({8, 11})});
  s.op("Relu", {s.op("Conv", {image, s.weights(float32, {filters, 16, 3, 3}), s.weights(float32, {filters})})});
}

// Weights too large for the caches, stored narrow or transposed. A Gather may read the same table.
void large_weights(Sketch& s) {
  if (!s.one_in(4)) return;  // they take a while to draw
  const Shape shape = {2500, 40};
  Value* table = s.weights(s.one_of({float32, float16, int8}), shape);
  const auto widened = [&](Value* x) {
    return s.type(x) == int8 ? s.op("DequantizeLinear", {x, s.filled(float32, 0.01)}) : s.cast(x, float32);
  };
  Value* x = s.one_in(2) ? s.input(float32, {2, shape[1]}) : widened(s.op("Gather", {table, s.ints({7, 2499})}));
  Value* weights = s.op("Transpose", {widened(table)});
  x = s.op("Add", {x, s.input(float32, {2, shape[1]})});
  s.op("MatMul", {x, s.one_in(3) ? s.op("Neg", {weights}) : weights});
}

}  // namespace

std::vector<Motif> product_motifs() {
  return {{padded_pool, 6, 1, true},
          {convolution, 6, 1, true},
          {spatial_network, 4},
          {stacked_layers, 2},
          {normalization},
          {matmul, 4, 1, true},
          {gemm, 2, 1, true},
          {flattened_gemm},
          {projections},
          {attention, 2},
          {einsum, 1, 12},
          {sliced_table, 1, 10},
          {wide_convolution},
          {large_weights, 1, 11},
          {integer_product, 1, 11},
          {dequantized_product, 2, 10}};
}

}  // namespace isonnx::verification
