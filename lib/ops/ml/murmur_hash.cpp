#include <bit>
#include <cmath>

#include "lib/ops/base/arguments.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

// Appleby's MurmurHash3 in its 32-bit form, by which scikit-learn hashes features.
std::uint32_t murmur_hash(std::string_view bytes, std::uint32_t state) {
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const size_t length = std::min<size_t>(4, bytes.size() - at);
    std::uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, length);
    state ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (length == 4) state = std::rotl(state, 13) * 5 + 0xe6546b64U;
  }
  state ^= static_cast<std::uint32_t>(bytes.size());
  state = (state ^ state >> 16) * 0x85ebca6bU;
  state = (state ^ state >> 13) * 0xc2b2ae35U;
  return state ^ state >> 16;
}

class MurmurHash3 : public Operator {
 public:
  explicit MurmurHash3(const Node& node)
      : seed_(static_cast<std::uint32_t>(node.get<int64_t>("seed", 0))),
        type_(node.get<int64_t>("positive", 1) == 1 ? DataType::uint32 : DataType::int32) {}

  void infer(InferContext& context) const override {
    using enum DataType;
    require_type(context, 0, {string, int32, uint32, int64, uint64, float32, float64});
    context.set_output(0, type_, context.input(0).shape);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    auto* hashes = context.output().mutable_data<std::uint32_t>();
    const auto cost = static_cast<int64_t>(input.held_bytes()) / std::max<int64_t>(1, input.count());
    context.parallel_for(input.count(), cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) hashes[i] = murmur_hash(bytes_of(input, i), seed_);
    });
  }

 private:
  // All NaNs count as one value.
  template <class T>
  static std::string_view bytes_of_real(const T& real) {
    static constexpr T quiet = std::numeric_limits<T>::quiet_NaN();
    return {reinterpret_cast<const char*>(std::isnan(real) ? &quiet : &real), sizeof real};
  }

  static std::string_view bytes_of(const Tensor& input, int64_t i) {
    if (input.type() == DataType::string) return input.data<std::string_view>()[i];
    if (input.type() == DataType::float32) return bytes_of_real(input.data<float>()[i]);
    if (input.type() == DataType::float64) return bytes_of_real(input.data<double>()[i]);
    const size_t size = element_size(input.type());
    return {input.data<char>() + static_cast<size_t>(i) * size, size};
  }

  std::uint32_t seed_;
  DataType type_;
};

}  // namespace

void define_murmur_hash(OperatorRegistry& registry) {
  registry.add<MurmurHash3>({.name = "MurmurHash3", .domain = "com.microsoft"});
}

}  // namespace isonnx::ops
