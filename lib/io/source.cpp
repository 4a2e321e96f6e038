#include "lib/io/source.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <system_error>

namespace isonnx::io {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX tensors are read without swapping their bytes");

std::shared_ptr<const void> own_mapping(void* pages, std::size_t length) {
  return {pages, [length](void* mapping) { munmap(mapping, length); }};
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
Source::Source(const std::filesystem::path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail(ErrorCode::io, "cannot open the file: ", std::generic_category().message(errno));
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorCode::io, S_ISDIR(status.st_mode) ? "this is a folder, not a file" : "this is not a regular file");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

Source::Source(std::span<const std::byte> bytes)
    : size_(bytes.size()), window_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

Source::~Source() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string_view Source::peek(std::uint64_t offset, std::size_t count) {
  if (offset >= size_) return {};
  count = std::min<std::uint64_t>({count, window_size, size_ - offset});
  if (offset < window_offset_ || offset + count > window_offset_ + window_.size()) {
    window_ = {};
    buffer_.resize(std::min<std::uint64_t>(window_size, size_ - offset));
    read_file(offset, buffer_.size(), buffer_.data());
    window_ = buffer_;
    window_offset_ = offset;
  }
  return window_.substr(offset - window_offset_, count);
}

void Source::read(std::uint64_t offset, std::size_t count, void* target) {
  if (count == 0) return;
  if (descriptor_ < 0) {
    std::memcpy(target, window_.data() + offset, count);
  } else if (count <= window_size / 4) {
    std::memcpy(target, peek(offset, count).data(), count);
  } else {
    read_file(offset, count, static_cast<char*>(target));
  }
}

void Source::read_file(std::uint64_t offset, std::size_t count, char* target) const {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, target + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail(ErrorCode::io, "cannot read the file: ", std::generic_category().message(errno));
    if (got == 0) fail(ErrorCode::io, "the file was truncated while it was being read");
    done += static_cast<std::size_t>(got);
  }
}

std::shared_ptr<const void> Source::map(std::uint64_t offset, std::size_t count) const {
  if (descriptor_ < 0) return nullptr;
  const std::size_t lead = offset % static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  void* pages = mmap(nullptr, lead + count, PROT_READ, MAP_PRIVATE, descriptor_, static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED) return nullptr;
  return {own_mapping(pages, lead + count), static_cast<const char*>(pages) + lead};
}

Shape TensorBudget::checked_shape(std::span<const std::int64_t> dims) const {
  if (dims.size() > rank_) fail(ErrorCode::limit_exceeded, "the rank is ", dims.size(), "; the limit is ", rank_);
  if (std::ranges::any_of(dims, [](std::int64_t dim) { return dim < 0; }))
    fail(ErrorCode::invalid_model, "the shape ", dims, " has a negative dimension");
  Shape shape = dims;
  // Throws if the product overflows.
  shape.count();
  return shape;
}

void TensorBudget::charge(DataType type, const Shape& shape) {
  const std::size_t bytes = Tensor::byte_size(type, shape);
  if (bytes > budget_ - used_)
    fail(ErrorCode::limit_exceeded, type, shape, " needs ", bytes, " bytes, and only ", budget_ - used_,
         " are left of the memory limit of ", budget_);
  used_ += bytes;
}

Tensor TensorBudget::allocate(DataType type, const Shape& shape) {
  charge(type, shape);
  const std::size_t bytes = Tensor::byte_size(type, shape);
  if (bytes < large_tensor_bytes) return Tensor::allocate(type, shape);
  // Populating all pages in one call costs a fraction of faulting them in one by one.
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) return Tensor::allocate(type, shape);
  return {type, shape, pages, own_mapping(pages, bytes)};
}

void normalize_bools(Tensor& tensor) {
  if (tensor.type() != DataType::boolean) return;
  for (std::uint8_t& byte : std::span(tensor.mutable_data<std::uint8_t>(), tensor.byte_size())) byte = byte != 0;
}

}  // namespace isonnx::io
