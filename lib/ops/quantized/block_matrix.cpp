#include "lib/ops/quantized/block_matrix.hpp"

#include <algorithm>
#include <bit>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {
namespace {

using kernels::divide_up;

// The levels of bitsandbytes' FP4, and of NF4 from "QLoRA" by Dettmers, Pagnoni, Holtzman and Zettlemoyer.
constexpr float float4_levels[] = {
    0.0F,  5.208333333e-03F,  0.66666667F,  1.0F,  0.33333333F,  0.5F,  0.16666667F,  0.25F,
    -0.0F, -5.208333333e-03F, -0.66666667F, -1.0F, -0.33333333F, -0.5F, -0.16666667F, -0.25F};
constexpr float normal_float4_levels[] = {-1.0F,
                                          -0.6961928009986877F,
                                          -0.5250730514526367F,
                                          -0.39491748809814453F,
                                          -0.28444138169288635F,
                                          -0.18477343022823334F,
                                          -0.09105003625154495F,
                                          0.0F,
                                          0.07958029955625534F,
                                          0.16093020141124725F,
                                          0.24611230194568634F,
                                          0.33791524171829224F,
                                          0.44070982933044434F,
                                          0.5626170039176941F,
                                          0.7229568362236023F,
                                          1.0F};

// The sums of longer blocks' bytes would not be exact as floats.
constexpr int64_t longest_byte_block = 1 << 16;

int code_at(const std::uint8_t* bytes, int64_t index, int bits) {
  return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

void require_count(const InferContext& context, size_t input, int64_t count, std::string_view what) {
  if (!context.has_shape(input)) return;
  require(may_equal(product(context.shape(input)), count), "expected ", count, " ", what, ", got shape ",
          context.shape(input));
}

}  // namespace

BlockMatrix::BlockMatrix(const Node& node)
    : shape_{.depth = node.get<int64_t>("K"),
             .columns = node.get<int64_t>("N"),
             .block = node.get<int64_t>("block_size")},
      bits_(static_cast<int>(std::clamp<int64_t>(node.get<int64_t>("bits", 4), -1, 64))),
      coding_(static_cast<Coding>(std::clamp<int64_t>(node.get<int64_t>("coding", 0), 0, 2))) {
  require_valid(shape_.depth >= 0 && shape_.columns >= 0 && std::max(shape_.depth, shape_.columns) <= 1 << 28,
                "K and N must be from 0 to 2^28, got ", shape_.depth, " and ", shape_.columns);
  require_valid(
      shape_.block >= 16 && shape_.block <= 1 << 28 && std::has_single_bit(static_cast<std::uint64_t>(shape_.block)),
      "block_size must be a power of two from 16 to 2^28, got ", shape_.block);
  require_valid(bits_ == 4 || (coding_ == Coding::integers && (bits_ == 2 || bits_ == 8)),
                "bits must be 2, 4 or 8, got ", bits_);
  shape_.takes_bytes =
      node.get<int64_t>("accuracy_level", 0) == 4 && coding_ == Coding::integers && shape_.block <= longest_byte_block;
  if (coding_ != Coding::integers) shape_.code_book = coding_ == Coding::float4 ? float4_levels : normal_float4_levels;
}

int64_t BlockMatrix::blocks() const { return divide_up(shape_.depth, shape_.block); }

bool BlockMatrix::is_read_like(const BlockMatrix& other) const {
  return std::tie(shape_.depth, shape_.columns, shape_.block, bits_, coding_) ==
         std::tie(other.shape_.depth, other.shape_.columns, other.shape_.block, other.bits_, other.coding_);
}

void BlockMatrix::check(const InferContext& context) const {
  require_type(context, codes, {DataType::uint8});
  require_type(context, scales, {DataType::float32});
  require_type(context, zero_points, {DataType::uint8, DataType::float32});
  require_type(context, groups, {DataType::int32});
  const bool has_book = shape_.code_book != nullptr;
  require_count(context, codes,
                has_book ? divide_up(columns() * depth(), 2) : columns() * blocks() * shape_.block / 8 * bits_,
                "bytes of codes");
  require_count(context, scales, has_book ? divide_up(columns() * depth(), shape_.block) : columns() * blocks(),
                "scales");
  if (context.has_input(zero_points) && context.type(zero_points) != DataType::undefined)
    require_count(
        context, zero_points,
        columns() * (context.type(zero_points) == DataType::uint8 ? divide_up(blocks() * bits_, 8) : blocks()),
        "elements of zero points");
  if (context.has_shape(groups) && product(context.shape(groups)) != blocks() * shape_.block)
    require_count(context, groups, depth(), "group indices");
}

int BlockMatrix::zero_point(const Tensor& packed, int64_t column, int64_t block) const {
  return code_at(packed.data<std::uint8_t>() + column * divide_up(blocks() * bits_, 8), block, bits_);
}

void BlockMatrix::decode_column(const Operands& operands, int64_t column, float* target) const {
  const auto* bytes = operands[codes]->data<std::uint8_t>();
  const auto* factors = operands[scales]->data<float>();
  const Tensor* zeros = operands[zero_points];
  for (int64_t k = 0; k < depth(); ++k) {
    if (shape_.code_book) {
      const int64_t place = column * depth() + k;
      target[k] = shape_.code_book[code_at(bytes, place ^ 1, 4)] * factors[place / shape_.block];
      continue;
    }
    const int64_t block = operands[groups] ? operands[groups]->data<std::int32_t>()[k] : k / shape_.block;
    require(block >= 0 && block < blocks(), "group index ", block, " is out of range for ", blocks(), " blocks");
    const float zero = !zeros                             ? static_cast<float>(1 << (bits_ - 1))
                       : zeros->type() == DataType::uint8 ? static_cast<float>(zero_point(*zeros, column, block))
                                                          : zeros->data<float>()[column * blocks() + block];
    target[k] = (static_cast<float>(code_at(bytes, column * blocks() * shape_.block + k, bits_)) - zero) *
                factors[column * blocks() + block];
  }
}

std::shared_ptr<ConstantWeights> BlockMatrix::weights(const Operands& operands,
                                                      FunctionRef<Tensor(DataType, const Shape&)> allocate) const {
  const Tensor* zeros = operands[zero_points];
  if (operands[groups] || (zeros && zeros->type() != DataType::uint8) ||
      (shape_.code_book && depth() % shape_.block != 0)) {
    Tensor floats = allocate(DataType::float32, {columns(), depth()});
    for (int64_t column = 0; column < columns(); ++column)
      decode_column(operands, column, floats.mutable_data<float>() + column * depth());
    return std::make_shared<ConstantWeights>(floats, WeightView{{depth(), columns()}, true});
  }
  Tensor bytes = *operands[codes];
  if (shape_.code_book) {
    bytes = allocate(DataType::uint8, bytes.shape());
    std::ranges::transform(operands[codes]->values<std::uint8_t>(), bytes.mutable_data<std::uint8_t>(),
                           [](std::uint8_t pair) { return std::rotl(pair, 4); });
  }
  ConstantWeights::Levels levels = {*operands[scales],
                                    {},
                                    {1, blocks()},
                                    bits_ == 2   ? DataType::uint2
                                    : bits_ == 4 ? DataType::uint4
                                                 : DataType::uint8};
  if (zeros) levels.zero_points = allocate(DataType::uint8, {columns(), blocks()});
  for (int64_t column = 0; zeros && column < columns(); ++column)
    for (int64_t block = 0; block < blocks(); ++block)
      levels.zero_points.mutable_data<std::uint8_t>()[column * blocks() + block] =
          static_cast<std::uint8_t>(zero_point(*zeros, column, block));
  return std::make_shared<ConstantWeights>(bytes, WeightView{shape_, true}, levels);
}

std::optional<BlockMatrix::Operands> constant_block_operands(const Node& node) {
  BlockMatrix::Operands operands = {};
  for (size_t i = BlockMatrix::codes; i < operands.size(); ++i)
    if (node.input(i) && !(operands[i] = node.input(i)->constant())) return std::nullopt;
  return operands;
}

}  // namespace isonnx::ops
