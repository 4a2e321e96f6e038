#include "kernels/weight_memory.hpp"

#include <sys/mman.h>

namespace isonnx::kernels {

Tensor allocate_weights(DataType type, std::int64_t count) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const std::size_t bytes = Tensor::byte_size(type, {count});
  if (bytes < huge_page) return Tensor::allocate(type, {count});

  const std::size_t mapped = bytes + huge_page;
  void* const memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail(ErrorCode::limit_exceeded, "out of memory for ", bytes, " bytes of weights");
  std::shared_ptr<const void> owner(memory, [mapped](void* block) { munmap(block, mapped); });
  void* aligned = memory;
  std::size_t space = mapped;
  std::align(huge_page, bytes, aligned, space);
#ifdef MADV_HUGEPAGE
  madvise(aligned, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
  return {type, {count}, aligned, std::move(owner)};
}

}  // namespace isonnx::kernels
