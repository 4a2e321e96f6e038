#include "kernels/product/unpacked_product.hpp"

#include "kernels/simd/code_order.hpp"
#include "kernels/simd/doubles.hpp"
#include "kernels/simd/register_epilogue.hpp"
#include "kernels/simd/shuffles.hpp"

namespace isonnx::kernels {
namespace simd {
namespace {

// Each of these has `width` lanes of one type.
struct FloatLanes {
  using Element = float;
  using Vector = Floats;
  ISONNX_INLINE static Floats read(const float* source) { return load(source); }
  ISONNX_INLINE static void write(float* target, Floats x) { store(target, x); }
  ISONNX_INLINE static Floats multiply_add(Floats a, Floats b, Floats c) { return fma(a, b, c); }
};

struct DoubleLanes {
  using Element = double;
  using Vector = wide::Doubles;
  ISONNX_INLINE static Vector read(const double* source) { return wide::load_up_to(source, width); }
  ISONNX_INLINE static void write(double* target, const Vector& x) { wide::store_up_to(target, x, width); }
  ISONNX_INLINE static Vector multiply_add(const Vector& a, const Vector& b, const Vector& c) { return fma(a, b, c); }
};

struct IntLanes {
  using Element = std::int32_t;
  using Vector = Ints;
  ISONNX_INLINE static Ints read(const Element* source) { return load(source); }
  ISONNX_INLINE static void write(Element* target, Ints x) { store(target, x); }
  ISONNX_INLINE static Ints multiply_add(Ints a, Ints b, Ints c) { return a * b + c; }
};

struct WordLanes {
  using Element = std::uint64_t;
  using Vector = wide::Words;
  ISONNX_INLINE static Vector read(const Element* source) {
    return to_bits(DoubleLanes::read(reinterpret_cast<const double*>(source)));
  }
  ISONNX_INLINE static void write(Element* target, const Vector& x) {
    DoubleLanes::write(reinterpret_cast<double*>(target), from_bits(x));
  }
  ISONNX_INLINE static Vector multiply_add(const Vector& a, const Vector& b, const Vector& c) { return a * b + c; }
};

template <class Lanes>
class Multiplication {
 public:
  explicit Multiplication(const UnpackedProduct& product)
      : p_(product),
        a_(static_cast<const T*>(product.a)),
        b_(static_cast<const T*>(product.b)),
        c_(static_cast<T*>(product.c)) {}

  void run() const {
    for (int64_t row = 0; row < p_.rows; ++row) __builtin_memset(c_ + row * p_.c_stride, 0, p_.columns * sizeof(T));
    const bool streams = p_.rows < 3 && p_.b_strides.column_stride == 1 && p_.columns >= width;
    for (int64_t k = 0; k < p_.depth; k += product_chunk) {
      const int64_t terms = lesser(product_chunk, p_.depth - k);
      if (!streams) {
        for (int64_t column = 0; column < p_.columns; column += width) add_strip(k, terms, column);
        continue;
      }
      for (int64_t row = 0; row < p_.rows; ++row)
        for (int64_t column = 0; column < p_.columns; column += longest_stream) add_stream(k, terms, row, column);
    }
  }

 private:
  using T = typename Lanes::Element;
  using Vector = typename Lanes::Vector;

  static constexpr int64_t longest_stream = 4096 / sizeof(T);
  static constexpr int tile_rows = 6;

  ISONNX_INLINE static void add_to(T* target, const Vector& sums, int64_t lanes) {
    if (lanes >= width) return Lanes::write(target, Lanes::read(target) + sums);
    T few[width] = {};
    __builtin_memcpy(few, target, lanes * sizeof(T));
    Lanes::write(few, Lanes::read(few) + sums);
    __builtin_memcpy(target, few, lanes * sizeof(T));
  }

  // For many rows: copies a vector's columns of B, and keeps the sums of a few rows in registers.
  void add_strip(int64_t first, int64_t terms, int64_t column) const {
    const int64_t lanes = lesser(width, p_.columns - column);
    const auto [row_stride, column_stride] = p_.b_strides;
    alignas(64) T strip[product_chunk * width];
    const T* b = b_ + first * row_stride + column * column_stride;
    for (int64_t k = 0; k < terms; ++k, b += row_stride) {
      const bool is_whole = column_stride == 1 && lanes == width;
      Lanes::write(strip + k * width, is_whole ? Lanes::read(b) : Vector(T{0}));
      for (int64_t j = 0; !is_whole && j < lanes; ++j) strip[k * width + j] = b[j * column_stride];
    }
    const int64_t step = p_.a_strides.column_stride;
    for (int64_t row = 0; row < p_.rows; row += tile_rows) {
      const T* starts[tile_rows];
      Vector sums[tile_rows];
      ISONNX_UNROLLED for (int r = 0; r < tile_rows; ++r) {
        starts[r] = a_ + lesser(row + r, p_.rows - 1) * p_.a_strides.row_stride + first * step;
        sums[r] = T{0};
      }
      for (int64_t k = 0; k < terms; ++k) {
        const Vector weights = Lanes::read(strip + k * width);
        ISONNX_UNROLLED for (int r = 0; r < tile_rows; ++r) sums[r] =
            Lanes::multiply_add(starts[r][k * step], weights, sums[r]);
      }
      ISONNX_UNROLLED for (int r = 0; r < tile_rows; ++r) {
        if (row + r < p_.rows) add_to(c_ + (row + r) * p_.c_stride + column, sums[r], lanes);
      }
    }
  }

  // For one row: reads B in the order of memory, and keeps the sums in the cache. A last vector that is not whole
  // starts early, and has sums of its own.
  void add_stream(int64_t first, int64_t terms, int64_t row, int64_t column) const {
    const int64_t count = lesser(longest_stream, p_.columns - column);
    alignas(64) T sums[longest_stream];
    for (int64_t j = 0; j < count; j += width) Lanes::write(sums + j, T{0});
    const T* const a = a_ + row * p_.a_strides.row_stride;
    int64_t k = first;
    for (; k + 4 <= first + terms; k += 4) add_terms<4>(a, k, column, count, sums);
    for (; k < first + terms; ++k) add_terms<1>(a, k, column, count, sums);
    T* const c = c_ + row * p_.c_stride + column;
    int64_t j = 0;
    for (; j + width <= count; j += width) add_to(c + j, Lanes::read(sums + j), width);
    if (j == count) return;
    __builtin_memmove(sums + j, sums + j + width - (count - j), (count - j) * sizeof(T));
    add_to(c + j, Lanes::read(sums + j), count - j);
  }

  template <int terms>
  ISONNX_INLINE void add_terms(const T* a, int64_t k, int64_t column, int64_t count, T* sums) const {
    const int64_t stride = p_.b_strides.row_stride;
    const T* const b = b_ + k * stride + column;
    Vector factors[terms];
    ISONNX_UNROLLED for (int i = 0; i < terms; ++i) factors[i] = a[(k + i) * p_.a_strides.column_stride];
    for (int64_t j = 0; j < count; j += width) {
      const T* const source = b + lesser(j, count - width);
      Vector sum = Lanes::read(sums + j);
      ISONNX_UNROLLED for (int i = 0; i < terms; ++i) sum =
          Lanes::multiply_add(factors[i], Lanes::read(source + i * stride), sum);
      Lanes::write(sums + j, sum);
    }
  }

  const UnpackedProduct p_;
  const T* a_;
  const T* b_;
  T* c_;
};

// The terms from `k` on of `width` contiguous columns, each of which is a lane of `sum`.
template <bool is_scaled>
ISONNX_INLINE Floats add_square(const float* a, int64_t a_step, const float* b, int64_t b_stride, int64_t last_column,
                                int64_t terms, bool has_terms_before, float scale, Floats sum) {
  Floats square[width];
  // The last terms are read with some before them, if there are any.
  const int64_t skipped = last_column >= width - 1 && has_terms_before ? greater(0, width - terms) : 0;
  if (last_column >= width - 1 && terms + skipped >= width) {
    load_transposed(b - skipped, b_stride, square);
  } else {
    ISONNX_UNROLLED for (int j = 0; j < width; ++j) square[j] =
        load_up_to(b + lesser(j, last_column) * b_stride, terms);
    transpose(square);
  }
  ISONNX_UNROLLED for (int i = 0; i < width; ++i) {
    if (i >= skipped && i - skipped < terms)
      sum = fma(a[(i - skipped) * a_step], is_scaled ? square[i] * scale : square[i], sum);
  }
  return sum;
}

// Adds `count` terms, whole vectors of them, to chains side by side, which hides the latency of `fma`. Each chain's
// terms lie `a_gap` and `b_gap` further on than those of the one before.
template <bool is_scaled, int chains>
ISONNX_INLINE void add_chains(const float* a, int64_t step, int64_t a_gap, const float* b, int64_t stride,
                              int64_t b_gap, int64_t count, float scale, std::uintptr_t& ahead,
                              Floats (&sums)[chains]) {
  for (const float* const end = b + count; b < end;) {
    if (width > 8 && ahead != 0) {
      ISONNX_UNROLLED for (int line = 0; line < width * width / 8; ++line, ahead += 64)
          __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    }
    ISONNX_UNROLLED for (int part = 0; part < width; part += narrow_transposition) {
      constexpr int together = chains == 2 ? 2 : 1;
      ISONNX_UNROLLED for (int first = 0; first < chains; first += together) {
        Floats terms[together][narrow_transposition];
        ISONNX_UNROLLED for (int c = 0; c < together; ++c)
            load_narrow_transposed((first + c == 0 ? b : settled(b + (first + c) * b_gap)) + part, stride, terms[c]);
        ISONNX_UNROLLED for (int i = 0; i < together * narrow_transposition; ++i) {
          const int c = first + i % together;
          const Floats term = terms[i % together][i / together];
          sums[c] =
              in_order(fma(a[(part + i / together + c * a_gap) * step], is_scaled ? term * scale : term, sums[c]));
        }
      }
    }
    a += width * step;
    b = settled(b + width);
  }
}

// Columns that lie about a multiple of this apart meet in one set of the cache.
constexpr int64_t clashing_stride = 1024;

// The CPU follows the streams of a wide vector only as far as the last cache, and only if they are long. Otherwise the
// next columns are fetched in the order of memory, which takes a fifth longer where it is not needed.
ISONNX_INLINE bool needs_fetching(const UnpackedProduct& p) {
  return p.depth < 2 * product_chunk || p.depth * p.columns > 2 << 20;
}

// One row times columns that are contiguous. A few vectors of columns go side by side; or two chunks, where so many
// columns would be too many streams from memory, or would clash.
template <bool is_scaled, int side = 2>
ISONNX_INLINE void multiply_columns(const UnpackedProduct p, int64_t step) {
  const auto* const a = static_cast<const float*>(p.a);
  const int64_t stride = p.b_strides.column_stride;
  std::uintptr_t ahead = 0;
  const int64_t paired_depth =
      width > 8 || (stride + 4) % clashing_stride <= 8 ? p.depth / (2 * product_chunk) * (2 * product_chunk) : 0;
  for (int64_t column = 0; column < p.columns; column += side * width) {
    const float* const b = static_cast<const float*>(p.b) + column * stride;
    const int64_t left = p.columns - column;
    Floats totals[side];
    ISONNX_UNROLLED for (Floats& total : totals) total = 0.0F;
    if (needs_fetching(p)) ahead = reinterpret_cast<std::uintptr_t>(b) + side * width * stride * sizeof(float);
    for (int v = 0; v < lesser(side, left / width); ++v) {
      for (int64_t first = 0; first < paired_depth; first += 2 * product_chunk) {
        Floats sums[2] = {0.0F, 0.0F};
        add_chains<is_scaled>(a + first * step, step, product_chunk, b + v * width * stride + first, stride,
                              product_chunk, product_chunk, p.scale, ahead, sums);
        totals[v] = totals[v] + sums[0] + sums[1];
      }
    }
    for (int64_t first = left >= side * width ? paired_depth : 0; first < p.depth; first += product_chunk) {
      const int64_t end = lesser(p.depth, first + product_chunk);
      const int64_t paired_end = left >= side * width ? end / width * width : first;
      Floats sums[side];
      ISONNX_UNROLLED for (Floats& sum : sums) sum = 0.0F;
      add_chains<is_scaled>(a + first * step, step, 0, b + first, stride, width * stride, paired_end - first, p.scale,
                            ahead, sums);
      for (int v = 0; v < side && v * width < left; ++v) {
        const int64_t lanes = left - v * width;
        if (lanes >= width && first < paired_depth) continue;
        for (int64_t k = paired_end; k < end; k += width)
          sums[v] = add_square<is_scaled>(a + k * step, step, b + v * width * stride + k, stride, lanes - 1, end - k,
                                          k > 0, p.scale, sums[v]);
        totals[v] = totals[v] + sums[v];
      }
    }
    for (int v = 0; v < side && v * width < left; ++v)
      store_up_to(static_cast<float*>(p.c) + column + v * width, totals[v], left - v * width);
  }
}

// The same for clashing columns. The lanes are the chunks of a line: one column of whole vectors of chunks, or `joined`
// shorter ones that follow each other. Two lines go side by side.
void multiply_by_chunks(const UnpackedProduct p, int64_t joined) {
  const int64_t stride = p.b_strides.column_stride * joined;
  const int64_t lines = p.columns / joined;
  const int64_t chunks = width / joined;
  const bool fetches = width <= 8 || needs_fetching(p);
  auto* const c = static_cast<float*>(p.c);
  __builtin_memset(c, 0, p.columns * sizeof(float));
  for (int64_t first = 0; first < p.depth; first += width * product_chunk) {
    Floats factors[product_chunk];
    for (int64_t k = 0; k < product_chunk; k += width) {
      Floats square[width];
      for (int i = 0; i < width; ++i)
        square[i] = load(static_cast<const float*>(p.a) + first + i % chunks * product_chunk + k);
      transpose(square);
      ISONNX_UNROLLED for (int i = 0; i < width; ++i) factors[k + i] = square[i];
    }
    for (int64_t line = 0; line < lines; line += 2) {
      const int64_t count = lesser(2, lines - line);
      const float* const b = static_cast<const float*>(p.b) + line * stride + first;
      Floats sums[2] = {0.0F, 0.0F};
      for (int64_t k = 0; k < product_chunk; k += narrow_transposition) {
        Floats terms[2][narrow_transposition];
        ISONNX_UNROLLED for (int i = 0; i < 2; ++i) {
          load_narrow_transposed(b + i * (count - 1) * stride + k, product_chunk, terms[i]);
          if (!fetches) continue;
          const auto ahead = reinterpret_cast<std::uintptr_t>(b) + ((2 + i) * stride + k * width) * sizeof(float);
          ISONNX_UNROLLED for (int j = 0; j < narrow_transposition * width; j += 16)
              __builtin_prefetch(reinterpret_cast<const void*>(ahead + j * sizeof(float)), 0, 2);
        }
        ISONNX_UNROLLED for (int i = 0; i < 2 * narrow_transposition; ++i) sums[i % 2] =
            in_order(fma(factors[k + i / 2], terms[i % 2][i / 2], sums[i % 2]));
      }
      float parts[2 * width];
      ISONNX_UNROLLED for (int i = 0; i < 2; ++i) store(parts + i * width, sums[i]);
      for (int64_t i = 0; i < count * joined; ++i) {
        float total = c[line * joined + i];
        for (int64_t chunk = 0; chunk < chunks; ++chunk) total += parts[i * chunks + chunk];
        c[line * joined + i] = total;
      }
    }
  }
}

// Takes whole tiles from `row` on, and hands the rows that are left to a lower tile.
template <int rows, int vectors>
ISONNX_INLINE void multiply_tiny_tiles(const UnpackedProduct& p, int64_t row, int64_t column) {
  const RowAccess<vectors> access = {static_cast<int>(lesser(width, p.columns - column - (vectors - 1) * width))};
  for (; row + rows <= p.rows; row += rows) {
    const float* a = static_cast<const float*>(p.a) + row * p.a_strides.row_stride;
    const float* b = static_cast<const float*>(p.b) + column;
    Floats sums[rows][vectors];
    ISONNX_UNROLLED for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = 0.0F;
    for (int64_t k = 0; k < p.depth; ++k, a += p.a_strides.column_stride, b += p.b_strides.row_stride) {
      ISONNX_UNROLLED for (int v = 0; v < vectors; ++v) {
        const Floats terms = access.read(b, v);
        ISONNX_UNROLLED for (int r = 0; r < rows; ++r) sums[r][v] =
            fma(a[r * p.a_strides.row_stride], terms, sums[r][v]);
      }
    }
    ISONNX_UNROLLED for (int i = 0; i < rows * vectors; ++i)
        access.write(static_cast<float*>(p.c) + (row + i / vectors) * p.c_stride + column, i % vectors,
                     Floats(0.0F) + sums[i / vectors][i % vectors]);
  }
  if constexpr (rows > 1) multiply_tiny_tiles<rows / 2, vectors>(p, row, column);
}

void multiply_tiny(const UnpackedProduct& product) {
  const UnpackedProduct p = product;
  int64_t column = 0;
  for (; column + width < p.columns; column += 2 * width) multiply_tiny_tiles<4, 2>(p, 0, column);
  if (column < p.columns) multiply_tiny_tiles<8, 1>(p, 0, column);
}

// Columns that nearly clash do not if only each sixteenth goes into a vector.
void multiply_spread_columns(const UnpackedProduct& product) {
  constexpr int64_t spread = 16;
  constexpr int64_t count = 2 * width;
  const int64_t stride = product.b_strides.column_stride;
  UnpackedProduct part = product;
  float results[count];
  part.b_strides.column_stride *= spread;
  part.c = results;
  for (int64_t start = 0; start < product.columns; start += spread * count) {
    for (int64_t first = start; first < lesser(start + spread, product.columns); ++first) {
      part.b = static_cast<const float*>(product.b) + first * stride;
      part.columns = lesser(count, (product.columns - first + spread - 1) / spread);
      multiply_columns<false>(part, 1);
      for (int64_t i = 0; i < part.columns; ++i) static_cast<float*>(product.c)[first + i * spread] = results[i];
    }
  }
}

void multiply(DataType type, const UnpackedProduct& product) {
  if (type == DataType::float64) return Multiplication<DoubleLanes>(product).run();
  if (type == DataType::int64 || type == DataType::uint64) return Multiplication<WordLanes>(product).run();
  if (type != DataType::float32) return Multiplication<IntLanes>(product).run();
  if (product.rows > 1 || product.b_strides.row_stride != 1) return Multiplication<FloatLanes>(product).run();
  const int64_t step = product.a_strides.column_stride;
  if (product.scale != 1 || step != 1) return multiply_columns<true>(product, step);
  const bool clashes = product.b_strides.column_stride % clashing_stride == 0;
  if (clashes && product.depth % (width * product_chunk) == 0) return multiply_by_chunks(product, 1);
  if (clashes && 2 * product.depth == width * product_chunk && product.b_strides.column_stride == product.depth &&
      product.columns % 2 == 0)
    return multiply_by_chunks(product, 2);
  // Narrow vectors are transposed so fast that two chains would keep them waiting.
  constexpr int side = isa == Isa::avx2 ? 3 : 2;
  const bool nearly_clashes = !clashes && (product.b_strides.column_stride + 2) % clashing_stride <= 4;
  const bool half_clashes = (product.b_strides.column_stride + 4) % (clashing_stride / 2) <= 8;
  const int64_t block = (nearly_clashes ? 16 : side) * width;
  UnpackedProduct part = product;
  part.columns = nearly_clashes || (side > 2 && !half_clashes) ? product.columns / block * block : 0;
  nearly_clashes ? multiply_spread_columns(part) : multiply_columns<false, side>(part, 1);
  part.b = static_cast<const float*>(product.b) + part.columns * product.b_strides.column_stride;
  part.c = static_cast<float*>(product.c) + part.columns;
  part.columns = product.columns - part.columns;
  multiply_columns<false>(part, 1);
}

}  // namespace
}  // namespace simd

template <>
const UnpackedKernels& kernel_table<UnpackedKernels, simd::isa>() {
  static constexpr UnpackedKernels table = {simd::multiply, simd::multiply_tiny};
  return table;
}

}  // namespace isonnx::kernels
