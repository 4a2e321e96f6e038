// Runs a model with one input, and prints the digest of each output.

#include <iostream>
#include <isonnx/isonnx.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) isonnx::fail(isonnx::ErrorCode::invalid_argument, "usage: digests MODEL INPUT");
  const isonnx::Session session(argv[1], {.threads = 2});
  for (const auto& output : session.run({{session.inputs().at(0).name, isonnx::load_tensor(argv[2])}}))
    std::cout << isonnx::digest(output.datum) << '\n';
} catch (const isonnx::Error& error) {
  std::cerr << "caught: " << error.what() << '\n';
  return 2;
}
