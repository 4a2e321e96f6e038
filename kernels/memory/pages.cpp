#include "kernels/memory/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <isonnx/error.hpp>

namespace isonnx::kernels {

std::byte* map_pages(std::size_t bytes, std::size_t small) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t size = (bytes + page - 1) / page * page;
  void* const memory = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail(ErrorCode::limit_exceeded, "out of memory for ", bytes, " bytes of tensors");

  const std::size_t skipped = -(reinterpret_cast<std::uintptr_t>(memory) + small) % huge_page;
  std::byte* const pages = static_cast<std::byte*>(memory) + skipped;
  if (skipped > 0) munmap(memory, skipped);
  munmap(pages + size, huge_page - skipped);
#ifdef MADV_HUGEPAGE
  if (size > small) madvise(pages + small, size - small, MADV_HUGEPAGE);
#endif
  return pages;
}

void unmap_pages(std::byte* pages, std::size_t bytes) { munmap(pages, bytes); }

}  // namespace isonnx::kernels
