// A run of short parallel loops, as a model has hundreds of: by a `Crew`, by `tbb::parallel_for`, and on one thread.

#include <benchmark/benchmark.h>
#include <tbb/parallel_for.h>

#include <vector>

#include "kernels/threads/thread_pool.hpp"

namespace {

using isonnx::kernels::RangeBody;
using std::int64_t;

constexpr int64_t item_size = 1024;

// One copy, so that each way runs the same instructions.
[[gnu::noinline]] void work_on(float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = values[i] * 0.5F + 1;
}

template <class Loop>
void time_loops(benchmark::State& state, Loop loop) {
  std::vector<float> values(static_cast<std::size_t>(state.range(0) * item_size), 1);
  const auto body = [&](int64_t begin, int64_t end) {
    work_on(values.data() + begin * item_size, (end - begin) * item_size);
  };
  for ([[maybe_unused]] auto iteration : state) loop(state.range(0), body);
}

void alone(benchmark::State& state) {
  time_loops(state, [](int64_t count, RangeBody body) { body(0, count); });
}

void by_crew(benchmark::State& state) {
  isonnx::kernels::ThreadPool pool(0);
  isonnx::kernels::Crew crew(pool);
  time_loops(state, [&](int64_t count, RangeBody body) {
    crew.run(count, 4, [&](isonnx::kernels::Tasks& tasks) {
      for (; tasks.remain(); tasks.begin = tasks.end) body(tasks.begin, tasks.end);
    });
  });
}

void by_tbb(benchmark::State& state) {
  time_loops(state, [](int64_t count, RangeBody body) {
    tbb::parallel_for(tbb::blocked_range<int64_t>(0, count, 4),
                      [&](const auto& range) { body(range.begin(), range.end()); });
  });
}

}  // namespace

int main(int argc, char** argv) {
  for (const auto& [name, run] : {std::pair("alone", &alone), {"crew", &by_crew}, {"tbb", &by_tbb}})
    benchmark::RegisterBenchmark(name, run)->Arg(16)->Arg(64)->Arg(512)->UseRealTime()->Unit(benchmark::kMicrosecond);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
