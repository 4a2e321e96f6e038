#include "tests/support/calculator.hpp"

namespace isonnx::test {
namespace {

Tensor operator+(const Tensor& a, const Tensor& b) { return calculate("Add", {a, b}); }
Tensor operator*(const Tensor& a, const Tensor& b) { return calculate("Mul", {a, b}); }
Tensor sigmoid(const Tensor& x) { return calculate("Sigmoid", {x}); }
Tensor tanh(const Tensor& x) { return calculate("Tanh", {x}); }
Tensor one_minus(const Tensor& x) { return calculate("Sub", {as_type(floats({1}), x.type()), x}); }

// The inputs of a layer, in the order of LSTM's.
struct Layer {
  Layer(int64_t gates, int64_t steps, int64_t batch, int64_t width, int64_t hidden_size, int64_t directions = 1)
      : size(hidden_size),
        x(noise({steps, batch, width}, 1)),
        w(noise({directions, gates * size, width}, 2) * floats({0.1F})),
        r(noise({directions, gates * size, size}, 3) * floats({0.1F})),
        bias(noise({directions, 2 * gates * size}, 4)),
        hidden(noise({directions, batch, size}, 5)),
        memory(gates == 4 ? noise({directions, batch, size}, 6) : Tensor()) {}

  std::vector<Tensor> run(std::string_view op_type, const Attributes& attributes = {}) const {
    if (op_type == "LSTM") return run_node(op_type, {x, w, r, bias, lengths, hidden, memory, peepholes}, attributes, 3);
    return run_node(op_type, {x, w, r, bias, lengths, hidden}, attributes, 2);
  }

  Layer in_type(DataType type) const {
    Layer layer = *this;
    for (Tensor* each : {&layer.x, &layer.w, &layer.r, &layer.bias, &layer.hidden, &layer.memory, &layer.peepholes})
      *each = as_type(*each, type);
    return layer;
  }

  Tensor part(const Tensor& all, int64_t gate) const { return sliced(all, 1, gate * size, (gate + 1) * size); }
  Tensor from_input(int64_t t, int64_t gate) const {
    return calculate("MatMul", {sliced(x, 0, t, t + 1), transposed(part(w, gate), {0, 2, 1})}) + part(bias, gate);
  }
  Tensor from_state(const Tensor& h, int64_t gate) const {
    return calculate("MatMul", {h, transposed(part(r, gate), {0, 2, 1})}) + part(bias, r.shape()[1] / size + gate);
  }
  Tensor gate(int64_t t, const Tensor& h, int64_t index) const { return from_input(t, index) + from_state(h, index); }

  int64_t size;
  Tensor x, w, r, bias, lengths, hidden, memory, peepholes;
};

void expect_lstm_follows_its_equations(const Layer& layer) {
  Tensor h = layer.hidden;
  Tensor c = layer.memory;
  const std::vector<Tensor> outputs = layer.run("LSTM");
  for (int64_t t = 0; t < layer.x.shape()[0]; ++t) {
    const auto gate = [&](int64_t index) {
      const Tensor sum = layer.gate(t, h, index);
      return sigmoid(layer.peepholes ? sum + layer.part(layer.peepholes, index) * c : sum);
    };
    c = gate(2) * c + gate(0) * tanh(layer.gate(t, h, 3));
    h = gate(1) * tanh(c);
    EXPECT_THAT(sliced(outputs[0], 0, t, t + 1).reshaped(h.shape()), Is(h));
  }
  EXPECT_THAT(outputs[1], Is(h));
  EXPECT_THAT(outputs[2], Is(c));
}

TEST(Lstm, FollowsItsEquationsBitForBit) {
  expect_lstm_follows_its_equations(Layer(4, 4, 5, 261, 37));
  expect_lstm_follows_its_equations(Layer(4, 2, 1, 3, 259));
  expect_lstm_follows_its_equations(Layer(4, 3, 2, 5, 7).in_type(DataType::float64));
}

TEST(Lstm, PeepholesSeeTheOldMemoryExceptAtTheOutputGate) {
  Layer layer(4, 3, 2, 5, 19);
  layer.peepholes = noise({1, 3 * layer.size}, 7);
  expect_lstm_follows_its_equations(layer);
}

TEST(Lstm, CanCoupleTheForgetGateToTheInputGate) {
  const Layer layer(4, 1, 2, 3, 5);
  const Tensor input = sigmoid(layer.gate(0, layer.hidden, 0));
  EXPECT_THAT(layer.run("LSTM", {{"input_forget", 1}})[2],
              Is(one_minus(input) * layer.memory + input * tanh(layer.gate(0, layer.hidden, 3))));
}

TEST(Gru, ResetsBeforeOrAfterTheProduct) {
  const Layer layer(3, 3, 4, 9, 21);
  for (const bool is_after : {false, true}) {
    Tensor h = layer.hidden;
    for (int64_t t = 0; t < 3; ++t) {
      const Tensor update = sigmoid(layer.gate(t, h, 0));
      const Tensor reset = sigmoid(layer.gate(t, h, 1));
      const Tensor recalled = is_after ? reset * layer.from_state(h, 2) : layer.from_state(reset * h, 2);
      h = one_minus(update) * tanh(layer.from_input(t, 2) + recalled) + update * h;
    }
    EXPECT_THAT(layer.run("GRU", {{"linear_before_reset", is_after}})[1], Is(h));
  }
}

TEST(Rnn, AppliesEachActivationAfterTheClip) {
  for (const DataType type : {DataType::float32, DataType::float64}) {
    const Layer layer = Layer(1, 1, 2, 3, 9).in_type(type);
    const auto number = [&](float value) { return as_type(Tensor::scalar(value), type); };
    const Tensor x = calculate("Clip", {layer.gate(0, layer.hidden, 0), number(-1.5), number(1.5)});
    const auto run = [&](const char* name, const Attribute::Floats& alpha, const Attribute::Floats& beta) {
      return layer.run(
          "RNN", {{"activations", {name}}, {"clip", 1.5}, {"activation_alpha", alpha}, {"activation_beta", beta}})[1];
    };
    for (const char* name :
         {"Sigmoid", "Tanh", "Relu", "Softsign", "Softplus", "LeakyRelu", "ThresholdedRelu", "Elu", "HardSigmoid"})
      EXPECT_THAT(run(name, {}, {}), Is(calculate(name, {x}))) << name;
    EXPECT_THAT(run("Affine", {3}, {2}), Is(x * number(3) + number(2)));
    EXPECT_THAT(run("ScaledTanh", {3}, {2}), Is(tanh(x * number(2)) * number(3)));
  }
}

TEST(Recurrent, TheSecondDirectionReadsTimeBackward) {
  const Layer both(3, 6, 3, 4, 50, 2);
  Layer second = both;
  for (Tensor* each : {&second.w, &second.r, &second.bias, &second.hidden}) *each = sliced(*each, 0, 1, 2);
  const Tensor expected = sliced(both.run("GRU", {{"direction", "bidirectional"}})[0], 1, 1, 2);
  EXPECT_THAT(second.run("GRU", {{"direction", "reverse"}})[0], Is(expected));
  const Tensor backward = ints({5, 4, 3, 2, 1, 0});
  second.x = calculate("Gather", {second.x, backward});
  EXPECT_THAT(second.run("GRU")[0], Is(calculate("Gather", {expected, backward})));
}

TEST(Recurrent, AShorterSampleRunsAsIfAloneAndThenGivesZeros) {
  const Attributes both_ways = {{"direction", "bidirectional"}};
  Layer batch(4, 4, 3, 5, 6, 2);
  Layer alone = batch;
  batch.lengths = Tensor::of<std::int32_t>({4, 2, 3});
  alone.x = sliced(alone.x, 0, 0, 2);
  for (Tensor* each : {&alone.x, &alone.hidden, &alone.memory}) *each = sliced(*each, 1, 1, 2);
  const std::vector<Tensor> got = batch.run("LSTM", both_ways);
  const std::vector<Tensor> expected = alone.run("LSTM", both_ways);
  EXPECT_THAT(sliced(got[0], 2, 1, 2), Is(calculate("Pad", {expected[0], ints({0, 0, 0, 0, 2, 0, 0, 0})})));
  for (const int state : {1, 2}) EXPECT_THAT(sliced(got[state], 1, 1, 2), Is(expected[state]));
}

TEST(Recurrent, TheBatchMayComeFirst) {
  Layer layer(4, 3, 4, 5, 6, 2);
  const std::vector<Tensor> expected = layer.run("LSTM", {{"direction", "bidirectional"}});
  for (Tensor* each : {&layer.x, &layer.hidden, &layer.memory}) *each = transposed(*each, {1, 0, 2});
  const std::vector<Tensor> got = layer.run("LSTM", {{"direction", "bidirectional"}, {"layout", 1}});
  EXPECT_THAT(got[0], Is(transposed(expected[0], {2, 0, 1, 3})));
  for (const int state : {1, 2}) EXPECT_THAT(got[state], Is(transposed(expected[state], {1, 0, 2})));
}

TEST(Recurrent, NoStepsLeaveTheInitialState) {
  const Layer layer(1, 0, 2, 3, 4);
  EXPECT_THAT(layer.run("RNN")[1], Is(layer.hidden));
}

TEST(Recurrent, ASampleOfLengthZeroEndsInZeros) {
  Layer layer(4, 2, 2, 3, 2);
  layer.lengths = Tensor::of<std::int32_t>({2, 0});
  const std::vector<Tensor> outputs = layer.run("LSTM");
  for (const int state : {1, 2}) EXPECT_THAT(sliced(outputs[state], 1, 1, 2), Is(floats({0, 0}, {1, 1, 2})));
}

TEST(Recurrent, RejectsInputsThatDoNotFit) {
  Layer layer(3, 2, 1, 3, 4);
  EXPECT_THAT(error_of([&] { layer.run("LSTM"); }), HasSubstr("input 1 must have shape [1, 16, 3]"));
  EXPECT_THAT(error_of([&] { layer.run("GRU", {{"hidden_size", 5}}); }), HasSubstr("hidden_size must be equal"));
  EXPECT_THAT(error_of([&] { layer.run("GRU", {{"activations", {"Tanh", "Sine"}}}); }), HasSubstr("'Sine' is not"));
  layer.lengths = Tensor::of<std::int32_t>({3});
  EXPECT_THAT(error_of([&] { layer.run("GRU"); }), HasSubstr("must be 0 to 2, got 3"));
}

}  // namespace
}  // namespace isonnx::test
