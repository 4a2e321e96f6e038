#include "kernels/conv/layers.hpp"

#include <list>
#include <random>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

// A seeded row of convolutions and pools.
class Network {
 public:
  Network(const kernels::Device& device, unsigned seed) : random_(seed) {
    shape = {between(1, 3), between(20, 70), between(1, 9), between(1, 20)};
    input = noise(shape, seed);
    for (int64_t left = between(2, 4); left > 0; --left) add_layer(device);
  }

  Tensor input;
  /// The output's.
  Shape shape;
  std::vector<kernels::Layer> layers;
  std::vector<kernels::Epilogue> epilogues;

 private:
  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random_); }

  void add_layer(const kernels::Device& device) {
    kernels::Layer& layer = layers.emplace_back();
    kernels::Epilogue& epilogue = epilogues.emplace_back();
    kernels::Window& window = layer.window;
    for (const std::size_t axis : {1, 2}) {
      const int64_t kernel = between(1, 3);
      const int64_t dilation = between(0, 4) == 0 ? 2 : 1;
      const int64_t extent = (kernel - 1) * dilation + 1;
      const int64_t stride = between(0, 2) == 0 ? between(2, 3) : 1;
      const int64_t before = between(0, 9) == 0 ? extent : between(0, extent - 1);
      const int64_t after = std::max(between(0, extent - 1), extent - before - shape[axis]);
      window.input.push_back(shape[axis]);
      window.kernel.push_back(kernel);
      window.dilations.push_back(dilation);
      window.strides.push_back(stride);
      window.pads_begin.push_back(before);
      window.pads_end.push_back(after);
      window.output.push_back(shape[axis] = (shape[axis] + before + after - extent) / stride + 1);
    }
    layer.input_channels = shape[3];
    const int64_t kind = between(0, 5);
    if (kind < 2) layer.pooling = kind == 0 ? kernels::Pooling::max : kernels::Pooling::padded_mean;
    if (kind < 2) return;
    const int64_t groups = kind == 2 ? shape[3] : 1;
    const Shape weights = {kind == 2 ? groups : between(1, 20), shape[3] / groups, window.kernel[0], window.kernel[1]};
    const Tensor values = noise(weights, 2);
    const kernels::WeightShape matrix = kernels::PackedFilters::matrix_shape(weights, groups);
    layer.filters = kernels::PackedFilters::is_depthwise(weights, groups)
                        ? &filters_.emplace_back(values.data<float>(), weights, groups, values.clone())
                        : &filters_.emplace_back(kernels::PackedWeights(
                              device, {DataType::float32, values.bytes(), 1, matrix.depth}, matrix));
    epilogue = biases_.emplace_back(noise({weights[0]}, 3)).data<float>();
    shape[3] = weights[0];
  }

  std::mt19937 random_;
  std::list<kernels::PackedFilters> filters_;
  std::vector<Tensor> biases_;
};

// The operators' tests hold a layer that runs whole to its naive loop. The three floats after each pixel must stay
// zero.
TEST(Layers, GiveTheSameBitsInBandsAsWhole) {
  kernels::ThreadPool pool(3);
  int in_bands = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Isa isa = supported_isas()[seed % supported_isas().size()];
    const kernels::Device alone(isa);
    const Network network(alone, seed);
    const int64_t stride = network.shape[3] + 3;
    const auto run = [&](const kernels::Device& device, int64_t cached) {
      const auto allocate = [](DataType /*type*/, const Shape& shape) { return noise(shape); };
      const int64_t batch = network.shape[0];
      Tensor image = network.input;
      for (std::size_t first = 0, count = 0; first < network.layers.size(); first += count) {
        const std::span layers = std::span(network.layers).subspan(first);
        count = kernels::layers_for_bands(layers, batch, device.threads(), cached);
        const kernels::Layer& last = layers[count - 1];
        const int64_t channels = count == layers.size() ? stride : last.output_channels();
        Tensor output = Tensor::zeros(DataType::float32, {batch * last.window.output.count(), channels});
        const kernels::ImageTarget target = {output.mutable_data<float>(), channels};
        if (count == 1) {
          kernels::run_layer(device, last, network.epilogues[first], batch, image.data<float>(), target);
        } else {
          kernels::run_in_bands(device, layers.first(count), std::span(network.epilogues).subspan(first), batch,
                                image.data<float>(), target, allocate, cached);
        }
        in_bands += count > 1 && device.threads() == 1;
        image = output;
      }
      return image;
    };
    const Tensor expected = run(alone, INT32_MAX);
    for (int64_t pixel = 1; pixel <= expected.shape()[0]; ++pixel)
      ASSERT_EQ(expected.data<float>()[pixel * stride - 1], 0);
    for (const int64_t cached : {1, 300}) {
      EXPECT_THAT(run(alone, cached), Is(expected)) << "seed " << seed;
      EXPECT_THAT(run(kernels::Device(isa, &pool), cached), Is(expected)) << "seed " << seed;
    }
  }
  EXPECT_GT(in_bands, 150);
}

}  // namespace
}  // namespace isonnx::test
