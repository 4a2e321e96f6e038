#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/memory/scratch.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// An unsigned number that sorts as the value does. The zeros tie, and so do all NaNs, above everything else.
template <class T>
std::uint64_t sort_key(T value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(double{value} + 0.0);
    return std::isnan(value) ? UINT64_MAX : bits ^ ((0 - (bits >> 63)) | sign);
  } else {
    return static_cast<std::uint64_t>(value) ^ (std::is_signed_v<T> ? sign : 0);
  }
}

// The `k` least keys of a line; of equal ones, the first. Candidates pile up and are thinned out now and then, so most
// elements cost one comparison.
class Shortlist {
 public:
  Shortlist(kernels::Pace& pace, int64_t k, int64_t length)
      : pace_(pace), k_(k), capacity_(std::min(length, 2 * k + 32)), entries_(capacity_) {}

  /// Afterwards `index` gives the winners, the least key first.
  template <class KeyAt>
  void fill(int64_t length, KeyAt key_at) {
    int64_t size = capacity_;
    pace_.for_each(0, size, 10, [&](int64_t i) { entries_[i] = {key_at(i), i}; });
    for (int64_t i = size; i < length;) {
      const std::uint64_t bar = thin_out(size);
      const int64_t first = i;
      const int64_t stop = std::min(length, i + std::max(capacity_, longest_stretch));
      for (size = k_; i < stop && size < capacity_; ++i)
        if (const std::uint64_t key = key_at(i); key < bar) entries_[size++] = {key, i};
      pace_.spend(3 * (i - first));
    }
    thin_out(size);
    std::sort(entries_.data(), entries_.data() + k_, pace_.counting(10, std::less()));
  }

  int64_t index(int64_t place) const { return entries_[place].index; }

 private:
  static constexpr int64_t longest_stretch = 1 << 20;

  struct Entry {
    std::uint64_t key;
    int64_t index;
    bool operator<(const Entry& other) const { return key != other.key ? key < other.key : index < other.index; }
  };

  // Moves the best `k_` to the front, and returns the worst key among those.
  std::uint64_t thin_out(int64_t size) {
    std::nth_element(entries_.data(), entries_.data() + k_ - 1, entries_.data() + size,
                     pace_.counting(10, std::less()));
    return entries_[k_ - 1].key;
  }

  kernels::Pace& pace_;
  int64_t k_;
  int64_t capacity_;
  kernels::Scratch<Entry> entries_;
};

// The results are sorted even with `sorted = 0`, which leaves their order open.
class TopK : public Operator {
 public:
  explicit TopK(const Node& node)
      : axis_(node.get<int64_t>("axis", -1)),
        flip_(attribute_since<int64_t>(node, 11, "largest", 1) != 0 ? UINT64_MAX : 0) {
    if (node.opset >= 11) node.accept_attribute("sorted");  // a sorted result serves either way
    if (node.opset < 10) k_ = node.get<int64_t>("k");
    require_valid(k_.has_value() != (node.input(1) != nullptr), "k is an input from opset 10 on, and only then");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_arithmetic_type);
    require_type(context, 1, {DataType::int64});
    std::optional<Dims> shape = context.input(0).shape;
    if (shape) {
      const Dims k = k_ ? Dims{*k_} : context.elements(1).value_or(Dims(1));
      require(k.size() == 1, "K must hold one element, got ", k.size());
      Dim& length = (*shape)[normalize_axis(axis_, shape->size())];
      require(!k[0].is_number() || (k[0].number() >= 0 && (!length.is_number() || k[0].number() <= length.number())),
              "k must be from 0 to the axis' size of ", length, ", got ", k[0]);
      length = k[0];
    }
    context.set_output(0, context.type(0), shape);
    context.set_output(1, DataType::int64, std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& values = context.output(0);
    int64_t* indices = context.output(1).mutable_data<int64_t>();
    if (values.count() == 0) return;
    const size_t axis = normalize_axis(axis_, x.rank());
    const Lines in = lines_over(x.shape(), axis, axis + 1);
    const Lines out = lines_over(values.shape(), axis, axis + 1);
    dispatch(NumberTypes(), x.type(), [&]<class T>() {
      context.parallel_for(in.count(), 3 * in.length + 100 * out.length, [&](int64_t begin, int64_t end) {
        kernels::Pace pace(device_of(context));
        Shortlist best(pace, out.length, in.length);
        for (int64_t line = begin; line < end; ++line) {
          const T* source = x.data<T>() + in.start(line);
          best.fill(in.length,
                    [source, step = in.inner, flip = flip_](int64_t i) { return sort_key(source[i * step]) ^ flip; });
          pace.for_each(0, out.length, 50, [&, first = out.start(line)](int64_t place) {
            const int64_t at = first + place * out.inner;
            indices[at] = best.index(place);
            values.mutable_data<T>()[at] = source[indices[at] * in.inner];
          });
        }
      });
    });
  }

 private:
  int64_t axis_;
  std::uint64_t flip_;
  std::optional<int64_t> k_;
};

}  // namespace

void define_top_k(OperatorRegistry& registry) {
  registry.add<TopK>({.name = "TopK",
                      .inputs = {1, 2},
                      .outputs = {2},
                      .widens_halves = true,
                      .uses = {InputUse::computed, InputUse::size}});
}

}  // namespace isonnx::ops
