#pragma once

#include <sys/wait.h>

#include "tests/io/files.hpp"

namespace isonnx::test {

/// A scratch folder in which the isonnx command runs.
class Shell : public ScratchFolder {
 public:
  struct Result {
    int status;
    std::string out;
    std::string err;
  };

  Result operator()(const std::string& arguments) const {
    const int status =
        std::system(join_text("cd '", path.string(), "' && '" ISONNX_TOOL "' ", arguments, " >out 2>err").c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("out"), read("err")};
  }
};

}  // namespace isonnx::test
