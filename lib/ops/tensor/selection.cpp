// Operators that keep some of their input's elements.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/movement/cells.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/halves.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/sort_key.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"
#include "lib/ops/tensor/gather.hpp"

namespace isonnx::ops {
namespace {

// The bits of which one is set unless a number is zero: all but the signs of floating-point parts.
std::uint64_t magnitude_bits(DataType type) {
  if (type == DataType::complex64) return 0x7fffffff7fffffff;
  if (type == DataType::complex128) return 0x7fffffffffffffff;
  return is_floating(type) ? (std::uint64_t{1} << (bit_width(type) - 1)) - 1 : ~std::uint64_t{0};
}

// The row-major numbers of the elements that are not zero, false or empty. Takes two passes, to allocate no more.
Tensor find_non_zeros(const ComputeContext& context, const Tensor& input) {
  Tensor found;
  dispatch_size(input.type(), [&]<class T>() {
    const auto is_set = [&input, mask = magnitude_bits(input.type())](int64_t i) {
      if constexpr (std::is_same_v<T, Bytes16>) {
        if (input.type() == DataType::string) return !input.data<std::string_view>()[i].empty();
        return ((input.data<T>()[i].low | input.data<T>()[i].high) & mask) != 0;
      } else {
        return (input.data<T>()[i] & static_cast<T>(mask)) != 0;
      }
    };
    int64_t count = 0;
    kernels::Pace pace(device_of(context));
    pace.for_each(0, input.count(), 1, [&](int64_t i) { count += is_set(i) ? 1 : 0; });
    found = context.allocate(DataType::int64, {count});
    int64_t* numbers = found.mutable_data<int64_t>();
    constexpr int64_t stretch = 1 << 16;
    for (int64_t i = 0, next = 0; next < count; pace.spend(4 * stretch)) {
      for (const int64_t stop = i + stretch; next < count && i < stop; ++i) {
        numbers[next] = i;
        next += is_set(i) ? 1 : 0;
      }
    }
  });
  return found;
}

class NonZero : public Operator {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, [](DataType type) { return !is_floating(type) || is_real_type(type); });
    context.set_output(0, DataType::int64, Dims{context.has_shapes() ? context.shape(0).size() : Dim(), Dim()});
  }

  void compute(ComputeContext& context) const override {
    const Shape& shape = context.input(0).shape();
    const Tensor found = find_non_zeros(context, context.input(0));
    const int64_t count = found.count();
    const int64_t rank = std::ssize(shape);
    int64_t* output = context.allocate_output(0, DataType::int64, {rank, count}).mutable_data<int64_t>();
    if (rank == 0) return;
    context.parallel_for(count, 10 * rank, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        int64_t number = found.data<int64_t>()[i];
        for (int64_t axis = rank - 1; axis > 0; --axis) {
          const int64_t size = shape[static_cast<size_t>(axis)];
          output[axis * count + i] = number % size;
          number /= size;
        }
        output[i] = number;
      }
    });
  }
};

// An operator that keeps some positions of one axis or, if it is given none, of its flattened input.
class AxisSelection : public Operator {
 protected:
  explicit AxisSelection(const Node& node) {
    if (node.attribute("axis")) axis_ = node.get<int64_t>("axis");
  }

  void infer_selection(InferContext& context) const {
    std::optional<Dims> shape = axis_ ? context.input(0).shape : Dims(1);
    if (shape) (*shape)[axis_for(shape->size())] = Dim();
    context.set_output(0, context.type(0), std::move(shape));
  }

  Tensor data_of(const ComputeContext& context) const {
    const Tensor& input = context.input(0);
    return axis_ ? input : input.reshaped({input.count()});
  }

  size_t axis_for(size_t rank) const { return normalize_axis(axis_.value_or(0), rank); }

  void select(ComputeContext& context, std::span<const int64_t> picks) const {
    const Tensor data = data_of(context);
    const size_t axis = axis_for(data.rank());
    Shape shape = data.shape();
    shape[axis] = std::ssize(picks);
    gather_along(context, data, axis, picks, context.allocate_output(0, data.type(), shape));
  }

 private:
  std::optional<int64_t> axis_;
};

class Compress : public AxisSelection {
 public:
  explicit Compress(const Node& node) : AxisSelection(node) {}

  void infer(InferContext& context) const override {
    require_type(context, 1, {DataType::boolean});
    require_rank(context, 1, 1);
    infer_selection(context);
  }

  void compute(ComputeContext& context) const override {
    const Tensor data = data_of(context);
    const int64_t size = data.shape()[axis_for(data.rank())];
    const Tensor found = find_non_zeros(context, context.input(1));
    const std::span<const int64_t> picks = found.values<int64_t>();
    require(picks.empty() || picks.back() < size, "the condition is true past the end of an axis of size ", size);
    select(context, picks);
  }
};

// To reach an element at a random place.
constexpr int64_t cycles_per_visit = 50;

// Compares the slices at two positions of an axis, element by element in row-major order.
class SliceOrder {
 public:
  SliceOrder(const Tensor& data, size_t axis)
      : data_(data), size_(data.shape()[axis]), inner_(data.shape().count(axis + 1, data.rank())) {
    if (data.type() == DataType::string) return;
    dispatch(NumberTypes(), data.type() == DataType::boolean ? DataType::uint8 : data.type(), [&]<class T>() {
      key_of_ = [](const Tensor& numbers, int64_t i) { return sort_key(numbers.data<T>()[i]); };
    });
  }

  /// Negative, zero or positive.
  int operator()(int64_t a, int64_t b, kernels::Pace& pace) const {
    for (int64_t block = 0; block < data_.count(); block += size_ * inner_) {
      for (int64_t i = block; i < block + inner_; ++i) {
        pace.spend(cycles_per_visit);
        if (const int order = compare(i + a * inner_, i + b * inner_)) return order;
      }
    }
    return 0;
  }

  /// Sorts all positions, which come in ascending order; equal slices keep theirs. `spare` holds as many.
  void sort(int64_t* positions, int64_t* spare, kernels::Pace& pace) const {
    if (!key_of_ || data_.count() != size_ || size_ < 256) {
      return std::sort(positions, positions + size_, [&](int64_t a, int64_t b) {
        const int result = (*this)(a, b, pace);
        return result != 0 ? result < 0 : a < b;
      });
    }
    // By each byte in which the keys differ, from the lowest up.
    std::uint64_t differing = 0;
    pace.for_each(0, size_, 10, [&](int64_t i) { differing |= key(i) ^ key(0); });
    for (int shift = 0; shift < 64; shift += 8) {
      if ((differing >> shift & 0xff) == 0) continue;
      std::array<int64_t, 256> starts{};
      pace.for_each(0, size_, 10, [&](int64_t i) { ++starts[key(i) >> shift & 0xff]; });
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
      pace.for_each(0, size_, cycles_per_visit,
                    [&](int64_t i) { spare[starts[key(positions[i]) >> shift & 0xff]++] = positions[i]; });
      pace.for_each(0, size_, 2, [&](int64_t i) { positions[i] = spare[i]; });
    }
  }

 private:
  int compare(int64_t a, int64_t b) const {
    if (!key_of_) return data_.data<std::string_view>()[a].compare(data_.data<std::string_view>()[b]);
    return key(a) < key(b) ? -1 : static_cast<int>(key(a) > key(b));
  }
  std::uint64_t key(int64_t i) const { return key_of_(data_, i); }

  Tensor data_;
  /// Null for strings.
  std::uint64_t (*key_of_)(const Tensor&, int64_t) = nullptr;
  int64_t size_;
  int64_t inner_;
};

class Unique : public AxisSelection {
 public:
  explicit Unique(const Node& node) : AxisSelection(node), sorts_(node.get<int64_t>("sorted", 1) != 0) {}

  void infer(InferContext& context) const override {
    infer_selection(context);
    for (size_t i = 1; i < 4; ++i) context.set_output(i, DataType::int64, Dims(1));
  }

  void compute(ComputeContext& context) const override {
    const Tensor data = data_of(context);
    const size_t axis = axis_for(data.rank());
    const int64_t size = data.shape()[axis];
    const SliceOrder compare(widen_half(context.host(), data), axis);
    const auto list = [&](int64_t count) { return context.allocate(DataType::int64, {count}); };

    Tensor order = list(size);
    int64_t* sorted = order.mutable_data<int64_t>();
    kernels::Pace pace(device_of(context));
    pace.for_each(0, size, 4, [&](int64_t i) { sorted[i] = i; });
    Tensor inverse = list(size);
    int64_t* groups = inverse.mutable_data<int64_t>();
    compare.sort(sorted, groups, pace);

    // First each position learns where its value first occurs; then those places are numbered.
    int64_t count = 0;
    for (int64_t i = 0; i < size; ++i) {
      const int64_t position = sorted[i];
      if (count == 0 || compare(sorted[count - 1], position, pace) != 0) sorted[count++] = position;
      groups[position] = sorted[count - 1];
    }
    if (!sorts_) std::sort(sorted, sorted + count, pace.counting(10, std::less()));
    Tensor numbers = list(size);
    Tensor firsts = list(count);
    Tensor counts = list(count);
    pace.for_each(0, count, cycles_per_visit, [&](int64_t i) {
      numbers.mutable_data<int64_t>()[sorted[i]] = i;
      firsts.mutable_data<int64_t>()[i] = sorted[i];
      counts.mutable_data<int64_t>()[i] = 0;
    });
    pace.for_each(0, size, 2 * cycles_per_visit, [&](int64_t i) {
      groups[i] = numbers.data<int64_t>()[groups[i]];
      ++counts.mutable_data<int64_t>()[groups[i]];
    });

    select(context, firsts.values<int64_t>());
    context.set_output(1, std::move(firsts));
    context.set_output(2, std::move(inverse));
    context.set_output(3, std::move(counts));
  }

 private:
  bool sorts_;
};

class Trilu : public Operator {
 public:
  explicit Trilu(const Node& node) : keeps_upper_(node.get<int64_t>("upper", 1) != 0) {}

  void infer(InferContext& context) const override {
    context.set_output_like(0, 0);
    require_type(context, 1, {DataType::int64});
    if (context.has_shape(0))
      require(context.shape(0).size() >= 2, "the input must be a stack of matrices, got shape ", context.shape(0));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    std::byte* output = context.output().mutable_bytes();
    if (input.count() == 0) return;
    const int64_t rows = input.shape()[input.rank() - 2];
    const int64_t columns = input.shape().back();
    const int64_t diagonal = context.has_input(1) ? std::clamp(read_int(context.input(1)), -rows, columns) : 0;
    const auto size = static_cast<int64_t>(element_size(input.type()));
    const int64_t cost = 10 + kernels::cycles_to_move(columns * size);
    context.parallel_for(input.count() / columns, cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t cut = std::clamp<int64_t>(row % rows + diagonal + (keeps_upper_ ? 0 : 1), 0, columns);
        const int64_t left = row * columns * size;
        const int64_t right = left + cut * size;
        const int64_t kept = keeps_upper_ ? columns - cut : cut;
        const int64_t first = keeps_upper_ ? right : left;
        std::memcpy(output + first, input.bytes() + first, static_cast<size_t>(kept * size));
        std::memset(output + (keeps_upper_ ? left : right), 0, static_cast<size_t>((columns - kept) * size));
      }
    });
  }

 private:
  bool keeps_upper_;
};

}  // namespace

void define_selection(OperatorRegistry& registry) {
  registry.add<NonZero>({.name = "NonZero", .since = 9, .range = bounds::of_count});
  registry.add<Compress>({.name = "Compress", .since = 9, .inputs = {2}});
  registry.add<Unique>({.name = "Unique", .since = 11, .outputs = {1, 4}});
  registry.add<Trilu>({.name = "Trilu", .since = 14, .inputs = {1, 2}});
}

}  // namespace isonnx::ops
