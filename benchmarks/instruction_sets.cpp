// Times each family of kernels on every instruction set of this CPU, on one thread, as a share of that set's FMA peak.
// A family whose share on one set is far below its share on another has a fault there.

#include <chrono>
#include <iomanip>
#include <iostream>
#include <isonnx/isonnx.hpp>
#include <random>

namespace {

using isonnx::DataType;
using isonnx::GraphBuilder;
using isonnx::Shape;
using isonnx::Tensor;
using isonnx::Value;

// Small numbers that differ from their neighbours. With `zeros`, about half of them are zero, as after a Relu.
Tensor pattern(DataType type, const Shape& shape, bool zeros = false) {
  std::minstd_rand random;
  std::vector<float> values(static_cast<std::size_t>(shape.count()));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = zeros && random() % 2 ? 0 : static_cast<float>(i * 7 % 11 + 1) / (is_integer(type) ? 1 : 8);
  GraphBuilder g;
  g.output(g.op("Cast", {g.constant(Tensor::of(values, shape))}, {{"to", type}}));
  return isonnx::Session(g.model()).run({})[0];
}

struct Family {
  std::string name;
  std::string op_type;
  DataType type;
  Shape input;
  /// Its constant second input, if it has one.
  Shape weights{};
  isonnx::Attributes attributes{};
  /// Nominal operations for each element of the input.
  double operations = 1;
  isonnx::Level level = isonnx::Level::exact;
  bool has_zeros = false;
  /// Whether bytes are dequantized before the operator, and its result is quantized if its input was.
  bool is_qdq = false;
};

double fastest_seconds(const Family& family, isonnx::Isa isa) {
  GraphBuilder g;
  std::vector<Value*> operands = {g.input(family.type, {family.input.begin(), family.input.end()}, "x")};
  const bool has_bytes = family.type == DataType::uint8;
  if (!family.weights.empty())
    operands.push_back(g.constant(pattern(has_bytes || family.is_qdq ? DataType::int8 : family.type, family.weights)));
  for (std::size_t i = has_bytes ? 0 : 1; family.is_qdq && i < operands.size(); ++i)
    operands[i] = g.op("DequantizeLinear", {operands[i], g.scalar(0.01F)});
  Value* const result = g.op(family.op_type, operands, family.attributes);
  g.output(family.is_qdq && has_bytes ? g.op("QuantizeLinear", {result, g.scalar(0.1F)}) : result);
  const isonnx::Session session(g.model(), {.level = family.level, .threads = 1, .isa = isa});
  const isonnx::Inputs inputs = {{"x", pattern(family.type, family.input, family.has_zeros)}};
  double best = 1e9;
  for (double total = 0; total < 0.1;) {
    const auto start = std::chrono::steady_clock::now();
    session.run(inputs);
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, seconds);
    total += seconds;
  }
  return best;
}

std::vector<Family> families() {
  constexpr DataType f32 = DataType::float32;
  constexpr isonnx::Level relaxed = isonnx::Level::relaxed;
  const isonnx::Attributes same = {{"auto_pad", "SAME_UPPER"}};
  const isonnx::Attributes depthwise = {{"auto_pad", "SAME_UPPER"}, {"group", 64}};
  const isonnx::Attributes narrow = {{"auto_pad", "SAME_UPPER"}, {"group", 16}};
  const Shape image = {1, 64, 56, 56};
  const Shape rows = {256, 512};
  return {{"product", "MatMul", f32, {384, 384}, {384, 1536}, {}, 2 * 1536},
          {"product, one row", "MatMul", f32, {1, 512}, {512, 128}, {}, 2 * 128},
          {"product, float16", "MatMul", DataType::float16, {384, 384}, {384, 768}, {}, 2 * 768},
          {"product, float64", "MatMul", DataType::float64, {192, 256}, {256, 256}, {}, 2 * 256},
          {"product, 8-bit", "MatMulInteger", DataType::uint8, {384, 384}, {384, 768}, {}, 2 * 768},
          {"product, one row by bytes", "MatMul", f32, {1, 512}, {512, 512}, {}, 2 * 512, relaxed, false, true},
          {"product, QDQ", "MatMul", DataType::uint8, {384, 384}, {384, 768}, {}, 2 * 768, relaxed, false, true},
          {"convolution", "Conv", f32, image, {64, 64, 3, 3}, same, 2 * 9 * 64},
          {"convolution, half zeros", "Conv", f32, image, {64, 64, 3, 3}, same, 2 * 9 * 64, isonnx::Level::exact, true},
          {"convolution, Winograd", "Conv", f32, image, {64, 64, 3, 3}, same, 2 * 9 * 64, relaxed},
          {"convolution, depthwise", "Conv", f32, image, {64, 1, 5, 5}, depthwise, 2 * 25},
          {"convolution, narrow groups", "Conv", f32, image, {64, 4, 3, 3}, narrow, 2 * 9 * 4},
          {"convolution, 8-bit", "ConvInteger", DataType::uint8, image, {64, 64, 3, 3}, same, 2 * 9 * 64},
          {"convolution, 8-bit depthwise", "ConvInteger", DataType::uint8, image, {64, 1, 5, 5}, depthwise, 2 * 25},
          {"pool", "MaxPool", f32, image, {}, {{"kernel_shape", {3, 3}}}, 9},
          {"function", "Tanh", f32, rows, {}, {}, 24},
          {"function in double", "Sin", f32, rows, {}, {}, 48},
          {"formula over rows", "Softmax", f32, rows, {}, {}, 24},
          {"reduction", "ReduceSum", f32, rows},
          {"transposition", "Transpose", f32, rows},
          {"conversion", "Cast", f32, rows, {}, {{"to", DataType::uint8}}}};
}

}  // namespace

int main() {
  try {
    std::vector<double> peaks;
    std::cout << std::fixed << std::setprecision(1) << "| Family |";
    for (const isonnx::Isa isa : isonnx::supported_isas())
      std::cout << ' ' << to_string(isa) << ", of " << peaks.emplace_back(measure_fma_peak(isa)) << " GFLOP/s |";
    std::cout << "\n|---|";
    for (std::size_t i = 0; i < peaks.size(); ++i) std::cout << "---:|";
    for (const Family& family : families()) {
      std::cout << "\n| " << family.name << " |";
      const double work = family.operations * static_cast<double>(family.input.count());
      for (std::size_t i = 0; const isonnx::Isa isa : isonnx::supported_isas())
        std::cout << ' ' << work / fastest_seconds(family, isa) / peaks[i++] / 1e7 << "% |";
    }
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
