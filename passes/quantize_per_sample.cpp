// ONNX Runtime's integer products take one zero point for a whole input. So each product runs with none, and the
// samples' zero points are taken out of its sums afterwards: the sum of (x - z) w is that of x w, less z times that of
// w.

#include <algorithm>
#include <isonnx/operator.hpp>
#include <isonnx/traversal.hpp>

#include "passes/catalog.hpp"
#include "passes/operands.hpp"
#include "passes/sample_levels.hpp"

namespace isonnx::passes {
namespace {

using std::int64_t;

constexpr std::string_view per_sample_name = "quantize_per_sample";

bool is_microsoft(const Node& node, std::string_view op_type) {
  return node.domain == "com.microsoft" && node.op_type == op_type;
}

bool starts_dynamic_product(const Node& node) {
  return node.is("DynamicQuantizeLinear") || is_microsoft(node, "DynamicQuantizeMatMul");
}

// One operand of an integer product.
struct ProductSide {
  Value* bytes;
  /// Null for zero, and once the side has levels for each sample.
  Value* zero_point;
  /// The DynamicQuantizeLinear that makes it from something that is no constant, or null.
  Node* quantizer = nullptr;
  SampleLevels levels{};
  /// Whether its scale has been met on the way from the sums.
  bool is_scaled = false;

  ProductSide(const Node& product, std::size_t index)
      : bytes(product.input(index)), zero_point(product.input(index + 2)) {
    Node* source = bytes->produced_by("DynamicQuantizeLinear");
    if (source && source->output(0) == bytes && !source->input(0)->constant()) quantizer = source;
  }
};

// Rewrites one integer product, and the nodes up to where its sums have met the dynamic scales.
class PerSampleProduct {
 public:
  PerSampleProduct(Node& product, Rewriter& rewriter)
      : product_(product), rewriter_(rewriter), sides_{{product, 0}, {product, 1}} {}

  std::span<ProductSide> sides() { return sides_; }

  /// Why the product cannot keep apart samples that lie so in one side; else null.
  const char* obstacle(const ProductSide& side, SampleAxis samples) const {
    const bool is_first = &side == sides_;
    if (side.zero_point != side.quantizer->output(2)) return "the zero point is not that of the quantization";
    if (product_.is("ConvInteger")) {
      if (!is_first || !has_constant_weights()) return "the filters are not constant";
      if (!sums_fit_floats(1)) return "the filters are too large";
      return samples.axis == 0 ? nullptr : "the samples do not lie along the first axis";
    }
    if (rank_of(sides_[0].bytes) < 2 || rank_of(sides_[1].bytes) < 2) return "an operand may be a vector";
    if (!is_first && sides_[0].zero_point && rewriter_.facts(sides_[0].zero_point).rank() != 0)
      return "each row may have a zero point of its own";
    return samples.axis == rank_of(side.bytes) - (is_first ? 1 : 2) ? "it sums over the samples" : nullptr;
  }

  /// The sides that have a quantizer must have their levels by now.
  Outcome rewrite() {
    const Node* cast = sole_reader(product_.output());
    if (!cast || !cast->is("Cast") || rewriter_.facts(cast->output()).type != DataType::float32)
      return declined("its sums are not just cast to float32");
    Value* old = cast->output();
    Value* result = float_sums();
    const auto lacks_scale = [](const ProductSide& side) { return side.quantizer && !side.is_scaled; };
    while (std::ranges::any_of(sides_, lacks_scale)) {
      Node* reader = sole_reader(old);
      if (!reader || !reader->is("Mul")) return declined("its sums are not just multiplied by the scale");
      rewriter_.insert_before(*reader);
      result = rewriter_.op("Mul", {result, with_sample_scales(reader->input(reader->input(0) == old ? 1 : 0), 4)});
      old = reader->output();
    }
    supersede(old, result, rewriter_);
    return applied();
  }

 private:
  std::size_t rank_of(const Value* value) const { return rewriter_.facts(value).rank().value_or(0); }
  Value* cast_to(DataType type, Value* value) const {
    if (value->constant()) return rewriter_.constant(converted(*value->constant(), type));
    return rewriter_.op("Cast", {value}, {{"to", type}});
  }

  bool has_constant_weights() const {
    return sides_[1].bytes->constant() && (!sides_[1].zero_point || sides_[1].zero_point->constant());
  }

  // The constant weights less their zero points, as int32.
  Tensor centered_weights() const {
    const Tensor weights = converted(*sides_[1].bytes->constant(), DataType::int32);
    if (!sides_[1].zero_point) return weights;
    Tensor zero_points = converted(*sides_[1].zero_point->constant(), DataType::int32);
    if (product_.is("ConvInteger")) {
      Shape per_filter = Shape::filled(weights.rank(), 1);
      per_filter[0] = zero_points.count();
      zero_points = zero_points.reshaped(per_filter);
    }
    return compute("Sub", {weights, zero_points});
  }

  // Whether float32 holds every sum of constant weights times numbers up to `largest`.
  bool sums_fit_floats(double largest) const {
    if (!has_constant_weights()) return false;
    const Tensor magnitudes = converted(compute("Abs", {centered_weights()}), DataType::int64);
    const Tensor sums = product_.is("ConvInteger")
                            ? compute("ReduceSum", {compute("Flatten", {magnitudes}), Tensor::of<int64_t>({1})})
                            : compute("ReduceSum", {magnitudes, Tensor::of<int64_t>({-2})});
    return std::ranges::all_of(sums.values<int64_t>(),
                               [&](int64_t sum) { return largest * static_cast<double>(sum) <= 0x1p24; });
  }

  // What the convolution gives for an image of ones. That varies near the padding, but needs only one channel.
  Value* filter_sums() const {
    Value* sizes = sizes_of(sides_[0].quantizer->input(0), 2, INT32_MAX, rewriter_);
    Value* shape = rewriter_.op("Concat", {rewriter_.constant(Tensor::of<int64_t>({1, 1})), sizes}, {{"axis", 0}});
    Value* ones = rewriter_.op("ConstantOfShape", {shape}, {{"value", Tensor::of<float>({1})}});
    const Tensor filters = compute("ReduceSum", {centered_weights(), Tensor::of<int64_t>({1})});
    Attributes attributes = product_.attributes;
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "group"; });
    return rewriter_.op("Conv", {ones, rewriter_.constant(converted(filters, DataType::float32))}, attributes);
  }

  // The sums of a side less its zero point along the summed axis, as `type`.
  Value* sums_of(const ProductSide& side, DataType type) const {
    const bool is_first = &side == sides_;
    if (product_.is("ConvInteger")) return type == DataType::float32 ? filter_sums() : cast_to(type, filter_sums());
    if (!is_first && has_constant_weights())
      return rewriter_.constant(converted(compute("ReduceSum", {centered_weights(), Tensor::of<int64_t>({-2})}), type));
    Value* values = cast_to(type, side.bytes);
    if (side.zero_point) values = rewriter_.op("Sub", {values, cast_to(type, side.zero_point)});
    return reduce_over("ReduceSum", values, {is_first ? -1 : -2}, rewriter_);
  }

  // The difference of two floats that are exact is rounded as the Cast of the true sum is, and floats can be fused.
  Value* float_sums() {
    auto& [a, b] = sides_;
    const bool works_in_floats = !b.quantizer && sums_fit_floats(255);
    const DataType type = works_in_floats ? DataType::float32 : DataType::int32;
    const auto zero_points_of = [&](const ProductSide& side) {
      return works_in_floats ? side.levels.zero_points : cast_to(type, side.levels.zero_points);
    };
    for (ProductSide& side : sides_) {
      if (!side.quantizer) continue;
      side.bytes = side.levels.bytes;
      side.zero_point = nullptr;
    }
    std::vector<Value*> inputs = {a.bytes, b.bytes, a.zero_point, b.zero_point};
    while (!inputs.back()) inputs.pop_back();
    Value* sums = rebuild(product_, inputs, rewriter_).output();
    if (works_in_floats) sums = cast_to(type, sums);
    const auto subtract = [&](Value* x, Value* y) { sums = rewriter_.op("Sub", {sums, rewriter_.op("Mul", {x, y})}); };
    if (b.quantizer) {
      b.zero_point = zero_points_of(b);
      subtract(b.zero_point, sums_of(a, type));
    }
    if (a.quantizer) subtract(zero_points_of(a), sums_of(b, type));
    return works_in_floats ? sums : cast_to(DataType::float32, sums);
  }

  // A factor, with the scales of the samples wherever it is or multiplies a side's scale.
  Value* with_sample_scales(Value* factor, int depth) {
    Value* scales = nullptr;
    for (ProductSide& side : sides_) {
      if (!side.quantizer || factor != side.quantizer->output(1)) continue;
      side.is_scaled = true;
      scales = side.levels.scales;
    }
    const Node* mul = arithmetic_behind(factor, "Mul");
    if (scales || !mul || depth == 0) return scales ? scales : factor;
    const std::vector<Value*> inputs = {with_sample_scales(mul->input(0), depth - 1),
                                        with_sample_scales(mul->input(1), depth - 1)};
    return inputs == mul->inputs() ? factor : rewriter_.op("Mul", inputs);
  }

  Node& product_;
  Rewriter& rewriter_;
  ProductSide sides_[2];
};

class PerSampleSweep {
 public:
  explicit PerSampleSweep(Rewriter& rewriter)
      : rewriter_(rewriter), axes_(find_sample_axes(rewriter, starts_dynamic_product)) {}

  Outcome operator()(Node& node) {
    if (!node.is_used() || !builtin_operators().find(node)) return no_match();
    if (is_microsoft(node, "DynamicQuantizeMatMul") || is_microsoft(node, "MatMulIntegerToFloat"))
      return rewrite_fused(node);
    if (node.is("MatMulInteger") || node.is("ConvInteger")) return rewrite(node);
    if (node.is("DynamicQuantizeLinear")) return no_match();
    const auto is_dynamic = [](const Value* input) {
      return input && input->produced_by("DynamicQuantizeLinear") && input == input->producer()->output(0);
    };
    const auto dependence = builtin_operators().find(node)->batch_dependence;
    const bool quantizes = dependence && dependence(node) == quantizes_dynamically(node);
    return quantizes || std::ranges::any_of(node.inputs(), is_dynamic)
               ? declined("it is no product that standard operators can give a scale for each sample")
               : no_match();
  }

 private:
  Outcome rewrite(Node& node) {
    PerSampleProduct product(node, rewriter_);
    if (!product.sides()[0].quantizer && !product.sides()[1].quantizer) return no_match();
    for (ProductSide& side : product.sides()) {
      if (!side.quantizer) continue;
      if (rewriter_.facts(side.quantizer->input(0)).type != DataType::float32) return declined("it is not float32");
      const auto samples = axes_.find(side.quantizer);
      if (samples == axes_.end()) return declined("no axis of its input is known to hold the samples of a batch");
      if (const char* obstacle = product.obstacle(side, samples->second)) return declined(obstacle);
      side.levels = levels_of(*side.quantizer, samples->second, node);
    }
    return product.rewrite();
  }

  // Products that share a quantization share its successor.
  SampleLevels levels_of(const Node& quantizer, SampleAxis samples, const Node& reader) {
    SampleLevels& levels = levels_[&quantizer];
    if (!levels.bytes || !is_in_scope(levels.bytes->producer(), reader))
      levels = quantize_each_sample(quantizer.input(0), samples, rewriter_);
    return levels;
  }

  // Spells out the node, and rewrites the product in it.
  Outcome rewrite_fused(Node& node) {
    std::vector<Value*> in = node.inputs();
    in.resize(7);
    if (rewriter_.opset() < 11) return declined("it needs operators of opset 11");
    if (rewriter_.facts(node.output()).type != DataType::float32) return declined("it is not float32");
    if (node.op_type == "DynamicQuantizeMatMul") {
      const Node& quantizer = rewriter_.node("DynamicQuantizeLinear", {in[0]}, {}, 3);
      if (axes_.contains(&node)) axes_[&quantizer] = axes_.at(&node);
      in = {quantizer.output(0), in[1], quantizer.output(1), in[2], quantizer.output(2), in[3], in[4]};
    }
    Node& product = rewriter_.node("MatMulInteger", {in[0], in[1], in[4], in[5]});
    Value* sums = rewriter_.op("Cast", {product.output()}, {{"to", DataType::float32}});
    Value* result = rewriter_.op("Mul", {sums, rewriter_.op("Mul", {in[2], in[3]})});
    supersede(node.output(), in[6] ? rewriter_.op("Add", {result, in[6]}) : result, rewriter_);
    rewriter_.insert_before(product);
    return rewrite(product);
  }

  Rewriter& rewriter_;
  SampleAxes axes_;
  std::unordered_map<const Node*, SampleLevels> levels_;
};

void quantize_every_sample(Rewriter& rewriter) {
  PerSampleSweep sweep(rewriter);
  rewrite_in_order(per_sample_name, rewriter, [&](Node& node) {
    try {
      return sweep(node);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      return declined("it fails if it runs: ", error.what());
    }
  });
  for (const Function& function : rewriter.model().functions) {
    bool quantizes = false;
    for_each_node(*function.body, [&](const Node& node) { quantizes |= starts_dynamic_product(node); });
    if (!quantizes) continue;
    rewriter.attempt(per_sample_name, rewriter.model().graph->return_node(), [&] {
      return declined("the function '", function.name, "' quantizes; name inline_functions before this pass");
    });
  }
}

}  // namespace

Pass quantize_per_sample() {
  return {
      .name = std::string(per_sample_name),
      .summary =
          "Changes results: gives each sample of a batch its own scale where an integer product quantizes its input "
          "dynamically, and so the bits that the model gave for that sample alone.",
      .sweep = quantize_every_sample,
      .is_checked = false};
}

}  // namespace isonnx::passes
