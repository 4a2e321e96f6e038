#include <cstdio>
#include <exception>
#include <new>

#include "tools/commands.hpp"
#include "tools/terminal.hpp"

int main(int argc, char** argv) {
  using namespace isonnx::tool;
  try {
    const Status status = dispatch({run_command(), optimize_command(), verify_command(), test_command(),
                                    bench_command(), inspect_command(), fuzz_command()},
                                   ISONNX_VERSION, argc, argv);
    if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return status;
    print_notice("cannot write to standard output");
  } catch (const std::bad_alloc&) {
    print_notice("out of memory");
  } catch (const std::exception& error) {
    print_notice(error.what());
  }
  return bad_input;
}
