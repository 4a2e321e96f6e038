#include "kernels/formula/chain.hpp"

#include "kernels/simd/functions.hpp"
#include "kernels/simd/halves.hpp"
#include "kernels/simd/register_tile.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

constexpr int group_size = 8;

using Values = Floats[group_size];

// A few rows by a few vectors of a tile. At the tile's edge the last row repeats, and the spare lanes are masked.
template <int group_rows, bool at_edge>
struct Group {
  static constexpr int height = group_rows;
  static constexpr int group_vectors = group_size / group_rows;

  ISONNX_INLINE int64_t row_of(int i) const {
    return row + (at_edge ? lesser(i / group_vectors, rows - 1) : i / group_vectors);
  }
  ISONNX_INLINE int lanes_of(int i) const {
    return static_cast<int>(greater(0, lesser(width, columns - i % group_vectors * width)));
  }
  ISONNX_INLINE int64_t offset_of(int i, int64_t row_stride) const {
    return row_of(i) * row_stride + column + (at_edge && lanes_of(i) == 0 ? 0 : i % group_vectors * width);
  }
  ISONNX_INLINE Floats read(const TileOperand& operand, int i) const {
    if (operand.repeats) return operand.data[row_of(i) * operand.row_stride];
    const float* source = operand.data + offset_of(i, operand.row_stride);
    return at_edge ? load_first(source, lanes_of(i)) : load(source);
  }
  ISONNX_INLINE void write(const Tile& tile, int i, Floats value) const {
    float* target = tile.data + offset_of(i, tile.row_stride);
    if (at_edge) {
      store_first(target, value, lanes_of(i));
    } else {
      store(target, value);
    }
  }

  int64_t row;
  int64_t column;
  /// From here to the tile's edge.
  int64_t rows;
  int64_t columns;
};

template <class Function>
ISONNX_INLINE void each(Values& x, Function function) {
  ISONNX_UNROLLED for (int i = 0; i < group_size; ++i) x[i] = function(x[i], i);
}

template <class Function>
ISONNX_INLINE void combine_with_number(Values& x, Floats number, Function function) {
  each(x, [&](Floats a, int) ISONNX_LAMBDA { return function(a, number); });
}

template <class Place, class Function>
ISONNX_INLINE void combine_with_rows(Values& x, const TileOperand& operand, const Place& group, Function function) {
  const TileOperand rows = {operand.data, operand.row_stride, false};
  each(x, [&](Floats a, int i) ISONNX_LAMBDA { return function(a, group.read(rows, i)); });
}

template <class Place, class Function>
ISONNX_INLINE void combine(Values& x, const ChainLink& link, const Place& group, const Values* kept,
                           Function function) {
  const TileOperand operand = link.operands[0];
  if (!operand.data) {
    each(x, [&](Floats a, int i) ISONNX_LAMBDA { return function(a, kept[link.slot][i]); });
  } else if (!operand.repeats) {
    combine_with_rows(x, operand, group, function);
  } else if (Place::height == 1 || operand.row_stride == 0) {
    combine_with_number(x, group.read(operand, 0), function);
  } else {
    each(x, [&](Floats a, int i) ISONNX_LAMBDA { return function(a, group.read(operand, i)); });
  }
}

// The long functions stay out of line, so that their constants do not crowd the chain's registers.
[[gnu::noinline]] void apply_function(Opcode opcode, Values& x) {
  switch (opcode) {
    case Opcode::copy: return;
    case Opcode::exp: return each(x, [](Floats a, int) ISONNX_LAMBDA { return exp(a); });
    case Opcode::log: return each(x, [](Floats a, int) ISONNX_LAMBDA { return log(a); });
    case Opcode::tanh: return each(x, [](Floats a, int) ISONNX_LAMBDA { return tanh(a); });
    case Opcode::erf: return each(x, [](Floats a, int) ISONNX_LAMBDA { return erf(a); });
    case Opcode::sigmoid: return each(x, [](Floats a, int) ISONNX_LAMBDA { return sigmoid(a); });
    case Opcode::swish: return each(x, [](Floats a, int) ISONNX_LAMBDA { return a * sigmoid(a); });
    case Opcode::as_bfloat16: return each(x, [](Floats a, int) ISONNX_LAMBDA { return Bfloat16::rounded(a); });
    case Opcode::neg: return each(x, [](Floats a, int) ISONNX_LAMBDA { return -a; });
    case Opcode::abs: return each(x, [](Floats a, int) ISONNX_LAMBDA { return abs(a); });
    case Opcode::sqrt: return each(x, [](Floats a, int) ISONNX_LAMBDA { return sqrt(a); });
    case Opcode::floor: return each(x, [](Floats a, int) ISONNX_LAMBDA { return floor(a); });
    case Opcode::ceil: return each(x, [](Floats a, int) ISONNX_LAMBDA { return ceil(a); });
    case Opcode::round: return each(x, [](Floats a, int) ISONNX_LAMBDA { return round(a); });
    default: {
      float values[group_size * width];
      ISONNX_UNROLLED for (int i = 0; i < group_size; ++i) store(values + i * width, x[i]);
      const TileOperand operand = {values, 0, false};
      kernel_table<ElementwiseKernels, isa>().apply(opcode, &operand, {values, 0, 1, int64_t{group_size} * width});
      return each(x, [&](Floats, int i) ISONNX_LAMBDA { return load(values + i * width); });
    }
  }
}

template <class Place>
ISONNX_INLINE void apply_link(Values& x, const ChainLink& link, const Place& group, Values* kept) {
  using F = Floats;
  const auto with = [&](auto function) ISONNX_LAMBDA { combine(x, link, group, kept, function); };
  const auto with_number = [&](auto function)
                               ISONNX_LAMBDA { combine_with_number(x, *link.operands[0].data, function); };
  const auto with_rows = [&](auto function) ISONNX_LAMBDA { combine_with_rows(x, link.operands[0], group, function); };
  using Shortcut = ChainLink::Shortcut;
  switch (link.shortcut) {
    case Shortcut::keep: return each(x, [&](F a, int i) ISONNX_LAMBDA { return kept[link.slot][i] = a; });
    case Shortcut::bound: {
      const F low = *link.operands[0].data;
      const F high = *link.operands[1].data;
      return each(x, [&](F a, int) ISONNX_LAMBDA { return at_most(at_least(a, low), high); });
    }
    case Shortcut::load_rows: return with_rows([](F, F b) { return b; });
    case Shortcut::add_number: return with_number([](F a, F b) { return a + b; });
    case Shortcut::add_rows: return with_rows([](F a, F b) { return a + b; });
    case Shortcut::mul_number: return with_number([](F a, F b) { return a * b; });
    case Shortcut::mul_rows: return with_rows([](F a, F b) { return a * b; });
    case Shortcut::mul_kept: return each(x, [&](F a, int i) ISONNX_LAMBDA { return a * kept[link.slot][i]; });
    case Shortcut::div_number: return with_number([](F a, F b) { return a / b; });
    case Shortcut::none: break;
  }
  switch (link.action) {
    case ChainLink::Action::load: return with([](F, F b) { return b; });
    case ChainLink::Action::reverse:
      if (link.opcode == Opcode::sub) return with([](F a, F b) { return b - a; });
      if (link.opcode == Opcode::div) return with([](F a, F b) { return b / a; });
      break;  // the others commute
    default: break;
  }
  switch (link.opcode) {
    case Opcode::add: return with([](F a, F b) { return a + b; });
    case Opcode::sub: return with([](F a, F b) { return a - b; });
    case Opcode::mul: return with([](F a, F b) { return a * b; });
    case Opcode::div: return with([](F a, F b) { return a / b; });
    case Opcode::max: return with([](F a, F b) { return maximum(a, b); });
    case Opcode::min: return with([](F a, F b) { return minimum(a, b); });
    case Opcode::leaky: return with([](F a, F b) { return leaky(a, b); });
    case Opcode::relu: return each(x, [](F a, int) ISONNX_LAMBDA { return at_least(a, 0.0F); });
    case Opcode::as_float16: return each(x, [](F a, int) ISONNX_LAMBDA { return Float16::rounded(a); });
    case Opcode::fma:
      return each(x, [&](F a, int i) ISONNX_LAMBDA {
        return fma(a, group.read(link.operands[0], i), group.read(link.operands[1], i));
      });
    default: {
      Values spilled;
      each(x, [&](F a, int i) ISONNX_LAMBDA { return spilled[i] = a; });
      apply_function(link.opcode, spilled);
      return each(x, [&](F, int i) ISONNX_LAMBDA { return spilled[i]; });
    }
  }
}

template <class Place>
[[gnu::noinline, gnu::flatten]] void run_groups(const ChainLink* links, int64_t count, const Tile result,
                                                int64_t first_row, int64_t last_row, int64_t first_column,
                                                int64_t last_column) {
  Values kept[chain_temporaries];
  for (int64_t row = first_row; row < last_row; row += Place::height) {
    for (int64_t column = first_column; column < last_column; column += Place::group_vectors * width) {
      const Place group = {row, column, last_row - row, last_column - column};
      Values x;
      ISONNX_UNROLLED for (Floats& value : x) value = 0.0F;
      for (const ChainLink* link = links; link != links + count; ++link) apply_link(x, *link, group, kept);
      ISONNX_UNROLLED for (int i = 0; i < group_size; ++i) group.write(result, i, x[i]);
    }
  }
}

// As many columns as can be go in groups of one row, and the rest in groups of four.
void run(const ChainLink* links, int64_t count, const Tile& result) {
  const int64_t wide = result.columns / (group_size * width) * (group_size * width);
  if (wide > 0) run_groups<Group<1, false>>(links, count, result, 0, result.rows, 0, wide);
  if (wide == result.columns) return;
  const int64_t rows = result.rows / 4 * 4;
  const int64_t columns = result.columns / (2 * width) * (2 * width);
  run_groups<Group<4, false>>(links, count, result, 0, rows, wide, columns);
  if (columns < result.columns) run_groups<Group<4, true>>(links, count, result, 0, rows, columns, result.columns);
  if (rows < result.rows) run_groups<Group<4, true>>(links, count, result, rows, result.rows, wide, result.columns);
}

}  // namespace
}  // namespace simd

template <>
const ChainKernels& kernel_table<ChainKernels, simd::isa>() {
  static constexpr ChainKernels table = {simd::run};
  return table;
}

}  // namespace isonnx::kernels
