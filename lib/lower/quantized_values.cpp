#include "lib/lower/quantized_values.hpp"

#include <map>
#include <numeric>

#include "kernels/threads/float_environment.hpp"
#include "lib/lower/fusible.hpp"
#include "lib/lower/quantized_operators.hpp"
#include "lib/ops/base/evaluate.hpp"
#include "lib/ops/quantized/quantize.hpp"

namespace isonnx::lower {
namespace {

using std::size_t;

// What a value is for each of the 256 bytes of the one DequantizeLinear that it is an elementwise function of.
class Tabulation {
 public:
  explicit Tabulation(Lowering& lowering) : lowering_(lowering) {}

  /// No tensor if it is no such function.
  Tensor table_of(const Value* value) {
    if (const Tensor* constant = value->constant()) return constant->count() == 1 ? constant->reshaped({}) : Tensor();
    if (const auto known = tables_.find(value); known != tables_.end()) return known->second;
    const Node* node = value->producer();
    if (!node || ++nodes_ > most_nodes || !lowering_.shape_if(value) || !node->domain.empty()) return {};
    if (!node->is("DequantizeLinear")) {
      if (fusibility(*node, lowering_) != Fusibility::elementwise) return {};
      return tables_[value] = evaluate(*node, node->input(0) ? table_of(node->input(0)) : Tensor());
    }
    const std::optional<Quantized> x = uniformly_quantized_by(node, lowering_);
    if (!x || (bytes_ && bytes_ != x->bytes) || x->bytes->constant()) return {};
    bytes_ = x->bytes;
    Tensor all = Tensor::allocate(x->type, {256});
    std::iota(all.mutable_data<std::uint8_t>(), all.mutable_data<std::uint8_t>() + all.count(), 0);
    return tables_[value] = evaluate(*node, all);
  }

  Tensor evaluate(const Node& node, const Tensor& first) {
    std::vector<Datum> inputs = {first};
    for (size_t i = 1; i < node.inputs().size(); ++i)
      inputs.emplace_back(node.input(i) ? table_of(node.input(i)) : Tensor());
    for (size_t i = 0; i < inputs.size(); ++i)
      if (node.input(i) && !inputs[i].is_tensor()) return {};
    ops::StandaloneHost host(std::numeric_limits<size_t>::max());
    const kernels::DefaultFloatEnvironment environment;
    return ops::evaluate(host, node, inputs)[0].tensor();
  }

  Value* bytes() const { return bytes_; }

 private:
  static constexpr int most_nodes = 12;

  Lowering& lowering_;
  std::map<const Value*, Tensor> tables_;
  Value* bytes_ = nullptr;
  int nodes_ = 0;
};

}  // namespace

std::optional<Quantized> quantized_by(const Node* node, Lowering& lowering) {
  if (!node || !lowering.operator_of(*node)) return std::nullopt;
  const bool quantizes = node->is("QuantizeLinear");
  Value* bytes = quantizes ? node->output() : node->input(0);
  const Value* reals = quantizes ? node->input(0) : node->output();
  if (!bytes || !lowering.shape_if(reals)) return std::nullopt;
  const DataType type = lowering.facts(bytes).type;
  const ops::QuantizeParams params = ops::QuantizeParams::of(*node);
  if (!ops::is_byte_integer(type) || !lowering.shape_if(bytes, type) || params.block_size != 0) return std::nullopt;
  if (params.precision != DataType::undefined && params.precision != DataType::float32) return std::nullopt;
  const Tensor* scales = node->input(1)->constant();
  if (!scales || scales->type() != DataType::float32 || scales->count() == 0) return std::nullopt;
  const Tensor* zero_points = node->input(2) ? node->input(2)->constant() : nullptr;
  if (node->input(2) && (!zero_points || zero_points->type() != type || zero_points->count() != scales->count()))
    return std::nullopt;
  return Quantized{bytes, type, *scales, zero_points ? *zero_points : Tensor()};
}

std::optional<Quantized> uniformly_quantized_by(const Node* node, Lowering& lowering) {
  std::optional<Quantized> quantized = quantized_by(node, lowering);
  const bool fits =
      quantized && quantized->scales.count() == 1 && quantized->scale() > 0x1p-60F && quantized->scale() < 0x1p60F;
  return fits ? quantized : std::nullopt;
}

Value* look_up(const Value* reals, const Node& quantize, Lowering& lowering) {
  Tabulation tabulation(lowering);
  const Tensor table = tabulation.evaluate(quantize, tabulation.table_of(reals));
  if (!table || table.shape() != Shape{256} ||
      lowering.facts(tabulation.bytes()).rank() != lowering.facts(reals).rank())
    return nullptr;
  Value* result = lowering.add(std::make_unique<ByteTable>(table), {.name = "ByteTable", .works_in_place = true},
                               {tabulation.bytes()});
  lowering.set_facts(result, {.type = table.type(), .shape = lowering.facts(reals).shape});
  return result;
}

}  // namespace isonnx::lower
