#include "lib/runtime/arena.hpp"

#include <algorithm>
#include <utility>

#include "kernels/memory/pages.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(begin, size)
#define ASAN_UNPOISON_MEMORY_REGION(begin, size)
#endif

namespace isonnx::runtime {
namespace {

// Each block starts with the control block of its tensor's shared pointer.
constexpr std::size_t header_size = 64;

// Smaller tensors stay on one thread, and larger ones in no core's cache.
constexpr std::size_t smallest_reserved_block = std::size_t{16} << 10;
constexpr std::size_t largest_reserved_block = std::size_t{8} << 20;

// Beyond so many gaps, a small block takes a gap whole rather than leave a sliver of it. Slivers would pile up between
// the tensors of a growing sequence, and each search would pass over them all.
constexpr std::size_t few_gaps = 64;

// The start of a chunk stays on small pages, so that a small run neither clears nor holds a huge one.
constexpr std::size_t bytes_on_small_pages = std::size_t{512} << 10;

// What a tensor's shared pointer owns. When its control block is freed, the arena gets the whole block back.
struct Tenant {};

}  // namespace

template <class T>
struct Arena::HeaderAllocator {
  using value_type = T;

  HeaderAllocator(Arena* owner, Block taken) : arena(owner), block(taken) {}
  template <class Other>
  HeaderAllocator(const HeaderAllocator<Other>& other) : arena(other.arena), block(other.block) {}

  T* allocate(std::size_t /*count*/) const {
    static_assert(sizeof(T) <= header_size);
    return reinterpret_cast<T*>(block.begin);
  }
  void deallocate(T* /*header*/, std::size_t /*count*/) const { arena->give_back(block); }

  Arena* arena;
  Block block;
};

void Arena::check_budget(std::size_t bytes, DataType type, const Shape& shape) const {
  if (bytes > budget_ || used_ > budget_ - bytes)
    fail(ErrorCode::limit_exceeded, "a tensor of ", type, shape, " needs ", bytes, " bytes, and ", used_,
         " are in use; the memory limit is ", budget_);
}

Tensor Arena::allocate(DataType type, const Shape& shape) {
  const std::size_t bytes = Tensor::byte_size(type, shape);
  check_budget(bytes, type, shape);
  const std::size_t size = header_size + (bytes + 63) / 64 * 64;
  const Block block = take(size);
  ASAN_UNPOISON_MEMORY_REGION(block.begin, header_size + bytes);
  if (type == DataType::string) std::memset(block.begin + header_size, 0, bytes);
  return {type, shape, block.begin + header_size, std::allocate_shared<Tenant>(HeaderAllocator<Tenant>(this, block))};
}

Tensor Arena::allocate_result(DataType type, const Shape& shape) {
  const std::size_t bytes = Tensor::byte_size(type, shape);
  check_budget(bytes, type, shape);
  used_ += bytes;
  return results_.allocate(type, shape);
}

bool Arena::holds(const Tensor& tensor) const {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.owner().get());
  return std::ranges::any_of(chunks_, [&](const Block& chunk) {
    return address - reinterpret_cast<std::uintptr_t>(chunk.begin) < chunk.size;
  });
}

Arena::Block Arena::take(std::size_t size) {
  const auto reserved =
      std::find_if(reserved_.rbegin(), reserved_.rend(), [&](Block block) { return block.size == size; });
  if (reserved != reserved_.rend()) {
    std::byte* begin = reserved->begin;
    reserved_.erase(std::next(reserved).base());
    used_ += size;
    ++live_blocks_;
    return {begin, size};
  }
  // There is at most one gap per block, so `give_back` never has to allocate.
  if (const std::size_t gaps = live_blocks_ + most_reserved_ + chunks_.size() + 2; free_.capacity() < gaps)
    free_.reserve(2 * gaps);
  const auto fits = [&](const Block& gap) { return gap.size >= size; };
  auto gap = std::find_if(free_.rbegin(), free_.rend(), fits);
  if (gap == free_.rend()) {
    add_chunk(std::max(size, next_chunk_size_));
    gap = std::find_if(free_.rbegin(), free_.rend(), fits);
  }
  if (free_.size() > few_gaps && size < smallest_reserved_block && gap->size < 2 * size) size = gap->size;
  std::byte* begin = gap->begin;
  top_ = std::max(top_, begin + size, std::less<>());
  *gap = {begin + size, gap->size - size};
  if (gap->size == 0) free_.erase(std::next(gap).base());
  used_ += size;
  ++live_blocks_;
  return {begin, size};
}

void Arena::give_back(Block block) noexcept {
  ASAN_POISON_MEMORY_REGION(block.begin, block.size);
  used_ -= block.size;
  --live_blocks_;
  if (block.size < smallest_reserved_block || block.size > largest_reserved_block) return make_free(block);
  reserved_.push_back(block);
  if (reserved_.size() <= most_reserved_) return;
  make_free(reserved_.front());
  reserved_.erase(reserved_.begin());
}

void Arena::make_free(Block block) noexcept {
  auto below = std::ranges::lower_bound(free_, block.begin, std::greater<>(), &Block::begin);
  if (below != free_.end() && below->begin + below->size == block.begin) {
    block = {below->begin, below->size + block.size};
    below = free_.erase(below);
  }
  if (below != free_.begin() && block.begin + block.size == std::prev(below)->begin) {
    *std::prev(below) = {block.begin, block.size + std::prev(below)->size};
  } else {
    free_.insert(below, block);
  }
}

// Pages that are never touched cost nothing. The spare bytes keep the free blocks of neighbouring chunks apart.
void Arena::add_chunk(std::size_t size) {
  chunks_.reserve(chunks_.size() + 1);
  const Block chunk = {kernels::map_pages(size + header_size, bytes_on_small_pages), size};
  ASAN_POISON_MEMORY_REGION(chunk.begin, chunk.size);
  chunks_.push_back(chunk);
  free_.insert(std::ranges::lower_bound(free_, chunk.begin, std::greater<>(), &Block::begin), chunk);
  next_chunk_size_ = 0;
  for (const Block& each : chunks_) next_chunk_size_ += each.size;
}

void Arena::settle() {
  results_.settle();
  if (live_blocks_ > 0) return;
  used_ = 0;
  for (const Block& block : reserved_) make_free(block);
  reserved_.clear();
  const std::byte* top = std::exchange(top_, nullptr);
  if (chunks_.size() > 1) return release_chunks();
  const auto needed = static_cast<std::size_t>(top ? top - chunks_.front().begin : 0);
  touched_ = std::max(touched_, needed);
  if (touched_ <= most_spare_bytes) return;
  const auto now = std::chrono::steady_clock::now();
  if (2 * needed > touched_) last_needed_ = now;
  if (now - last_needed_ > spare_memory_stays) release_chunks();
}

void Arena::release_chunks() {
  for (const Block& chunk : chunks_) {
    ASAN_UNPOISON_MEMORY_REGION(chunk.begin, chunk.size);
    kernels::unmap_pages(chunk.begin, chunk.size + header_size);
  }
  chunks_.clear();
  free_.clear();
  touched_ = 0;
}

}  // namespace isonnx::runtime
