#include "lib/ops/attention/heads.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "kernels/movement/strided_copy.hpp"
#include "kernels/product/attention.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/permutation.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/product/product.hpp"
#include "lib/ops/reduce/softmax.hpp"
#include "lib/ops/tensor/growing.hpp"
#include "lib/ops/tensor/views.hpp"

namespace isonnx::ops {
namespace {

Tensor scaled(const ComputeContext& context, const Tensor& x, float scale) {
  const TensorMath f(context, x.type());
  return scale == 1 ? x : f(Opcode::mul, x, f.constant(scale));
}

Tensor swap_middle_axes(const ComputeContext& context, const Tensor& x) { return transposed(context, x, {0, 2, 1, 3}); }

Tensor merge_heads(const ComputeContext& context, const Tensor& x) {
  return swap_middle_axes(context, x).reshaped({x.shape()[0], x.shape()[2], x.shape()[1] * x.shape()[3]});
}

// The heads of `a` that share a head of `b` are stacked, and so make one product with it.
Tensor multiply_heads(const ComputeContext& context, const Tensor& a, const Tensor& b) {
  const Shape& shape = a.shape();
  const int64_t groups = b.shape()[1];
  const Tensor stacked = a.reshaped({shape[0], groups, shape[1] / groups * shape[2], shape[3]});
  return multiplied(context, stacked, b).reshaped({shape[0], shape[1], shape[2], b.shape()[3]});
}

template <class Math, class Scores>
Scores capped(const Math& f, const Scores& x, const Scores& cap) {
  return f(Opcode::mul, f(Opcode::tanh, f(Opcode::div, x, cap)), cap);
}

// The steps between the two products, on the scores (operand 0), the bias (1) and the cap (2).
kernels::Formula weights_formula(bool has_cap, bool has_bias) {
  kernels::Formula formula;
  const FormulaMath f = {formula};
  Term x = formula.operand(0);
  if (has_cap) x = capped(f, x, formula.operand(2));
  if (has_bias) x = f(Opcode::add, x, formula.operand(1));
  formula.finish(softmax_of_rows(f, x, Normalizing::attention));
  return formula;
}

const kernels::Formula weights_formulas[2][2] = {{weights_formula(false, false), weights_formula(false, true)},
                                                 {weights_formula(true, false), weights_formula(true, true)}};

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

// The same steps on a few rows at a time, so that the scores are never whole. The queries come scaled.
Tensor attend_by_blocks(const ComputeContext& context, const DotProductAttention& attention, const Tensor& query,
                        const HeadsView& key, const HeadsView& value) {
  const Shape& shape = query.shape();
  const int64_t groups = key.shape()[1];
  const int64_t keys = key.shape()[2];
  const int64_t size = value.shape()[3];
  const auto dense = [](const Shape& sizes) { return kernels::StridedShape{sizes, sizes.strides()}; };
  kernels::StridedShape turned_keys = key.layout;
  std::swap(turned_keys.sizes[2], turned_keys.sizes[3]);
  std::swap(turned_keys.strides[2], turned_keys.strides[3]);
  const kernels::BatchedProduct scores(dense({shape[0], groups, shape[1] / groups * shape[2], shape[3]}), turned_keys);

  const bool writes_merged = attention.merges_heads && groups == shape[1];
  Tensor output = context.allocate(DataType::float32, writes_merged ? Shape{shape[0], shape[2], shape[1] * size}
                                                                    : Shape{shape[0], shape[1], shape[2], size});
  const Shape merged_strides = {shape[2] * shape[1] * size, size, shape[1] * size, 1};
  const kernels::BatchedProduct mixing(dense(scores.shape), value.layout, writes_merged ? merged_strides : Shape());

  const Shape scalar;
  const kernels::FormulaOperand operands[] = {
      {}, {attention.bias.bytes(), attention.bias ? &attention.bias.shape() : nullptr}, {&attention.softcap, &scalar}};
  const kernels::FormulaLoop loop(device_of(context), weights_formulas[attention.softcap > 0][!!attention.bias],
                                  operands, {shape[0], shape[1], shape[2], keys}, false);
  kernels::attend(device_of(context), scores, {nullptr, &loop}, mixing, query.data<float>(),
                  key.storage.data<float>() + key.offset, value.storage.data<float>() + value.offset,
                  output.mutable_data<float>(), {}, attention.key_scale);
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

HeadsView HeadsView::operator[](int64_t index) const {
  HeadsView part = *this;
  part.layout = {layout.sizes.slice(1, layout.sizes.size()), layout.strides.slice(1, layout.sizes.size())};
  part.offset += index * layout.strides[0];
  return part;
}

Tensor HeadsView::dense(const ComputeContext& context) const {
  if (storage.shape() == shape() && layout.strides == shape().strides()) return storage;
  return dense_copy(context, storage, offset, layout.strides, shape());
}

void HeadsView::write(const ComputeContext& context, const Shape& place, const HeadsView& source) {
  if (source.shape().count() == 0) return;
  const size_t size = element_size(storage.type());
  const int64_t first = std::inner_product(place.begin(), place.end(), layout.strides.begin(), offset);
  kernels::strided_copy(device_of(context), source.storage.bytes() + source.offset * size, source.layout.strides,
                        storage.mutable_bytes() + first * size, layout.strides, size, source.shape());
}

HeadsView axis_restored(const Tensor& stored, size_t axis) {
  HeadsView view = stored;
  const Shape perm = inverse(axis_first(axis, stored.rank()));
  view.layout = {permuted(view.layout.sizes, perm), permuted(view.layout.strides, perm)};
  return view;
}

HeadsView CachingOperator::append_to_cache(ComputeContext& context, size_t cache, const Tensor& fresh) const {
  const auto [input, output, axis] = caches_[cache];
  if (grows_in_place_)
    return axis_restored(append_rows(context, output, context.input(input), axis, {&fresh, 1}), axis);
  if (!context.has_input(input)) {
    if (context.has_output(output)) context.set_output(output, fresh);
    return fresh;
  }
  const Tensor& past = context.input(input);
  Shape shape = fresh.shape();
  shape[axis] += past.shape()[axis];
  HeadsView joined = context.has_output(output) ? context.allocate_output(output, fresh.type(), shape)
                                                : context.allocate(fresh.type(), shape);
  Shape place = Shape::filled(shape.size(), 0);
  joined.write(context, place, past);
  place[axis] = past.shape()[axis];
  joined.write(context, place, fresh);
  return joined;
}

HeadsView CachingOperator::past_cache(const ComputeContext& context, size_t cache) const {
  return axis_restored(context.input(caches_[cache].input), grows_in_place_ ? caches_[cache].axis : 0);
}

HeadsView CachingOperator::copy_cache(ComputeContext& context, size_t cache, Shape shape, DataType type) const {
  const auto [input, output, axis] = caches_[cache];
  const size_t first = grows_in_place_ ? axis : 0;
  shape = permuted(shape, axis_first(first, shape.size()));
  Tensor stored =
      context.has_output(output) ? context.allocate_output(output, type, shape) : context.allocate(type, shape);
  std::fill_n(stored.mutable_bytes(), stored.byte_size(), std::byte());
  if (grows_in_place_) context.set_output(output, growable(stored));
  HeadsView copy = axis_restored(stored, first);
  if (context.has_input(input)) copy.write(context, Shape::filled(shape.size(), 0), past_cache(context, cache));
  return copy;
}

Tensor add_biases(const ComputeContext& context, const Tensor& a, const Tensor& b) {
  if (a && b) return TensorMath(context, a.type())(Opcode::add, a, b);
  return a ? a : b;
}

Tensor causal_bias(const ComputeContext& context, int64_t queries, int64_t keys, int64_t past) {
  return mask_bias(context, 1, queries, keys, -std::numeric_limits<float>::infinity(),
                   [&](int64_t /*sample*/, int64_t query, int64_t key) { return key - past <= query; });
}

DotProductAttention::Result DotProductAttention::operator()(const ComputeContext& context, const Tensor& query,
                                                            const HeadsView& key, const HeadsView& value) const {
  const Shape queries = query.shape().slice(0, 3);
  if (can_attend_by_blocks(*this, {&query, &key.storage, &value.storage})) {
    Tensor output = attend_by_blocks(context, *this, scaled(context, query, query_scale), key, value);
    clear_blind_rows(context, bias, queries, output, merges_heads);
    return {output, {}};
  }
  const TensorMath f(context, query.type());
  Result result;
  Tensor scores = multiply_heads(context, scaled(context, query, query_scale),
                                 transposed(context, scaled(context, key.dense(context), key_scale), {0, 1, 3, 2}));
  if (kept_stage == Stage::product) result.scores = scores;
  if (softcap > 0) scores = capped(f, scores, f.constant(softcap));
  if (kept_stage == Stage::capped) result.scores = scores;
  // A bias of zeros only turns -0 into +0, which Softmax cannot tell apart.
  if (bias || kept_stage == Stage::biased) scores = f(Opcode::add, scores, bias ? bias : f.constant(0));
  if (kept_stage == Stage::biased) result.scores = scores;
  if (softmax_type != DataType::undefined) scores = converted(context, scores, softmax_type);
  const TensorMath wide(context, is_half(scores.type()) ? DataType::float32 : scores.type());
  Tensor weights = softmax_of_rows(wide, converted(context, scores, wide.type()), Normalizing::softmax);
  weights = converted(context, converted(context, weights, scores.type()), query.type());
  for (const Tensor& hiding : {scores, bias}) clear_blind_rows(context, hiding, queries, weights, false);
  if (kept_stage == Stage::normalized) result.scores = weights;
  result.output = converted(
      context, multiply_heads(context, converted(context, weights, value.storage.type()), value.dense(context)),
      query.type());
  clear_blind_rows(context, bias, queries, result.output, false);
  if (merges_heads) result.output = merge_heads(context, result.output);
  return result;
}

float default_scale(int64_t size) { return 1 / std::sqrt(static_cast<float>(size)); }

}  // namespace isonnx::ops
