#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/attribute_reads.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/traits.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/conversion.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/standardize.hpp"

namespace isonnx::ops {
namespace {

// GroupNormalization, and InstanceNormalization, whose groups are single channels.
class GroupNormalization : public OperatorWithTraits {
 public:
  explicit GroupNormalization(const Node& node) : epsilon_(node.get<float>("epsilon", 1e-5F)) {
    const auto affine = [](kernels::Formula& formula, Term x) {
      formula.finish(formula.apply(Opcode::add, formula.apply(Opcode::mul, x, formula.operand(1)), formula.operand(2)));
    };
    affine(affine_, affine_.operand(0));
    affine(whole_, standardized(FormulaMath{whole_}, whole_.operand(0), epsilon_));
    standardize_.finish(standardized(FormulaMath{standardize_}, standardize_.operand(0), epsilon_));
    const Term centered = squares_.apply(Opcode::sub, squares_.operand(0), squares_.operand(1));
    squares_.finish(squares_.apply(Opcode::mul, centered, centered));
    kernels::Formula& last = from_statistics_;
    affine(last, last.apply(Opcode::div, last.apply(Opcode::sub, last.operand(0), last.operand(3)), last.operand(4)));
    if (node.is("InstanceNormalization")) return;
    stash_type_ = attribute_since<int64_t>(node, 21, "stash_type", stash_type_);
    require_valid(stash_type_ == 0 || (is_data_type(stash_type_) && is_real_type(static_cast<DataType>(stash_type_))),
                  "attribute 'stash_type' must name a float type, got ", stash_type_);
    groups_ = node.get<int64_t>("num_groups");
    require_valid(*groups_ > 0, "attribute 'num_groups' must be positive, got ", *groups_);
    scales_groups_ = node.opset < 21;
  }

  void infer(InferContext& context) const override {
    infer_like_image(context);
    const Dim channels = context.has_shape(0) ? context.shape(0)[1] : Dim();
    if (groups_ && channels.is_number())
      require(channels.number() % *groups_ == 0, channels, " channels do not divide into ", *groups_, " groups");
    for (size_t i = 1; i < 3; ++i) {
      require_rank(context, i, 1);
      if (!context.has_shape(i)) continue;
      const Dim expected = groups_ && scales_groups_ ? Dim(*groups_) : channels;
      require(may_equal(context.shape(i)[0], expected), "input ", i, " must hold ", expected, " values, got ",
              context.shape(i)[0]);
    }
  }

  void compute(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    if (x.count() == 0) return context.set_output(0, x);
    const int64_t batch = x.shape()[0];
    const int64_t scales = context.input(1).count();
    const int64_t groups = groups_.value_or(scales);
    const Tensor scale = context.input(1).reshaped({scales, 1});
    const Tensor bias = context.input(2).reshaped({scales, 1});
    const Tensor rows = x.reshaped({batch, groups, x.count() / batch / groups});
    if (x.type() == DataType::float32 && !stashes_float64())
      return normalize(device_of(context), rows, scale, bias, context.output().mutable_data<float>());
    const Tensor wide = converted(context, rows, DataType::float64);
    const Tensor standard =
        converted(context, standardized(TensorMath(context, wide.type()), wide, epsilon_), x.type());
    const TensorMath f(context, x.type());
    const Tensor scaled = f(Opcode::mul, standard.reshaped({batch, scales, x.count() / batch / scales}), scale);
    context.set_output(0, f(Opcode::add, scaled, bias).reshaped(x.shape()));
  }

  ChannelsLast channels_last(const InferContext& /*context*/) const override { return possible_if(!stashes_float64()); }

  // A group's sums run channel by channel. So a few groups at a time, which fill a cache line of each pixel, are
  // turned to channels first and back.
  void compute_channels_last(ComputeContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output();
    if (x.count() == 0) return;
    const int64_t channels = x.shape().back();
    const int64_t pixels = x.count() / x.shape()[0] / channels;
    const int64_t groups = groups_.value_or(channels);
    const int64_t group_size = channels / groups;
    if (group_size == 1 && channels >= 16 && pixels > 1)
      return normalize_columns(context, {x.shape()[0], pixels, channels});
    const int64_t scales = context.input(1).count() / groups;
    const int64_t most = std::min(groups, kernels::divide_up(std::max<int64_t>(16, (32 << 10) / pixels), group_size));
    Tensor planes = context.allocate(DataType::float32, {most, group_size, pixels});
    float* const elements = planes.mutable_data<float>();
    for (int64_t sample = 0; sample < x.shape()[0]; ++sample) {
      for (int64_t group = 0; group < groups; group += most) {
        context.host().check_cancelled();
        const int64_t count = std::min(most, groups - group);
        const int64_t first = sample * pixels * channels + group * group_size;
        const int64_t width = count * group_size;
        const auto share = [&](size_t input) {
          return Tensor::view(context.input(input).data<float>() + group * scales, {count * scales, 1});
        };
        kernels::strided_copy(device_of(context), x.data<float>() + first, {1, channels}, elements, sizeof(float),
                              {width, pixels});
        normalize(device_of(context), Tensor::view(elements, {1, count, group_size * pixels}), share(1), share(2),
                  elements);
        kernels::strided_copy(device_of(context), elements, {1, pixels}, y.mutable_data<float>() + first, {channels, 1},
                              sizeof(float), {pixels, width});
      }
    }
  }

 private:
  bool stashes_float64() const { return stash_type_ == static_cast<int64_t>(DataType::float64); }

  // Each channel of [batch, pixels, channels] is a group. Its squares lie in the output for a while.
  void normalize_columns(ComputeContext& context, const Shape& shape) const {
    const TensorMath f(context, DataType::float32, 1);
    const auto mean_of = [&](const Tensor& values) {
      const Tensor columns = values.reshaped(shape);
      return f(Opcode::div, f(Opcode::row_sum, columns), f(Opcode::row_length, columns));
    };
    const auto operand = [](const Tensor& values) { return kernels::FormulaOperand{values.bytes(), &values.shape()}; };
    const Tensor x = context.input(0).reshaped(shape);
    const Tensor mean = mean_of(x);
    float* const y = context.output().mutable_data<float>();
    kernels::evaluate(device_of(context), squares_, std::array{operand(x), operand(mean)}, shape, y);
    const Tensor deviation = deviation_of(f, RowStatistics<Tensor>{{}, {}, mean_of(context.output())}, epsilon_);
    kernels::evaluate(
        device_of(context), from_statistics_,
        std::array{operand(x), operand(context.input(1)), operand(context.input(2)), operand(mean), operand(deviation)},
        shape, y);
  }

  // `rows` is [batch, groups, length], and the scales divide a sample evenly.
  void normalize(const kernels::Device& device, const Tensor& rows, const Tensor& scale, const Tensor& bias,
                 float* result) const {
    const Shape& shape = rows.shape();
    kernels::FormulaOperand operands[] = {
        {rows.bytes(), &shape}, {scale.bytes(), &scale.shape()}, {bias.bytes(), &bias.shape()}};
    if (scale.count() == shape[1]) return kernels::evaluate(device, whole_, operands, shape, result);
    kernels::evaluate(device, standardize_, {operands, 1}, shape, result);
    const Shape planes = {shape[0], scale.count(), shape[1] * shape[2] / scale.count()};
    operands[0] = {result, &planes};
    kernels::evaluate(device, affine_, operands, planes, result);
  }

  float epsilon_;
  int64_t stash_type_ = 1;
  std::optional<int64_t> groups_;
  bool scales_groups_ = false;
  kernels::Formula standardize_;
  kernels::Formula affine_;
  /// Both at once.
  kernels::Formula whole_;
  /// The squared distances from a mean; and the result, from a mean and a deviation.
  kernels::Formula squares_;
  kernels::Formula from_statistics_;
};

}  // namespace

void define_group_normalization(OperatorRegistry& registry) {
  registry.add<GroupNormalization>({.name = "InstanceNormalization", .inputs = {3}, .widens_halves = true});
  registry.add<GroupNormalization>({.name = "GroupNormalization", .since = 18, .inputs = {3}, .widens_halves = true});
}

}  // namespace isonnx::ops
