#include <pthread.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <isonnx/options.hpp>
#include <new>

#include "tools/commands.hpp"
#include "tools/terminal.hpp"

namespace {

pthread_t main_thread;

void end_in_main_thread(int number) {
  std::signal(number, SIG_DFL);
  pthread_kill(main_thread, number);
}

// The thread that writes a file holds these back while it has a temporary name. A worker must not act on them
// meanwhile.
void route_signals() {
  main_thread = pthread_self();
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
    if (std::signal(number, end_in_main_thread) == SIG_IGN) std::signal(number, SIG_IGN);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace isonnx::tool;
  route_signals();
  try {
    const Status status =
        dispatch({run_command(), optimize_command(), verify_command(), compare_command(), test_command(),
                  bench_command(), inspect_command(), fuzz_command()},
                 isonnx::join_text(ISONNX_VERSION, "\nnumerics version ", isonnx::numerics_version), argc, argv);
    if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return status;
    print_notice("cannot write to standard output");
  } catch (const std::bad_alloc&) {
    print_notice("out of memory");
  } catch (const std::exception& error) {
    print_notice(error.what());
  }
  return bad_input;
}
