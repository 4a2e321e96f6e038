#include "kernels/memory/scratch.hpp"

#include <utility>

#include "kernels/memory/pages.hpp"
#include "kernels/memory/scratch_stack.hpp"

namespace isonnx::kernels {
namespace {

constexpr std::size_t largest_kept_block = std::size_t{4} << 20;
// The heap would hold on to such a block after it is freed, once for each thread that has had one.
constexpr std::size_t smallest_mapped_block = std::size_t{256} << 10;

thread_local ScratchStack own_stack;
thread_local ScratchStack* lent_stack = nullptr;

ScratchStack& current_stack() { return lent_stack ? *lent_stack : own_stack; }

Tensor allocate_scratch(std::size_t bytes) {
  if (bytes < smallest_mapped_block || bytes > largest_kept_block)
    return Tensor::allocate(DataType::uint8, {static_cast<std::int64_t>(bytes)});
  const std::size_t size = (bytes + smallest_mapped_block - 1) / smallest_mapped_block * smallest_mapped_block;
  const std::shared_ptr<std::byte> pages(map_pages(size, size), [size](std::byte* begin) { unmap_pages(begin, size); });
  return {DataType::uint8, {static_cast<std::int64_t>(size)}, pages.get(), pages};
}

}  // namespace

ScratchStack::Loan::Loan(ScratchStack& stack) : outer_(std::exchange(lent_stack, &stack)) {}

ScratchStack::Loan::~Loan() { lent_stack = outer_; }

void* ScratchStack::push(std::size_t bytes) {
  if (depth_ == blocks_.size()) blocks_.emplace_back();
  Tensor& block = blocks_[depth_];
  if (static_cast<std::size_t>(block.count()) < bytes) block = allocate_scratch(bytes);
  ++depth_;
  return block.mutable_bytes();
}

void ScratchStack::pop() {
  Tensor& block = blocks_[--depth_];
  if (static_cast<std::size_t>(block.count()) > largest_kept_block) block = {};
}

std::size_t ScratchStack::held_bytes() const {
  std::size_t bytes = 0;
  for (const Tensor& block : blocks_) bytes += static_cast<std::size_t>(block.count());
  return bytes;
}

void* push_scratch(std::size_t bytes) { return current_stack().push(bytes); }

void pop_scratch() { current_stack().pop(); }

}  // namespace isonnx::kernels
