#include "kernels/product/causal_attention.hpp"

#include <cmath>

#include "kernels/memory/scratch.hpp"
#include "kernels/product/decoding.hpp"
#include "kernels/product/weight_format.hpp"
#include "kernels/widest.hpp"

namespace isonnx::kernels {
namespace {

// A row is one query for one head. Those of a block share a head of keys, and go by query and then by head.
struct QueryBlock {
  int64_t key_head;
  int64_t first;
  int64_t count;
};

class CausalRun : CausalAttention {
 public:
  CausalRun(const CausalAttention& attention, const Device& device)
      : CausalAttention(attention),
        device_(device),
        format_(device.kernels<Float32Format>().float32),
        multiply_(device.kernels<GemmKernels>().multiply),
        group_(heads / key_heads),
        stride_(divide_up(key_count, product_chunk) * product_chunk + 16) {}

  // The keys of a head are packed once for all the blocks that a thread takes. A late block has more to do than an
  // early one, so they take turns.
  void by_blocks_of_queries() const {
    const int64_t per_block = std::min(query_count, std::max<int64_t>(1, 48 / group_));
    const int64_t blocks = divide_up(query_count, per_block);
    const int64_t origin = first_key(0) / product_chunk * product_chunk;
    device_.parallel_for(key_heads * blocks, per_block * group_ * (key_count - origin) * (size + 16) / 16,
                         [&](int64_t begin, int64_t end) {
                           const Scratch<float> panels((stride_ - origin) * size);
                           for (int64_t task = begin, packed_head = -1; task < end; ++task) {
                             const int64_t turn = task % blocks;
                             const int64_t first = (turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2) * per_block;
                             const QueryBlock block = {task / blocks, first, std::min(per_block, query_count - first)};
                             if (std::exchange(packed_head, block.key_head) != block.key_head)
                               for (int64_t key = origin; key < key_count; key += format_.panel_columns)
                                 pack_keys(block.key_head, key, panels.data() + (key - origin) * size);
                             // A weight of zero does not hide a value that is not finite. Alone, a query meets no value
                             // but its own.
                             if (!attend(block, panels.data(), origin) && block.count > 1)
                               for (int64_t i = 0; i < block.count; ++i)
                                 attend({block.key_head, first + i, 1}, panels.data(), origin);
                           }
                         });
  }

  // One query has too few heads to share out, so the threads take chunks of the cache, which they read in order.
  void by_chunks_of_keys() const {
    const int64_t first = first_key(0);
    const int64_t first_chunk = first / product_chunk;
    const int64_t chunks = divide_up(end_key(0), product_chunk) - first_chunk;
    const Scratch<float> scores(heads * stride_);
    const Scratch<float> sums(chunks * heads * size);
    const Scratch<float> divisors(heads);
    const auto& decoding = device_.kernels<DecodingKernels>();
    const auto run_of = [&](const CacheView& cache, int64_t key_head, int64_t begin, int64_t end) {
      return CacheRun{cache.data + key_head * cache.head_stride + begin * cache.position_stride,
                      cache.position_stride,
                      std::min(end, end_key(0)) - begin,
                      size,
                      group_,
                      stride_};
    };
    constexpr int64_t piece = 32;
    device_.parallel_for(divide_up(end_key(0) - first, piece) * key_heads, piece * size,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t task = begin; task < end; ++task) {
                             const int64_t key = first + task / key_heads * piece;
                             const int64_t head = task % key_heads * group_;
                             decoding.score(run_of(keys, task % key_heads, key, key + piece), queries + head * size,
                                            scores.data() + head * stride_ + key);
                           }
                         });
    device_.parallel_for(heads, 2 * (key_count - first), [&](int64_t begin, int64_t end) {
      for (int64_t head = begin; head < end; ++head) divisors[head] = weigh(0, head, scores.data() + head * stride_);
    });
    device_.parallel_for(chunks * key_heads, product_chunk * size / 2, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t start = (first_chunk + task / key_heads) * product_chunk;
        const int64_t key = std::max(start, first);
        decoding.mix(run_of(values, task % key_heads, key, start + product_chunk),
                     scores.data() + task % key_heads * group_ * stride_ + key, sums.data() + task * group_ * size);
      }
    });
    float* const totals = sums.data();
    run_widest(device_.isa(), [=, count = heads * size] {
      for (int64_t chunk = 1; chunk < chunks; ++chunk)
        for (int64_t i = 0; i < count; ++i) totals[i] += totals[chunk * count + i];
    });
    for (int64_t head = 0; head < heads; ++head) divide(totals + head * size, divisors[head], result + head * size);
  }

 private:
  int64_t end_key(int64_t query) const { return std::min(key_count, first_position + query + 1); }
  int64_t first_key(int64_t query) const { return window > 0 ? std::max<int64_t>(0, end_key(query) - window) : 0; }
  int64_t whole_vectors(int64_t count) const {
    return divide_up(count, format_.vector_columns) * format_.vector_columns;
  }
  int64_t keys_from(int64_t key) const { return std::min(format_.panel_columns, key_count - key); }

  void pack_keys(int64_t key_head, int64_t key, float* panel) const {
    const StoredWeights source = {DataType::float32, keys.data + key_head * keys.head_stride, 1, keys.position_stride};
    format_.pack(source, {size, key_count}, {0, key, keys_from(key), format_.panel_columns}, panel);
  }

  void score(const float* const* rows, int64_t count, const float* panel, int64_t key, float* scores) const {
    for (int64_t k = 0; k < size; k += product_chunk)
      multiply_({.taps = rows,
                 .tap_stride = count,
                 .tap_length = size,
                 .first_offset = k,
                 .shift = 0,
                 .depth = std::min(product_chunk, size - k),
                 .b = panel + k * format_.panel_columns,
                 .b_stride = format_.panel_columns,
                 .upcoming = nullptr,
                 .upcoming_size = 0,
                 .c = scores + key,
                 .c_stride = stride_,
                 .rows = count,
                 .columns = whole_vectors(keys_from(key)),
                 .accumulates = k > 0,
                 .epilogue = nullptr});
  }

  float weigh(int64_t query, int64_t head, float* scores) const {
    const int64_t first = first_key(query);
    Weighing own = weighing;
    if (own.bias) own.bias += head * bias_head_stride + query * bias_query_stride + first;
    if (sinks) own.sink = sinks[head];
    return device_.kernels<WeighingKernels>().weigh(scores + first, end_key(query) - first, own);
  }

  // Sums the values from `begin` to `end`, which lie in one chunk, by the rows' weights.
  void mix(const float* const* rows, int64_t count, int64_t key_head, int64_t begin, int64_t end, bool accumulates,
           float* sums) const {
    const float* const first = values.data + key_head * values.head_stride + begin * values.position_stride;
    const bool is_ragged = size % format_.vector_columns != 0;
    const Scratch<float> panel(is_ragged ? product_chunk * format_.panel_columns : 0);
    for (int64_t column = 0; column < size; column += format_.panel_columns) {
      const int64_t columns = std::min(format_.panel_columns, size - column);
      if (is_ragged)
        format_.pack({DataType::float32, first, values.position_stride, 1}, {end - begin, size},
                     {0, column, columns, format_.panel_columns}, panel.data());
      multiply_({.taps = rows,
                 .tap_stride = count,
                 .tap_length = end,
                 .first_offset = begin,
                 .shift = 0,
                 .depth = end - begin,
                 .b = is_ragged ? panel.data() : first + column,
                 .b_stride = is_ragged ? format_.panel_columns : values.position_stride,
                 .upcoming = nullptr,
                 .upcoming_size = 0,
                 .c = sums + column,
                 .c_stride = size,
                 .rows = count,
                 .columns = columns,
                 .accumulates = accumulates,
                 .epilogue = nullptr});
    }
  }

  // Returns whether no result is NaN.
  bool divide(const float* sums, float divisor, float* target) const {
    int nans = 0;
    run_widest(device_.isa(), [=, &nans, count = size] {
      int found = 0;
      ISONNX_INDEPENDENT for (int64_t i = 0; i < count; ++i) {
        target[i] = sums[i] / divisor;
        found |= std::isnan(sums[i]);
      }
      nans = found;
    });
    return nans == 0;
  }

  bool attend(const QueryBlock& block, const float* panels, int64_t origin) const {
    const int64_t count = block.count * group_;
    const int64_t begin = first_key(block.first);
    const int64_t end = end_key(block.first + block.count - 1);
    const Scratch<float> scores(count * stride_);
    const Scratch<float> sums(count * size);
    const Scratch<float> divisors(count);
    const Scratch<const float*> rows(count);
    const auto place_of = [&](int64_t row) {
      return ((block.first + row / group_) * heads + block.key_head * group_ + row % group_) * size;
    };
    for (int64_t row = 0; row < count; ++row) rows[row] = queries + place_of(row);
    for (int64_t key = begin / format_.panel_columns * format_.panel_columns; key < end; key += format_.panel_columns)
      score(rows.data(), count, panels + (key - origin) * size, key, scores.data());
    for (int64_t row = 0; row < count; ++row) {
      const int64_t query = block.first + row / group_;
      float* const own = scores.data() + row * stride_;
      divisors[row] = weigh(query, block.key_head * group_ + row % group_, own);
      std::fill(own + begin, own + first_key(query), 0.0F);
      std::fill(own + end_key(query), own + end, 0.0F);
      rows[row] = own;
    }
    for (int64_t key = begin / product_chunk * product_chunk; key < end; key += product_chunk)
      mix(rows.data(), count, block.key_head, std::max(key, begin), std::min(key + product_chunk, end), key > begin,
          sums.data());
    bool is_clean = true;
    for (int64_t row = 0; row < count; ++row)
      is_clean &= divide(sums.data() + row * size, divisors[row], result + place_of(row));
    return is_clean;
  }

  const Device& device_;
  const WeightFormat& format_;
  void (*multiply_)(const PanelProduct&);
  int64_t group_;
  /// From one row of scores to the next.
  int64_t stride_;
};

}  // namespace

void CausalAttention::run(const Device& device) const {
  if (key_count == 0) std::fill_n(result, query_count * heads * size, 0.0F);
  if (key_count == 0 || query_count == 0 || size == 0) return;
  const CausalRun run(*this, device);
  query_count == 1 && size % device.kernels<Float32Format>().float32.vector_columns == 0 ? run.by_chunks_of_keys()
                                                                                         : run.by_blocks_of_queries();
}

}  // namespace isonnx::kernels
