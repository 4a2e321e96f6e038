// What a new sequence length costs, and what an idle session burns.
//
//     session_overheads MODEL      for a text encoder, whose inputs are all int64 [batch, sequence]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <isonnx/session.hpp>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

double time_run(const isonnx::Session& session, std::int64_t length) {
  isonnx::Inputs inputs;
  for (const isonnx::Port& port : session.inputs())
    inputs.push_back({port.name, isonnx::Tensor::of(std::vector<std::int64_t>(length, 1), {1, length})});
  const auto start = std::chrono::steady_clock::now();
  session.run(inputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median, over many lengths near `length`, of how much longer the first run takes than the second, as a share.
double cost_of_new_length(const isonnx::Session& session, std::int64_t length) {
  std::vector<double> ratios(51);
  for (std::int64_t i = 0; double& ratio : ratios) {
    const std::int64_t next = length - 8 + i++ * 7 % 17;
    const double first = time_run(session, next);
    ratio = first / time_run(session, next);
  }
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2] - 1;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: session_overheads MODEL");
  for (const int threads : {1, 2}) {
    const isonnx::Session session(argv[1], {.threads = threads});
    for (const int length : {16, 128})
      std::printf("%d threads, about %d tokens: a new length costs %.1f%%\n", threads, length,
                  100 * cost_of_new_length(session, length));
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::seconds(1));
    std::printf("%d threads: %.2f ms of CPU in the idle second after a run\n", threads,
                1e3 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
