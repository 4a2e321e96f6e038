#include "lib/ops/recurrent/cell.hpp"

#include "kernels/recurrent.hpp"

namespace isonnx::ops {

template <class T>
void Cell<T>::step(const Samples& samples) const {
  const BlockArithmetic<T> op = {device.kernels<kernels::ElementwiseKernels>(), samples.count, hidden_size};
  weights.gates.multiply(device, samples.count, samples.hidden.read_only(), bias, samples.spare, samples.is_odd_step);
  if constexpr (std::is_same_v<T, float>) {
    if (is_plain_lstm()) {
      const auto finish = device.kernels<kernels::RecurrentKernels>().finish_lstm;
      for (int64_t i = 0; i < samples.count; ++i)
        finish(samples.inputs.from(i, 0).data, samples.spare.from(i, 0).data, hidden_size,
               samples.memory.from(i, 0).data, samples.hidden.from(i, 0).data);
      return;
    }
  }
  const int64_t gates = params.kind == CellKind::gru ? 2 : gate_count(params.kind);
  op.widened(gates)(samples.inputs, Opcode::add, samples.inputs, samples.spare);
  if (params.kind == CellKind::gru) return finish_gru(op, samples);
  if (params.kind == CellKind::lstm) return finish_lstm(op, samples);
  activate(op, 0, samples.inputs);
  op(samples.hidden, Opcode::copy, samples.inputs);
}

template <class T>
bool Cell<T>::is_plain_lstm() const {
  using Kind = Activation::Kind;
  return params.kind == CellKind::lstm && !params.clip && !params.input_forget && !peepholes &&
         activations[0].kind == Kind::sigmoid && activations[1].kind == Kind::tanh && activations[2].kind == Kind::tanh;
}

template <class T>
void Cell<T>::activate(const BlockArithmetic<T>& op, int activation, Block<T> gates) const {
  if (params.clip) op(gates, Opcode::clamp, gates, T{-*params.clip}, T{*params.clip});
  activations[activation](op, gates);
}

template <class T>
void Cell<T>::finish_gru(const BlockArithmetic<T>& op, const Samples& samples) const {
  const Block<T> update = samples.inputs;
  const Block<T> reset = update.from(0, hidden_size);
  const Block<T> candidate = reset.from(0, hidden_size);
  const Block<T> product = samples.spare;
  const Block<T> hidden = samples.hidden;
  activate(op.widened(2), 0, update);

  if (!params.linear_before_reset) op(reset, Opcode::mul, reset, hidden);
  weights.candidate.multiply(device, samples.count, (params.linear_before_reset ? hidden : reset).read_only(),
                             bias ? bias + 2 * hidden_size : nullptr, product, samples.is_odd_step);
  if (params.linear_before_reset) op(product, Opcode::mul, reset, product);
  op(candidate, Opcode::add, candidate, product);
  activate(op, 1, candidate);

  op(hidden, Opcode::mul, update, hidden);
  op(update, Opcode::sub, T{1}, update);
  op(candidate, Opcode::mul, update, candidate);
  op(hidden, Opcode::add, candidate, hidden);
}

template <class T>
void Cell<T>::finish_lstm(const BlockArithmetic<T>& op, const Samples& samples) const {
  const auto gate = [&](int64_t index) { return samples.inputs.from(0, index * hidden_size); };
  const Block<T> input = gate(0);
  const Block<T> output = gate(1);
  const Block<T> forget = gate(2);
  const Block<T> candidate = gate(3);
  const Block<T> memory = samples.memory;
  const auto peep_and_activate = [&](int64_t index) {
    op(samples.spare, Opcode::mul, Block<const T>{peepholes + index * hidden_size, 0}, memory);
    op(gate(index), Opcode::add, gate(index), samples.spare);
    activate(op, 0, gate(index));
  };

  if (peepholes) {
    peep_and_activate(0);
    peep_and_activate(2);
  } else {
    activate(op.widened(3), 0, input);
  }
  if (params.input_forget) op(forget, Opcode::sub, T{1}, input);
  activate(op, 1, candidate);
  op(memory, Opcode::mul, forget, memory);
  op(candidate, Opcode::mul, input, candidate);
  op(memory, Opcode::add, memory, candidate);

  if (peepholes) peep_and_activate(1);
  op(candidate, Opcode::copy, memory);
  activations[2](op, candidate);
  op(samples.hidden, Opcode::mul, output, candidate);
}

template struct Cell<float>;
template struct Cell<double>;

}  // namespace isonnx::ops
