// Whether the library's own containers pay, each beside the standard library's.

#include <benchmark/benchmark.h>

#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/graph.hpp>
#include <unordered_map>

namespace {

// What a pass does: notes something for each value of a graph, and looks it up from each reader.
template <class Map>
void note_each_value(benchmark::State& state) {
  isonnx::Graph graph;
  std::vector<const isonnx::Value*> values(state.range());
  for (const isonnx::Value*& value : values) value = graph.add_node("Relu").add_output("y");
  for ([[maybe_unused]] auto turn : state) {
    Map notes;
    std::size_t total = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      notes[values[i]] = i;
      total += notes.find(values[i * 7 / 8])->second;
    }
    benchmark::DoNotOptimize(total);
  }
}
using OwnMap = isonnx::detail::HashMap<const isonnx::Value*, std::size_t>;
using StandardMap = std::unordered_map<const isonnx::Value*, std::size_t>;
BENCHMARK(note_each_value<OwnMap>)->Arg(1000)->Arg(200'000);
BENCHMARK(note_each_value<StandardMap>)->Arg(1000)->Arg(200'000);

// What each step of a run does with a shape.
template <class List>
void copy_a_shape(benchmark::State& state) {
  List shape = {1, 12, 128, 64};
  for ([[maybe_unused]] auto turn : state) {
    benchmark::DoNotOptimize(shape);
    List copy = shape;
    benchmark::DoNotOptimize(copy);
  }
}
BENCHMARK(copy_a_shape<isonnx::Shape>);
BENCHMARK(copy_a_shape<std::vector<std::int64_t>>);

}  // namespace

BENCHMARK_MAIN();
