#include "kernels/conv/layers.hpp"

#include <atomic>
#include <cstring>
#include <vector>

namespace isonnx::kernels {
namespace {

// Rows `first` up to `last` of an image.
struct RowRange {
  int64_t first = 0;
  int64_t last = 0;

  int64_t count() const { return last - first; }
};

int64_t row_floats(const Layer& layer) { return layer.window.output[1] * layer.output_channels(); }

// The padded input rows that `outputs` rows read.
int64_t rows_spanned(const Window& window, int64_t outputs) {
  return (outputs - 1) * window.strides[0] + (window.kernel[0] - 1) * window.dilations[0] + 1;
}

RowRange rows_read(const Window& window, RowRange outputs) {
  const int64_t top = outputs.first * window.strides[0] - window.pads_begin[0];
  return {std::max<int64_t>(top, 0), std::min(top + rows_spanned(window, outputs.count()), window.input[0])};
}

// Whether every band reads some input, and no window is so wide that sums of its sizes could overflow.
bool can_run_in_bands(const Layer& layer) {
  const Window& window = layer.window;
  // Its bits depend on where its tiles start.
  if (layer.filters && layer.filters->uses_winograd(window)) return false;
  return window.rank() == 2 && window.strides[0] <= window.input[0] && window.dilations[0] <= window.input[0] &&
         window.kernel[0] <= 2 * window.input[0] && rows_read(window, {0, 1}).count() > 0 &&
         rows_read(window, {window.output[0] - 1, window.output[0]}).count() > 0;
}

void run_window(const Device& device, const Layer& layer, const Window& window, int64_t batch, const float* input,
                ImageTarget output, const Epilogue& epilogue) {
  if (layer.filters)
    return layer.filters->convolve(device, window, batch, input, output.pixels, output.stride, epilogue);
  pool_channels_last(device, layer.pooling, window, batch, layer.input_channels, input, output.pixels, output.stride);
}

// Layers that run band by band. A thread works its way down the image, and keeps of each inner image the rows that the
// next band reads again. So only the start of its share costs rows twice.
class Pipeline {
 public:
  Pipeline(const Device& device, std::span<const Layer> layers, std::span<const Epilogue> epilogues, int64_t batch,
           int64_t cached)
      : device_(device),
        layers_(layers),
        epilogues_(epilogues),
        batch_(batch),
        height_(layers.back().window.output[0]) {
    const int64_t shares = device.threads() == 1 ? 1 : divide_up(4 * device.threads(), batch);
    while (band_ < divide_up(height_, shares) && floats_in_use(band_ + 1) <= 2 * cached) ++band_;
    bands_ = divide_up(height_, band_);
    int64_t rows = band_;
    offsets_.resize(layers.size() - 1);
    for (std::size_t i = layers.size() - 1; i > 0; --i) {
      rows = std::min(rows_spanned(layers[i].window, rows), layers[i].window.input[0]);
      offsets_[i - 1] = std::exchange(floats_, floats_ + divide_up(rows * row_floats(layers[i - 1]), 16) * 16);
    }
  }

  void run(const float* input, ImageTarget output, Allocate allocate) const {
    const int64_t tasks = batch_ * bands_;
    const int64_t count = std::min<int64_t>(device_.threads(), tasks);
    Tensor memory = allocate(DataType::float32, {count, floats_});
    std::atomic<int64_t> taken = 0;
    device_.share_out(tasks, band_cost(), [&](Tasks& own) {
      Workspace workspace = {memory.mutable_data<float>() + taken.fetch_add(1, std::memory_order_relaxed) * floats_};
      for (; own.remain(); ++own.begin) run_band(workspace, own.begin, input, output);
    });
  }

 private:
  struct Workspace {
    float* memory;
    int64_t image = -1;
    /// The rows of each inner image that `memory` holds.
    std::vector<RowRange> held{};
  };

  int64_t floats_in_use(int64_t band) const {
    int64_t floats = 0;
    for (std::size_t i = layers_.size() - 1; i > 0; --i) {
      const Window& window = layers_[i].window;
      floats += std::min(rows_spanned(window, band), window.input[0]) * row_floats(layers_[i - 1]);
      band = std::min(band * window.strides[0], window.input[0]);
    }
    return floats;
  }

  int64_t band_cost() const {
    int64_t cost = 0;
    for (const Layer& layer : layers_)
      cost += divide_up(layer.window.output[0], bands_) * row_floats(layer) *
              (layer.filters ? layer.filters->depth() + 16 : 32) / 32;
    return cost;
  }

  void run_band(Workspace& workspace, int64_t task, const float* input, ImageTarget output) const {
    const int64_t image = task / bands_;
    if (std::exchange(workspace.image, image) != image) workspace.held.assign(layers_.size() - 1, {});
    const int64_t band = task % bands_;
    const RowRange rows = {band * height_ / bands_, (band + 1) * height_ / bands_};
    output.pixels += (image * height_ + rows.first) * layers_.back().window.output[1] * output.stride;
    input += image * layers_[0].window.input.count() * layers_[0].input_channels;
    produce(workspace, layers_.size() - 1, rows, input, output);
  }

  void produce(Workspace& workspace, std::size_t index, RowRange rows, const float* image, ImageTarget target) const {
    const Layer& layer = layers_[index];
    const RowRange read = rows_read(layer.window, rows);
    const float* input = index == 0 ? image + read.first * layer.window.input[1] * layer.input_channels
                                    : hold(workspace, index - 1, read, image);
    Window window = layer.window;
    window.pads_begin[0] += read.first - rows.first * window.strides[0];
    window.pads_end[0] += window.input[0] - read.last;
    window.input[0] = read.count();
    window.output[0] = rows.count();
    const int64_t first_pixel = (workspace.image * layer.window.output[0] + rows.first) * window.output[1];
    run_window(device_, layer, window, 1, input, target, epilogues_[index].from_row(first_pixel));
  }

  // Makes the buffer of a layer's output start with `wanted`.
  const float* hold(Workspace& workspace, std::size_t index, RowRange wanted, const float* image) const {
    float* const buffer = workspace.memory + offsets_[index];
    const int64_t size = row_floats(layers_[index]);
    const RowRange held = workspace.held[index];
    const int64_t kept =
        wanted.first < held.first ? 0 : std::clamp<int64_t>(held.last - wanted.first, 0, wanted.count());
    if (kept > 0 && wanted.first > held.first)
      std::memmove(buffer, buffer + (wanted.first - held.first) * size, kept * size * sizeof(float));
    if (kept < wanted.count())
      produce(workspace, index, {wanted.first + kept, wanted.last}, image,
              {buffer + kept * size, layers_[index].output_channels()});
    workspace.held[index] = wanted;
    return buffer;
  }

  const Device& device_;
  std::span<const Layer> layers_;
  std::span<const Epilogue> epilogues_;
  int64_t batch_;
  int64_t height_;
  /// The most rows of the last layer that a task computes, and the tasks in an image.
  int64_t band_ = 1;
  int64_t bands_ = 0;
  /// Where each inner image's buffer starts in a workspace, and the floats in all.
  std::vector<int64_t> offsets_;
  int64_t floats_ = 0;
};

// Whether the images inside these layers are too large to stay cached, and few of their rows are made twice.
bool gains_from_bands(std::span<const Layer> layers, int64_t batch, int64_t threads, int64_t cached) {
  int64_t shared_rows = 0;
  for (std::size_t i = layers.size() - 1; i > 0; --i) {
    const Window& window = layers[i].window;
    if (!can_run_in_bands(layers[i]) || !can_run_in_bands(layers[i - 1])) return false;
    const int64_t rows = batch * window.input[0] / threads;
    shared_rows = std::clamp<int64_t>(rows_spanned(window, shared_rows), 0, window.input[0]);
    if (rows * row_floats(layers[i - 1]) < cached || (threads > 1 && 8 * shared_rows > rows)) return false;
  }
  return true;
}

}  // namespace

void run_layer(const Device& device, const Layer& layer, const Epilogue& epilogue, int64_t batch, const float* input,
               ImageTarget output) {
  run_window(device, layer, layer.window, batch, input, output, epilogue);
}

std::size_t layers_for_bands(std::span<const Layer> layers, int64_t batch, int64_t threads, int64_t cached) {
  std::size_t count = 1;
  while (count < layers.size() && gains_from_bands(layers.first(count + 1), batch, threads, cached)) ++count;
  return count;
}

void run_in_bands(const Device& device, std::span<const Layer> layers, std::span<const Epilogue> epilogues,
                  int64_t batch, const float* input, ImageTarget output, Allocate allocate, int64_t cached) {
  Pipeline(device, layers, epilogues, batch, cached).run(input, output, allocate);
}

}  // namespace isonnx::kernels
