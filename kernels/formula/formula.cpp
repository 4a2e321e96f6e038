#include "kernels/formula/formula.hpp"

#include <algorithm>

#include "kernels/memory/scratch.hpp"

namespace isonnx::kernels {
namespace {

using Kind = Formula::Step::Kind;

// A few temporaries of this many floats fit the first-level cache beside the operands.
constexpr int64_t tile_size = 1024;

int64_t cost_of(Opcode opcode) {
  if (opcode >= Opcode::sin && opcode <= Opcode::atan && opcode != Opcode::tan) return 40;
  if (works_in_double(opcode)) return opcode == Opcode::pow ? 80 : 200;
  if (opcode >= Opcode::exp && opcode <= Opcode::swish) return 12;
  if (opcode == Opcode::exp_below) return 12;
  return opcode == Opcode::div || opcode == Opcode::sqrt ? 6 : 2;
}

// The operand's size along an axis of the result.
int64_t size_along(const Shape& operand, const Shape& result, std::size_t axis) {
  return axis + operand.size() < result.size() ? 1 : operand[axis + operand.size() - result.size()];
}

// A tile whose rows follow each other without a gap in every operand is one long row.
void apply_flat_if_dense(const ElementwiseKernels& kernels, Opcode opcode, const TileOperand* operands, Tile tile) {
  const bool is_dense = std::all_of(operands, operands + operand_count(opcode), [&](const TileOperand& operand) {
    return operand.row_stride == (operand.repeats ? 0 : tile.columns);
  });
  if (is_dense && tile.row_stride == tile.columns) tile = {tile.data, 0, 1, tile.rows * tile.columns};
  kernels.apply(opcode, operands, tile);
}

}  // namespace

Term Formula::append(const Step& step) {
  steps_.push_back(step);
  return {static_cast<int>(steps_.size()) - 1};
}

Term Formula::operand(int slot) { return append({.kind = Kind::operand, .slot = slot}); }

Term Formula::constant(float value) { return append({.kind = Kind::constant, .value = value}); }

Term Formula::apply(Opcode opcode, Term a, Term b, Term c) {
  // Some primitives stand for a pair of steps, and have their bits.
  const auto [left, right, unused] = step(a).arguments;
  const bool is_square = step(a).opcode == Opcode::mul && left == right;
  if (opcode == Opcode::row_sum && is_square) return apply(Opcode::row_square_sum, left);
  if (opcode == Opcode::row_length && is_square) return apply(opcode, left);  // so that the squares are never stored
  if (opcode == Opcode::exp && step(a).opcode == Opcode::sub && is_at_least_row_max(right, left))
    return apply(Opcode::exp_below, left, right);
  const auto is_sigmoid_of = [&](Term gate, Term x) {
    return step(gate).opcode == Opcode::sigmoid && step(gate).arguments[0] == x;
  };
  if (opcode == Opcode::mul && is_sigmoid_of(b, a)) return apply(Opcode::swish, a);
  if (opcode == Opcode::mul && is_sigmoid_of(a, b)) return apply(Opcode::swish, b);
  return append({.opcode = opcode, .arguments = {a, b, c}});
}

bool Formula::is_at_least_row_max(Term bound, Term rows) const {
  const Step& last = step(bound);
  if (last.opcode == Opcode::max) return is_at_least_row_max(last.arguments[0], rows);
  return last.opcode == Opcode::row_max && last.arguments[0] == rows;
}

void Formula::finish(Term result) {
  if (step(result).kind != Kind::primitive || reduces_rows(step(result).opcode)) result = apply(Opcode::copy, result);
  drop_unused(result);
  assign_temporaries();
  chain_ = FormulaChain(*this);
  for (const Step& each : steps_) {
    if (each.kind == Kind::constant) continue;
    cost_ += cost_of(each.opcode);
    needs_whole_rows_ |= reduces_rows(each.opcode);
  }
}

void Formula::drop_unused(Term result) {
  steps_.resize(static_cast<std::size_t>(result.index) + 1);
  std::vector<bool> is_needed(steps_.size());
  is_needed.back() = true;
  for (std::size_t i = steps_.size(); i-- > 0;)
    for (const Term argument : steps_[i].arguments)
      if (is_needed[i] && argument.index >= 0) is_needed[argument.index] = true;
  std::vector<Term> renumbered(steps_.size());
  std::vector<Step> old = std::exchange(steps_, {});
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (!is_needed[i]) continue;
    for (Term& argument : old[i].arguments)
      if (argument.index >= 0) argument = renumbered[argument.index];
    renumbered[i] = append(old[i]);
  }
}

// A step never writes over one of its own arguments, since that may hold one value per row.
void Formula::assign_temporaries() {
  std::vector<std::size_t> last_reader(steps_.size());
  for (std::size_t i = 0; i < steps_.size(); ++i)
    for (const Term argument : steps_[i].arguments)
      if (argument.index >= 0) last_reader[argument.index] = i;
  std::vector<std::size_t> busy_until;
  for (std::size_t i = 0; i + 1 < steps_.size(); ++i) {
    if (steps_[i].kind != Kind::primitive) continue;
    auto free = std::find_if(busy_until.begin(), busy_until.end(), [&](std::size_t until) { return until < i; });
    if (free == busy_until.end()) free = busy_until.insert(free, 0);
    *free = last_reader[i];
    steps_[i].slot = static_cast<int>(free - busy_until.begin());
  }
  temporaries_ = static_cast<int>(busy_until.size());
}

FormulaLoop::FormulaLoop(const Device& device, const Formula& formula, std::span<const FormulaOperand> operands,
                         const Shape& shape, bool widen)
    : kernels_(device.kernels<ElementwiseKernels>()),
      conversions_(device.kernels<ConvertKernels>()),
      formula_(formula),
      streams_(operands.size()) {
  const auto broadcasts = [&](std::size_t operand, std::size_t axis) {
    return !operands[operand].shape || size_along(*operands[operand].shape, shape, axis) != shape[axis];
  };
  const auto are_alike = [&](std::size_t axis, std::size_t other) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      if (broadcasts(i, axis) != broadcasts(i, other)) return false;
    return true;
  };

  // Axes are taken from the last to the first. `pattern` is one that the group being merged broadcasts like.
  std::size_t axis = shape.size();
  std::size_t pattern = axis - 1;
  for (; axis > 0 && (widen || axis == shape.size()); --axis) {
    if (columns_ == 1) pattern = axis - 1;
    if (shape[axis - 1] != 1 && !are_alike(axis - 1, pattern)) break;
    columns_ *= shape[axis - 1];
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    streams_[i].data = operands[i].data;
    if (operands[i].shape) streams_[i].type = operands[i].type;
    if (operands[i].shape && operands[i].type != DataType::float32) ++narrow_streams_;
    streams_[i].repeats = columns_ == 1 || broadcasts(i, pattern);
  }
  for (; axis > 0; --axis) {
    if (shape[axis - 1] == 1) continue;
    rows_ *= shape[axis - 1];
    if (!row_axes_.empty() && are_alike(axis - 1, pattern)) {
      row_axes_.back() *= shape[axis - 1];
      continue;
    }
    pattern = axis - 1;
    row_axes_.push_back(shape[pattern]);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      int64_t stride = broadcasts(i, pattern) ? 0 : 1;
      for (std::size_t inner = axis; stride != 0 && inner < shape.size(); ++inner)
        stride *= size_along(*operands[i].shape, shape, inner);
      streams_[i].strides.push_back(stride);
    }
  }
  if (!formula.chain().empty() && !has_step_per_row()) chain_kernels_ = &device.kernels<ChainKernels>();
  if (!row_axes_.empty()) return;
  row_axes_.push_back(1);
  for (Stream& stream : streams_) stream.strides.push_back(0);
}

// A chain would repeat such a step for every column. It is enough to find the first, which reads no other step.
bool FormulaLoop::has_step_per_row() const {
  const auto repeats = [&](Term term) {
    if (term.index < 0) return true;
    const Formula::Step& step = formula_.step(term);
    return step.kind == Kind::constant ||
           (step.kind == Kind::operand && streams_[step.slot].type != DataType::undefined &&
            streams_[step.slot].repeats);
  };
  return std::ranges::any_of(std::span(formula_.steps()).subspan(formula_.chain().first_step()),
                             [&](const Formula::Step& step) {
                               return step.kind == Kind::primitive && std::ranges::all_of(step.arguments, repeats);
                             });
}

bool FormulaLoop::has_floats(int slot, Extent extent) const {
  const Stream& stream = streams_[slot];
  const auto fits = [&](int64_t stride) { return (stride == 0) == (extent == Extent::per_column); };
  return stream.type == DataType::float32 && (!stream.repeats || columns_ == 1) &&
         std::ranges::all_of(stream.strides, fits);
}

// A narrow operand's part of the tile is widened into `spare`, which is moved on.
TileOperand FormulaLoop::locate(const Stream& stream, int64_t row, int64_t column, const Tile& tile,
                                float*& spare) const {
  if (stream.type == DataType::undefined) return {nullptr, 0, true};
  int64_t offset = stream.repeats ? 0 : column;
  const std::size_t outermost = row_axes_.size() - 1;
  for (std::size_t axis = 0; axis < outermost; ++axis) {
    offset += row % row_axes_[axis] * stream.strides[axis];
    row /= row_axes_[axis];
  }
  offset += row * stream.strides[outermost];
  const int64_t stride = stream.strides[0];
  if (stream.type == DataType::float32)
    return {static_cast<const float*>(stream.data) + offset, stride, stream.repeats};

  const auto size = static_cast<int64_t>(element_size(stream.type));
  const std::byte* source = static_cast<const std::byte*>(stream.data) + offset * size;
  const int64_t rows = stride == 0 ? 1 : tile.rows;
  const int64_t columns = stream.repeats ? 1 : tile.columns;
  const int64_t rows_at_once = stride == columns ? rows : 1;
  for (int64_t i = 0; i < rows; i += rows_at_once)
    conversions_.widen(stream.type, source + i * stride * size, spare + i * columns, rows_at_once * columns);
  return {std::exchange(spare, spare + divide_up(rows * columns, 16) * 16), stride == 0 ? 0 : columns, stream.repeats};
}

void FormulaLoop::run(int64_t row, int64_t column, const Tile& target, bool over_first_operand) const {
  if (target.rows == 0 || target.columns == 0) return;
  const int64_t own_temporaries = chain_kernels_ && !formula_.needs_whole_rows() ? 0 : formula_.temporaries();
  // Short rows would leave lanes empty. With the operands that have one row spelled out, a tile is one long row.
  const bool has_short_rows =
      target.columns < 8 && target.rows >= 256 && target.row_stride == target.columns && !formula_.needs_whole_rows();
  const auto is_spelled_out = [&](const Stream& stream) {
    return has_short_rows && row_axes_.size() == 1 && stream.type == DataType::float32 && !stream.repeats &&
           stream.strides[0] == 0;
  };
  const int64_t spelled_out = std::ranges::count_if(streams_, is_spelled_out);
  const bool is_tiled = own_temporaries + narrow_streams_ + spelled_out > 0;
  const bool splits_rows = is_tiled && !formula_.needs_whole_rows();
  const int64_t tile_columns = splits_rows ? std::min(target.columns, tile_size) : target.columns;
  // Row reductions wait on long chains of additions, which overlap only across rows. The steps on their results cost
  // as much for one row as for a vector of them.
  const int64_t budget =
      formula_.needs_whole_rows() ? std::clamp(8 * tile_columns, 2 * tile_size, 8 * tile_size) : tile_size;
  const int64_t tile_rows = is_tiled ? std::clamp<int64_t>(budget / tile_columns, 1, target.rows) : target.rows;
  const int64_t temporary_size = divide_up(tile_rows * tile_columns, 16) * 16;
  const Scratch<float> temporaries((own_temporaries + spelled_out + narrow_streams_) * temporary_size);
  const Scratch<TileOperand> operands(std::ssize(streams_) + std::ssize(formula_.steps()));

  for (int64_t done = 0; done < target.rows;) {
    const int64_t rows_in_axis = row_axes_.size() == 1 ? target.rows : row_axes_[0] - (row + done) % row_axes_[0];
    const int64_t rows = std::min({tile_rows, target.rows - done, rows_in_axis});
    for (int64_t left = 0; left < target.columns; left += tile_columns) {
      const Tile tile = {target.data + done * target.row_stride + left, target.row_stride, rows,
                         std::min(tile_columns, target.columns - left)};
      float* spare = temporaries.data() + own_temporaries * temporary_size;
      float* copies = spare + narrow_streams_ * temporary_size;
      for (int64_t i = 0; i < std::ssize(streams_); ++i) {
        operands[i] = locate(streams_[i], row + done, column + left, tile, spare);
        if (!is_spelled_out(streams_[i])) continue;
        for (int64_t j = 0; done == 0 && j < tile.rows; ++j)
          std::copy_n(operands[i].data, tile.columns, copies + j * tile.columns);
        operands[i] = {std::exchange(copies, copies + temporary_size), tile.columns, false};
      }
      if (over_first_operand) operands[0] = {tile.data, tile.row_stride, false};
      run_tile({operands.data(), streams_.size()}, tile, operands.data() + streams_.size(), temporaries.data(),
               temporary_size);
    }
    done += rows;
  }
}

void FormulaLoop::run_tile(std::span<const TileOperand> operands, const Tile& target, TileOperand* values,
                           float* temporaries, int64_t temporary_size) const {
  const std::vector<Formula::Step>& steps = formula_.steps();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Formula::Step& step = steps[i];
    if (step.kind != Kind::primitive) {
      values[i] = step.kind == Kind::operand ? operands[step.slot] : TileOperand{&step.value, 0, true};
      continue;
    }
    if (chain_kernels_ && i >= formula_.chain().first_step()) continue;
    TileOperand arguments[3] = {};
    bool all_repeat = true;
    for (int a = 0; a < operand_count(step.opcode); ++a) {
      arguments[a] = values[step.arguments[a].index];
      all_repeat &= arguments[a].repeats;
    }
    if (i + 1 == steps.size()) return apply_flat_if_dense(kernels_, step.opcode, arguments, target);

    float* temporary = temporaries + step.slot * temporary_size;
    const Tile whole = {temporary, target.columns, target.rows, target.columns};
    if (reduces_rows(step.opcode)) {
      if (all_repeat) {  // spell the rows out; each sum lands at or before the start of its row
        kernels_.apply(Opcode::copy, arguments, whole);
        arguments[0] = {temporary, target.columns, false};
      }
      kernels_.apply(step.opcode, arguments, {temporary, 1, target.rows, target.columns});
      values[i] = {temporary, 1, true};
    } else if (all_repeat) {  // one value per row: those lie next to each other, and make one short row
      for (TileOperand& argument : arguments) argument = {argument.data, 0, argument.row_stride == 0};
      kernels_.apply(step.opcode, arguments, {temporary, 0, 1, target.rows});
      values[i] = {temporary, 1, true};
    } else {
      apply_flat_if_dense(kernels_, step.opcode, arguments, whole);
      values[i] = {temporary, target.columns, false};
    }
  }
  formula_.chain().run(*chain_kernels_, formula_, values, target);
}

void FormulaLoop::run_narrowing(int64_t row, int64_t column, int64_t rows, int64_t columns, void* result,
                                DataType type) const {
  const int64_t tile_columns = formula_.needs_whole_rows() ? columns : std::min(columns, 2 * tile_size);
  const int64_t tile_rows = std::clamp<int64_t>(2 * tile_size / tile_columns, 1, rows);
  const Scratch<float> wide(tile_rows * tile_columns);
  for (int64_t top = row; top < row + rows; top += tile_rows) {
    for (int64_t left = column; left < column + columns; left += tile_columns) {
      const int64_t width = std::min(tile_columns, column + columns - left);
      const Tile tile = {wide.data(), width, std::min(tile_rows, row + rows - top), width};
      run(top, left, tile);
      const int64_t rows_at_once = width == columns_ ? tile.rows : 1;
      for (int64_t i = 0; i < tile.rows; i += rows_at_once)
        conversions_.narrow(type, tile.data + i * width,
                            static_cast<std::uint16_t*>(result) + (top + i) * columns_ + left, rows_at_once * width);
    }
  }
}

// A formula that only changes the type of its operand needs no tiles.
bool FormulaLoop::convert_directly(const Device& device, void* result, DataType type) const {
  const std::vector<Formula::Step>& steps = formula_.steps();
  if (steps.size() != 2 || steps[0].kind != Kind::operand || rows_ != 1) return false;
  const Stream& source = streams_[steps[0].slot];
  const Opcode rounding = type == DataType::float16    ? Opcode::as_float16
                          : type == DataType::bfloat16 ? Opcode::as_bfloat16
                                                       : Opcode::copy;
  const bool widens = type == DataType::float32;
  if (source.repeats || (steps[1].opcode != Opcode::copy && steps[1].opcode != rounding) ||
      widens == (source.type == DataType::float32))
    return false;
  device.parallel_for(divide_up(columns_, 64), 8, [&](int64_t begin, int64_t end) {
    const int64_t count = std::min(end * 64, columns_) - begin * 64;
    const void* const values = static_cast<const std::byte*>(source.data) + begin * 64 * element_size(source.type);
    void* const target = static_cast<std::byte*>(result) + begin * 64 * element_size(type);
    widens ? conversions_.widen(source.type, values, static_cast<float*>(target), count)
           : conversions_.narrow(type, static_cast<const float*>(values), target, count);
  });
  return true;
}

void FormulaLoop::evaluate(const Device& device, void* result, DataType type) const {
  if (rows_ == 0 || columns_ == 0 || convert_directly(device, result, type)) return;
  const auto run_block = [&](int64_t row, int64_t column, int64_t rows, int64_t columns) {
    if (type != DataType::float32) return run_narrowing(row, column, rows, columns, result, type);
    run(row, column, {static_cast<float*>(result) + row * columns_ + column, columns_, rows, columns});
  };
  if (formula_.needs_whole_rows() || rows_ >= 16) {
    device.parallel_for(rows_, divide_up(columns_, 16) * formula_.cost(),
                        [&](int64_t begin, int64_t end) { run_block(begin, 0, end - begin, columns_); });
    return;
  }
  device.parallel_for(divide_up(columns_, 16), rows_ * formula_.cost(), [&](int64_t begin, int64_t end) {
    run_block(0, begin * 16, rows_, std::min(end * 16, columns_) - begin * 16);
  });
}

void evaluate(const Device& device, const Formula& formula, std::span<const FormulaOperand> operands,
              const Shape& shape, float* result) {
  if (shape.count() > 0)
    FormulaLoop(device, formula, operands, shape, !formula.needs_whole_rows()).evaluate(device, result);
}

}  // namespace isonnx::kernels
