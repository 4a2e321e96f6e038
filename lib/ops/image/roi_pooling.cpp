// Pooling regions of interest into grids of a fixed size.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/scalar_arithmetic.hpp"

namespace isonnx::ops {
namespace {

using scalar::maximum;

// Checks the images and the regions, which are rows of `columns` numbers, and describes the output.
void infer_pooled(InferContext& context, int64_t columns, const Shape& bins) {
  require_type(context, 0, is_floating);
  require_rank(context, 0, 4);
  require_rank(context, 1, 2);
  Dims output = {Dim(), context.has_shape(0) ? context.shape(0)[1] : Dim(), bins[0], bins[1]};
  if (context.has_shape(1)) {
    require(may_equal(context.shape(1)[1], columns), "a region must have ", columns, " numbers, got shape ",
            context.shape(1));
    output[0] = context.shape(1)[0];
  }
  if (context.has_shape(2)) output[0] = unify(output[0], context.shape(2)[0], "the numbers of regions and indices");
  context.set_output(0, common_type(context, 0, 2), std::move(output));
}

// The first plane of the image that a region names.
template <class T>
const T* image_at(const Tensor& images, double index) {
  require(index >= 0 && index < static_cast<double>(images.shape()[0]), "batch index ", index, " is out of range for ",
          images);
  return images.data<T>() + static_cast<int64_t>(index) * images.shape().count(1, 4);
}

class RoiAlign : public Operator {
 public:
  explicit RoiAlign(const Node& node)
      : mode_(read_keyword<Mode>(node, "mode", {"avg", "max"})),
        mapping_(node.opset < 16 ? Mapping::output_half_pixel
                                 : read_keyword<Mapping>(node, "coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"})),
        bins_({node.get<int64_t>("output_height", 1), node.get<int64_t>("output_width", 1)}),
        sampling_ratio_(node.get<int64_t>("sampling_ratio", 0)),
        scale_(node.get<float>("spatial_scale", 1)) {
    require_valid(bins_[0] > 0 && bins_[1] > 0, "the output size must be positive, got ", bins_);
    require_valid(sampling_ratio_ <= largest_ratio, "sampling_ratio may be at most ", largest_ratio, ", got ",
                  sampling_ratio_);
  }

  void infer(InferContext& context) const override {
    require_type(context, 2, {DataType::int64});
    require_rank(context, 2, 1);
    infer_pooled(context, 4, bins_);
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (context.output().count() == 0) return;
    require(x.count() > 0, "cannot sample the empty ", x);
    const int64_t cost = 40 * context.output_shape().count(1, 4);
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      context.parallel_for(context.output_shape()[0], cost, [&](int64_t begin, int64_t end) {
        for (int64_t region = begin; region < end; ++region) pool_region<T>(context, region);
      });
    });
  }

 private:
  enum class Mode { average, max };
  enum class Mapping { half_pixel, output_half_pixel };

  // Bounds on the samples of a bin along one axis, which keep the work in proportion to the tensors.
  static constexpr int64_t largest_ratio = 256;
  static constexpr int64_t longest_bin = int64_t{1} << 20;
  // The bins are pooled in blocks that have about this many samples along each axis.
  static constexpr int64_t samples_per_block = 1024;

  // A point between two elements of an axis.
  template <class T>
  struct Sample {
    int64_t low;
    int64_t high;
    T low_weight;
    T high_weight;
  };

  // A region along one axis.
  template <class T>
  struct Axis {
    T start;
    T bin_size;
    int64_t bins;
    int64_t samples_per_bin;
    int64_t image_size;
  };

  // The samples of the bins from `first` up to `end`. Those outside the image are zeros, and are left out.
  template <class T>
  struct Bins {
    int64_t first;
    int64_t end;
    std::vector<Sample<T>> samples{};
    std::vector<size_t> starts = {0};

    std::span<const Sample<T>> operator[](int64_t bin) const {
      return std::span(samples).subspan(starts[bin - first], starts[bin - first + 1] - starts[bin - first]);
    }
  };

  template <class T>
  Axis<T> divide(T from, T to, int64_t count, int64_t size) const {
    const T shift = mapping_ == Mapping::half_pixel ? 0.5 : 0;
    const T start = from * scale_ - shift;
    const T extent = (to * scale_ - shift) - start;
    const T bin_size = (mapping_ == Mapping::half_pixel ? extent : std::max<T>(extent, 1)) / static_cast<T>(count);
    require(std::abs(bin_size) <= longest_bin, "a region from ", from, " to ", to, " is too large to sample");
    const int64_t samples_per_bin =
        sampling_ratio_ > 0 ? sampling_ratio_ : std::max<int64_t>(0, static_cast<int64_t>(std::ceil(bin_size)));
    return {start, bin_size, count, samples_per_bin, size};
  }

  template <class T>
  static Bins<T> block_from(const Axis<T>& axis, int64_t first) {
    const auto [start, bin_size, count, samples_per_bin, size] = axis;
    Bins<T> bins = {first, std::min(count, first + 1 + samples_per_block / (samples_per_bin + 1))};
    for (int64_t bin = first; bin < bins.end; ++bin) {
      for (int64_t i = 0; i < samples_per_bin; ++i) {
        const T position = start + static_cast<T>(bin) * bin_size +
                           (static_cast<T>(i) + T{0.5}) * bin_size / static_cast<T>(samples_per_bin);
        if (position < -1 || position > static_cast<T>(size)) continue;
        const int64_t low = std::clamp<int64_t>(static_cast<int64_t>(position), 0, size - 1);
        const T share = position < 0 || low == size - 1 ? 0 : position - static_cast<T>(low);
        bins.samples.push_back({low, std::min(low + 1, size - 1), 1 - share, share});
      }
      bins.starts.push_back(bins.samples.size());
    }
    return bins;
  }

  // As ONNX defines it, `max` takes the largest of the four weighted corners, not of their sum.
  template <class T>
  T pool_bin(const T* plane, int64_t width, std::span<const Sample<T>> rows, std::span<const Sample<T>> columns,
             int64_t samples) const {
    const bool has_zeros = samples == 0 || std::ssize(rows) * std::ssize(columns) < samples;
    T result = mode_ == Mode::max && !has_zeros ? -std::numeric_limits<T>::infinity() : 0;
    for (const Sample<T>& y : rows) {
      for (const Sample<T>& x : columns) {
        const T a = y.low_weight * x.low_weight * plane[y.low * width + x.low];
        const T b = y.low_weight * x.high_weight * plane[y.low * width + x.high];
        const T c = y.high_weight * x.low_weight * plane[y.high * width + x.low];
        const T d = y.high_weight * x.high_weight * plane[y.high * width + x.high];
        result = mode_ == Mode::max ? maximum(result, maximum(maximum(a, b), maximum(c, d))) : result + (a + b + c + d);
      }
    }
    return mode_ == Mode::max ? result : result / static_cast<T>(std::max<int64_t>(samples, 1));
  }

  template <class T>
  void pool_region(ComputeContext& context, int64_t region) const {
    const Shape& shape = context.input(0).shape();
    const T* image = image_at<T>(context.input(0), static_cast<double>(context.input(2).data<int64_t>()[region]));
    const T* box = context.input(1).data<T>() + 4 * region;
    const Axis<T> down = divide(box[1], box[3], bins_[0], shape[2]);
    const Axis<T> across = divide(box[0], box[2], bins_[1], shape[3]);
    T* target = context.output().mutable_data<T>() + region * shape[1] * bins_.count();
    const int64_t samples = down.samples_per_bin * across.samples_per_bin;
    for (int64_t top = 0; top < down.bins;) {
      const Bins<T> rows = block_from(down, top);
      for (int64_t left = 0; left < across.bins;) {
        const Bins<T> columns = block_from(across, left);
        for (int64_t channel = 0; channel < shape[1]; ++channel) {
          context.host().check_cancelled();
          const T* plane = image + channel * shape[2] * shape[3];
          for (int64_t y = top; y < rows.end; ++y)
            for (int64_t x = left; x < columns.end; ++x)
              target[(channel * down.bins + y) * across.bins + x] =
                  pool_bin(plane, shape[3], rows[y], columns[x], samples);
        }
        left = columns.end;
      }
      top = rows.end;
    }
  }

  Mode mode_;
  Mapping mapping_;
  Shape bins_;
  int64_t sampling_ratio_;
  float scale_;
};

class MaxRoiPool : public Operator {
 public:
  explicit MaxRoiPool(const Node& node)
      : bins_(node.get<Attribute::Ints>("pooled_shape")), scale_(node.get<float>("spatial_scale", 1)) {
    require_valid(bins_.size() == 2 && bins_[0] > 0 && bins_[1] > 0, "pooled_shape must be two positive sizes, got ",
                  bins_);
  }

  void infer(InferContext& context) const override { infer_pooled(context, 5, bins_); }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (context.output().count() == 0) return;
    dispatch(FloatTypes(), x.type(), [&]<class T>() {
      context.parallel_for(context.output_shape()[0], x.shape().count(1, 4), [&](int64_t begin, int64_t end) {
        for (int64_t region = begin; region < end; ++region) pool_region<T>(context, region);
      });
    });
  }

 private:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  // The elements of one bin along an axis. The region includes both of its ends.
  template <class T>
  Range bin_range(T from, T to, int64_t bin, int64_t count, int64_t size) const {
    const T start = std::round(from * scale_);
    const T bin_size = std::max<T>(std::round(to * scale_) - start + 1, 1) / static_cast<T>(count);
    const auto clipped = [&](double offset) {
      return std::min(static_cast<int64_t>(std::fmin(std::fmax(start + offset, 0.0), 0x1p62)), size);
    };
    return {clipped(std::floor(static_cast<T>(bin) * bin_size)),
            clipped(std::ceil(static_cast<T>(bin + 1) * bin_size))};
  }

  template <class T>
  void pool_region(ComputeContext& context, int64_t region) const {
    const Shape& shape = context.input(0).shape();
    const T* box = context.input(1).data<T>() + 5 * region;
    const T* image = image_at<T>(context.input(0), box[0]);
    const int64_t bin_count = bins_.count();
    T* target = context.output().mutable_data<T>() + region * shape[1] * bin_count;
    for (int64_t bin = 0; bin < bin_count; ++bin) {
      const Range rows = bin_range(box[2], box[4], bin / bins_[1], bins_[0], shape[2]);
      const Range columns = bin_range(box[1], box[3], bin % bins_[1], bins_[1], shape[3]);
      const bool is_empty = rows.begin >= rows.end || columns.begin >= columns.end;
      if (!is_empty) context.host().check_cancelled();
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        T best = is_empty ? 0 : -std::numeric_limits<T>::infinity();
        for (int64_t y = rows.begin; !is_empty && y < rows.end; ++y)
          for (int64_t x = columns.begin; x < columns.end; ++x)
            best = maximum(best, image[(channel * shape[2] + y) * shape[3] + x]);
        target[channel * bin_count + bin] = best;
      }
    }
  }

  Shape bins_;
  float scale_;
};

}  // namespace

void define_roi_pooling(OperatorRegistry& registry) {
  registry.add<RoiAlign>({.name = "RoiAlign", .since = 10, .inputs = {3}, .widens_halves = true});
  registry.add<MaxRoiPool>({.name = "MaxRoiPool", .inputs = {2}, .widens_halves = true});
}

}  // namespace isonnx::ops
