#include "lib/ops/reduce/guarded_arg.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/device.hpp"
#include "kernels/formula/elementwise.hpp"
#include "kernels/formula/function_errors.hpp"
#include "kernels/formula/functions.hpp"
#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/arg.hpp"
#include "lib/ops/reduce/lines.hpp"
#include "lib/ops/reduce/softmax.hpp"

namespace isonnx::ops {
namespace {

using kernels::Opcode;

// An ULP is at most this share of a normal number.
constexpr float ulp = std::numeric_limits<float>::epsilon();

// What the guard knows about the raw lines: one value of each per line. If a line holds a NaN, that is its winner,
// which fails every comparison below.
struct Standings {
  Tensor winners;
  /// The best of the other elements.
  Tensor runners_up;
  /// The worst elements, if the guard asked for them.
  Tensor losers;
};

class GuardedArg : public Operator {
 public:
  GuardedArg(const ArgParams& params, bool needs_losers) : params_(params), needs_losers_(needs_losers) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::float32});
    infer_arg(params_, context);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    const size_t axis = normalize_axis(params_.axis, x.rank());
    const Lines lines = lines_over(x.shape(), axis, axis + 1);
    auto* indices = context.output().mutable_data<int64_t>();
    search_lines(context, contest_of(params_), x, lines, indices);
    if (lines.count() == 0 || lines.length == 1) return;

    Standings standings = find_standings(context, lines, indices);
    Tensor doubtful = context.allocate(DataType::int64, {lines.count()});
    size_t count = 0;
    find_doubts(context, standings, lines, [&](int64_t line) { doubtful.mutable_data<int64_t>()[count++] = line; });
    if (count > 0) search_in_full(context, lines, {doubtful.data<int64_t>(), count}, indices);
  }

 protected:
  /// Calls `doubt` for each line whose raw winner is not proved to beat all others after the function too.
  virtual void find_doubts(const ComputeContext& context, Standings& standings, const Lines& lines,
                           FunctionRef<void(int64_t)> doubt) const = 0;
  virtual Tensor function_of(const TensorMath& f, const Tensor& rows) const = 0;

  bool is_max() const { return params_.is_max; }

 private:
  Standings find_standings(const ComputeContext& context, const Lines& lines, const int64_t* indices) const {
    const Tensor& x = context.input(0);
    const auto per_line = [&] { return context.allocate(DataType::float32, {lines.count()}); };
    Standings standings = {per_line(), per_line(), needs_losers_ ? per_line() : Tensor()};
    for (int64_t line = 0; line < lines.count(); ++line)
      standings.winners.mutable_data<float>()[line] = x.data<float>()[lines.start(line) + indices[line] * lines.inner];
    if (lines.inner == 1) {
      runners_up_of_rows(context, lines, indices, standings.runners_up.mutable_data<float>());
    } else {
      runners_up_of_columns(context, lines, indices, standings.runners_up);
    }
    if (needs_losers_) reduce_lines(context, is_max() ? Reduction::min : Reduction::max, x, lines, standings.losers);
    return standings;
  }

  void runners_up_of_rows(const ComputeContext& context, const Lines& lines, const int64_t* indices, float* y) const {
    const auto fold_rows = device_of(context).kernels<kernels::ReductionKernels>().fold_rows;
    const kernels::Fold fold = is_max() ? kernels::Fold::max : kernels::Fold::min;
    context.parallel_for(lines.outer, 40 + lines.length / 6, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const float* row = context.input(0).data<float>() + line * lines.length;
        float before = 0;
        float after = 0;
        fold_rows(fold, row, 1, indices[line], &before);
        fold_rows(fold, row + indices[line] + 1, 1, lines.length - indices[line] - 1, &after);
        y[line] = is_max() ? std::max(before, after) : std::min(before, after);
      }
    });
  }

  void runners_up_of_columns(const ComputeContext& context, const Lines& lines, const int64_t* indices,
                             Tensor& y) const {
    const Tensor& x = context.input(0);
    Tensor others = context.allocate(x.type(), x.shape());
    kernels::copy_bytes(device_of(context), x.bytes(), others.mutable_bytes(), x.byte_size());
    const float worst = is_max() ? least_value<float>() : greatest_value<float>();
    for (int64_t line = 0; line < lines.count(); ++line)
      others.mutable_data<float>()[lines.start(line) + indices[line] * lines.inner] = worst;
    reduce_lines(context, is_max() ? Reduction::max : Reduction::min, others, lines, y);
  }

  // Runs both operators on copies of the chosen lines. No bit of a line's result depends on the layout.
  void search_in_full(const ComputeContext& context, const Lines& lines, std::span<const int64_t> chosen,
                      int64_t* indices) const {
    const auto count = static_cast<int64_t>(chosen.size());
    Tensor rows = context.allocate(DataType::float32, {count, lines.length});
    context.parallel_for(count, lines.length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const float* source = context.input(0).data<float>() + lines.start(chosen[static_cast<size_t>(row)]);
        float* target = rows.mutable_data<float>() + row * lines.length;
        for (int64_t i = 0; i < lines.length; ++i) target[i] = source[i * lines.inner];
      }
    });
    Tensor found = context.allocate(DataType::int64, {count});
    search_lines(context, contest_of(params_), function_of(TensorMath(context, rows.type()), rows),
                 {count, lines.length, 1}, found.mutable_data<int64_t>());
    for (size_t row = 0; row < chosen.size(); ++row) indices[chosen[row]] = found.data<int64_t>()[row];
  }

  ArgParams params_;
  bool needs_losers_;
};

// A function of one element that rises in exact arithmetic, and is computed within a known error.
struct RisingFunction {
  std::string_view op_type;
  Opcode opcode;
  double error_ulp;
  bool is_nan_below_zero = false;
};

constexpr RisingFunction rising_functions[] = {
    {"Exp", Opcode::exp, kernels::exp_error_ulp},
    {"Log", Opcode::log, kernels::log_error_ulp, true},
    {"Sqrt", Opcode::sqrt, 0.5, true},
    {"Sigmoid", Opcode::sigmoid, kernels::sigmoid_error_ulp},
    {"Tanh", Opcode::tanh, kernels::tanh_error_ulp},
    {"Erf", Opcode::erf, kernels::erf_error_ulp},
};

// No other element's true value passes the runner-up's. So its computed value passes the runner-up's computed value by
// two errors at most, and a winner that is further ahead than that stays the winner.
class ArgOfRisingFunction : public GuardedArg {
 public:
  // Under ArgMin a negative element is the winner, and its NaN needs no other check.
  ArgOfRisingFunction(const ArgParams& params, const RisingFunction& function)
      : GuardedArg(params, function.is_nan_below_zero && params.is_max), rising_(function) {}

 private:
  void find_doubts(const ComputeContext& context, Standings& standings, const Lines& lines,
                   FunctionRef<void(int64_t)> doubt) const override {
    const auto results_of = [&](Tensor& values) {
      const kernels::TileOperand operand = {values.data<float>(), 0, false};
      device_of(context).kernels<kernels::ElementwiseKernels>().apply(
          rising_.opcode, &operand, {values.mutable_data<float>(), 0, 1, values.count()});
      return values.data<float>();
    };
    const float* winners = results_of(standings.winners);
    const float* runners_up = results_of(standings.runners_up);
    // One more ULP covers the roundings here, and the least normal number covers errors among the subnormals.
    const float share = static_cast<float>(2 * rising_.error_ulp + 1) * ulp;
    const float sign = is_max() ? 1 : -1;
    for (int64_t line = 0; line < lines.count(); ++line) {
      const float margin = share * std::abs(runners_up[line]) + std::numeric_limits<float>::min();
      const bool is_clear = sign * winners[line] > sign * runners_up[line] + margin;
      if (!is_clear || (standings.losers && standings.losers.data<float>()[line] < 0)) doubt(line);
    }
  }

  Tensor function_of(const TensorMath& f, const Tensor& rows) const override { return f(rising_.opcode, rows); }

  const RisingFunction& rising_;
};

// Both operators first subtract the line's maximum. That keeps the order, and is repeated here with the same rounding.
class ArgOfSoftmax : public GuardedArg {
 public:
  ArgOfSoftmax(const Node& node, const ArgParams& params)
      : GuardedArg(params, !params.is_max), is_logarithm_(node.is("LogSoftmax")) {}

 private:
  void find_doubts(const ComputeContext& /*context*/, Standings& standings, const Lines& lines,
                   FunctionRef<void(int64_t)> doubt) const override {
    const float* maxima = (is_max() ? standings.winners : standings.losers).data<float>();
    const auto largest_log_sum = static_cast<float>(kernels::log(static_cast<double>(lines.length)) + 1);
    for (int64_t line = 0; line < lines.count(); ++line) {
      const float winner = standings.winners.data<float>()[line] - maxima[line];
      const float lead = std::abs(winner - (standings.runners_up.data<float>()[line] - maxima[line]));
      if (!(is_logarithm_ ? survives_subtraction(winner, lead, largest_log_sum) : survives_division(winner, lead)))
        doubt(line);
    }
  }

  Tensor function_of(const TensorMath& f, const Tensor& rows) const override {
    return softmax_of_rows(f, rows, is_logarithm_ ? Normalizing::logarithm : Normalizing::softmax);
  }

  // Subtracting the logarithm of the sum rounds each side by half an ULP. The margin is twice their total.
  static bool survives_subtraction(float winner, float lead, float largest_log_sum) {
    return lead > 2 * ulp * (largest_log_sum - winner);
  }

  // The true powers differ by a factor of e^lead. Each side has Exp's error and half an ULP from the division, and the
  // margin is twice their total. Errors are relative because e^-40 over any sum is still a normal number.
  static bool survives_division(float winner, float lead) {
    return winner > -40 && lead > 2 * (2 * kernels::exp_error_ulp + 1) * ulp;
  }

  bool is_logarithm_;
};

}  // namespace

std::unique_ptr<Operator> make_guarded_arg(const Node& function, const Node& arg, size_t rank) {
  if (!arg.is("ArgMax") && !arg.is("ArgMin")) return nullptr;
  const ArgParams params = ArgParams::of(arg);
  for (const RisingFunction& rising : rising_functions)
    if (function.is(rising.op_type)) return std::make_unique<ArgOfRisingFunction>(params, rising);
  if (!function.is("Softmax") && !function.is("LogSoftmax")) return nullptr;
  const std::optional<size_t> axis = SoftmaxParams::of(function).single_axis(rank);
  const int64_t arg_axis = params.axis < 0 ? params.axis + static_cast<int64_t>(rank) : params.axis;
  if (!axis || static_cast<int64_t>(*axis) != arg_axis) return nullptr;
  return std::make_unique<ArgOfSoftmax>(function, params);
}

}  // namespace isonnx::ops
