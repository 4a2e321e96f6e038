#include "kernels/device.hpp"
#include "lib/ops/attention/heads.hpp"
#include "lib/ops/attention/rotation.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

class RotaryEmbedding : public Operator {
 public:
  explicit RotaryEmbedding(const Node& node)
      : heads_(node.get<int64_t>("num_heads", 0)),
        rotated_(node.get<int64_t>("rotary_embedding_dim", 0)),
        is_interleaved_(node.get<int64_t>("interleaved", 0) != 0) {
    require_valid(rotated_ >= 0, "attribute 'rotary_embedding_dim' must not be negative, got ", rotated_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_floating);
    require_type(context, positions_input, {DataType::int64});
    context.set_output(0, common_type(context, 0, 3), context.input(0).shape);
    const HeadDims x = HeadDims::of(context, 0, heads_);
    const Dim rotated = rotated_ > 0 ? rotated_ : x.size;
    require(!rotated.is_number() || rotated.number() % 2 == 0, "an even number of elements is rotated, got ", rotated);
    require(!x.size.is_number() || rotated_ <= x.size.number(), "cannot rotate ", rotated_, " elements of ", x.size);
    const Dim pairs = floor_div(rotated, 2);
    const bool has_positions = context.has_input(positions_input);
    require_shape(context, 1, has_positions ? Dims{Dim(), pairs} : Dims{Dim(), x.length, pairs});
    if (context.has_shape(1)) require_shape(context, 2, context.shape(1));
    require_shape(context, positions_input, {Dim(), x.length});
    require_broadcasts_to(context, has_positions ? positions_input : 1,
                          has_positions ? Dims{x.batch, x.length} : Dims{x.batch, x.length, pairs});
  }

  void compute(ComputeContext& context) const override {
    if (context.output().count() == 0) return;
    dispatch(FloatTypes(), context.input(0).type(), [&]<class T>() { rotate<T>(context); });
  }

 private:
  static constexpr size_t positions_input = 3;

  // The row of the caches for a token. One sample's positions or angles may serve the whole batch.
  static int64_t cache_row(const ComputeContext& context, int64_t token) {
    const Shape& cache = context.input(1).shape();
    const Tensor* positions = context.optional_input(positions_input);
    if (!positions) return token % (cache[0] * cache[1]);
    const int64_t position = positions->data<int64_t>()[token % positions->count()];
    require(position >= -cache[0] && position < cache[0], "position ", position, " is out of range for a cache of ",
            cache[0]);
    return position < 0 ? position + cache[0] : position;
  }

  template <class T>
  void rotate(ComputeContext& context) const {
    const Shape& shape = context.output_shape();
    const bool is_split = shape.size() == 4;
    const int64_t heads = is_split ? shape[1] : heads_;
    const int64_t length = shape[shape.size() - 2];
    const int64_t size = is_split ? shape[3] : shape[2] / heads;
    const int64_t pairs = context.input(1).shape().back();
    const Isa isa = device_of(context).isa();
    const T* const input = context.input(0).data<T>();
    T* const output = context.output().mutable_data<T>();
    context.parallel_for(shape.count() / size, 50 + size, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t token = is_split ? row / (heads * length) * length + row % length : row / heads;
        const int64_t angles = cache_row(context, token) * pairs;
        rotate_head(isa, input + row * size, size, context.input(1).data<T>() + angles,
                    context.input(2).data<T>() + angles, pairs, is_interleaved_, output + row * size);
      }
    });
  }

  int64_t heads_;
  int64_t rotated_;
  bool is_interleaved_;
};

}  // namespace

void define_rotary_embedding(OperatorRegistry& registry) {
  registry.add<RotaryEmbedding>({.name = "RotaryEmbedding", .since = 23, .inputs = {3, 4}, .widens_halves = true});
}

}  // namespace isonnx::ops
