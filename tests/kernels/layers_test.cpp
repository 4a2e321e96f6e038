#include "kernels/layers.hpp"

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

 private:
  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random_); }

  void add_layer(const kernels::Device& device) {
    kernels::Layer& layer = layers.emplace_back();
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
    layer.filters = &filters_.emplace_back(device, noise(weights, 2).data<float>(), weights, groups);
    layer.bias = biases_.emplace_back(noise({weights[0]}, 3)).data<float>();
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
    const auto run = [&](const kernels::Device& device, int64_t cached, std::vector<int64_t>& allocations) {
      Tensor output = Tensor::zeros(DataType::float32, {network.shape.count(0, 3), stride});
      const auto allocate = [&](int64_t count) { return noise({allocations.emplace_back(count)}); };
      kernels::run_layers(device, network.layers, network.shape[0], network.input.data<float>(),
                          {output.mutable_data<float>(), stride}, allocate, cached);
      return output;
    };
    std::vector<int64_t> whole;
    const Tensor expected = run(alone, INT32_MAX, whole);
    for (int64_t pixel = 1; pixel <= expected.shape()[0]; ++pixel)
      ASSERT_EQ(expected.data<float>()[pixel * stride - 1], 0);
    for (const int64_t cached : {1, 300}) {
      std::vector<int64_t> banded;
      EXPECT_THAT(run(alone, cached, banded), Is(expected)) << "seed " << seed;
      in_bands += banded != whole;
      EXPECT_THAT(run(kernels::Device(isa, &pool), cached, banded), Is(expected)) << "seed " << seed;
    }
  }
  EXPECT_GT(in_bands, 150);
}

}  // namespace
}  // namespace isonnx::test
