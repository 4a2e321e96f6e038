#include "kernels/memory/weight_memory.hpp"

#include "kernels/memory/pages.hpp"

namespace isonnx::kernels {
namespace {

constexpr std::size_t smallest_on_huge_pages = std::size_t{64} << 10;
constexpr std::size_t slab_size = 16 * huge_page;
// A model with few weights never touches a huge page.
constexpr std::size_t small_start_of_slab = huge_page / 2;

std::shared_ptr<std::byte> map_shared(std::size_t bytes, std::size_t small) {
  return {map_pages(bytes, small), [bytes](std::byte* pages) { unmap_pages(pages, bytes); }};
}

thread_local WeightSlabs* current_slabs = nullptr;

}  // namespace

WeightSlabs::WeightSlabs() : outer_(std::exchange(current_slabs, this)) {}

WeightSlabs::~WeightSlabs() { current_slabs = outer_; }

Tensor allocate_weights(DataType type, std::int64_t count) {
  const std::size_t bytes = Tensor::byte_size(type, {count});
  if (bytes > slab_size / 8) {
    const std::shared_ptr<std::byte> pages = map_shared(bytes, 0);
    return {type, {count}, pages.get(), pages};
  }
  WeightSlabs* const slabs = current_slabs;
  if (slabs && bytes >= smallest_on_huge_pages) {
    if (!slabs->slab_ || slabs->used_ + bytes > slab_size) {
      slabs->slab_ = map_shared(slab_size, slabs->slab_ ? 0 : small_start_of_slab);
      slabs->used_ = 0;
    }
    const std::size_t offset = std::exchange(slabs->used_, slabs->used_ + (bytes + 63) / 64 * 64);
    return {type, {count}, slabs->slab_.get() + offset, slabs->slab_};
  }
  return Tensor::allocate(type, {count});
}

}  // namespace isonnx::kernels
