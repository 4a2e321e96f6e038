#pragma once

#include <chrono>
#include <cstddef>
#include <isonnx/tensor.hpp>
#include <vector>

#include "lib/runtime/result_blocks.hpp"

namespace isonnx::runtime {

/// A session may hold this much memory for good that its runs do not need, and more only for so long.
inline constexpr std::size_t most_spare_bytes = std::size_t{16} << 20;
inline constexpr std::chrono::seconds spare_memory_stays{1};

/// The memory of one run's tensors, kept from run to run.
///
/// A tensor goes to the lowest free address and leaves when its last view does, so a run keeps reusing a few cache-warm
/// blocks, whatever its shapes turn out to be. One thread at a time may allocate from it or drop its tensors.
class Arena {
 public:
  /// With `is_shared`, several threads write the tensors.
  Arena(std::size_t budget, bool is_shared) : budget_(budget), most_reserved_(is_shared ? 16 : 0) {
    reserved_.reserve(most_reserved_ + 1);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { release_chunks(); }

  /// The tensor must not outlive the arena. Throws if the budget would be passed.
  Tensor allocate(DataType type, const Shape& shape);

  /// A tensor of its own, for a result that leaves the run. It counts toward the budget until `settle`.
  Tensor allocate_result(DataType type, const Shape& shape);

  /// Whether `tensor` came from `allocate`, or is a view of one that did.
  bool holds(const Tensor& tensor) const;

  /// Ends a run, once all its tensors are gone: several chunks become one. Memory goes back to the system if the runs
  /// have needed half of it or less for a while.
  void settle();

  /// The bytes that runs have touched, as of the last `settle`.
  std::size_t held_bytes() const { return touched_ + results_.held_bytes(); }

 private:
  struct Block {
    std::byte* begin;
    std::size_t size;
  };
  template <class T>
  struct HeaderAllocator;

  void check_budget(std::size_t bytes, DataType type, const Shape& shape) const;
  Block take(std::size_t size);
  void give_back(Block block) noexcept;
  void make_free(Block block) noexcept;
  void add_chunk(std::size_t size);
  void release_chunks();

  std::size_t budget_;
  std::size_t most_reserved_;
  std::size_t used_ = 0;
  std::size_t live_blocks_ = 0;
  std::size_t next_chunk_size_ = std::size_t{32} << 20;
  /// The highest address that this run has used.
  std::byte* top_ = nullptr;
  std::size_t touched_ = 0;
  std::chrono::steady_clock::time_point last_needed_;
  std::vector<Block> chunks_;
  /// In descending order of address, so that the usual edit is at the end.
  std::vector<Block> free_;
  /// The blocks given back last, which wait for a tensor of their own size. Threads split such tensors alike, so each
  /// writes to lines that are in its own cache; taking them from another core's costs more than a cold miss.
  std::vector<Block> reserved_;
  ResultBlocks results_;
};

}  // namespace isonnx::runtime
