#pragma once

// Writing slices into an array at places that may repeat, as if one by one in their order.

#include <isonnx/detail/function_ref.hpp>

#include "kernels/kernel_table.hpp"

namespace isonnx::kernels {

class Device;

/// How an update meets the value that is in its place.
enum class Reduction { none, add, mul, max, min };

/// Updates to apply in order. Number i is the `length` elements at `updates + sources[i] * slice`, and goes to
/// `target + places[i] * slice`.
struct UpdateBatch {
  void* target;
  const void* updates;
  const int64_t* places;
  const std::int32_t* sources;
  int64_t count;
  int64_t slice;
  int64_t length;
};

using ApplyBatch = FunctionRef<void(const UpdateBatch&)>;

/// Writes the places of `count` slices, from number `first` on. It may throw, and may be called from many threads.
using Locate = FunctionRef<void(int64_t first, int64_t count, int64_t* places)>;

struct ScatterProblem {
  void* target;
  const void* updates;
  int64_t element_size;
  /// The elements in a slice; at least one.
  int64_t slice;
  int64_t target_slices;
  int64_t update_slices;
  /// The updates are this many runs of equal length, no two of which share a place.
  int64_t independent_runs = 1;
};

/// Applies all updates. Each element of the target has one thread that owns it, and applies its updates in order.
void scatter(const Device& device, const ScatterProblem& problem, Locate locate, ApplyBatch apply);

struct ScatterKernels {
  /// Applies float32 updates.
  void (*apply)(Reduction reduction, const UpdateBatch& batch);
};

ISONNX_DECLARE_KERNEL_TABLE(ScatterKernels);

}  // namespace isonnx::kernels
