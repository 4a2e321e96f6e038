#include "lib/io/source.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <system_error>

#include "kernels/memory/own_pages.hpp"

namespace isonnx::io {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX tensors are read without swapping their bytes");

constexpr std::size_t huge_page_bytes = 2 << 20;

[[noreturn]] void fail_to(std::string_view action) {
  const int number = errno;
  fail(ErrorCode::io, "cannot ", action, ": ", std::generic_category().message(number));
}

// Standard input may be a socket or another user's pipe, neither of which can be opened by name.
Descriptor open_to_read(const std::filesystem::path& path, bool waits_for_writer) {
  const int number = path == "/dev/stdin"
                         ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path.c_str(), O_RDONLY | O_CLOEXEC | (waits_for_writer ? 0 : O_NONBLOCK));
  if (number < 0) fail_to("open the file");
  return Descriptor(number);
}

// A file in memory with all that comes through `pipe`.
Descriptor drain(const Descriptor& pipe, std::size_t most_bytes) {
  Descriptor copy(memfd_create("isonnx", MFD_CLOEXEC));
  if (!copy) fail_to("hold what the pipe gives");
  std::string block(64 << 10, '\0');
  for (std::size_t total = 0;;) {
    const ssize_t got = read(pipe.get(), block.data(), block.size());
    if (got == 0) return copy;
    if (got < 0) {
      pollfd request = {pipe.get(), POLLIN, 0};
      if (errno != EAGAIN || poll(&request, 1, -1) < 0) fail_to("read the pipe");
      continue;
    }
    total += static_cast<std::size_t>(got);
    if (total > most_bytes)
      fail(ErrorCode::limit_exceeded, "the pipe gives more than ", most_bytes, " bytes, half of the memory limit");
    if (write(copy.get(), block.data(), static_cast<std::size_t>(got)) != got) fail_to("hold what the pipe gives");
  }
}

Tensor on_fresh_pages(DataType type, const Shape& shape) {
  const Tensor tensor = kernels::on_own_pages(type, shape);
  return tensor ? tensor : Tensor::zeros(type, shape);
}

}  // namespace

ReadFiles::Stamp stamp_of(const struct stat& status) {
  return {status.st_dev,         status.st_ino,          static_cast<std::uint64_t>(status.st_size),
          status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_mode};
}

Source::Source(const std::filesystem::path& path, ReadFiles* read) { open_file(path, read, nullptr); }

Source::Source(const std::filesystem::path& path, ReadFiles* read, const Limits& limits) {
  open_file(path, read, &limits);
}

Source::Source(std::span<const std::byte> bytes)
    : size_(bytes.size()), window_(reinterpret_cast<const char*>(bytes.data()), bytes.size()) {}

void Source::open_file(const std::filesystem::path& path, ReadFiles* read, const Limits* pipe_limits) {
  std::error_code ignored;
  file_ = open_to_read(path, pipe_limits && std::filesystem::is_fifo(path, ignored));
  struct stat status = {};
  fstat(file_.get(), &status);
  ReadFiles::Stamp stamp = stamp_of(status);
  if (pipe_limits && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
    file_ = drain(file_, memory_budget(*pipe_limits) / 2);
    fstat(file_.get(), &status);
    if (status.st_size == 0) fail(ErrorCode::io, "nothing came through the pipe");
  }
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "this is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "this is not a regular file", pipe_limits ? " or a pipe" : "");
  size_ = stamp.size = static_cast<std::uint64_t>(status.st_size);
  modified_ = status.st_mtim;
  if (read) read->files.push_back({path, stamp});
}

void Source::require_unchanged() const {
  struct stat status = {};
  if (!file_ || fstat(file_.get(), &status) != 0) return;
  if (status.st_mtim.tv_sec != modified_.tv_sec || status.st_mtim.tv_nsec != modified_.tv_nsec)
    fail(ErrorCode::io, "the file was written to while it was being read");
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
  if (!file_) {
    std::memcpy(target, window_.data() + offset, count);
  } else if (count <= window_size / 4) {
    std::memcpy(target, peek(offset, count).data(), count);
  } else {
    read_file(offset, count, static_cast<char*>(target));
  }
}

void Source::read_file(std::uint64_t offset, std::size_t count, char* target) const {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got = pread(file_.get(), target + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_to("read the file");
    if (got == 0) fail(ErrorCode::io, "the file was truncated while it was being read");
    done += static_cast<std::size_t>(got);
  }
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
  Tensor tensor = on_fresh_pages(type, shape);
  // Huge pages, and populating all pages in one call, cost a fraction of faulting them in one by one.
  if (bytes >= huge_page_bytes) madvise(tensor.mutable_bytes(), bytes, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
  madvise(tensor.mutable_bytes(), bytes, MADV_POPULATE_WRITE);
#endif
  return tensor;
}

Tensor TensorBudget::allocate_zeros(DataType type, const Shape& shape) {
  charge(type, shape);
  return Tensor::byte_size(type, shape) < large_tensor_bytes ? Tensor::zeros(type, shape) : on_fresh_pages(type, shape);
}

void normalize_bools(Tensor& tensor) {
  if (tensor.type() != DataType::boolean) return;
  for (std::uint8_t& byte : std::span(tensor.mutable_data<std::uint8_t>(), tensor.byte_size())) byte = byte != 0;
}

}  // namespace isonnx::io
