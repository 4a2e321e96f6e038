#pragma once

#include <cstddef>
#include <cstdint>

namespace isonnx::kernels {

/// Takes a block, aligned to 64 bytes, from those that this thread keeps for reuse.
void* push_scratch(std::size_t bytes);
/// Gives back the block taken last.
void pop_scratch();

/// Uninitialized working memory, for a tile or a row. A thread's blocks form a stack, so use it only as a local
/// variable or a member of one.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::int64_t count)
      : data_(static_cast<T*>(push_scratch(static_cast<std::size_t>(count) * sizeof(T)))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { pop_scratch(); }

  T* data() const { return data_; }
  T& operator[](std::int64_t index) const { return data_[index]; }

 private:
  T* data_;
};

}  // namespace isonnx::kernels
