#pragma once

#include "compat/entry.hpp"

struct OrtMemoryInfo {
  std::string name = "Cpu";
  OrtAllocatorType allocator = OrtDeviceAllocator;
  int id = 0;
  OrtMemType kind = OrtMemTypeDefault;
};

namespace isonnx::compat {

const OrtMemoryInfo& cpu_memory();
bool is_our_allocator(const OrtAllocator& allocator);

/// These are the caller's to free, with the same allocator.
void* allocate_with(OrtAllocator& allocator, std::size_t bytes);
char* copy_with(OrtAllocator& allocator, std::string_view text);
template <class T>
T* array_with(OrtAllocator& allocator, std::size_t count) {
  return count == 0 ? nullptr : static_cast<T*>(allocate_with(allocator, count * sizeof(T)));
}

}  // namespace isonnx::compat
