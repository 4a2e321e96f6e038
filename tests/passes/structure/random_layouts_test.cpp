// Random graphs of data movement and shape arithmetic must keep their outputs at every size, zero included.

#include <map>
#include <random>

#include "lib/ops/base/evaluate.hpp"
#include "tests/passes/structure/structure.hpp"

namespace isonnx::test {
namespace {

// Adds random nodes, and keeps those that succeed on one pair of inputs.
class RandomLayouts {
 public:
  explicit RandomLayouts(unsigned seed) : random_(seed), g_(seed % 2 == 0 ? 21 : 14) {
    for (int i = 0; i < 2; ++i) {
      tensors_.push_back(g_.input<float>({"a", "b", 6}));
      contents_[tensors_.back()] = ramp({2, 3, 6});
    }
    Value* sizes = nullptr;
    while (tensors_.size() < 11) {
      try {
        sizes = op("Concat", {size(), size()}, {{"axis", 0}});
        tensors_.push_back(step(below(3) == 0 ? any_tensor() : tensors_.back()));
      } catch (const Error&) {
        continue;
      }
    }
    g_.output(tensors_.back());
    g_.output(tensors_[6]);
    g_.output(sizes);
  }

  Model model() const {
    Model model = g_.model();
    optimize(model, {.passes = {"eliminate_deadend"}});
    return model;
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % static_cast<std::uint64_t>(limit)); }
  int64_t among(const std::vector<int64_t>& choices) { return *(choices.begin() + below(std::ssize(choices))); }
  Value* any_tensor() { return *(tensors_.begin() + below(std::ssize(tensors_))); }
  int64_t rank_of(Value* value) { return std::ssize(contents_[value].shape()); }
  int64_t any_axis(int64_t rank) { return rank == 0 ? 0 : below(2 * rank) - rank; }

  Value* op(const char* op_type, const std::vector<Value*>& inputs, const Attributes& attributes = {}) {
    Node& node = g_.node(op_type, inputs, attributes);
    std::vector<Datum> arguments;
    for (Value* input : inputs) arguments.emplace_back(input->constant() ? *input->constant() : contents_[input]);
    contents_[node.output()] = ops::evaluate(host_, node, arguments)[0].tensor();
    return node.output();
  }

  Value* size_of(Value* tensor, int64_t axis) { return op("Gather", {op("Shape", {tensor}), g_.ints({axis})}); }

  Value* size() {
    if (below(3) == 0) return g_.ints({among({-1, 0, 1, 2, 3, 6})});
    if (below(4) == 0) {
      const char* arithmetic[] = {"Mul", "Mul", "Add", "Sub", "Div", "Mod", "Min", "Max"};
      return op(arithmetic[below(8)], {size(), size()});
    }
    Value* tensor = any_tensor();
    return size_of(tensor, any_axis(rank_of(tensor)));
  }

  Value* sizes_for(Value* x) {
    std::vector<Value*> sizes;
    for (int64_t axis = 0, count = 1 + below(4); axis < count; ++axis)
      sizes.push_back(axis < rank_of(x) && below(2) == 0 ? size_of(x, axis) : size());
    return op("Concat", sizes, {{"axis", 0}});
  }

  Value* bound() { return below(4) == 0 ? size() : g_.ints({among({0, 0, 1, 2, -1, -2, 5, INT64_MAX, INT64_MIN})}); }

  Value* step(Value* x) {
    const int64_t axis = any_axis(rank_of(x));
    switch (below(24)) {
      case 0: return op("Flatten", {x}, {{"axis", axis}});
      case 1: return op("Squeeze", {x, g_.ints({axis})});
      case 2: return op("Unsqueeze", {x, g_.ints({any_axis(rank_of(x) + 1)})});
      case 3: return op("Concat", {x, any_tensor()}, {{"axis", axis}});
      case 4: return op("Expand", {x, sizes_for(x)});
      case 5: return op("Sub", {x, any_tensor()});
      case 6:
      case 7: return op("Slice", {x, bound(), bound(), g_.ints({axis}), g_.ints({among({1, 1, 2, -1})})});
      case 8:
      case 9: {
        Shape perm;
        for (int64_t i = 0; i < rank_of(x); ++i) {
          perm.push_back(i);
          std::swap(perm.back(), *(perm.begin() + below(i + 1)));
        }
        return op("Transpose", {x}, {{"perm", perm}});
      }
      default: return op("Reshape", {x, sizes_for(x)}, {{"allowzero", below(2)}});
    }
  }

  std::mt19937_64 random_;
  GraphBuilder g_;
  ops::StandaloneHost host_{1 << 14};
  std::vector<Value*> tensors_;
  std::map<const Value*, Tensor> contents_;
};

std::optional<std::vector<Tensor>> outputs_of(const Session& session, const Tensor& x, const Tensor& y) {
  std::vector<Tensor> tensors;
  try {
    const Outputs outputs = session.run({{"x0", x}, {"x1", y}});
    for (const char* name : {"y0", "y1", "y2"}) tensors.push_back(outputs[name]);
  } catch (const Error&) {
    return std::nullopt;
  }
  return tensors;
}

TEST(RandomLayouts, KeepTheirOutputsAtEverySize) {
  constexpr unsigned graphs = 100;
  const std::vector<Shape> shapes = {{2, 3, 6}, {1, 3, 6}, {2, 1, 6}, {3, 2, 6},
                                     {0, 3, 6}, {2, 0, 6}, {0, 0, 6}, {1, 1, 6}};
  std::size_t compared = 0;
  std::size_t rewrites = 0;
  for (unsigned seed = 0; seed < graphs; ++seed) {
    const Model original = RandomLayouts(seed).model();
    Model optimized = original;
    rewrites += optimize(optimized).applied.size();
    const Session before(original, {.level = Level::none, .threads = 1});
    const Session after(optimized, {.level = Level::none, .threads = 1});
    for (const Shape& first : shapes) {
      for (const Shape& second : {first, shapes[0], shapes[seed % shapes.size()]}) {
        const auto expected = outputs_of(before, ramp(first), noise(second));
        if (!expected) continue;
        ++compared;
        ASSERT_TRUE(outputs_of(after, ramp(first), noise(second)) == expected)
            << join_text("seed ", seed, " on ", first, " and ", second) << ::testing::PrintToString(original)
            << "\nbecame" << ::testing::PrintToString(optimized);
      }
    }
  }
  EXPECT_GT(compared, 5 * graphs);
  EXPECT_GT(rewrites, 5 * graphs);
}

}  // namespace
}  // namespace isonnx::test
