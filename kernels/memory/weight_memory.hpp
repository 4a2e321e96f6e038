#pragma once

#include <isonnx/tensor.hpp>

namespace isonnx::kernels {

/// Memory for packed weights. They stream from memory on every run, so all but the small ones go on huge pages.
Tensor allocate_weights(DataType type, std::int64_t count);

/// While it lives, the weights that this thread allocates share huge pages, and are freed together. Without it, only
/// those of several megabytes get any.
class WeightSlabs {
 public:
  WeightSlabs();
  WeightSlabs(const WeightSlabs&) = delete;
  WeightSlabs& operator=(const WeightSlabs&) = delete;
  ~WeightSlabs();

 private:
  friend Tensor allocate_weights(DataType type, std::int64_t count);

  WeightSlabs* outer_;
  std::shared_ptr<std::byte> slab_;
  std::size_t used_ = 0;
};

}  // namespace isonnx::kernels
