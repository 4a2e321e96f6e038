#include "compat/memory.hpp"

#include <algorithm>
#include <new>

namespace isonnx::compat {
namespace {

constexpr std::align_val_t alignment{64};

void* allocate_aligned(OrtAllocator* /*self*/, std::size_t bytes) {
  return ::operator new(bytes, alignment, std::nothrow);
}

OrtAllocator* default_allocator() {
  static OrtAllocator allocator = [] {
    OrtAllocator made{};
    made.version = 18;  // the last without statistics and streams
    made.Alloc = made.Reserve = allocate_aligned;
    made.Free = [](OrtAllocator* /*self*/, void* block) { ::operator delete(block, alignment); };
    made.Info = [](const OrtAllocator* /*self*/) { return &cpu_memory(); };
    return made;
  }();
  return &allocator;
}

OrtMemoryInfo* new_memory_info(std::string_view name, OrtAllocatorType allocator, int id, OrtMemType kind) {
  if (name != "Cpu") fail(ErrorCode::unsupported, "isonnx has only the memory 'Cpu', not '", name, "'");
  return new OrtMemoryInfo{.allocator = allocator, .id = id, .kind = kind};
}

void serve_memory_info(OrtApi& api) {
  serve(api.CreateMemoryInfo, [](std::string_view name, OrtAllocatorType allocator, int id, OrtMemType kind,
                                 OrtMemoryInfo*& out) { out = new_memory_info(name, allocator, id, kind); });
  serve(api.CreateCpuMemoryInfo, [](OrtAllocatorType allocator, OrtMemType kind, OrtMemoryInfo*& out) {
    out = new_memory_info("Cpu", allocator, 0, kind);
  });
  serve(api.CreateMemoryInfo_V2,
        [](std::string_view name, OrtMemoryInfoDeviceType device, auto /*vendor*/, int id, auto /*kind*/,
           auto /*alignment*/, OrtAllocatorType allocator, OrtMemoryInfo*& out) {
          out = new_memory_info(device == OrtMemoryInfoDeviceType_CPU ? "Cpu" : name, allocator, id, OrtMemTypeDefault);
        });
  serve(api.CompareMemoryInfo, [](const OrtMemoryInfo& a, const OrtMemoryInfo& b, int& out) {
    out = a.allocator == b.allocator && a.id == b.id && a.kind == b.kind ? 0 : -1;
  });
  serve(api.MemoryInfoGetName, [](const OrtMemoryInfo& info, const char*& out) { out = info.name.c_str(); });
  serve(api.MemoryInfoGetId, [](const OrtMemoryInfo& info, int& out) { out = info.id; });
  serve(api.MemoryInfoGetMemType, [](const OrtMemoryInfo& info, OrtMemType& out) { out = info.kind; });
  serve(api.MemoryInfoGetType, [](const OrtMemoryInfo& info, OrtAllocatorType& out) { out = info.allocator; });
  serve(api.MemoryInfoGetDeviceType,
        [](auto /*info*/, OrtMemoryInfoDeviceType& out) { out = OrtMemoryInfoDeviceType_CPU; });
  serve(api.MemoryInfoGetDeviceMemType, [](auto /*info*/) { return OrtDeviceMemoryType_DEFAULT; });
  serve(api.MemoryInfoGetVendorId, [](auto /*info*/) { return 0U; });
  serve_release(api.ReleaseMemoryInfo);
}

}  // namespace

const OrtMemoryInfo& cpu_memory() {
  static const OrtMemoryInfo info;
  return info;
}

bool is_our_allocator(const OrtAllocator& allocator) { return &allocator == default_allocator(); }

void* allocate_with(OrtAllocator& allocator, std::size_t bytes) {
  void* block = allocator.Alloc(&allocator, bytes);
  if (!block && bytes > 0) fail(ErrorCode::limit_exceeded, "the allocator has no ", bytes, " bytes");
  return block;
}

char* copy_with(OrtAllocator& allocator, std::string_view text) {
  char* copy = array_with<char>(allocator, text.size() + 1);
  *std::ranges::copy(text, copy).out = 0;
  return copy;
}

// There is one allocator, which is never released.
void serve_memory(OrtApi& api) {
  serve_memory_info(api);
  serve(api.GetAllocatorWithDefaultOptions, [](OrtAllocator*& out) { out = default_allocator(); });
  serve(api.CreateAllocator, [](auto /*session*/, auto /*info*/, OrtAllocator*& out) { out = default_allocator(); });
  serve(api.GetSharedAllocator,
        [](auto /*environment*/, auto /*info*/, OrtAllocator*& out) { out = default_allocator(); });
  accept(api.ReleaseAllocator);
  serve(api.AllocatorAlloc,
        [](OrtAllocator& allocator, std::size_t bytes, void*& out) { out = allocate_with(allocator, bytes); });
  serve(api.AllocatorFree, [](OrtAllocator& allocator, void* block) { allocator.Free(&allocator, block); });
  serve(api.AllocatorGetInfo,
        [](const OrtAllocator& allocator, const OrtMemoryInfo*& out) { out = allocator.Info(&allocator); });
}

}  // namespace isonnx::compat
