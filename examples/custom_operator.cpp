// Adds an operator of your own, com.example.Quantum, which rounds each element down to a multiple of its `step`.

#include <cmath>
#include <iostream>
#include <isonnx/isonnx.hpp>

namespace {

class Quantum : public isonnx::Operator {
 public:
  // Attributes are read and checked when the session is created. A node that has any other is refused.
  explicit Quantum(const isonnx::Node& node) : step_(node.get<float>("step", 1)) {
    if (!(step_ > 0)) isonnx::fail(isonnx::ErrorCode::invalid_model, "step must be positive, got ", step_);
  }

  // Ahead of a run, the type and shape may be unknown or symbolic.
  void infer(isonnx::InferContext& context) const override { context.set_output_like(0, 0); }

  // No element depends on how the loop is split, so the bits are the same on any number of threads.
  void compute(isonnx::ComputeContext& context) const override {
    const std::span<const float> x = context.input(0).values<float>();
    float* y = context.output().mutable_data<float>();
    context.parallel_for(std::ssize(x), /*cost=*/10, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) y[i] = std::floor(x[i] / step_) * step_;
    });
  }

 private:
  float step_;
};

}  // namespace

int main() {
  isonnx::OperatorRegistry operators = isonnx::builtin_operators();
  operators.add<Quantum>({.name = "Quantum", .domain = "com.example"});

  isonnx::GraphBuilder g;
  g.import_domain("com.example");
  g.output(g.op("com.example.Quantum", {g.op("Abs", {g.input<float>({"n"}, "x")})}, {{"step", 0.5F}}), "y");

  const isonnx::Session session(g.model(), {.operators = &operators});
  const isonnx::Outputs outputs = session.run({{"x", isonnx::Tensor::of<float>({0.3F, -1.7F, 2.2F})}});
  std::cout << isonnx::join_text(outputs["y"].values<float>()) << '\n';
}
