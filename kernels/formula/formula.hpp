#pragma once

#include <array>
#include <isonnx/shape.hpp>
#include <span>
#include <vector>

#include "kernels/device.hpp"
#include "kernels/formula/elementwise.hpp"
#include "kernels/formula/formula_chain.hpp"
#include "kernels/quantized/convert.hpp"

namespace isonnx::kernels {

/// A value inside a `Formula`.
struct Term {
  int index = -1;
  bool operator==(const Term&) const = default;
};

/// A float32 computation over operands that broadcast to the result: primitives on elements, and reductions along the
/// last axis. It runs tile by tile, so that its intermediate values stay in the first-level cache. An operator and a
/// fused chain of operators are both formulas, which is why fusing them changes no bit.
class Formula {
 public:
  struct Step {
    enum class Kind : std::uint8_t { operand, constant, primitive };

    Kind kind = Kind::primitive;
    Opcode opcode = Opcode::copy;
    std::array<Term, 3> arguments{};
    /// Which operand it is; for a primitive, which temporary receives it.
    int slot = 0;
    float value = 0;
  };

  Term operand(int slot);
  Term constant(float value);
  Term apply(Opcode opcode, Term a, Term b = {}, Term c = {});

  /// Makes `result` the formula's value, drops what that does not need, and assigns the temporaries.
  void finish(Term result);

  const std::vector<Step>& steps() const { return steps_; }
  const Step& step(Term term) const { return steps_[static_cast<std::size_t>(term.index)]; }
  int temporaries() const { return temporaries_; }
  const FormulaChain& chain() const { return chain_; }
  /// Whether it has a row reduction, and so must see whole rows.
  bool needs_whole_rows() const { return needs_whole_rows_; }
  /// Roughly the CPU cycles per 16 elements.
  int64_t cost() const { return cost_; }

 private:
  Term append(const Step& step);
  bool is_at_least_row_max(Term bound, Term rows) const;
  void drop_unused(Term result);
  void assign_temporaries();

  std::vector<Step> steps_;
  FormulaChain chain_;
  int temporaries_ = 0;
  bool needs_whole_rows_ = false;
  int64_t cost_ = 0;
};

/// Dense row-major elements whose shape broadcasts to the result's. Those of float16, bfloat16 or bool are widened as
/// they are read. An operand without a shape is not read.
struct FormulaOperand {
  const void* data = nullptr;
  const Shape* shape = nullptr;
  DataType type = DataType::float32;
};

/// A finished formula with its operands, whose result is seen as a matrix.
class FormulaLoop {
 public:
  /// The columns are the last axis. With `widen`, they also span the axes before it as far as every operand allows.
  FormulaLoop(const Device& device, const Formula& formula, std::span<const FormulaOperand> operands,
              const Shape& shape, bool widen);

  /// Takes other elements of the same type and shape for an operand.
  void bind(std::size_t slot, const void* data) { streams_[slot].data = data; }

  const Formula& formula() const { return formula_; }
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

  enum class Extent : std::uint8_t { per_column, per_element };
  /// Whether an operand is float32, of exactly that extent; and its elements.
  bool has_floats(int slot, Extent extent) const;
  const float* floats(int slot) const { return static_cast<const float*>(streams_[slot].data); }

  /// Computes all of the result, as float32, float16 or bfloat16. It may be an operand of the same type and shape.
  void evaluate(const Device& device, void* result, DataType type = DataType::float32) const;

  /// Computes the block of the result that starts at (`row`, `column`) into `target`. With `over_first_operand`, that
  /// holds the block of operand 0 beforehand. Any number of threads may call this at once.
  void run(int64_t row, int64_t column, const Tile& target, bool over_first_operand = false) const;

 private:
  struct Stream {
    const void* data = nullptr;
    /// Undefined for an operand that is not read.
    DataType type = DataType::undefined;
    /// One for each of `row_axes_`.
    Shape strides;
    bool repeats = false;
  };

  bool has_step_per_row() const;
  bool convert_directly(const Device& device, void* result, DataType type) const;
  TileOperand locate(const Stream& stream, int64_t row, int64_t column, const Tile& tile, float*& spare) const;
  void run_narrowing(int64_t row, int64_t column, int64_t rows, int64_t columns, void* result, DataType type) const;
  void run_tile(std::span<const TileOperand> operands, const Tile& target, TileOperand* values, float* temporaries,
                int64_t temporary_size) const;

  const ElementwiseKernels& kernels_;
  const ConvertKernels& conversions_;
  /// Null unless the formula runs as a chain.
  const ChainKernels* chain_kernels_ = nullptr;
  const Formula& formula_;
  /// The leading axes from the innermost out, merged wherever every operand allows. Never empty.
  Shape row_axes_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  std::vector<Stream> streams_;
  int64_t narrow_streams_ = 0;
};

/// Computes a finished formula into `result`, which may be an operand of the same shape.
void evaluate(const Device& device, const Formula& formula, std::span<const FormulaOperand> operands,
              const Shape& shape, float* result);

}  // namespace isonnx::kernels
