// Runs three of the built-in passes, says what they did, and saves the result if a search finds no difference.
//
//     calling_passes examples/digits/digits.onnx digits.opt.onnx

#include <iostream>
#include <isonnx/isonnx.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: calling_passes IN.onnx OUT.onnx");
  const isonnx::Model original = isonnx::load(argv[1]);

  isonnx::Model model = original;  // a graph of its own, with the same weights
  const isonnx::Report report = isonnx::optimize(
      model, {.passes = {"fuse_pad_into_pool", "eliminate_nop_monotone_argmax", "eliminate_duplicate_initializer"}});
  for (const auto& entry : report.applied) std::cout << entry.pass << " at " << entry.place << '\n';
  for (const auto& entry : report.declined)
    std::cout << entry.pass << (entry.needs_relaxed ? " needs relaxed: " : " declined: ") << entry.reason << '\n';

  const isonnx::Verdict verdict = isonnx::verify(original, model);
  std::cout << isonnx::to_string(verdict) << '\n';
  if (verdict.differs()) return 1;
  isonnx::save(model, argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
