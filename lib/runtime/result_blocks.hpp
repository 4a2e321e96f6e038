#pragma once

#include <isonnx/tensor.hpp>
#include <memory>

namespace isonnx::runtime {

/// Memory for an executor's large results. The C library would map each afresh, and the system clear it page by page.
/// A block comes back here when its tensor dies, on any thread, and goes to the system with the executor.
class ResultBlocks {
 public:
  /// Smaller results come from the heap, which reuses their memory itself.
  static constexpr std::size_t least_bytes = std::size_t{16} << 20;

  Tensor allocate(DataType type, const Shape& shape);

  /// Ends a run. Blocks that it has not taken go back to the system.
  void settle();

  /// The bytes that may come back: those of the last run's results.
  std::size_t held_bytes() const { return held_; }

 private:
  struct Spares;

  std::shared_ptr<Spares> spares_;
  std::size_t taken_ = 0;
  std::size_t held_ = 0;
};

}  // namespace isonnx::runtime
