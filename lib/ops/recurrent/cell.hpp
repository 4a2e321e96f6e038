#pragma once

// One time step of RNN, GRU and LSTM.

#include <optional>

#include "lib/ops/product/weights.hpp"
#include "lib/ops/recurrent/activation.hpp"

namespace isonnx::ops {

enum class CellKind { rnn, gru, lstm };

/// How many hidden sizes wide the weights are. GRU's gates are z, r, h in this order, and LSTM's are i, o, f, c.
constexpr int64_t gate_count(CellKind kind) { return kind == CellKind::rnn ? 1 : kind == CellKind::gru ? 3 : 4; }

struct CellParams {
  CellKind kind = CellKind::rnn;
  /// Bounds what goes into each gate's activation.
  std::optional<float> clip{};
  bool linear_before_reset = false;
  bool input_forget = false;
};

/// One direction's recurrence weights.
struct Recurrence {
  Weights gates;
  /// Those of GRU's h, which may have to wait for r. `gates` then has the other two.
  Weights candidate;
};

/// The cell of one direction. `T` is float or double.
template <class T>
struct Cell {
  const kernels::Device& device;
  const CellParams& params;
  const Recurrence& weights;
  const Activation* activations;
  /// The recurrence's bias, and LSTM's peepholes. Either may be null.
  const T* bias;
  const T* peepholes;
  int64_t hidden_size;

  /// The values of some samples. `inputs` are the products XW with their bias; it and `spare` have room for all gates,
  /// and are overwritten.
  struct Samples {
    int64_t count;
    Block<T> inputs;
    Block<T> spare;
    Block<T> hidden;
    Block<T> memory;
    bool is_odd_step;
  };

  /// Advances `hidden`, and LSTM's `memory`, in place.
  void step(const Samples& samples) const;

 private:
  bool is_plain_lstm() const;
  void activate(const BlockArithmetic<T>& op, int activation, Block<T> gates) const;
  void finish_gru(const BlockArithmetic<T>& op, const Samples& samples) const;
  void finish_lstm(const BlockArithmetic<T>& op, const Samples& samples) const;
};

extern template struct Cell<float>;
extern template struct Cell<double>;

}  // namespace isonnx::ops
