#pragma once

#include <cstddef>

namespace isonnx::kernels {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// Fresh memory from the system, which costs nothing until it is touched. After the first `small` bytes, a multiple of
/// 64 KiB, it lies on huge pages where the system has them. They save address translations, and spread a block evenly
/// over the sets of a cache. Throws if there is no memory.
std::byte* map_pages(std::size_t bytes, std::size_t small = 0);

void unmap_pages(std::byte* pages, std::size_t bytes);

}  // namespace isonnx::kernels
