#include "lib/ops/math/broadcast_map.hpp"

#include <algorithm>

#include "kernels/device.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"

namespace isonnx::ops {
namespace {

using Loop = FunctionRef<void(const ElementRun&)>;

// The result as rows of `columns` elements. Along a row, each operand either advances or repeats one element.
class Walker {
 public:
  Walker(std::span<const Tensor* const> operands, Tensor& result)
      : operands_(operands), result_(result.mutable_bytes()), result_size_(element_size(result.type())) {
    const Shape& shape = result.shape();
    std::array<int64_t, ElementRun::most_operands> steps = {1, 1, 1};
    unsigned last_pattern = 0;
    for (size_t back = 1; back <= shape.size(); ++back) {
      const int64_t size = shape[shape.size() - back];
      if (size == 1) continue;
      const unsigned pattern = repeating_along(back);
      if (columns_ == 1) repeating_ = last_pattern = pattern;
      if (pattern == last_pattern) {
        (row_axes_.empty() ? columns_ : row_axes_.back()) *= size;
      } else {
        row_axes_.push_back(size);
        for (size_t i = 0; i < operands.size(); ++i) strides_[i].push_back(pattern >> i & 1 ? 0 : steps[i]);
      }
      for (size_t i = 0; i < operands.size(); ++i) steps[i] *= pattern >> i & 1 ? 1 : size;
      last_pattern = pattern;
    }
  }

  void walk(Isa isa, int64_t begin, int64_t end, Loop loop) const {
    Repeated repeated[ElementRun::most_operands];
    int64_t row = begin / columns_;
    int64_t column = begin % columns_;
    while (begin < end) {
      ElementRun run = {result_ + begin * result_size_, {}, std::min(end - begin, columns_ - column), isa};
      if (repeating_ != 0) run.count = std::min(run.count, longest_repeat);
      for (size_t i = 0; i < operands_.size(); ++i) {
        const DataType type = operands_[i]->type();
        const std::byte* first = operands_[i]->bytes() + row_offset(i, row) * element_size(type);
        run.operands[i] =
            repeating_ >> i & 1 ? repeated[i].spell_out(type, first, run.count) : first + column * element_size(type);
      }
      loop(run);
      begin += run.count;
      column += run.count;
      if (column < columns_) continue;
      column = 0;
      ++row;
    }
  }

 private:
  static constexpr int64_t longest_repeat = 256;

  // Copies of one element.
  class Repeated {
   public:
    const std::byte* spell_out(DataType type, const std::byte* element, int64_t count) {
      if (element == element_ && count <= count_) return copies_;
      dispatch_size(type, [&]<class T>() {
        T value;
        std::memcpy(&value, element, sizeof value);
        map_dense(reinterpret_cast<T*>(copies_), count, [value] { return value; });
      });
      element_ = element;
      count_ = count;
      return copies_;
    }

   private:
    const std::byte* element_ = nullptr;
    int64_t count_ = 0;
    alignas(16) std::byte copies_[longest_repeat * sizeof(Bytes16)];
  };

  // A bit for each operand that broadcasts along the axis that is `back` from the end.
  unsigned repeating_along(size_t back) const {
    unsigned pattern = 0;
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Shape& shape = operands_[i]->shape();
      if (back > shape.size() || shape[shape.size() - back] == 1) pattern |= 1U << i;
    }
    return pattern;
  }

  int64_t row_offset(size_t operand, int64_t row) const {
    if (row_axes_.empty()) return 0;
    int64_t offset = 0;
    for (size_t axis = 0; axis + 1 < row_axes_.size(); ++axis) {
      offset += row % row_axes_[axis] * strides_[operand][axis];
      row /= row_axes_[axis];
    }
    return offset + row * strides_[operand].back();
  }

  std::span<const Tensor* const> operands_;
  std::byte* result_;
  size_t result_size_;
  int64_t columns_ = 1;
  unsigned repeating_ = 0;
  // From the innermost out, merged wherever every operand allows.
  Shape row_axes_;
  std::array<Shape, ElementRun::most_operands> strides_;
};

}  // namespace

void broadcast_map(const ComputeContext& context, std::initializer_list<const Tensor*> operands, Tensor& result,
                   int64_t cost, Loop loop) {
  constexpr int64_t few_elements = 64;
  const int64_t count = result.count();
  if (count == 0) return;
  // Arithmetic on sizes comes hundreds of times in a run, and needs no plan.
  if (count <= few_elements && std::ranges::all_of(operands, [&](const Tensor* x) { return x->count() == count; })) {
    ElementRun run = {result.mutable_bytes(), {}, count};
    std::ranges::transform(operands, run.operands.begin(), &Tensor::bytes);
    return loop(run);
  }
  const Walker walker(operands, result);
  context.parallel_for(count, cost,
                       [&](int64_t begin, int64_t end) { walker.walk(device_of(context).isa(), begin, end, loop); });
}

}  // namespace isonnx::ops
