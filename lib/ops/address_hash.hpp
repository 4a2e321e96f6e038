#pragma once

#include <cstddef>
#include <cstdint>

namespace isonnx::ops {

/// Hashes pointers to nodes and values, which are a few hundred bytes each and lie in memory much as they do in the
/// graph. Neighbours get neighbouring buckets, so a walk over a graph that outgrows the caches does not miss them at
/// every step.
struct AddressHash {
  std::size_t operator()(const void* address) const noexcept { return reinterpret_cast<std::uintptr_t>(address) >> 8; }
};

}  // namespace isonnx::ops
