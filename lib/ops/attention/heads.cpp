#include "lib/ops/attention/heads.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/attention.hpp"
#include "lib/ops/dispatch.hpp"
#include "lib/ops/evaluate.hpp"

namespace isonnx::ops {
namespace {

Tensor scalar_like(const ComputeContext& context, float value, const Tensor& like) {
  return converted(context, Tensor::scalar(value), like.type());
}

Tensor scaled(const ComputeContext& context, const Tensor& x, float scale) {
  return scale == 1 ? x : Eager(context)("Mul", {x, scalar_like(context, scale, x)});
}

Tensor swap_middle_axes(const ComputeContext& context, const Tensor& x) {
  return Eager(context)("Transpose", {x}, {{"perm", {0, 2, 1, 3}}});
}

Tensor merge_heads(const ComputeContext& context, const Tensor& x) {
  return swap_middle_axes(context, x).reshaped({x.shape()[0], x.shape()[2], x.shape()[1] * x.shape()[3]});
}

// The heads of `a` that share a head of `b` are stacked, and so make one product with it.
Tensor multiply_heads(const ComputeContext& context, const Tensor& a, const Tensor& b) {
  const Shape& shape = a.shape();
  const int64_t groups = b.shape()[1];
  const Tensor stacked = a.reshaped({shape[0], groups, shape[1] / groups * shape[2], shape[3]});
  return Eager(context)("MatMul", {stacked, b}).reshaped({shape[0], shape[1], shape[2], b.shape()[3]});
}

// The steps between the two products, on the scores (operand 0) and the bias (operand 1).
kernels::Formula weights_formula(float softcap, bool has_bias) {
  using kernels::Opcode;
  kernels::Formula f;
  kernels::Term x = f.operand(0);
  if (softcap > 0) {
    const kernels::Term cap = f.constant(softcap);
    x = f.apply(Opcode::mul, f.apply(Opcode::tanh, f.apply(Opcode::div, x, cap)), cap);
  }
  if (has_bias) x = f.apply(Opcode::add, x, f.operand(1));
  // The two bounds change only a row of -inf, to zeros: any other has a power of 1.
  const kernels::Term top =
      f.apply(Opcode::max, f.apply(Opcode::row_max, x), f.constant(std::numeric_limits<float>::lowest()));
  const kernels::Term powers = f.apply(Opcode::exp, f.apply(Opcode::sub, x, top));
  f.finish(f.apply(Opcode::div, powers, f.apply(Opcode::max, f.apply(Opcode::row_sum, powers), f.constant(1))));
  return f;
}

// Zeroes the rows of `target` for the queries that see no key: those whose `scores`, which broadcast to [`queries`...,
// keys], are all -inf. `queries` is [batch, heads, length]. With `is_merged`, the heads of a query lie side by side.
void clear_blind_rows(const ComputeContext& context, const Tensor& scores, const Shape& queries, Tensor& target,
                      bool is_merged) {
  if (!scores || scores.count() == 0 || target.count() == 0) return;
  const Tensor wide = is_half(scores.type()) ? converted(context, scores, DataType::float32) : scores;
  Shape shape = Shape::filled(4 - scores.rank(), 1);
  shape.append(scores.shape());
  const int64_t heads = queries[1];
  const int64_t length = queries[2];
  const size_t row_size = target.byte_size() / queries.count();
  // The queries that one row of the scores stands for.
  const auto clear = [&](int64_t row) {
    const int64_t at[] = {row / shape[2] / shape[1], row / shape[2] % shape[1], row % shape[2]};
    const auto end = [&](size_t axis) { return shape[axis] == 1 ? queries[axis] : at[axis] + 1; };
    for (int64_t sample = at[0]; sample < end(0); ++sample)
      for (int64_t head = at[1]; head < end(1); ++head)
        for (int64_t query = at[2]; query < end(2); ++query) {
          const int64_t place = sample * heads * length + (is_merged ? query * heads + head : head * length + query);
          std::memset(target.mutable_bytes() + place * row_size, 0, row_size);
        }
  };
  dispatch(FloatTypes(), wide.type(), [&]<class T>() {
    context.parallel_for(shape.count(0, 3), 4 + shape[3] / 4, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const T* first = wide.data<T>() + row * shape[3];
        if (std::all_of(first, first + shape[3], [](T x) { return x == -std::numeric_limits<T>::infinity(); }))
          clear(row);
      }
    });
  });
}

bool can_attend_by_blocks(const DotProductAttention& attention, std::initializer_list<const Tensor*> operands) {
  const auto suits = [](const Tensor* x) { return x->type() == DataType::float32 && x->count() > 0; };
  return attention.kept_stage == DotProductAttention::Stage::none && std::ranges::all_of(operands, suits) &&
         (!attention.bias || suits(&attention.bias)) &&
         (attention.softmax_type == DataType::undefined || attention.softmax_type == DataType::float32);
}

// The same steps on a few rows at a time, so that the scores are never whole. Queries and keys come scaled.
Tensor attend_by_blocks(const ComputeContext& context, const DotProductAttention& attention, const Tensor& query,
                        const Tensor& key, const Tensor& value) {
  const Shape& shape = query.shape();
  const int64_t groups = key.shape()[1];
  const int64_t keys = key.shape()[2];
  const int64_t size = value.shape()[3];
  const auto dense = [](const Shape& sizes) { return kernels::StridedShape{sizes, sizes.strides()}; };
  kernels::StridedShape turned_keys = dense(key.shape());
  std::swap(turned_keys.sizes[2], turned_keys.sizes[3]);
  std::swap(turned_keys.strides[2], turned_keys.strides[3]);
  const kernels::BatchedProduct scores(dense({shape[0], groups, shape[1] / groups * shape[2], shape[3]}), turned_keys);

  const bool writes_merged = attention.merges_heads && groups == shape[1];
  Tensor output = context.allocate(DataType::float32, writes_merged ? Shape{shape[0], shape[2], shape[1] * size}
                                                                    : Shape{shape[0], shape[1], shape[2], size});
  const Shape merged_strides = {shape[2] * shape[1] * size, size, shape[1] * size, 1};
  const kernels::BatchedProduct mixing(dense(scores.shape), dense(value.shape()),
                                       writes_merged ? merged_strides : Shape());

  const kernels::Formula formula = weights_formula(attention.softcap, !!attention.bias);
  const kernels::FormulaOperand operands[] = {{}, {attention.bias.data<float>(), &attention.bias.shape()}};
  const kernels::FormulaLoop loop(context.device(), formula, operands, {shape[0], shape[1], shape[2], keys}, false);
  kernels::attend(context.device(), scores, {nullptr, &loop}, mixing, query.data<float>(), key.data<float>(),
                  value.data<float>(), output.mutable_data<float>());
  return attention.merges_heads && !writes_merged ? merge_heads(context, output) : output;
}

}  // namespace

Dim head_size(const Dim& width, int64_t heads) {
  require_valid(heads > 0, "the number of heads must be given and positive, got ", heads);
  require_multiple(width, heads, "the width of all heads");
  return floor_div(width, heads);
}

HeadDims HeadDims::of(const InferContext& context, size_t input, int64_t heads) {
  if (!context.has_shape(input)) return {};
  const Dims& shape = context.shape(input);
  if (shape.size() == 4) return {shape[0], shape[1], shape[2], shape[3]};
  require(shape.size() == 3, "input ", input, " must have rank 3 or 4, got shape ", shape);
  return {shape[0], heads, shape[1], head_size(shape[2], heads)};
}

void unify_heads(HeadDims& query, HeadDims& key, HeadDims& value) {
  query.batch = key.batch = value.batch = unify(unify(query.batch, key.batch, "the batch sizes of queries and keys"),
                                                value.batch, "the batch sizes of queries and values");
  query.size = key.size = unify(query.size, key.size, "the head sizes of queries and keys");
  key.heads = value.heads = unify(key.heads, value.heads, "the numbers of key heads and value heads");
  key.length = value.length = unify(key.length, value.length, "the numbers of keys and values");
  if (!query.heads.is_number() || !key.heads.is_number()) return;
  require(key.heads.number() > 0 && query.heads.number() % key.heads.number() == 0, "the ", query.heads,
          " query heads must be a multiple of the ", key.heads, " key heads");
}

void infer_cached(const InferContext& context, size_t input, HeadDims& key, HeadDims& value) {
  require_valid(context.has_input(input) == context.has_input(input + 1), "past_key and past_value go together");
  if (!context.has_input(input)) return;
  require_shape(context, input, {key.batch, key.heads, Dim(), key.size});
  const Dim past = HeadDims::of(context, input, 0).length;
  require_shape(context, input + 1, {value.batch, value.heads, past, value.size});
  key.length = value.length = past + key.length;
}

Tensor split_heads(const ComputeContext& context, const Tensor& x, int64_t heads) {
  if (x.rank() == 4) return x;
  return swap_middle_axes(context, x.reshaped({x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads}));
}

Tensor append_to_cache(const ComputeContext& context, size_t input, const Tensor& fresh) {
  return context.has_input(input) ? Eager(context)("Concat", {context.input(input), fresh}, {{"axis", -2}}) : fresh;
}

Tensor add_biases(const ComputeContext& context, const Tensor& a, const Tensor& b) {
  if (a && b) return Eager(context)("Add", {a, b});
  return a ? a : b;
}

Tensor mask_bias(const ComputeContext& context, int64_t batch, int64_t queries, int64_t keys, float fill,
                 FunctionRef<bool(int64_t, int64_t, int64_t)> attends) {
  Tensor bias = context.allocate(DataType::float32, {batch, 1, queries, keys});
  if (bias.count() == 0) return converted(context, bias, context.input(0).type());
  context.parallel_for(batch * queries, 4 * keys, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t sample = row / queries;
      float* target = bias.mutable_data<float>() + row * keys;
      for (int64_t key = 0; key < keys; ++key) target[key] = attends(sample, row - sample * queries, key) ? 0 : fill;
    }
  });
  return converted(context, bias, context.input(0).type());
}

Tensor causal_bias(const ComputeContext& context, int64_t queries, int64_t keys, int64_t past) {
  return mask_bias(context, 1, queries, keys, -std::numeric_limits<float>::infinity(),
                   [&](int64_t /*sample*/, int64_t query, int64_t key) { return key - past <= query; });
}

DotProductAttention::Result DotProductAttention::operator()(const ComputeContext& context, const Tensor& query,
                                                            const Tensor& key, const Tensor& value) const {
  const Shape queries = query.shape().slice(0, 3);
  if (can_attend_by_blocks(*this, {&query, &key, &value})) {
    Tensor output =
        attend_by_blocks(context, *this, scaled(context, query, query_scale), scaled(context, key, key_scale), value);
    clear_blind_rows(context, bias, queries, output, merges_heads);
    return {output, {}};
  }
  const Eager op(context);
  Result result;
  Tensor scores = multiply_heads(context, scaled(context, query, query_scale),
                                 op("Transpose", {scaled(context, key, key_scale)}, {{"perm", {0, 1, 3, 2}}}));
  if (kept_stage == Stage::product) result.scores = scores;
  if (softcap > 0) {
    const Tensor cap = scalar_like(context, softcap, scores);
    scores = op("Mul", {op("Tanh", {op("Div", {scores, cap})}), cap});
  }
  if (kept_stage == Stage::capped) result.scores = scores;
  // A bias of zeros only turns -0 into +0, which Softmax cannot tell apart.
  if (bias || kept_stage == Stage::biased) scores = op("Add", {scores, bias ? bias : scalar_like(context, 0, scores)});
  if (kept_stage == Stage::biased) result.scores = scores;
  if (softmax_type != DataType::undefined) scores = converted(context, scores, softmax_type);
  Tensor weights = converted(context, op("Softmax", {scores}), query.type());
  for (const Tensor& hiding : {scores, bias}) clear_blind_rows(context, hiding, queries, weights, false);
  if (kept_stage == Stage::normalized) result.scores = weights;
  result.output =
      converted(context, multiply_heads(context, converted(context, weights, value.type()), value), query.type());
  clear_blind_rows(context, bias, queries, result.output, false);
  if (merges_heads) result.output = merge_heads(context, result.output);
  return result;
}

float default_scale(int64_t size) { return 1 / std::sqrt(static_cast<float>(size)); }

}  // namespace isonnx::ops
