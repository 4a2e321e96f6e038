#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <isonnx/options.hpp>
#include <isonnx/read_files.hpp>
#include <isonnx/tensor.hpp>
#include <span>
#include <string>

#include "lib/io/descriptor.hpp"

namespace isonnx::io {

ReadFiles::Stamp stamp_of(const struct stat& status);

/// Bytes that can be read at any offset: a regular file, all that came through a pipe, or the caller's memory.
class Source {
 public:
  /// A regular file only. It is noted in `read`, if that is given.
  explicit Source(const std::filesystem::path& path, ReadFiles* read = nullptr);
  /// The same, or a pipe, which is read to its end within `limits`.
  Source(const std::filesystem::path& path, ReadFiles* read, const Limits& limits);
  explicit Source(std::span<const std::byte> bytes);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// The longest `peek`.
  static constexpr std::size_t window_size = 16 << 10;

  std::uint64_t size() const { return size_; }
  /// Up to `count` bytes, fewer at the end. They are good until the next call.
  std::string_view peek(std::uint64_t offset, std::size_t count);
  /// Copies bytes that lie within `size()`.
  void read(std::uint64_t offset, std::size_t count, void* target);
  /// Throws if the file has been written to since it was opened, so that what was read may be half old and half new.
  void require_unchanged() const;

 private:
  void open_file(const std::filesystem::path& path, ReadFiles* read, const Limits* pipe_limits);
  void read_file(std::uint64_t offset, std::size_t count, char* target) const;

  Descriptor file_;
  timespec modified_ = {};
  std::uint64_t size_ = 0;
  std::string buffer_;
  std::string_view window_;
  std::uint64_t window_offset_ = 0;
};

/// Gives out the tensors of one load, within its limits.
class TensorBudget {
 public:
  explicit TensorBudget(const Limits& limits) : rank_(limits.rank), budget_(memory_budget(limits)) {}

  /// Throws if the dimensions are too many or negative, or if their product overflows.
  Shape checked_shape(std::span<const std::int64_t> dims) const;
  /// Counts a tensor against the budget.
  void charge(DataType type, const Shape& shape);
  /// Counts and allocates a tensor. A large one has pages of its own, which go back to the system when it is freed.
  Tensor allocate(DataType type, const Shape& shape);
  /// The same with every bit clear. The pages of a large one take no memory until they are written.
  Tensor allocate_zeros(DataType type, const Shape& shape);

 private:
  std::size_t rank_;
  std::size_t budget_;
  std::size_t used_ = 0;
};

/// From this size on, a tensor is worth a mapping of its own, which goes back to the system once it is packed.
inline constexpr std::size_t large_tensor_bytes = 32 << 10;

/// Makes every byte of a bool tensor 0 or 1.
void normalize_bools(Tensor& tensor);

/// Runs `action`, and puts `place()` in front of the message of any error. Running out of memory becomes an `Error`.
template <class Place, class Action>
auto naming(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(place());
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::limit_exceeded, "out of memory").within(place());
  }
}

/// The same for work on a file.
template <class Action>
auto naming_file(const std::filesystem::path& path, const Action& action) {
  return naming([&] { return path.string(); }, action);
}

}  // namespace isonnx::io
