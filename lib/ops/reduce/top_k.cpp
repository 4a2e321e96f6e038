#include <algorithm>

#include "kernels/memory/scratch.hpp"
#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/sort_key.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// The `k` best elements of a line; of equal ones, the first. Candidates pile up and are thinned out now and then, so
// most elements cost one comparison. A few are kept in order all along.
class Shortlist {
 public:
  Shortlist(kernels::Pace& pace, int64_t k, int64_t length)
      : pace_(pace), k_(k), capacity_(std::min(length, is_short() ? k : 2 * k + 32)), entries_(capacity_) {}

  /// Afterwards `index` gives the winners, the best first.
  template <bool takes_largest, class T>
  void fill(const T* values, int64_t length, int64_t step) {
    const auto entry_at = [=](int64_t i) {
      return Entry{sort_key(values[i * step]) ^ (takes_largest ? UINT64_MAX : 0), i};
    };
    int64_t size = capacity_;
    pace_.for_each(0, size, 10,
                   [&](int64_t i) { is_short() ? insert(entry_at(i), i) : void(entries_[i] = entry_at(i)); });
    for (int64_t i = size; i < length;) {
      if (!is_short()) thin_out(size);
      const int64_t first = i;
      const int64_t stop = std::min(length, i + std::max(capacity_, longest_stretch));
      for (size = k_; i < stop && (is_short() || size < capacity_);) {
        const Entry bar = entries_[k_ - 1];
        const T limit = values[bar.index * step];
        while (i < stop && (takes_largest ? values[i * step] <= limit : values[i * step] >= limit)) ++i;
        if (i == stop) break;
        const Entry entry = entry_at(i++);
        if (entry.key < bar.key) is_short() ? insert(entry, k_ - 1) : void(entries_[size++] = entry);
      }
      pace_.spend((is_short() ? 3 + k_ : 3) * (i - first));
    }
    if (is_short()) return;
    thin_out(size);
    std::sort(entries_.data(), entries_.data() + k_, pace_.counting(10, std::less()));
  }

  int64_t index(int64_t place) const { return entries_[place].index; }

 private:
  static constexpr int64_t longest_stretch = 1 << 17;

  struct Entry {
    std::uint64_t key;
    int64_t index;
    bool operator<(const Entry& other) const { return key != other.key ? key < other.key : index < other.index; }
  };

  bool is_short() const { return k_ <= 16; }

  // Puts an entry among the sorted ones before `place`.
  void insert(Entry entry, int64_t place) {
    for (; place > 0 && entry.key < entries_[place - 1].key; --place) entries_[place] = entries_[place - 1];
    entries_[place] = entry;
  }

  // Moves the best `k_` to the front, the worst of those last.
  void thin_out(int64_t size) {
    std::nth_element(entries_.data(), entries_.data() + k_ - 1, entries_.data() + size,
                     pace_.counting(10, std::less()));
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
      : axis_(node.get<int64_t>("axis", -1)), takes_largest_(attribute_since<int64_t>(node, 11, "largest", 1) != 0) {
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
          takes_largest_ ? best.fill<true>(source, in.length, in.inner) : best.fill<false>(source, in.length, in.inner);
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
  bool takes_largest_;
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
