#include "kernels/product/attention.hpp"

#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {
namespace {

// Short rows go in larger blocks, to repay the setting up of each. A few rows left over make no block of their own.
int64_t rows_per_block(const BatchedProduct& scores, int64_t stride, int64_t threads) {
  constexpr int64_t unit = 24;
  constexpr int64_t cached_floats = 4 << 10;
  const bool has_tasks_to_spare = threads == 1 || scores.batches() * scores.rows >= 16 * threads * unit;
  const int64_t rows = has_tasks_to_spare && 2 * unit * stride <= cached_floats ? 2 * unit : unit;
  return scores.rows < rows + unit / 2 ? scores.rows : rows;
}

}  // namespace

void attend(const Device& device, const BatchedProduct& scores, const Epilogue& formula, const BatchedProduct& mixing,
            const float* queries, const float* keys, const float* values, float* result, const Epilogue& finish,
            float key_scale) {
  const Device serial(device.isa());
  const int64_t stride = divide_up(scores.columns, 16) * 16;
  const int64_t block_rows = rows_per_block(scores, stride, device.threads());
  const int64_t blocks = divide_up(scores.rows, block_rows);
  const int64_t cost = (block_rows + 4) * scores.columns * (scores.depth + mixing.columns + 64) / 32;
  const bool has_thin_scores = scores.rows == 1 && scores.is_thin(key_scale);
  const bool has_thin_mixing = scores.rows == 1 && mixing.is_thin();
  device.share_out(scores.batches() * blocks, cost, [&](Tasks& tasks) {
    const Scratch<std::byte> key_storage(has_thin_scores ? 0 : scores.storage_bytes(device));
    const Scratch<std::byte> value_storage(has_thin_mixing ? 0 : mixing.storage_bytes(device));
    const Scratch<float> weights(block_rows * stride);
    while (tasks.remain()) {
      const int64_t batch = tasks.begin / blocks;
      const BatchedProduct::Offsets first = scores.offsets(batch);
      const BatchedProduct::Offsets second = mixing.offsets(batch);
      const PackedWeights k = has_thin_scores
                                  ? PackedWeights()
                                  : scores.right_operand(serial, keys, first.b, key_storage.data(), key_scale);
      const PackedWeights v =
          has_thin_mixing ? PackedWeights() : mixing.right_operand(serial, values, second.b, value_storage.data());
      for (; tasks.remain() && tasks.begin / blocks == batch; ++tasks.begin) {
        const int64_t row = tasks.begin % blocks * block_rows;
        const int64_t rows = std::min(block_rows, scores.rows - row);
        const Matrix q = {queries + first.a + row * scores.a.row_stride, scores.a.row_stride, scores.a.column_stride};
        const Epilogue weigh = formula.from_row(batch * scores.rows + row);
        has_thin_scores ? scores.run_thin(serial, q.data, keys + first.b, weights.data(), weigh, key_scale)
                        : gemm(serial, rows, q, k, weights.data(), stride, weigh);
        const Epilogue last = finish.from_row(batch * scores.rows + row);
        float* const target = result + second.c + row * mixing.c_row_stride;
        has_thin_mixing ? mixing.run_thin(serial, weights.data(), values + second.b, target, last)
                        : gemm(serial, rows, {weights.data(), stride}, v, target, mixing.c_row_stride, last);
      }
    }
  });
}

}  // namespace isonnx::kernels
