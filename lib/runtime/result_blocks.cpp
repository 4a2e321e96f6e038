#include "lib/runtime/result_blocks.hpp"

#include <array>
#include <atomic>

#include "kernels/memory/pages.hpp"

namespace isonnx::runtime {
namespace {

struct ResultPages {
  explicit ResultPages(std::size_t size) : bytes(size), pages(kernels::map_pages(size)) {}
  ResultPages(const ResultPages&) = delete;
  ResultPages& operator=(const ResultPages&) = delete;
  ~ResultPages() { kernels::unmap_pages(pages, bytes); }

  std::size_t bytes;
  std::byte* pages;
};

constexpr std::size_t least_padded_bytes = 32 << 10;

// A freed aligned block is too small for the same request to glibc, so run after run would touch new pages.
Tensor allocate_padded(DataType type, const Shape& shape, std::size_t bytes) {
  constexpr std::size_t alignment = 64;
  std::size_t room = bytes + alignment;
  void* data = ::operator new(room, std::nothrow);
  if (!data) fail(ErrorCode::limit_exceeded, "out of memory for a tensor of ", type, shape);
  std::shared_ptr<const void> owner(data, [](void* block) { ::operator delete(block); });
  return {type, shape, std::align(alignment, bytes, data, room), std::move(owner)};
}

}  // namespace

// It takes no lock, so a fork cannot leave it locked.
struct ResultBlocks::Spares {
  Spares() = default;
  Spares(const Spares&) = delete;
  Spares& operator=(const Spares&) = delete;
  ~Spares() { clear(); }

  void clear() {
    for (std::atomic<ResultPages*>& place : places) delete place.exchange(nullptr);
  }

  void put(std::unique_ptr<ResultPages> block) {
    for (std::atomic<ResultPages*>& place : places)
      if (block) block.reset(place.exchange(block.release()));
  }

  std::unique_ptr<ResultPages> take(std::size_t bytes) {
    for (std::atomic<ResultPages*>& place : places) {
      std::unique_ptr<ResultPages> block(place.exchange(nullptr));
      if (block && block->bytes >= bytes && block->bytes / 2 <= bytes) return block;
      if (block) block.reset(place.exchange(block.release()));
    }
    return std::make_unique<ResultPages>(bytes);
  }

  std::array<std::atomic<ResultPages*>, 4> places{};
};

Tensor ResultBlocks::allocate(DataType type, const Shape& shape) {
  const std::size_t bytes = Tensor::byte_size(type, shape);
  if (bytes < least_padded_bytes || type == DataType::string) return Tensor::allocate(type, shape);
  if (bytes < least_bytes) return allocate_padded(type, shape, bytes);
  if (!spares_) spares_ = std::make_shared<Spares>();
  const auto give_back = [home = std::weak_ptr(spares_)](ResultPages* pages) {
    std::unique_ptr<ResultPages> block(pages);
    if (const std::shared_ptr<Spares> spares = home.lock()) spares->put(std::move(block));
  };
  const std::shared_ptr<ResultPages> block(spares_->take(bytes).release(), give_back);
  taken_ += block->bytes;
  return {type, shape, block->pages, std::shared_ptr<const void>(block, block->pages)};
}

void ResultBlocks::settle() {
  held_ = std::exchange(taken_, 0);
  if (held_ == 0) spares_.reset();
  if (spares_) spares_->clear();
}

}  // namespace isonnx::runtime
