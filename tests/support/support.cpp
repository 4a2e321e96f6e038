#include "tests/support/support.hpp"

#include <cmath>
#include <ctime>
#include <isonnx/inference.hpp>
#include <isonnx/interrupt.hpp>
#include <isonnx/testing/matchers.hpp>

namespace isonnx {
namespace {

std::vector<Tensor> run_with(const Model& model, const std::vector<Tensor>& inputs, const SessionOptions& options) {
  Inputs named;
  for (std::size_t i = 0; i < inputs.size(); ++i) named.push_back({model.graph->inputs().at(i)->name, inputs[i]});
  std::vector<Tensor> outputs;
  for (const NamedDatum& output : Session(model, options).run(named)) outputs.push_back(output.datum.tensor());
  return outputs;
}

void expect_inference_agrees(const Model& model, const std::vector<Tensor>& outputs) {
  const std::unique_ptr<Analysis> analysis = make_analysis(model);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Facts& facts = analysis->facts(*model.graph->outputs()[i]);
    const bool type_agrees = facts.type == DataType::undefined || facts.type == outputs[i].type();
    const bool shape_agrees = !facts.shape || std::ranges::equal(*facts.shape, to_dims(outputs[i].shape()), may_equal);
    EXPECT_TRUE(type_agrees && shape_agrees) << join_text("output ", i, " is ", outputs[i], ", but inference says ",
                                                          facts.type, facts.shape.value_or(Dims()));
  }
}

void expect_same(const std::vector<Tensor>& got, const std::vector<Tensor>& expected, const std::string& setting) {
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_THAT(got[i], test::Is(expected[i])) << "output " << i << setting;
}

double thread_seconds() {
  std::timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// A node on one thread, with all its inputs fed.
struct OneNode {
  OneNode(std::string_view op_type, const std::vector<Tensor>& inputs, const Attributes& attributes)
      : session(model_of(op_type, inputs, attributes), {.level = Level::none, .threads = 1}) {}

  Model model_of(std::string_view op_type, const std::vector<Tensor>& inputs, const Attributes& attributes) {
    GraphBuilder g;
    std::vector<Value*> values;
    for (const Tensor& input : inputs) {
      values.push_back(g.input(ValueType::tensor(input.type(), {input.shape().begin(), input.shape().end()})));
      fed.push_back({values.back()->name, input});
    }
    g.output(g.node(op_type, values, attributes, op_type == "TopK" || op_type == "StringSplit" ? 2 : 1).output());
    return g.model();
  }

  Inputs fed;
  Session session;
};

// A sort of some milliseconds.
double reference_seconds() {
  const OneNode node("Unique", {test::noise({30'000, 2})}, {{"axis", 0}});
  const double start = thread_seconds();
  node.session.run(node.fed);
  return thread_seconds() - start;
}

}  // namespace

namespace test {

Tensor floats(const std::vector<float>& values) { return Tensor::of(values); }
Tensor floats(const std::vector<float>& values, Shape shape) { return Tensor::of(values, std::move(shape)); }
Tensor ints(const std::vector<int64_t>& values) { return Tensor::of(values); }
Tensor ints(const std::vector<int64_t>& values, Shape shape) { return Tensor::of(values, std::move(shape)); }

Tensor ramp(Shape shape) {
  Tensor tensor = Tensor::allocate(DataType::float32, std::move(shape));
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.mutable_data<float>()[i] = static_cast<float>(i);
  return tensor;
}

Tensor noise(Shape shape, std::uint64_t seed) {
  Tensor tensor = Tensor::allocate(DataType::float32, std::move(shape));
  std::uint64_t state = node_id_for(join_text(seed));
  for (int64_t i = 0; i < tensor.count(); ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    tensor.mutable_data<float>()[i] = static_cast<float>(static_cast<int64_t>(state) >> 24) * 0x1p-38F;
  }
  return tensor;
}

::testing::Matcher<const Tensor&> Is(Tensor expected) { return testing::HasSameBitsAs(std::move(expected)); }

::testing::Matcher<const Tensor&> IsNear(Tensor expected, double tolerance) {
  return testing::IsCloseTo(std::move(expected), {tolerance, tolerance});
}

std::vector<Tensor> run_everywhere(const Model& model, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> reference = run_with(model, inputs, {.level = Level::none, .threads = 1, .isa = Isa::scalar});
  expect_inference_agrees(model, reference);
  expect_same(run_with(model, inputs, {.level = Level::none, .threads = 2}), reference, " at none on 2 threads");
  expect_same(run_with(model, inputs, {.threads = 7}), reference, " on 7 threads");
  for (const Isa isa : supported_isas())
    expect_same(run_with(model, inputs, {.threads = 1, .isa = isa}), reference, join_text(" on ", isa));
  return reference;
}

std::vector<Tensor> run_node(std::string_view op_type, const std::vector<Tensor>& inputs, const Attributes& attributes,
                             std::size_t output_count, int opset) {
  // What the model declares of its fed inputs, beside their element types.
  enum class Declared { shapes, ranks, nothing };
  const auto run = [&](std::size_t fed_count, Declared declared) {
    GraphBuilder g(opset);
    if (const std::size_t dot = op_type.rfind('.'); dot != std::string_view::npos)
      g.import_domain(std::string(op_type.substr(0, dot)));
    std::vector<Value*> values;
    std::vector<Tensor> fed;
    for (const Tensor& input : inputs) {
      if (!input || values.size() >= fed_count) {
        values.push_back(input ? g.constant(input) : nullptr);
        continue;
      }
      ValueType type = ValueType::tensor(input.type(), {input.shape().begin(), input.shape().end()});
      if (declared == Declared::ranks) type.shape = std::vector<DeclaredDim>(input.rank());
      if (declared == Declared::nothing) type.shape.reset();
      values.push_back(g.input(type));
      fed.push_back(input);
    }
    for (Value* output : g.node(op_type, values, attributes, output_count).outputs()) g.output(output);
    if (declared == Declared::shapes) return run_everywhere(g.model(), fed);
    std::vector<Tensor> outputs = run_with(g.model(), fed, {.threads = 1});
    expect_inference_agrees(g.model(), outputs);
    return outputs;
  };
  std::vector<Tensor> reference = run(inputs.size(), Declared::shapes);
  if (inputs.size() > 1) expect_same(run(1, Declared::shapes), reference, " with constant inputs");
  expect_same(run(1, Declared::ranks), reference, " with symbolic sizes");
  expect_same(run(inputs.size(), Declared::nothing), reference, " with unknown ranks");
  return reference;
}

Tensor run_op(std::string_view op_type, const std::vector<Tensor>& inputs, const Attributes& attributes, int opset) {
  return run_node(op_type, inputs, attributes, 1, opset)[0];
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

::testing::AssertionResult stops_at_deadline(std::string_view op_type, const std::vector<Tensor>& inputs,
                                             const Attributes& attributes) {
  // Roughly a tenth of a second in an optimized build.
  static const double allowed = 24 * reference_seconds();
  const OneNode node(op_type, inputs, attributes);
  RunOptions options;
  int checks = 0;
  double longest = 0;
  const double start = thread_seconds();
  double last = start;
  const auto end_stretch = [&] {
    const double now = thread_seconds();
    longest = std::max(longest, now - std::exchange(last, now));
  };
  const InterruptScope scope([&] {
    end_stretch();
    ++checks;
    if (last - start > 2 * allowed) options.deadline = std::chrono::steady_clock::time_point::min();
  });
  const std::string error = error_of([&] { node.session.run(node.fed, options); });
  end_stretch();
  if (!error.ends_with(options.deadline ? "passed its deadline" : "no error"))
    return ::testing::AssertionFailure() << "the run ended with: " << error;
  if (checks < 5) return ::testing::AssertionFailure() << "the run made only " << checks << " checks";
  if (longest > allowed)
    return ::testing::AssertionFailure() << longest << " s of work lay between two checks; " << allowed << " s may";
  return ::testing::AssertionSuccess();
}

std::vector<std::string> operators_of(const Model& model) {
  std::vector<std::string> types;
  for (const Node& node : model.graph->nodes()) types.push_back(node.op_type);
  return types;
}

}  // namespace test
}  // namespace isonnx
