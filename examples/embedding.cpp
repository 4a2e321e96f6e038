// Runs the digit classifier on an image in the program's own memory.
//
//     embedding examples/digits/digits.onnx

#include <iostream>
#include <isonnx/isonnx.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: embedding digits.onnx");
  const std::string_view drawing =
      " +####+ "
      "     #+ "
      "    +#  "
      "  +####+"
      "   +#   "
      "   #+   "
      "  +#    "
      "  #+    ";
  std::vector<float> pixels;
  for (const char ink : drawing) pixels.push_back(ink == '#' ? 1.0F : ink == '+' ? 0.5F : 0.0F);

  const isonnx::Session session(argv[1], {.threads = 2});
  const isonnx::Outputs outputs = session.run({{"image", isonnx::Tensor::view(pixels, {1, 1, 8, 8})}});
  std::cout << "this is a " << outputs["label"].values<std::int64_t>()[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
