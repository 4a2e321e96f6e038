#include "kernels/formula/elementwise.hpp"

#include "kernels/simd/functions.hpp"
#include "kernels/simd/halves.hpp"
#include "kernels/simd/rounded_functions.hpp"
#include "kernels/simd/row_reductions.hpp"
#include "kernels/simd/vector.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// One row of an operand.
template <bool repeats>
struct RowReader {
  ISONNX_INLINE RowReader(const TileOperand& operand, int64_t row)
      : data(operand.data + row * operand.row_stride), value(repeats ? *data : 0.0F) {}

  ISONNX_INLINE Floats whole(int64_t column) const { return repeats ? value : load(data + column); }
  ISONNX_INLINE Floats first(int64_t column, int count) const {
    return repeats ? value : load_first(data + column, count);
  }

  const float* data;
  Floats value;
};

template <class Function, class... Readers>
ISONNX_INLINE void map_row(Function function, float* result, int64_t columns, Readers... readers) {
  int64_t column = 0;
  for (; column + 2 * width <= columns; column += 2 * width) {
    const Floats low = function(readers.whole(column)...);
    const Floats high = function(readers.whole(column + width)...);
    store(result + column, low);
    store(result + column + width, high);
  }
  for (; column < columns; column += width) {
    const auto count = static_cast<int>(lesser(width, columns - column));
    store_first(result + column, function(readers.first(column, count)...), count);
  }
}

// A function that is not inlined loads its constants for each vector, and overlaps with no other call.
template <int arity, bool... repeats, class Function>
[[gnu::noinline, gnu::flatten]] void map_tile(const TileOperand* operands, const Tile tile, Function function) {
  constexpr bool kinds[] = {repeats..., false, false};
  const TileOperand a = operands[0];
  const TileOperand b = operands[arity > 1 ? 1 : 0];
  const TileOperand c = operands[arity > 2 ? 2 : 0];
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* target = tile.data + row * tile.row_stride;
    const RowReader<kinds[0]> first(a, row);
    if constexpr (arity == 1) {
      map_row(function, target, tile.columns, first);
    } else if constexpr (arity == 2) {
      map_row(function, target, tile.columns, first, RowReader<kinds[1]>(b, row));
    } else {
      map_row(function, target, tile.columns, first, RowReader<kinds[1]>(b, row), RowReader<kinds[2]>(c, row));
    }
  }
}

// Picks the loop for the operands that repeat, one operand at a time.
template <int arity, bool... repeats, class Function>
void map(const TileOperand* operands, const Tile& result, Function function) {
  if constexpr (sizeof...(repeats) == arity) {
    map_tile<arity, repeats...>(operands, result, function);
  } else if (operands[sizeof...(repeats)].repeats) {
    map<arity, repeats..., true>(operands, result, function);
  } else {
    map<arity, repeats..., false>(operands, result, function);
  }
}

template <class Reduction>
[[gnu::flatten]] void reduce(const TileOperand operand, const Tile result, Reduction reduction) {
  for (int64_t row = 0; row < result.rows; ++row)
    result.data[row * result.row_stride] = reduction(operand.data + row * operand.row_stride, result.columns);
}

// For the long polynomials. Four vectors at a time give the CPU enough steps that do not wait on each other. A second
// operand has one value per row, or is taken one vector at a time.
template <int arity = 1, class Function>
[[gnu::noinline, gnu::flatten]] void map_function(const TileOperand* operands, const Tile tile, Function function) {
  constexpr int count = 4;
  TileOperand rest[2] = {operands[0], operands[arity - 1]};
  const bool is_usual = !rest[0].repeats && (arity == 1 || rest[1].repeats);
  const int64_t whole = is_usual ? tile.columns / (count * width) * (count * width) : 0;
  for (int64_t row = 0; row < tile.rows && whole > 0; ++row) {
    const RowReader<false> first(rest[0], row);
    const RowReader<true> second(rest[1], row);
    for (int64_t column = 0; column < whole; column += count * width) {
      Floats x[count];
      ISONNX_UNROLLED for (int i = 0; i < count; ++i) {
        if constexpr (arity == 1) {
          x[i] = function(first.whole(column + i * width));
        } else {
          x[i] = function(first.whole(column + i * width), second.value);
        }
      }
      ISONNX_UNROLLED for (int i = 0; i < count; ++i)
          store(tile.data + row * tile.row_stride + column + i * width, x[i]);
    }
  }
  rest[0].data += whole;
  if (whole < tile.columns)
    map<arity>(rest, {tile.data + whole, tile.row_stride, tile.rows, tile.columns - whole}, function);
}

using wide::Doubles;
using DoubleFunction = Doubles (*)(Doubles);

// For functions in double, one vector of which fills the registers.
[[gnu::noinline]] void map_singly(const TileOperand operand, const Tile tile, DoubleFunction function) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const float* const source = operand.data + row * operand.row_stride;
    float* const target = tile.data + row * tile.row_stride;
    for (int64_t i = 0; i < tile.columns; i += width) {
      const Floats x = operand.repeats ? *source : load_up_to(source + i, tile.columns - i);
      store_up_to(target + i, wide::narrow(function(wide::widen(x))), tile.columns - i);
    }
  }
}

// The same where an estimate mostly does. The long steps of two vectors overlap only if no branch stands between them.
template <wide::Guess (*guess)(Floats)>
[[gnu::noinline, gnu::flatten]] void map_guessing(const TileOperand operand, const Tile tile, DoubleFunction function) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const float* const source = operand.data + row * operand.row_stride;
    float* const target = tile.data + row * tile.row_stride;
    const auto finish = [&](int64_t i, const wide::Guess& guessed, int64_t count) {
      if (wide::all(guessed.is_sure)) return store_up_to(target + i, guessed.value, count);
      map_singly({operand.repeats ? source : source + i, 0, operand.repeats}, {target + i, 0, 1, count}, function);
    };
    int64_t i = 0;
    for (; !operand.repeats && i + 2 * width <= tile.columns; i += 2 * width) {
      const wide::Guess low = guess(load(source + i));
      const wide::Guess high = guess(load(source + i + width));
      finish(i, low, width);
      finish(i + width, high, width);
    }
    for (; i < tile.columns; i += width) {
      const int64_t count = lesser(width, tile.columns - i);
      finish(i, guess(operand.repeats ? *source : load_up_to(source + i, count)), count);
    }
  }
}

template <bool squares>
[[gnu::noinline]] void sum_rows(const TileOperand operand, const Tile result) {
  row_sums<squares>(operand.data, operand.row_stride, result.rows, result.columns, result.data, result.row_stride);
}

ISONNX_INLINE Floats truth(Mask condition) { return select(condition, 1.0F, 0.0F); }

// The functions of one operand that are too long to gain from being inlined into a loop.
DoubleFunction function_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::exp: return wide::exp;
    case Opcode::log: return wide::log;
    case Opcode::tanh: return wide::tanh;
    case Opcode::erf: return wide::erf;
    case Opcode::sigmoid: return wide::sigmoid;
    case Opcode::expm1: return wide::expm1;
    case Opcode::log1p: return wide::log1p;
    case Opcode::sin: return wide::sin;
    case Opcode::cos: return wide::cos;
    case Opcode::tan: return wide::tan;
    case Opcode::asin: return wide::asin;
    case Opcode::acos: return wide::acos;
    case Opcode::atan: return wide::atan;
    case Opcode::sinh: return wide::sinh;
    case Opcode::cosh: return wide::cosh;
    case Opcode::asinh: return wide::asinh;
    case Opcode::acosh: return wide::acosh;
    case Opcode::atanh: return wide::atanh;
    default: return nullptr;
  }
}

void apply(Opcode opcode, const TileOperand* in, const Tile& out) {
  using F = Floats;
  switch (opcode) {
    case Opcode::copy: return map<1>(in, out, [](F x) { return x; });
    case Opcode::neg: return map<1>(in, out, [](F x) { return -x; });
    case Opcode::abs: return map<1>(in, out, [](F x) { return abs(x); });
    case Opcode::sqrt: return map<1>(in, out, [](F x) { return sqrt(x); });
    case Opcode::floor: return map<1>(in, out, [](F x) { return floor(x); });
    case Opcode::ceil: return map<1>(in, out, [](F x) { return ceil(x); });
    case Opcode::round: return map<1>(in, out, [](F x) { return round(x); });
    case Opcode::relu: return map<1>(in, out, [](F x) { return at_least(x, 0.0F); });
    case Opcode::as_float16: return map<1>(in, out, [](F x) { return Float16::rounded(x); });
    case Opcode::as_bfloat16: return map<1>(in, out, [](F x) { return Bfloat16::rounded(x); });
    case Opcode::is_nan: return map<1>(in, out, [](F x) { return truth(is_nan(x)); });
    case Opcode::exp: return map_function(in, out, [](F x) { return exp(x); });
    case Opcode::log: return map_function(in, out, [](F x) { return log(x); });
    case Opcode::tanh: return map_function(in, out, [](F x) { return tanh(x); });
    case Opcode::erf: return map_function(in, out, [](F x) { return erf(x); });
    case Opcode::sigmoid: return map_function(in, out, [](F x) { return sigmoid(x); });
    case Opcode::swish: return map_function(in, out, [](F x) { return x * sigmoid(x); });
    case Opcode::sin: return map_guessing<wide::guess_sin>(*in, out, wide::sin);
    case Opcode::cos: return map_guessing<wide::guess_cos>(*in, out, wide::cos);
    case Opcode::asin: return map_guessing<wide::guess_asin>(*in, out, wide::asin);
    case Opcode::acos: return map_guessing<wide::guess_acos>(*in, out, wide::acos);
    case Opcode::atan: return map_guessing<wide::guess_atan>(*in, out, wide::atan);
    case Opcode::pow: return map<2>(in, out, [](F x, F y) { return wide::rounded_pow(x, y); });
    case Opcode::row_sum: return sum_rows<false>(*in, out);
    case Opcode::row_square_sum: return sum_rows<true>(*in, out);
    case Opcode::row_max: return reduce(*in, out, [](const float* x, int64_t n) { return row_max(x, n); });
    case Opcode::row_length: return reduce(*in, out, [](const float*, int64_t n) { return static_cast<float>(n); });
    case Opcode::add: return map<2>(in, out, [](F a, F b) { return a + b; });
    case Opcode::sub: return map<2>(in, out, [](F a, F b) { return a - b; });
    case Opcode::mul: return map<2>(in, out, [](F a, F b) { return a * b; });
    case Opcode::div: return map<2>(in, out, [](F a, F b) { return a / b; });
    case Opcode::max: return map<2>(in, out, [](F a, F b) { return maximum(a, b); });
    case Opcode::min: return map<2>(in, out, [](F a, F b) { return minimum(a, b); });
    case Opcode::leaky: return map<2>(in, out, [](F a, F b) { return leaky(a, b); });
    case Opcode::exp_below: return map_function<2>(in, out, [](F a, F b) { return exp_of_non_positive(a - b); });
    case Opcode::less: return map<2>(in, out, [](F a, F b) { return truth(a < b); });
    case Opcode::less_equal: return map<2>(in, out, [](F a, F b) { return truth(a <= b); });
    case Opcode::equal: return map<2>(in, out, [](F a, F b) { return truth(is_equal(a, b)); });
    case Opcode::fma: return map<3>(in, out, [](F a, F b, F c) { return fma(a, b, c); });
    case Opcode::select: return map<3>(in, out, [](F a, F b, F c) { return select(is_equal(a, 0.0F), c, b); });
    case Opcode::clamp: return map<3>(in, out, [](F x, F low, F high) { return minimum(maximum(x, low), high); });
    default: return map_singly(*in, out, function_of(opcode));
  }
}

template <int... index, class Function>
void map_doubles(const DoubleOperand* operands, double* result, int64_t count, Function function) {
  for (int64_t i = 0; i < count; i += width) {
    const auto read = [&](const DoubleOperand& operand) ISONNX_LAMBDA {
      return operand.repeats ? Doubles(*operand.data) : wide::load_up_to(operand.data + i, count - i);
    };
    wide::store_up_to(result + i, function(read(operands[index])...), count - i);
  }
}

void apply_to_doubles(Opcode opcode, const DoubleOperand* in, double* out, int64_t count) {
  using D = Doubles;
  const auto unary = [&](auto function) { map_doubles<0>(in, out, count, function); };
  const auto binary = [&](auto function) { map_doubles<0, 1>(in, out, count, function); };
  const auto ternary = [&](auto function) { map_doubles<0, 1, 2>(in, out, count, function); };
  switch (opcode) {
    case Opcode::copy: return unary([](D x) { return x; });
    case Opcode::neg: return unary([](D x) { return -x; });
    case Opcode::abs: return unary([](D x) { return abs(x); });
    case Opcode::sqrt: return unary([](D x) { return sqrt(x); });
    case Opcode::floor: return unary([](D x) { return floor(x); });
    case Opcode::ceil: return unary([](D x) { return ceil(x); });
    case Opcode::round: return unary([](D x) { return round(x); });
    case Opcode::relu: return unary([](D x) { return select(x <= 0.0, 0.0, x); });
    case Opcode::is_nan: return unary([](D x) { return select(is_nan(x), 1.0, 0.0); });
    case Opcode::add: return binary([](D a, D b) { return a + b; });
    case Opcode::sub: return binary([](D a, D b) { return a - b; });
    case Opcode::mul: return binary([](D a, D b) { return a * b; });
    case Opcode::div: return binary([](D a, D b) { return a / b; });
    case Opcode::max: return binary([](D a, D b) { return maximum(a, b); });
    case Opcode::min: return binary([](D a, D b) { return minimum(a, b); });
    case Opcode::leaky: return binary([](D a, D b) { return select(a < 0.0, b * a, a); });
    case Opcode::less: return binary([](D a, D b) { return select(a < b, 1.0, 0.0); });
    case Opcode::less_equal: return binary([](D a, D b) { return select(a <= b, 1.0, 0.0); });
    case Opcode::equal: return binary([](D a, D b) { return select(is_equal(a, b), 1.0, 0.0); });
    case Opcode::pow: return binary(wide::pow);
    case Opcode::fma: return ternary([](D a, D b, D c) { return fma(a, b, c); });
    case Opcode::select: return ternary([](D a, D b, D c) { return select(is_equal(a, 0.0), c, b); });
    case Opcode::clamp: return ternary([](D x, D low, D high) { return minimum(maximum(x, low), high); });
    default: return unary(function_of(opcode));
  }
}

}  // namespace
}  // namespace simd

template <>
const ElementwiseKernels& kernel_table<ElementwiseKernels, simd::isa>() {
  static constexpr ElementwiseKernels table = {simd::apply, simd::apply_to_doubles};
  return table;
}

}  // namespace isonnx::kernels
