#pragma once

// What specializing a step decides: plain data, which `schedules.hpp` runs.

#include "lib/ops/base/own_formula.hpp"
#include "lib/ops/base/source.hpp"
#include "lib/steps/step.hpp"

namespace isonnx::steps {

/// A part for given shapes.
struct BoundPart {
  /// The step's inputs, or the `result` of other parts.
  std::vector<const Datum*> inputs;
  OutputSpec spec;
  /// It has elements only from when it is made until its reader has run. Before that it stands for its type and shape.
  Datum result;

  /// Where kernels make the result.
  std::unique_ptr<ops::Source> source;
  /// Where an operator runs as a formula.
  std::unique_ptr<ops::OwnFormula> own_formula;
  /// Of that or of the part's own formula.
  std::optional<kernels::FormulaLoop> loop;
  /// Whether that finishes the blocks of the part before, which is its operand 0.
  bool is_epilogue = false;
};

enum class Schedule : std::uint8_t {
  /// The operator's own `compute`.
  by_operator,
  /// A formula, tile by tile.
  by_formula,
  /// A product or a window, each block finished by the formula after it.
  by_blocks,
  /// Attention: a product, a formula over whole rows and another product, so that the scores never leave the cache.
  by_rows,
  /// Windows in a row, so that the images between them never leave the cache.
  by_bands,
  /// A Concat, of which the windows that feed it have written their shares.
  by_slices,
};

/// Consecutive parts that run together.
struct Task {
  Schedule schedule = Schedule::by_operator;
  std::size_t first = 0;
  std::size_t last = 0;
  /// For each of its products or windows: the part, and what finishes its blocks.
  std::vector<std::size_t> sources{};
  std::vector<kernels::Epilogue> epilogues{};
  /// For bands, the windows with those epilogues.
  std::vector<kernels::Layer> layers{};
  /// Where its result starts along the last axis of the step's, if it is written there.
  std::optional<std::int64_t> first_channel{};
};

}  // namespace isonnx::steps
