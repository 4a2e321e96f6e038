// ONNX Runtime's operators on weights that have a scale for each block.

#include "lib/ops/catalog.hpp"
#include "lib/ops/contrib/contrib.hpp"
#include "lib/ops/quantized/block_matrix.hpp"

namespace isonnx::ops {
namespace {

void compose_matmul_nbits(Composer& c) {
  enum Input : size_t { x, codes, scales, zero_points, groups, bias };
  if (c.node().get<int64_t>("weight_prepacked", 0) != 0)
    fail(ErrorCode::unsupported, "weights that are packed for a GPU are not supported");
  require_type(c, x, is_floating);
  require_shape(c, bias, {c.node().get<int64_t>("N")});
  Value* product = c.op("isonnx.BlockMatMul",
                        {c.widened(c[x]), c[codes], c.widened(c[scales]), c.widened(c[zero_points]), c[groups]},
                        c.attributes({"K", "N", "accuracy_level", "bits", "block_size"}));
  c.give(0, c.cast(c.plus(product, c.widened(c[bias])), c.type(x)));
}

void compose_matmul_bnb4(Composer& c) {
  const auto kind = c.node().get<int64_t>("quant_type");
  require_valid(kind == 0 || kind == 1, "attribute 'quant_type' must be 0 or 1, got ", kind);
  c.node().accept_attribute("training_mode");
  require_type(c, 0, is_floating);
  Attributes attributes = c.attributes({"K", "N", "block_size"});
  attributes.emplace_back(
      "coding", static_cast<int>(kind == 0 ? BlockMatrix::Coding::float4 : BlockMatrix::Coding::normal_float4));
  Value* x = c.widened(c[0]);
  if (c.node().get<int64_t>("transB", 1) != 0)
    return c.give(0, c.cast(c.op("isonnx.BlockMatMul", {x, c[1], c.widened(c[2])}, attributes), c.type(0)));
  Value* all = c.op("Range", {c.list({0}), c.list({c.node().get<int64_t>("N")}), c.list({1})});
  c.give(0,
         c.cast(c.op("MatMul", {x, c.op("isonnx.BlockGather", {all, c[1], c.widened(c[2])}, attributes)}), c.type(0)));
}

// GatherBlockQuantized. Its usual form is a table of bytes with blocks along its rows, which a product may share.
class BlockLookup {
 public:
  explicit BlockLookup(Composer& c)
      : c_(c),
        bits_(c.node().get<int64_t>("bits", 4)),
        block_(c.node().get<int64_t>("block_size", 128)),
        gather_axis_(c.node().get<int64_t>("gather_axis", 0)),
        quantize_axis_(c.node().get<int64_t>("quantize_axis", 1)) {
    require_valid(bits_ == 2 || bits_ == 4 || bits_ == 8, "attribute 'bits' must be 2, 4 or 8, got ", bits_);
    require_valid(block_ >= 0 && block_ <= 1 << 28, "attribute 'block_size' must be from 0 to 2^28, got ", block_);
  }

  Value* result() {
    require_type(c_, indices, {DataType::int32, DataType::int64});
    require_type(c_, scales, is_floating);
    const std::optional<Shape> shape = c_.input(data).fixed_shape();
    if (!shape || c_.type(data) == DataType::undefined || !c_.has_shape(indices) || !c_.has_shape(scales))
      return c_.undecided(c_.type(scales));
    const size_t along = normalize_axis(gather_axis_, shape->size());
    const size_t blocked = normalize_axis(quantize_axis_, shape->size());
    if (c_.type(data) != DataType::uint8) bits_ = 8;
    Shape sizes = *shape;
    sizes.back() *= 8 / bits_;
    if (block_ == 0) block_ = std::max<int64_t>(sizes[blocked], 1);
    const bool is_table =
        c_.type(data) == DataType::uint8 && sizes.size() == 2 && along == 0 && blocked == 1 && sizes[1] % block_ == 0;
    Value* rows = is_table
                      ? c_.op("isonnx.BlockGather", {c_[indices], c_[data], c_.widened(c_[scales]), c_[zero_points]},
                              {{"K", sizes[1]}, {"N", sizes[0]}, {"bits", bits_}, {"block_size", block_}})
                      : by_standard_operators(sizes, along, blocked);
    return c_.cast(rows, c_.type(scales));
  }

 private:
  enum Input : size_t { data, indices, scales, zero_points };

  Value* byte(int64_t number) { return c_.literal(Tensor::scalar(static_cast<std::uint8_t>(number))); }
  Value* whole(int64_t number) { return c_.literal(Tensor::scalar(number)); }

  // A byte for each code. The last axis is cut to `length`.
  Value* unpacked(Value* bytes, int64_t length) {
    if (bits_ == 8) return bytes;
    std::vector<Value*> parts;
    for (int64_t shift = 0; shift < 8; shift += bits_) {
      Value* shifted = c_.op("BitShift", {bytes, byte(shift)}, {{"direction", "RIGHT"}});
      parts.push_back(c_.op("Unsqueeze", {c_.op("BitwiseAnd", {shifted, byte((1 << bits_) - 1)}), c_.list({-1})}));
    }
    Attribute::Ints target(c_.facts(bytes).rank().value_or(1), 0);
    target.back() = -1;
    Value* codes = c_.op("Reshape", {c_.op("Concat", parts, {{"axis", -1}}), c_.list(target)});
    return c_.op("Slice", {codes, c_.list({0}), c_.list({length}), c_.list({-1})});
  }

  // The rows are picked before they are decoded, so the table stays narrow.
  Value* by_standard_operators(const Shape& sizes, size_t along, size_t blocked) {
    require_valid(bits_ == 8 || along + 1 < sizes.size(), "packed codes cannot be gathered along their last axis");
    Value* picks = c_.cast(c_[indices], DataType::int64);
    Value* places =
        c_.op("Where", {c_.op("Less", {picks, whole(0)}), c_.op("Add", {picks, whole(sizes[along])}), picks});
    Value* clipped = c_.op("Clip", {places, whole(0), whole(sizes[along] - 1)});
    const auto picked = [&](Value* table, Value* rows) { return c_.op("Gather", {table, rows}, {{"axis", along}}); };
    const size_t blocked_result = blocked + (blocked > along ? c_.shape(indices).size() - 1 : 0);
    const auto per_element = [&](Value* table, bool is_packed) {
      const std::optional<Dims>& shape = c_.facts(table).shape;
      if (!shape) return c_.undecided(DataType::float32);
      require(shape->size() == sizes.size(), "the scales and zero points must have rank ", sizes.size(), ", got shape ",
              *shape);
      Value* rows = (*shape)[along] == 1 ? c_.op("Mul", {clipped, whole(0)})
                    : along == blocked   ? c_.op("Div", {clipped, whole(block_)})
                                         : clipped;
      Value* own = picked(table, rows);
      if (is_packed)
        own = unpacked(own, blocked + 1 == sizes.size() ? kernels::divide_up(sizes.back(), block_) : sizes.back());
      own = c_.cast(own, DataType::float32);
      if (along == blocked) return own;
      Value* blocks = c_.op("Div", {c_.op("Range", {whole(0), whole(sizes[blocked]), whole(1)}), whole(block_)});
      return c_.op("Gather", {own, blocks}, {{"axis", blocked_result}});
    };
    Value* codes = c_.cast(unpacked(picked(c_[data], clipped), sizes.back()), DataType::float32);
    if (c_[zero_points]) {
      codes = c_.op("Sub", {codes, per_element(c_[zero_points], true)});
    } else if (c_.type(data) == DataType::uint8) {
      codes = c_.op("Sub", {codes, c_.number(static_cast<float>(1 << (bits_ - 1)), codes)});
    }
    Value* is_inside = c_.op("Equal", {places, clipped});
    for (size_t axis = along + 1; axis < sizes.size(); ++axis)
      is_inside = c_.op("Unsqueeze", {is_inside, c_.list({-1})});
    Value* values = c_.op("Mul", {codes, per_element(c_[scales], false)});
    return c_.op("Where", {is_inside, values, c_.number(0, values)});
  }

  Composer& c_;
  int64_t bits_;
  int64_t block_;
  int64_t gather_axis_;
  int64_t quantize_axis_;
};

}  // namespace

void define_block_quantized(OperatorRegistry& registry) {
  add_composite(registry, microsoft_operator("MatMulNBits", {3, 6}), compose_matmul_nbits);
  add_composite(registry, microsoft_operator("MatMulBnb4", {3}), compose_matmul_bnb4);
  OperatorDefinition gather = microsoft_operator("GatherBlockQuantized", {3, 4});
  gather.uses = {InputUse::computed, InputUse::index};
  add_composite(registry, gather, [](Composer& c) { c.give(0, BlockLookup(c).result()); });
}

}  // namespace isonnx::ops
