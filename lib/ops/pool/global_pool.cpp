#include "lib/ops/base/ranges.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/pool/norm_order.hpp"
#include "lib/ops/reduce/lines.hpp"

namespace isonnx::ops {
namespace {

// A plane is a contiguous line in one layout and a strided one in the other. Its sum has one order in both.
class GlobalPool : public OperatorWithTraits {
 public:
  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    context.set_output(0, context.type(0));
    if (!context.has_shapes()) return;
    Dims shape = context.shape(0);
    require(shape.size() >= 2, "the input needs a batch and a channel axis, got shape ", shape);
    std::fill(shape.begin() + 2, shape.end(), 1);
    context.set_output(0, context.type(0), std::move(shape));
  }

  void compute(ComputeContext& context) const override {
    pool(context, lines_over(context.input(0).shape(), 2, context.input(0).rank()));
  }

  ChannelsLast channels_last(const InferContext& /*context*/) const override { return ChannelsLast::possible; }
  void compute_channels_last(ComputeContext& context) const override {
    pool(context, channels_last_planes(context.input(0).shape()));
  }

 protected:
  virtual void pool(ComputeContext& context, const Lines& planes) const = 0;
};

class GlobalReduction : public GlobalPool {
 public:
  explicit GlobalReduction(Reduction reduction) : reduction_(reduction) {}

 private:
  void pool(ComputeContext& context, const Lines& planes) const override {
    reduce_lines(context, reduction_, context.input(0), planes, context.output());
  }

  Reduction reduction_;
};

class GlobalLpPool : public GlobalPool {
 public:
  explicit GlobalLpPool(const Node& node) : p_(read_norm_order(node)) {}

 private:
  void pool(ComputeContext& context, const Lines& planes) const override {
    norm_of_lines(context, context.input(0), planes, p_, context.output());
  }

  double p_;
};

}  // namespace

void define_global_pool(OperatorRegistry& registry) {
  registry.add<GlobalReduction>({.name = "GlobalAveragePool", .widens_halves = true, .range = bounds::of_total},
                                Reduction::mean);
  registry.add<GlobalReduction>({.name = "GlobalMaxPool", .widens_halves = true}, Reduction::max);
  registry.add<GlobalLpPool>({.name = "GlobalLpPool", .widens_halves = true});
}

}  // namespace isonnx::ops
