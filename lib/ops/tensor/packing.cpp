// Pack and Unpack: rows of small codes as streams of bits, the least significant first.

#include <algorithm>
#include <bit>

#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/cast.hpp"
#include "lib/ops/math/scalar_input.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

using StorageTypes = Types<std::uint8_t, std::uint32_t>;

// Each group of codes is the digits of one number, which takes `width_` bits of the stream.
class CodePacking : public Operator {
 protected:
  explicit CodePacking(const Node& node) : axis_(node.get<int64_t>("axis", -1)) {
    if (node.attribute("bits")) {
      const auto bits = node.get<int64_t>("bits");
      require_valid(!node.attribute("radix") && !node.attribute("group_size"),
                    "either 'bits' or 'radix' and 'group_size' may be given, not both");
      require_valid(bits >= 1 && bits <= 8, "attribute 'bits' must be from 1 to 8, got ", bits);
      radix_ = int64_t{1} << bits;
    } else {
      radix_ = node.get<int64_t>("radix");
      group_ = node.get<int64_t>("group_size");
      require_valid(radix_ >= 2 && radix_ <= 256, "attribute 'radix' must be from 2 to 256, got ", radix_);
      require_valid(group_ >= 1, "attribute 'group_size' must be positive, got ", group_);
    }
    for (int64_t i = 0; i < group_; ++i)
      require_valid(!__builtin_mul_overflow(numbers_, radix_, &numbers_), "a group of ", group_, " codes of radix ",
                    radix_, " does not fit in int64");
    width_ = static_cast<int64_t>(std::bit_width(static_cast<std::uint64_t>(numbers_ - 1)));
  }

  Dim words_for(const Dim& codes, DataType storage) const {
    return ceil_div(ceil_div(codes, group_) * width_, bit_width(storage));
  }

  // Calls `body(first code, first word, codes in the row, stride)` for each row.
  void for_each_row(const ComputeContext& context, const Shape& codes, const Shape& words,
                    FunctionRef<void(int64_t, int64_t, int64_t, int64_t)> body) const {
    if (codes.count() == 0) return;
    const size_t axis = normalize_axis(axis_, codes.size());
    const Lines rows = lines_over(codes, axis, axis + 1);
    const Lines packed_rows = lines_over(words, axis, axis + 1);
    context.parallel_for(rows.count(), 30 * rows.length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        body(rows.start(row), packed_rows.start(row), rows.length, rows.inner);
    });
  }

  int64_t axis_;
  int64_t radix_;
  int64_t group_ = 1;
  int64_t numbers_ = 1;
  int64_t width_;
};

class Pack : public CodePacking {
 public:
  explicit Pack(const Node& node) : CodePacking(node), storage_(type_attribute(node, "output_type", DataType::uint8)) {
    require_valid(storage_ == DataType::uint8 || storage_ == DataType::uint32,
                  "attribute 'output_type' must be uint8 or uint32, got ", storage_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::uint8});
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      Dim& size = (*shape)[normalize_axis(axis_, shape->size())];
      size = words_for(size, storage_);
    }
    context.set_output(0, storage_, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    dispatch(StorageTypes(), storage_, [&]<class Word>() {
      for_each_row(context, x.shape(), y.shape(), [&](int64_t code, int64_t word, int64_t length, int64_t stride) {
        pack_row(x.data<std::uint8_t>() + code, length, stride, y.mutable_data<Word>() + word);
      });
    });
  }

 private:
  template <class Word>
  void pack_row(const std::uint8_t* codes, int64_t length, int64_t stride, Word* words) const {
    constexpr int64_t word_bits = 8 * sizeof(Word);
    Int128 pending = 0;
    int64_t held = 0;
    int64_t written = 0;
    for (int64_t first = 0; first < length; first += group_) {
      int64_t number = 0;
      for (int64_t i = std::min(length, first + group_); i-- > first;) {
        const int64_t code = codes[i * stride];
        require(code < radix_, "a code must be below ", radix_, ", got ", code);
        number = number * radix_ + code;
      }
      pending |= Int128{number} << held;
      for (held += width_; held >= word_bits; held -= word_bits, pending >>= word_bits)
        words[written++ * stride] = static_cast<Word>(pending);
    }
    if (held > 0) words[written * stride] = static_cast<Word>(pending);
  }

  DataType storage_;
};

class Unpack : public CodePacking {
 public:
  explicit Unpack(const Node& node) : CodePacking(node) {}

  void infer(InferContext& context) const override {
    require_type(context, 0, {DataType::uint8, DataType::uint32});
    const Dim count = at_least(scalar_input(context, 1), 0, "the count");
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      Dim& size = (*shape)[normalize_axis(axis_, shape->size())];
      if (context.type(0) != DataType::undefined)
        unify(size, words_for(count, context.type(0)), "the words along the axis and those that the count takes");
      size = count;
    }
    context.set_output(0, DataType::uint8, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    dispatch(StorageTypes(), x.type(), [&]<class Word>() {
      for_each_row(context, y.shape(), x.shape(), [&](int64_t code, int64_t word, int64_t length, int64_t stride) {
        unpack_row(x.data<Word>() + word, length, stride, y.mutable_data<std::uint8_t>() + code);
      });
    });
  }

 private:
  template <class Word>
  void unpack_row(const Word* words, int64_t length, int64_t stride, std::uint8_t* codes) const {
    constexpr int64_t word_bits = 8 * sizeof(Word);
    Int128 pending = 0;
    int64_t held = 0;
    int64_t read = 0;
    for (int64_t first = 0; first < length; first += group_, held -= width_, pending >>= width_) {
      for (; held < width_; held += word_bits) pending |= Int128{words[read++ * stride]} << held;
      auto number = static_cast<int64_t>(pending & ((Int128{1} << width_) - 1));
      require(number < numbers_, "a packed group must be below ", numbers_, ", got ", number);
      for (int64_t i = first; i < std::min(length, first + group_); ++i, number /= radix_)
        codes[i * stride] = static_cast<std::uint8_t>(number % radix_);
    }
  }
};

}  // namespace

void define_packing(OperatorRegistry& registry) {
  registry.add<Pack>({.name = "Pack", .since = 29});
  registry.add<Unpack>({.name = "Unpack", .since = 29, .inputs = {2}});
}

}  // namespace isonnx::ops
