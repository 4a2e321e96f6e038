#include "kernels/conv/pool.hpp"

#include "kernels/device.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/source.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/base/window.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/pool/norm_order.hpp"
#include "lib/ops/pool/plain_pool.hpp"

namespace isonnx::ops {
namespace {

using kernels::Pooling;
using kernels::Window;

// MaxPool and AveragePool, and the sums of LpPool.
class Pool : public OperatorWithTraits {
 public:
  Pool(const Node& node, Pooling pooling)
      : params_(PoolParams::of(node)),
        pooling_(pooling == Pooling::mean && params_.count_include_pad ? Pooling::padded_mean : pooling) {}

  void infer(InferContext& context) const override {
    const DataType type = context.type(0);
    if (pooling_ != Pooling::max || (type != DataType::int8 && type != DataType::uint8))
      require_type(context, 0, is_real_type);
    const size_t spatial_rank = params_.kernel.size();
    require_rank(context, 0, spatial_rank + 2);
    Dims shape = context.input(0).shape.value_or(Dims(spatial_rank + 2));
    for (size_t axis = 0; axis < spatial_rank; ++axis)
      shape[axis + 2] = params_.output_size(axis, shape[axis + 2], params_.kernel[axis]);
    context.set_output(0, type, shape);
    context.set_output(1, DataType::int64, std::move(shape));
  }

  void compute(ComputeContext& context) const override { pool(context, context.input(0), false); }

  ChannelsLast channels_last(const InferContext& /*context*/) const override { return possible_if(has_kernel()); }
  void compute_channels_last(ComputeContext& context) const override { pool(context, context.input(0), true); }

  SourceKind source_kind() const override { return pooling_ == Pooling::sum ? SourceKind::none : SourceKind::pool; }
  std::unique_ptr<Source> source(const ComputeContext& context, bool is_channels_last) const override {
    const Shape& image = context.input(0).shape();
    if (!is_channels_last || pooling_ == Pooling::sum || image.count() == 0) return nullptr;
    const kernels::Layer layer = {.window = window_of(params_, image.slice(1, image.size() - 1), params_.kernel),
                                  .input_channels = image.back(),
                                  .pooling = pooling_};
    return std::make_unique<Source>(Source{WindowSource{layer}});
  }

 protected:
  void pool(ComputeContext& context, const Tensor& x, bool is_channels_last) const {
    Tensor& y = context.output();
    int64_t* indices = context.has_output(1) ? context.output(1).mutable_data<int64_t>() : nullptr;
    if (y.count() == 0) return;
    const size_t first = is_channels_last ? 1 : 2;
    const Window window = window_of(params_, x.shape().slice(first, first + params_.kernel.size()), params_.kernel);
    const int64_t planes = y.count() / window.output.count();
    // With an empty input, every window holds padding alone, so the layout makes no difference.
    const bool fits_kernel = x.type() == DataType::float32 && has_kernel() && !indices && x.count() > 0;
    if (fits_kernel && is_channels_last) {
      kernels::pool_channels_last(device_of(context), pooling_, window, x.shape()[0], x.shape().back(), x.data<float>(),
                                  y.mutable_data<float>(), x.shape().back());
    } else if (fits_kernel && is_separable(window)) {
      take_maxima_by_axes(context, window, planes, x, y);
    } else if (fits_kernel) {
      kernels::pool_channels_first(device_of(context), pooling_, window, planes, x.data<float>(),
                                   y.mutable_data<float>());
    } else if (is_integer(x.type()) && has_kernel() && !indices && x.count() > 0) {
      Tensor maxima = context.allocate(DataType::float32, y.shape());
      kernels::pool_channels_first(device_of(context), pooling_, window, planes,
                                   converted(context, x, DataType::float32).data<float>(),
                                   maxima.mutable_data<float>());
      convert_elements(context, maxima, y);
    } else if (pooling_ == Pooling::max) {
      take_maxima(context, window, planes, x, y, indices, params_.column_major);
    } else {
      take_means(context, pooling_, window, planes, x, y);
    }
  }

 private:
  bool has_kernel() const { return params_.kernel.size() <= kernels::most_pooled_axes; }

  bool is_separable(const Window& window) const {
    return pooling_ == Pooling::max && window.rank() == 2 && window.strides.count() == 1 &&
           std::min(window.kernel[0], window.kernel[1]) >= 5 && window.output[0] > 1 &&
           window.output[1] <= window.input[1];
  }

  // The maximum of a wide window is that of its rows' maxima.
  void take_maxima_by_axes(const ComputeContext& context, const Window& window, int64_t planes, const Tensor& x,
                           Tensor& y) const {
    const auto along = [&](size_t axis, int64_t other_size) {
      Window part = window;
      const size_t other = 1 - axis;
      part.input[other] = part.output[other] = other_size;
      part.kernel[other] = part.dilations[other] = 1;
      part.pads_begin[other] = part.pads_end[other] = 0;
      return part;
    };
    Tensor rows = context.allocate(DataType::float32, {planes, window.input[0], window.output[1]});
    kernels::pool_channels_first(device_of(context), pooling_, along(1, window.input[0]), planes, x.data<float>(),
                                 rows.mutable_data<float>());
    kernels::pool_channels_first(device_of(context), pooling_, along(0, window.output[1]), planes, rows.data<float>(),
                                 y.mutable_data<float>());
  }

  PoolParams params_;
  Pooling pooling_;
};

class LpPool : public Pool {
 public:
  explicit LpPool(const Node& node) : Pool(node, Pooling::sum), p_(read_norm_order(node)) {}

  void compute(ComputeContext& context) const override { take_norms(context, false); }
  void compute_channels_last(ComputeContext& context) const override { take_norms(context, true); }

 private:
  void take_norms(ComputeContext& context, bool is_channels_last) const {
    pool(context, absolute_powers(context, context.input(0), p_), is_channels_last);
    take_roots(context, context.output(), p_);
  }

  double p_;
};

// A window without data gives -inf. That takes padding, and with it dilation, wide pads or an empty input.
Range range_of_max_pool(const RangeQuery& q) {
  const PoolParams pool = PoolParams::of(q.node);
  const std::optional<Dims> shape = q.facts(0).shape;
  for (size_t axis = 0; pool.is_padded() && axis < pool.kernel.size(); ++axis) {
    const int64_t before = pool.pad_begin(axis);
    const int64_t after = pool.pad_end(axis);
    const bool has_data = (shape && shape->size() > axis + 2 && ((*shape)[axis + 2] - 1).is_non_negative()) ||
                          (!pool.ceil_mode && before + after < pool.kernel[axis]);
    if (!has_data || pool.dilation(axis) > 1 || std::max(before, after) >= pool.kernel[axis]) return range_of(q.type);
  }
  return q.input();
}

}  // namespace

void define_pool(OperatorRegistry& registry) {
  registry.add<Pool>({.name = "MaxPool", .outputs = {1, 2}, .widens_halves = true, .range = range_of_max_pool},
                     Pooling::max);
  registry.add<Pool>({.name = "AveragePool", .widens_halves = true, .range = bounds::of_total}, Pooling::mean);
  registry.add<LpPool>({.name = "LpPool", .widens_halves = true});
}

}  // namespace isonnx::ops

namespace isonnx {

PoolParams PoolParams::of(const Node& node) {
  const bool is_max = node.is("MaxPool");
  const bool is_norm = node.is("LpPool");
  const Has has = {.dilations = ops::reaches_opset(node, is_max    ? 10
                                                         : is_norm ? 18
                                                                   : 19),
                   .auto_pad = true,
                   .ceil_mode = ops::reaches_opset(node, is_norm ? 18 : 10)};
  PoolParams params = {WindowParams::of(node, has),
                       !is_max && !is_norm && ops::attribute_since<int64_t>(node, 7, "count_include_pad", 0) != 0,
                       is_max && ops::attribute_since<int64_t>(node, 8, "storage_order", 0) != 0};
  params.may_exceed_input = true;
  ops::require_valid(!params.kernel.empty(), "attribute 'kernel_shape' is missing or empty");
  return params;
}

}  // namespace isonnx
