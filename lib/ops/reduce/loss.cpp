#include "kernels/threads/pace.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/dispatch.hpp"
#include "lib/ops/base/keyword.hpp"
#include "lib/ops/catalog.hpp"
#include "lib/ops/math/tensor_math.hpp"
#include "lib/ops/reduce/lines.hpp"
#include "lib/ops/reduce/softmax.hpp"
#include "lib/ops/tensor/indices.hpp"

namespace isonnx::ops {
namespace {

// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which takes LogSoftmax over the classes first.
class Loss : public Operator {
 public:
  Loss(const Node& node, bool takes_scores)
      : summary_(read_keyword<Summary>(node, "reduction", {"mean", "sum", "none"})), takes_scores_(takes_scores) {
    if (node.attribute("ignore_index")) ignored_ = node.get<int64_t>("ignore_index");
  }

  void infer(InferContext& context) const override {
    require_type(context, 0, is_real_type);
    require_index_type(context, 1);
    if (context.type(0) != DataType::undefined) require_type(context, 2, {context.type(0)});
    require_rank(context, 2, 1);
    context.set_output(0, context.type(0), summary_ == Summary::none ? context.input(1).shape : Dims());
    context.set_output_like(1, 0);
    if (!context.has_shapes()) return;
    const Dims& input = context.shape(0);
    const Dims& labels = context.shape(1);
    require(input.size() >= 2, "input 0 needs a batch and a class axis, got shape ", input);
    require_rank(context, 1, input.size() - 1);
    for (size_t axis = 0; axis < labels.size(); ++axis)
      require(may_equal(labels[axis], input[axis == 0 ? 0 : axis + 1]), "labels of shape ", labels,
              " do not fit input 0 of shape ", input);
    if (context.has_input(2)) unify(context.shape(2)[0], input[1], "the counts of weights and classes");
  }

  void compute(ComputeContext& context) const override {
    const TensorMath f(context, context.input(0).type(), 1);
    const Tensor log_probabilities =
        takes_scores_ ? softmax_of_rows(f, context.input(0), Normalizing::logarithm) : context.input(0);
    context.set_output(1, log_probabilities);
    const Tensor labels = wide_indices(context, 1);
    Tensor losses = context.allocate(log_probabilities.type(), labels.shape());
    Tensor weights = context.allocate(log_probabilities.type(), labels.shape());
    dispatch(FloatTypes(), losses.type(), [&]<class T>() {
      pick(log_probabilities, labels.values<int64_t>(), context.optional_input(2), losses.mutable_data<T>(),
           weights.mutable_data<T>(), kernels::Pace(device_of(context)));
    });
    if (summary_ == Summary::none) return context.set_output(0, losses);
    const auto total = [&](const Tensor& terms) {
      Tensor sum = context.allocate(terms.type(), {});
      reduce_lines(context, Reduction::sum, terms, {.length = terms.count()}, sum);
      return sum;
    };
    const Tensor sum = total(losses);
    context.set_output(0, summary_ == Summary::sum ? sum : f(Opcode::div, sum, total(weights)));
  }

 private:
  enum class Summary { mean, sum, none };

  // An ignored label has a loss and a weight of zero.
  template <class T>
  void pick(const Tensor& log_probabilities, std::span<const int64_t> labels, const Tensor* class_weights, T* losses,
            T* weights, kernels::Pace pace) const {
    const Lines classes = lines_over(log_probabilities.shape(), 1, 2);
    for (int64_t i = 0; i < classes.count(); ++i) {
      const int64_t label = labels[static_cast<size_t>(i)];
      pace.spend(50);
      losses[i] = weights[i] = 0;
      if (label == ignored_) continue;
      require(label >= 0 && label < classes.length, "label ", label, " is out of range for ", classes.length,
              " classes");
      weights[i] = class_weights ? class_weights->data<T>()[label] : 1;
      losses[i] = -log_probabilities.data<T>()[classes.start(i) + label * classes.inner] * weights[i];
    }
  }

  Summary summary_;
  bool takes_scores_;
  std::optional<int64_t> ignored_;
};

}  // namespace

void define_loss(OperatorRegistry& registry) {
  registry.add<Loss>({.name = "NegativeLogLikelihoodLoss", .since = 12, .inputs = {2, 3}, .widens_halves = true},
                     false);
  registry.add<Loss>(
      {.name = "SoftmaxCrossEntropyLoss", .since = 12, .inputs = {2, 3}, .outputs = {1, 2}, .widens_halves = true},
      true);
}

}  // namespace isonnx::ops
