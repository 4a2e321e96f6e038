#pragma once

// What the attention operators share: heads, masks, and scaled dot-product attention itself.

#include <isonnx/operator.hpp>

#include "kernels/product/batched_product.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/shape_checks.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/math/conversion.hpp"

namespace isonnx::ops {

/// The sizes of queries, keys or values.
struct HeadDims {
  Dim batch{};
  Dim heads{};
  Dim length{};
  Dim size{};

  /// Of an input that is [batch, heads, length, size], or [batch, length, heads * size] with this many `heads`. Those
  /// that its shape does not tell are unknown.
  static HeadDims of(const InferContext& context, size_t input, int64_t heads);

  Dims split() const { return {batch, heads, length, size}; }
  Dims merged() const { return {batch, length, heads * size}; }
};

/// The share of `width` that each of `heads` heads has. Throws unless they divide it.
Dim head_size(const Dim& width, int64_t heads);

/// Checks that keys and values fit the queries and each other, and makes their common sizes as well known as can be.
void unify_heads(HeadDims& query, HeadDims& key, HeadDims& value);

/// Checks the caches of keys and values at `input` and the next, if given, and adds their length to `key` and `value`.
void infer_cached(const InferContext& context, size_t input, HeadDims& key, HeadDims& value);

/// From [batch, length, heads * size] to [batch, heads, length, size]. A tensor of rank 4 is that already.
Tensor split_heads(const ComputeContext& context, const Tensor& x, int64_t heads);

/// Keys or values as [batch, heads, length, size], or a cache of any rank, however it lies in memory.
struct HeadsView {
  HeadsView(const Tensor& dense) : storage(dense), layout{dense.shape(), dense.shape().strides()} {}

  const Shape& shape() const { return layout.sizes; }
  /// One of those that are stacked along the first axis.
  HeadsView operator[](int64_t index) const;
  Tensor dense(const ComputeContext& context) const;
  /// Copies `source`, of the same rank and type, to this place in it.
  void write(const ComputeContext& context, const Shape& place, const HeadsView& source);

  Tensor storage;
  kernels::StridedShape layout;
  int64_t offset = 0;
};

/// What is stored with `axis` in front, with the axes in their own order.
HeadsView axis_restored(const Tensor& stored, size_t axis);

/// An operator that joins new keys and values to those of earlier runs.
class CachingOperator : public OperatorWithTraits {
 public:
  std::vector<CachePorts> caches() const final { return are_fixed_ ? std::vector<CachePorts>() : caches_; }
  void grow_caches_in_place() final { grows_in_place_ = true; }

 protected:
  explicit CachingOperator(std::vector<CachePorts> caches) : caches_(std::move(caches)) {}

  /// That cache followed by `fresh`, or `fresh` alone if the node has none. It also becomes the cache's output.
  HeadsView append_to_cache(ComputeContext& context, size_t cache, const Tensor& fresh) const;
  /// For caches that keep their length, and are written inside.
  void mark_caches_as_fixed() { are_fixed_ = true; }
  bool grows_in_place() const { return grows_in_place_; }
  /// That cache as its input holds it, with the axes in the model's order.
  HeadsView past_cache(const ComputeContext& context, size_t cache) const;
  /// Sets that cache's output to a copy of its input in `shape`, filled up with zeros. The caller may then
  /// write to it.
  HeadsView copy_cache(ComputeContext& context, size_t cache, Shape shape, DataType type) const;

 private:
  std::vector<CachePorts> caches_;
  bool grows_in_place_ = false;
  bool are_fixed_ = false;
};

/// The sum of two biases, either of which may be no tensor.
Tensor add_biases(const ComputeContext& context, const Tensor& a, const Tensor& b);

/// A bias of [batch, 1, queries, keys] in the type of input 0: 0 where `attends(sample, query, key)`, else `fill`.
template <class Attends>
Tensor mask_bias(const ComputeContext& context, int64_t batch, int64_t queries, int64_t keys, float fill,
                 Attends attends) {
  Tensor bias = context.allocate(DataType::float32, {batch, 1, queries, keys});
  if (bias.count() == 0) return converted(context, bias, context.input(0).type());
  context.parallel_for(batch * queries, 2 * keys, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t sample = row / queries;
      float* target = bias.mutable_data<float>() + row * keys;
      kernels::run_widest(device_of(context).isa(), [=, query = row - sample * queries] {
        for (int64_t key = 0; key < keys; ++key) target[key] = attends(sample, query, key) ? 0 : fill;
      });
    }
  });
  return converted(context, bias, context.input(0).type());
}

/// The bias that hides from query i the keys after `past + i`.
Tensor causal_bias(const ComputeContext& context, int64_t queries, int64_t keys, int64_t past);

/// Softmax(cap((Q * query_scale) (K * key_scale)^T) + bias) V, with the bits of a standard operator for each step.
/// A query whose bias or scores are all -inf gives zeros.
struct DotProductAttention {
  /// The points at which the scores can be looked at.
  enum class Stage { product, capped, biased, normalized, none };

  float query_scale = 1;
  float key_scale = 1;
  /// If positive, cap(x) is tanh(x / softcap) * softcap.
  float softcap = 0;
  /// The type that Softmax works in, if not that of the scores.
  DataType softmax_type = DataType::undefined;
  /// Nothing, or what broadcasts to the scores: [batch, heads, queries, keys].
  Tensor bias{};
  Stage kept_stage = Stage::none;
  /// Whether the output is [batch, queries, heads * size].
  bool merges_heads = false;

  struct Result {
    Tensor output;
    /// The scores at `kept_stage`.
    Tensor scores;
  };

  /// All tensors are split into heads. Consecutive heads of `query` share one of `key` and `value`, if those have
  /// fewer.
  Result operator()(const ComputeContext& context, const Tensor& query, const HeadsView& key,
                    const HeadsView& value) const;
};

/// 1 / sqrt(size) in float32.
float default_scale(int64_t size);

}  // namespace isonnx::ops
