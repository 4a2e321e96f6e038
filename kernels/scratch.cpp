#include "kernels/scratch.hpp"

#include <isonnx/tensor.hpp>
#include <vector>

namespace isonnx::kernels {
namespace {

constexpr std::size_t largest_kept_block = std::size_t{4} << 20;

struct ScratchStack {
  std::vector<Tensor> blocks;
  std::size_t depth = 0;
};

thread_local ScratchStack stack;

}  // namespace

void* push_scratch(std::size_t bytes) {
  ScratchStack& own = stack;
  if (own.depth == own.blocks.size()) own.blocks.emplace_back();
  Tensor& block = own.blocks[own.depth];
  if (static_cast<std::size_t>(block.count()) < bytes)
    block = Tensor::allocate(DataType::uint8, {static_cast<std::int64_t>(bytes)});
  ++own.depth;
  return block.mutable_bytes();
}

void pop_scratch() {
  ScratchStack& own = stack;
  Tensor& block = own.blocks[--own.depth];
  if (static_cast<std::size_t>(block.count()) > largest_kept_block) block = {};
}

}  // namespace isonnx::kernels
