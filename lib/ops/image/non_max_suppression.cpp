#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/threads/pace.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/arguments.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/catalog.hpp"

namespace isonnx::ops {
namespace {

struct Box {
  float left;
  float top;
  float right;
  float bottom;

  float area() const { return (right - left) * (bottom - top); }
};

// Whether the intersection over the union is above `threshold`.
bool overlaps(const Box& a, const Box& b, float threshold) {
  const Box shared = {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                      std::min(a.bottom, b.bottom)};
  const bool is_apart = (shared.right <= shared.left) | (shared.bottom <= shared.top);
  return !is_apart & (shared.area() / (a.area() + b.area() - shared.area()) > threshold);
}

// Boxes in blocks, which are compared a vector at a time.
class KeptBoxes {
 public:
  int64_t count() const { return count_; }

  void add(const Box& box) {
    const int64_t i = count_++ % block_size;
    Block& block = i == 0 ? blocks_.emplace_back() : blocks_.back();
    block.left[i] = box.left;
    block.top[i] = box.top;
    block.right[i] = box.right;
    block.bottom[i] = box.bottom;
  }

  bool overlap(Isa isa, const Box& box, float threshold) const {
    int found = 0;
    kernels::run_widest(isa, [=, this, &found] {
      for (auto block = blocks_.begin(); block != blocks_.end() && found == 0; ++block) {
        int sum = 0;
        for (int i = 0; i < block_size; ++i)
          sum += overlaps(box, {block->left[i], block->top[i], block->right[i], block->bottom[i]}, threshold);
        found = sum;
      }
    });
    return found > 0;
  }

 private:
  static constexpr int block_size = 16;
  // The spare places are zeros, which overlap nothing.
  struct Block {
    float left[block_size];
    float top[block_size];
    float right[block_size];
    float bottom[block_size];
  };

  std::vector<Block> blocks_;
  int64_t count_ = 0;
};

class NonMaxSuppression : public Operator {
 public:
  explicit NonMaxSuppression(const Node& node) : is_centered_(node.get<int64_t>("center_point_box", 0) != 0) {}

  void infer(InferContext& context) const override {
    for (const size_t input : {0, 1, 3, 4}) require_type(context, input, {DataType::float32});
    require_type(context, 2, {DataType::int64});
    require_rank(context, 0, 3);
    require_rank(context, 1, 3);
    context.set_output(0, DataType::int64, Dims{Dim(), 3});
    if (!context.has_shape(0) || !context.has_shape(1)) return;
    const Dims& boxes = context.shape(0);
    require(may_equal(boxes[2], 4), "a box must have 4 numbers, got shape ", boxes);
    unify(boxes[0], context.shape(1)[0], "the batch sizes of boxes and scores");
    unify(boxes[1], context.shape(1)[2], "the numbers of boxes and of scores");
  }

  void compute(ComputeContext& context) const override {
    const Thresholds thresholds = read_thresholds(context);
    const Tensor& scores = context.input(1);
    const int64_t classes = scores.shape()[1];
    const int64_t boxes = scores.shape()[2];
    const int64_t lists = boxes > 0 ? scores.count() / boxes : 0;
    Tensor chosen = context.allocate(DataType::int64, scores.shape());
    Tensor counts = context.allocate(DataType::int64, {lists});
    context.parallel_for(lists, 20 * boxes, [&](int64_t begin, int64_t end) {
      for (int64_t list = begin; list < end; ++list)
        counts.mutable_data<int64_t>()[list] =
            select(context.host(), context.input(0).data<float>() + list / classes * boxes * 4,
                   scores.values<float>().subspan(list * boxes, boxes), thresholds,
                   chosen.mutable_data<int64_t>() + list * boxes);
    });

    int64_t total = 0;
    for (const int64_t count : counts.values<int64_t>()) total += count;
    auto* row = context.allocate_output(0, DataType::int64, {total, 3}).mutable_data<int64_t>();
    for (int64_t list = 0; list < lists; ++list) {
      for (int64_t i = 0; i < counts.data<int64_t>()[list]; ++i, row += 3) {
        row[0] = list / classes;
        row[1] = list % classes;
        row[2] = chosen.data<int64_t>()[list * boxes + i];
      }
    }
  }

 private:
  struct Thresholds {
    int64_t most_boxes = 0;
    float overlap = 0;
    std::optional<float> score{};
  };

  static Thresholds read_thresholds(const ComputeContext& context) {
    const auto is_given = [&](size_t input) { return context.has_input(input) && context.input(input).count() > 0; };
    Thresholds thresholds;
    if (is_given(2)) thresholds.most_boxes = read_int(context.input(2));
    if (is_given(3)) thresholds.overlap = static_cast<float>(read_number(context.input(3)));
    if (is_given(4)) thresholds.score = static_cast<float>(read_number(context.input(4)));
    require(thresholds.overlap >= 0 && thresholds.overlap <= 1, "iou_threshold must be in [0, 1], got ",
            thresholds.overlap);
    return thresholds;
  }

  Box read_box(const float* v) const {
    if (is_centered_) return {v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};
    return {std::min(v[1], v[3]), std::min(v[0], v[2]), std::max(v[1], v[3]), std::max(v[0], v[2])};
  }

  // Writes the boxes that one class keeps to `chosen`, and returns their number. A heap sorts only as far as needed.
  int64_t select(Host& host, const float* boxes, std::span<const float> scores, const Thresholds& thresholds,
                 int64_t* chosen) const {
    std::vector<int64_t> candidates;
    kernels::Pace pace(device_of(host));
    pace.for_each(0, std::ssize(scores), 5, [&](int64_t i) {
      if (thresholds.score ? scores[i] > *thresholds.score : !std::isnan(scores[i])) candidates.push_back(i);
    });
    const auto is_worse = [&](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
    std::make_heap(candidates.begin(), candidates.end(), pace.counting(20, is_worse));
    KeptBoxes kept;
    for (; !candidates.empty() && kept.count() < thresholds.most_boxes; candidates.pop_back()) {
      if (candidates.size() % 64 == 0) host.check_cancelled();
      std::pop_heap(candidates.begin(), candidates.end(), is_worse);
      const Box box = read_box(boxes + 4 * candidates.back());
      if (kept.overlap(device_of(host).isa(), box, thresholds.overlap)) continue;
      chosen[kept.count()] = candidates.back();
      kept.add(box);
    }
    return kept.count();
  }

  bool is_centered_;
};

}  // namespace

void define_non_max_suppression(OperatorRegistry& registry) {
  registry.add<NonMaxSuppression>({.name = "NonMaxSuppression", .since = 10, .inputs = {2, 5}});
}

}  // namespace isonnx::ops
