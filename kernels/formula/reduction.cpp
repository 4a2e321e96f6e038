#include "kernels/formula/reduction.hpp"

#include <algorithm>

#include "kernels/device.hpp"
#include "kernels/formula/elementwise.hpp"
#include "kernels/formula/sum_order.hpp"
#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {
namespace {

// Threads share a long row in pieces of a power of two of blocks, which are whole branches of the sum's tree.
constexpr int64_t row_piece = 16 * sum_block;

int64_t cycles_to_read(int64_t floats) { return 10 + floats / 6; }

bool has_too_few_rows(const Device& device, const Lines& lines) {
  return device.threads() > 1 && lines.outer < 4 * device.threads() && lines.length > row_piece;
}

// Strips of columns are as wide as they may be, unless that leaves threads without work.
int64_t strip_width(const Device& device, int64_t columns, int64_t tasks_per_strip) {
  const int64_t strips = divide_up(device.threads(), tasks_per_strip);
  return std::min(widest_strip, divide_up(columns, 16 * strips) * 16);
}

// Combines the rows of `partial` pairwise, in the tree of the sum order, into `y`.
void join_pieces(const Device& device, Fold fold, float* partial, int64_t pieces, int64_t columns, float* y) {
  const Opcode opcode = fold == Fold::sum ? Opcode::add : fold == Fold::max ? Opcode::max : Opcode::min;
  for (int64_t step = 1; step < pieces; step *= 2) {
    const int64_t stride = 2 * step * columns;
    const TileOperand pairs[] = {{partial, stride, false}, {partial + step * columns, stride, false}};
    device.kernels<ElementwiseKernels>().apply(opcode, pairs,
                                               {partial, stride, divide_up(pieces - step, 2 * step), columns});
  }
  std::copy_n(partial, columns, y);
}

// Folds every `piece` elements of each line into `y`, which is [outer, pieces, inner].
void fold_pieces(const Device& device, Fold fold, const float* x, const Lines& lines, int64_t piece, float* y) {
  const auto& kernels = device.kernels<ReductionKernels>();
  const int64_t pieces = divide_up(lines.length, piece);
  const int64_t strip = strip_width(device, lines.inner, lines.outer * pieces);
  const int64_t strips = divide_up(lines.inner, strip);
  const int64_t cost = cycles_to_read(std::min(piece, lines.length) * (lines.inner == 1 ? 1 : strip));
  device.parallel_for(lines.outer * pieces * strips, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / strips;
      const int64_t column = task % strips * strip;
      const int64_t first = row % pieces * piece;
      const int64_t length = std::min(piece, lines.length - first);
      const float* source = x + (row / pieces * lines.length + first) * lines.inner + column;
      float* target = y + row * lines.inner + column;
      if (lines.inner == 1) {
        kernels.fold_rows(fold, source, 1, length, target);
      } else {
        kernels.fold_columns(fold, source, length, lines.inner, std::min(strip, lines.inner - column), target);
      }
    }
  });
}

void search_long_row(const Device& device, Contest contest, const float* x, int64_t length, int64_t& winner) {
  const int64_t pieces = divide_up(length, row_piece);
  const Scratch<int64_t> winners(pieces);
  device.parallel_for(pieces, cycles_to_read(row_piece), [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t first = piece * row_piece;
      device.kernels<ReductionKernels>().search_rows(contest, x + first, 1, std::min(row_piece, length - first),
                                                     &winners[piece]);
      winners[piece] += first;
    }
  });
  winner = winners[0];
  for (int64_t piece = 1; piece < pieces; ++piece)
    if (contest.overtakes(x[winners[piece]], x[winner])) winner = winners[piece];
}

}  // namespace

void fold_lines(const Device& device, Fold fold, const float* x, const Lines& lines, float* y) {
  if (lines.inner == 1 && !has_too_few_rows(device, lines)) {
    device.parallel_for(lines.outer, cycles_to_read(lines.length), [&](int64_t begin, int64_t end) {
      device.kernels<ReductionKernels>().fold_rows(fold, x + begin * lines.length, end - begin, lines.length,
                                                   y + begin);
    });
    return;
  }
  const int64_t piece = lines.inner == 1 ? row_piece : sum_block;
  const int64_t pieces = divide_up(lines.length, piece);
  if (pieces == 1) return fold_pieces(device, fold, x, lines, piece, y);
  const Scratch<float> partial(lines.count() * pieces);
  fold_pieces(device, fold, x, lines, piece, partial.data());
  for (int64_t row = 0; row < lines.outer; ++row)
    join_pieces(device, fold, &partial[row * pieces * lines.inner], pieces, lines.inner, y + row * lines.inner);
}

void sum_channels(const Device& device, const float* x, const Lines& images, float* y) {
  const int64_t plane = images.inner;
  const int64_t length = images.outer * plane;
  const int64_t blocks = divide_up(length, sum_block);
  const Scratch<float> partial(blocks * images.length);
  const auto fold_rows = device.kernels<ReductionKernels>().fold_rows;
  device.parallel_for(images.length * blocks, cycles_to_read(sum_block), [&](int64_t begin, int64_t end) {
    float joined[sum_block];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % blocks * sum_block;
      const int64_t count = std::min(sum_block, length - first);
      const auto address = [&](int64_t i) {
        return x + (i / plane * images.length + task / blocks) * plane + i % plane;
      };
      const bool is_in_one_plane = first % plane + count <= plane;
      for (int64_t done = 0, run = 0; !is_in_one_plane && done < count; done += run) {
        run = std::min(plane - (first + done) % plane, count - done);
        std::copy_n(address(first + done), run, joined + done);
      }
      fold_rows(Fold::sum, is_in_one_plane ? address(first) : joined, 1, count,
                &partial[task % blocks * images.length + task / blocks]);
    }
  });
  join_pieces(device, Fold::sum, partial.data(), blocks, images.length, y);
}

void search_lines(const Device& device, Contest contest, const float* x, const Lines& lines, int64_t* y) {
  const auto& kernels = device.kernels<ReductionKernels>();
  if (lines.inner > 1) {
    const int64_t strip = strip_width(device, lines.inner, lines.outer);
    const int64_t strips = divide_up(lines.inner, strip);
    device.parallel_for(lines.outer * strips, cycles_to_read(lines.length * strip), [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = task / strips;
        const int64_t column = task % strips * strip;
        kernels.search_columns(contest, x + row * lines.length * lines.inner + column, lines.length, lines.inner,
                               std::min(strip, lines.inner - column), y + row * lines.inner + column);
      }
    });
  } else if (has_too_few_rows(device, lines)) {
    for (int64_t row = 0; row < lines.outer; ++row)
      search_long_row(device, contest, x + row * lines.length, lines.length, y[row]);
  } else {
    device.parallel_for(lines.outer, 20 + cycles_to_read(lines.length), [&](int64_t begin, int64_t end) {
      kernels.search_rows(contest, x + begin * lines.length, end - begin, lines.length, y + begin);
    });
  }
}

}  // namespace isonnx::kernels
