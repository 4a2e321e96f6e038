// Runs a pass of your own beside the built-in ones.

#include <cstdio>
#include <isonnx/isonnx.hpp>

using namespace isonnx;

// Max(x, 0) becomes Relu(x). Both pass NaN on and turn -0 into +0, so the bits stay.
Outcome max_to_relu(Node& max, Rewriter& rewriter) {
  const Tensor* bound = max.inputs().size() == 2 ? max.input(1)->constant() : nullptr;
  if (!bound) return no_match();
  if (*bound != Tensor::scalar(0.0F)) return declined("the bound is not a scalar +0 in float32");
  rewriter.replace(max.output(), rewriter.op("Relu", {max.input(0)}));
  return applied();
}

int main() {
  GraphBuilder g;
  g.output(g.op("Max", {g.input<float>({"batch", 3}), g.scalar(0.0F)}));
  Model model = g.model();

  const Pass pass{.name = "max_to_relu", .roots = {"Max"}, .rewrite = max_to_relu};
  const Report report = optimize(model, {.extra_passes = {pass}});
  for (const Report::Entry& entry : report.applied) std::printf("%s: %s\n", entry.pass.c_str(), entry.place.c_str());
  return report.count("max_to_relu") == 1 ? 0 : 1;
}
