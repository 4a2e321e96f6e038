#include "kernels/memory/own_pages.hpp"

#include <sys/mman.h>

#include "kernels/memory/pages.hpp"

namespace isonnx::kernels {
namespace {

struct OwnPages {
  std::size_t bytes;
  void operator()(void* pages) const { munmap(pages, bytes); }
};

}  // namespace

Tensor on_own_pages(DataType type, const Shape& shape) {
  const std::size_t bytes = Tensor::byte_size(type, shape);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return {};
  return {type, shape, pages, std::shared_ptr<const void>(pages, OwnPages{bytes})};
}

void keep_pages_small(Tensor& tensor) { madvise(tensor.mutable_bytes(), tensor.byte_size(), MADV_NOHUGEPAGE); }

void discard_first(Tensor& tensor, std::int64_t count) {
  const std::shared_ptr<const void>& owner = tensor.owner();
  if (owner.use_count() != 1 || !std::get_deleter<OwnPages>(owner) || owner.get() != tensor.bytes()) return;
  const std::size_t bytes = static_cast<std::size_t>(count) * element_size(tensor.type());
  madvise(tensor.mutable_bytes(), bytes / huge_page * huge_page, MADV_DONTNEED);
}

}  // namespace isonnx::kernels
