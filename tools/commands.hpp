#pragma once

#include "tools/command_line.hpp"

namespace isonnx::tool {

Command run_command();
Command optimize_command();
Command verify_command();
Command compare_command();
Command test_command();
Command bench_command();
Command inspect_command();
Command fuzz_command();

}  // namespace isonnx::tool
