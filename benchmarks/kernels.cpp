// Micro-benchmarks of pools, Pad, ArgMax and ScatterND, each as a model of one node, on one and on two threads.
// Bytes per second count the inputs and the output once, and so compare with the memcpy lines, which count both the
// source and the target. benchmarks/compare_kernels.py times the same models beside ONNX Runtime.

#include <benchmark/benchmark.h>

#include <cstdint>
#include <cstring>
#include <isonnx/builder.hpp>
#include <isonnx/session.hpp>
#include <string>
#include <vector>

namespace {

using isonnx::Attributes;
using isonnx::DataType;
using isonnx::Shape;
using isonnx::Tensor;
using std::int64_t;

// Seeded numbers in [0, bound).
template <class T>
Tensor scrambled(const Shape& shape, double bound = 1) {
  Tensor tensor = Tensor::allocate(isonnx::data_type_of<T>, shape);
  std::uint64_t state = 1;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    tensor.mutable_data<T>()[i] = static_cast<T>(static_cast<double>(state >> 40) * 0x1p-24 * bound);
  }
  return tensor;
}

void run_node(benchmark::State& state, const std::string& op_type, const std::vector<Tensor>& fed,
              const Attributes& attributes, const Tensor& constant = {}) {
  isonnx::GraphBuilder g;
  std::vector<isonnx::Value*> operands;
  isonnx::Inputs inputs;
  std::size_t bytes = 0;
  for (const Tensor& tensor : fed) {
    operands.push_back(g.input(tensor.type(), {tensor.shape().begin(), tensor.shape().end()}));
    inputs.push_back({operands.back()->name, tensor});
    bytes += tensor.byte_size();
  }
  if (constant) operands.push_back(g.constant(constant));
  g.output(g.op(op_type, operands, attributes));
  const isonnx::Session session(g.model(), {.threads = static_cast<int>(state.range(0))});
  bytes += session.run(inputs)[0].byte_size();
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(session.run(inputs));
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(bytes));
}

template <class Run>
void add(const std::string& op_type, const Shape& shape, const std::string& detail, Run run) {
  std::string name = op_type;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) name += isonnx::join_text(axis == 0 ? "/" : "x", shape[axis]);
  if (!detail.empty()) name += "/" + detail;
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->ArgName("threads")
      ->Arg(1)
      ->Arg(2)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_node(const std::string& op_type, const Shape& shape, const std::string& detail = {},
              const Attributes& attributes = {}, const Tensor& constant = {}) {
  add(op_type, shape, detail,
      [=](benchmark::State& state) { run_node(state, op_type, {scrambled<float>(shape)}, attributes, constant); });
}

void add_pools(const Shape& shape, int kernel, int stride, int pad) {
  for (const char* op_type : {"MaxPool", "AveragePool"})
    add_node(op_type, shape, isonnx::join_text(kernel, "x", kernel, "_stride_", stride),
             {{"kernel_shape", {kernel, kernel}}, {"strides", {stride, stride}}, {"pads", {pad, pad, pad, pad}}});
}

// Updates slices along the first axis, with repeated indices.
void add_scatter(const Shape& shape, int64_t count, const std::string& reduction) {
  add("ScatterND", shape, isonnx::join_text(count, "_", reduction), [=](benchmark::State& state) {
    Shape updates = shape;
    updates[0] = count;
    const Tensor indices = scrambled<int64_t>({count, 1}, static_cast<double>(shape[0]));
    run_node(state, "ScatterND", {scrambled<float>(shape), indices, scrambled<float>(updates)},
             {{"reduction", reduction}});
  });
}

void copy_memory(benchmark::State& state) {
  const Tensor source = Tensor::zeros(DataType::uint8, {state.range(0) << 10});
  Tensor target = source.clone();
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(std::memcpy(target.mutable_bytes(), source.bytes(), source.byte_size()));
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * 2 * source.count());
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::RegisterBenchmark("memcpy", copy_memory)
      ->ArgName("KiB")
      ->Arg(256)
      ->Arg(4096)
      ->Arg(65536)
      ->Unit(benchmark::kMicrosecond);
  for (const Shape& shape : {Shape{1, 1000, 13, 13}, Shape{1, 2048, 7, 7}, Shape{1, 64, 112, 112}})
    add_node("GlobalAveragePool", shape);
  for (const Shape& shape : {Shape{64, 32000}, Shape{4096, 10}, Shape{1, 21, 256, 256}})
    add_node("ArgMax", shape, "axis_1", {{"axis", 1}});
  add_pools({1, 64, 112, 112}, 3, 2, 1);
  add_pools({1, 128, 56, 56}, 2, 2, 0);
  add_pools({1, 192, 28, 28}, 3, 1, 1);
  add_pools({1, 512, 14, 14}, 3, 1, 1);
  add_pools({1, 2048, 7, 7}, 7, 1, 0);
  add_pools({1, 3, 224, 224}, 3, 2, 1);
  for (const char* mode : {"constant", "reflect", "edge"})
    add_node("Pad", {1, 64, 112, 112}, mode, {{"mode", mode}}, Tensor::of<int64_t>({0, 0, 1, 1, 0, 0, 1, 1}));
  for (const char* reduction : {"none", "add"}) {
    add_scatter({4096, 256}, 8192, reduction);
    add_scatter({100000}, 200000, reduction);
  }

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
