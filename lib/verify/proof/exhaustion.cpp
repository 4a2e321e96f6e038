#include "lib/verify/proof/exhaustion.hpp"

#include <isonnx/interrupt.hpp>
#include <mutex>
#include <numeric>

#include "kernels/device.hpp"

namespace isonnx::verification {
namespace {

// A block and its two results stay in the second-level cache.
constexpr std::int64_t block_length = 1 << 15;
constexpr std::int64_t blocks_per_round = 1 << 9;

template <class Word>
void count_from(std::int64_t first, Tensor& block) {
  std::iota(block.mutable_data<Word>(), block.mutable_data<Word>() + block.count(), static_cast<Word>(first));
}

class Exhauster {
 public:
  Exhauster(const Model& a, const Model& b, DataType type, const SessionOptions& options)
      : a_(a, options),
        b_(b, options),
        type_(type),
        total_(type == DataType::boolean ? 2 : std::int64_t{1} << bit_width(type)),
        length_(std::min(total_, block_length)) {}

  std::int64_t blocks() const { return total_ / length_; }
  const Tensor& witness() const { return witness_; }

  // An odd factor visits each block once, and meets all magnitudes early.
  void try_blocks(std::int64_t begin, std::int64_t end) {
    Tensor block = Tensor::allocate(type_, {length_});
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t first = i * 81'007 % blocks() * length_;
      (element_size(type_) == 4   ? count_from<std::uint32_t>
       : element_size(type_) == 2 ? count_from<std::uint16_t>
                                  : count_from<std::uint8_t>)(first, block);
      const Inputs inputs = {{"x", block}};
      const std::optional<Difference> difference = compare(b_.run(inputs)[0], a_.run(inputs)[0]);
      if (!difference) continue;
      const std::scoped_lock lock(mutex_);
      if (i < witness_block_) {
        witness_block_ = i;
        witness_ = Tensor(type_, {1}, block.bytes() + static_cast<std::size_t>(difference->first) * element_size(type_))
                       .clone();
      }
      return;
    }
  }

 private:
  Session a_;
  Session b_;
  DataType type_;
  std::int64_t total_;
  std::int64_t length_;
  std::mutex mutex_;
  std::int64_t witness_block_ = INT64_MAX;
  Tensor witness_;
};

}  // namespace

Exhaustion try_every_element(const Model& a, const Model& b, DataType type, const VerifyOptions& options,
                             Clock::time_point deadline) {
  SessionOptions alone = {.threads = 1, .isa = options.session.isa, .operators = options.session.operators};
  Exhauster exhauster(a, b, type, alone);
  kernels::ThreadPool pool(options.session.threads);
  const kernels::Device device(supported_isas().back(), &pool);
  for (std::int64_t done = 0; done < exhauster.blocks(); done += blocks_per_round) {
    check_interrupt();
    if (Clock::now() > deadline) return {};
    if (options.progress)
      options.progress(join_text("trying every ", type, ": ", 100 * done / exhauster.blocks(), "%"));
    device.parallel_for(std::min(blocks_per_round, exhauster.blocks() - done), block_length,
                        [&](std::int64_t begin, std::int64_t end) { exhauster.try_blocks(done + begin, done + end); });
    if (exhauster.witness()) return {.witness = exhauster.witness()};
  }
  return {.holds = true};
}

}  // namespace isonnx::verification
