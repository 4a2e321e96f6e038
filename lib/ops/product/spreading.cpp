#include "lib/ops/product/spreading.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "kernels/conv/planar.hpp"
#include "kernels/movement/cells.hpp"
#include "kernels/movement/odometer.hpp"
#include "kernels/widest.hpp"
#include "lib/ops/base/device_of.hpp"

namespace isonnx::ops {
namespace {

struct IndexRange {
  int64_t begin;
  int64_t end;
};

// A single product gives what each input pixel sends through each tap, as [group, tap, channel]. The output is made in
// bands along the first spatial axis, so that those products are summed while they are in cache. Where each group has
// one channel and one filter, there is no such product: each term is made as it is added.
template <class T>
class Spreading {
 public:
  Spreading(const ComputeContext& context, const kernels::Window& window, const SpreadWeights& weights, int64_t groups,
            const Tensor& x, const SpreadTarget<T>& y, bool has_planes)
      : context_(context),
        window_(window),
        weights_(weights),
        x_(x),
        y_(y),
        last_(window.rank() - 1),
        groups_(groups),
        channels_(y.channels),
        taps_(window.kernel.count()),
        products_per_pixel_(weights.depthwise ? 0 : Shape{taps_, channels_}.count()),
        slab_pixels_(window.input.count(1, window.rank())),
        fills_lines_(groups == 1 && reaches_each_output_once(window)),
        has_planes_(has_planes) {}

  void run() const {
    const int64_t slab_size = Shape{slab_pixels_, products_per_pixel_}.count();
    const int64_t stride = window_.strides[0];
    const int64_t overlap = (window_.kernel[0] - 1) * window_.dilations[0] / stride;
    // Neighbouring bands both multiply the input that they share, so a band is much longer than that.
    const int64_t slabs =
        std::max({int64_t{1}, band_size / std::max<int64_t>(1, slab_size),
                  band_pixels / std::max<int64_t>(1, slab_pixels_), 8 * std::min(overlap, window_.input[0])});
    const int64_t band_length = slabs >= window_.input[0] ? window_.output[0] : slabs * stride;
    const int64_t bands = kernels::divide_up(window_.output[0], band_length);
    const int64_t jobs = x_.shape()[0] * bands;
    const int64_t threads = device_of(context_).threads();
    // A few bands keep more threads busy if each is shared out by itself.
    const bool shares_bands = jobs % threads == 0 || jobs > 4 * threads;
    const int64_t most_slabs = std::min(window_.input[0], slabs + std::min(overlap, window_.input[0]) + 1);
    Tensor buffers = context_.allocate(x_.type(), {shares_bands ? threads : 1, most_slabs, slab_size});
    const auto run_job = [&](int64_t job, int64_t buffer) {
      context_.host().check_cancelled();
      const int64_t start = job % bands * band_length;
      run_band(job / bands, {start, std::min(start + band_length, window_.output[0])},
               buffers.mutable_data<T>() + buffer * most_slabs * slab_size);
    };
    if (!shares_bands) {
      for (int64_t job = 0; job < jobs; ++job) run_job(job, 0);
      return;
    }
    std::atomic<int64_t> taken = 0;
    device_of(context_).share_out(jobs, 2 * window_.output.count() / bands * channels_, [&](kernels::Tasks& tasks) {
      const int64_t buffer = taken.fetch_add(1, std::memory_order_relaxed);
      for (; tasks.remain(); ++tasks.begin) run_job(tasks.begin, buffer);
    });
  }

 private:
  // A band's products should fit the second-level cache, and have enough rows to be worth reading the weights for.
  static constexpr int64_t band_size = 32 << 10;
  static constexpr int64_t band_pixels = 192;
  static constexpr int64_t piece_size = 8 << 10;

  // The first input position along an axis whose tap lands at or after `output`.
  int64_t first_reaching(size_t axis, int64_t tap, int64_t output) const {
    const int64_t distance = output + window_.pads_begin[axis] - tap * window_.dilations[axis];
    return std::min(kernels::divide_up(std::max<int64_t>(0, distance), window_.strides[axis]), window_.input[axis]);
  }

  void run_band(int64_t image, IndexRange band, T* products) const {
    const IndexRange slabs = {first_reaching(0, window_.kernel[0] - 1, band.begin), first_reaching(0, 0, band.end)};
    const int64_t depth = x_.shape()[has_planes_ ? 1 : x_.rank() - 1];
    const int64_t pixels = (slabs.end - slabs.begin) * slab_pixels_;
    const T* x = x_.data<T>() + image * window_.input.count() * depth;
    x += slabs.begin * slab_pixels_ * (has_planes_ ? 1 : depth);
    if (has_planes_) {
      if constexpr (std::is_same_v<T, float>)
        kernels::multiply_pixels(device_of(context_), x, window_.input.count(), pixels, weights_.plain, products);
    } else if (!weights_.depthwise) {
      weights_.matrix.multiply(device_of(context_), pixels, Block<const T>{x, depth}, nullptr,
                               Block<T>{products, products_per_pixel_});
    }

    const Shape lines = window_.output.slice(0, last_);
    const int64_t lines_per_slab = window_.output.count(1, last_);
    const int64_t first = band.begin * lines_per_slab;
    // A long line, such as a waveform, goes in pieces. Each is a whole number of strides.
    const int64_t width = window_.output[last_];
    const int64_t stride = std::min(window_.strides[last_], width);
    const int64_t piece =
        kernels::divide_up(std::min(width, kernels::divide_up(piece_size, channels_)), stride) * stride;
    const int64_t pieces = kernels::divide_up(width, piece);
    const int64_t count = (band.end - band.begin) * lines_per_slab * pieces;
    context_.parallel_for(count, piece * channels_ + 10 * taps_, [&](int64_t begin, int64_t end) {
      kernels::Odometer line(lines, first + begin / pieces);
      std::vector<Run> runs;
      for (int64_t i = begin; i < end; ++i) {
        const IndexRange columns = {i % pieces * piece, std::min(width, (i % pieces + 1) * piece)};
        if (i == begin || pieces > 1) list_runs(columns, runs);
        const int64_t pixel = (image * lines.count() + first + i / pieces) * width;
        const Block<T> target = {y_.pixels + pixel * channels_, channels_};
        T* const sums = target.from(columns.begin, 0).data;
        if (!fills_lines_) std::fill(sums, target.from(columns.end, 0).data, T{0});
        add_taps({line, columns, runs, weights_.depthwise ? x : products, slabs.begin * slab_pixels_, target}, 0, 0, 0);
        y_.finish(pixel + columns.begin, sums, columns.end - columns.begin);
        if (columns.end == width) line.advance();
      }
    });
  }

  // Some taps and some input pixels along the last axis.
  struct Run {
    IndexRange taps;
    IndexRange sources;
  };

  // Some output pixels along the last axis, and the products (or, depthwise, the input pixels) from `first_pixel` on.
  struct Line {
    const kernels::Odometer& position;
    IndexRange columns;
    const std::vector<Run>& runs;
    const T* products;
    int64_t first_pixel;
    Block<T> target;
  };

  // Adds the taps that reach a line in row-major order. `pixel` and `tap` count over the axes before `axis`.
  void add_taps(const Line& line, size_t axis, int64_t pixel, int64_t tap) const {
    if (axis == last_ && fills_lines_) return copy_taps(line, pixel * window_.input[axis], tap * window_.kernel[axis]);
    if (axis == last_) {
      for (const Run& run : line.runs) add_run(line, pixel * window_.input[axis], tap * window_.kernel[axis], run);
      return;
    }
    for (int64_t t = 0; t < window_.kernel[axis]; ++t) {
      const int64_t distance = line.position[axis] + window_.pads_begin[axis] - t * window_.dilations[axis];
      if (distance < 0) return;
      const int64_t source = distance / window_.strides[axis];
      if (distance % window_.strides[axis] == 0 && source < window_.input[axis])
        add_taps(line, axis + 1, pixel * window_.input[axis] + source, tap * window_.kernel[axis] + t);
    }
  }

  // The taps of one stride reach outputs that lie side by side, as their products do. So they go together for the input
  // pixels of which all land in the columns.
  void list_runs(IndexRange columns, std::vector<Run>& runs) const {
    const bool joins = groups_ == 1 && !weights_.depthwise && window_.dilations[last_] == 1;
    const auto sources_of = [&](int64_t t) {
      return IndexRange{first_reaching(last_, t, columns.begin), first_reaching(last_, t, columns.end)};
    };
    const auto list = [&](int64_t first, int64_t count, IndexRange sources) {
      if (sources.begin < sources.end) runs.push_back({{first, first + count}, sources});
    };
    runs.clear();
    for (int64_t first = 0, count = 1; !fills_lines_ && first < window_.kernel[last_]; first += count) {
      if (joins) count = std::min(window_.strides[last_], window_.kernel[last_] - first);
      IndexRange shared = sources_of(first);
      if (count > 1) shared.end = std::max(shared.begin, sources_of(first + count - 1).end);
      list(first, count, shared);
      for (int64_t t = first; count > 1 && t < first + count; ++t) {
        const IndexRange own = sources_of(t);
        list(t, 1, {own.begin, std::min(own.end, shared.begin)});
        list(t, 1, {std::max(own.begin, shared.end), own.end});
      }
    }
  }

  void add_run(const Line& line, int64_t pixel, int64_t tap, const Run& run) const {
    const auto [taps, sources] = run;
    const int64_t stride = window_.strides[last_];
    const int64_t column = sources.begin * stride - window_.pads_begin[last_] + taps.begin * window_.dilations[last_];
    const int64_t row = pixel + sources.begin - line.first_pixel;
    tap += taps.begin;
    if (weights_.depthwise)
      return add_weighted({line.target.from(column, 0).data, stride * channels_}, line.products + row * channels_,
                          weights_.depthwise.template data<T>() + tap * channels_, sources.end - sources.begin);
    const int64_t width = channels_ / groups_;
    const Block<const T> products = {line.products, products_per_pixel_};
    for (int64_t group = 0; group < groups_; ++group)
      add({line.target.from(column, group * width).data, stride * channels_},
          products.from(row, (group * taps_ + tap) * width), sources.end - sources.begin,
          (taps.end - taps.begin) * width);
  }

  // A product is never -0, so adding it to +0 would change nothing.
  void copy_taps(const Line& line, int64_t pixel, int64_t tap) const {
    const int64_t first = line.columns.begin / window_.kernel[last_];
    const int64_t count = line.columns.end / window_.kernel[last_] - first;
    const int64_t step = products_per_pixel_ * int64_t{sizeof(T)};
    const auto* const source = reinterpret_cast<const std::byte*>(
        line.products + (pixel + first - line.first_pixel) * products_per_pixel_ + tap * channels_);
    auto* const target = reinterpret_cast<std::byte*>(line.target.from(line.columns.begin, 0).data);
    kernels::with_cell(window_.kernel[last_] * channels_ * int64_t{sizeof(T)}, [=](auto cell) {
      for (int64_t i = 0; i < count; ++i) cell.copy(target + i * cell.size(), source + i * step);
    });
  }

  void add_weighted(Block<T> target, const T* pixels, const T* weights, int64_t count) const {
    kernels::run_widest(device_of(context_).isa(), [=, channels = channels_] {
      for (int64_t i = 0; i < count; ++i) {
        T* const sums = target.from(i, 0).data;
        ISONNX_INDEPENDENT for (int64_t c = 0; c < channels; ++c) sums[c] += pixels[i * channels + c] * weights[c];
      }
    });
  }

  void add(Block<T> target, Block<const T> source, int64_t rows, int64_t columns) const {
    if (columns >= 8) {
      const BlockArithmetic<T> op = {device_of(context_).template kernels<kernels::ElementwiseKernels>(), rows,
                                     columns};
      return op(target, Opcode::add, target, source);
    }
    if (columns & 4) add_columns<4>(target, source, rows);
    if (columns & 2) add_columns<2>(target.from(0, columns & 4), source.from(0, columns & 4), rows);
    if (columns & 1) add_columns<1>(target.from(0, columns - 1), source.from(0, columns - 1), rows);
  }

  template <int count>
  static void add_columns(Block<T> target, Block<const T> source, int64_t rows) {
    _Pragma("GCC unroll 4") for (int64_t row = 0; row < rows; ++row) {
      T terms[count];  // read before any store, so that they make one vector
      std::memcpy(terms, source.from(row, 0).data, sizeof terms);
      _Pragma("GCC unroll 4") for (int i = 0; i < count; ++i) target.from(row, 0).data[i] += terms[i];
    }
  }

  const ComputeContext& context_;
  const kernels::Window& window_;
  const SpreadWeights& weights_;
  const Tensor& x_;
  const SpreadTarget<T>& y_;
  size_t last_;
  int64_t groups_;
  int64_t channels_;
  int64_t taps_;
  int64_t products_per_pixel_;
  // The input pixels that share a position on the first axis.
  int64_t slab_pixels_;
  bool fills_lines_;
  bool has_planes_;
};

}  // namespace

bool reaches_each_output_once(const kernels::Window& window) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    if (window.kernel[axis] != window.strides[axis] || window.dilations[axis] != 1 || window.pads_begin[axis] != 0 ||
        window.output[axis] != window.input[axis] * window.strides[axis])
      return false;
  }
  return true;
}

template <class T>
void spread(const ComputeContext& context, const kernels::Window& window, const SpreadWeights& weights, int64_t groups,
            const Tensor& x, const SpreadTarget<T>& y, bool has_planes) {
  Spreading<T>(context, window, weights, groups, x, y, has_planes).run();
}

template void spread(const ComputeContext&, const kernels::Window&, const SpreadWeights&, int64_t, const Tensor&,
                     const SpreadTarget<float>&, bool);
template void spread(const ComputeContext&, const kernels::Window&, const SpreadWeights&, int64_t, const Tensor&,
                     const SpreadTarget<double>&, bool);

}  // namespace isonnx::ops
