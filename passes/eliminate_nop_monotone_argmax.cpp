// An operator may go from before ArgMax or ArgMin only if it keeps the order of its elements, and their ties too. On
// floats, no smooth function does: neighbours round to one result, and the first of them wins.

#include <cmath>
#include <isonnx/evaluation.hpp>
#include <isonnx/parameters.hpp>
#include <isonnx/pass.hpp>

namespace isonnx::passes {
namespace {

constexpr std::string_view rounds_to_ties = " can round neighbouring values to a tie";

Outcome bypass(Node& arg, const Node& producer, Rewriter& rewriter) {
  rewriter.set_input(arg, 0, producer.input(0));
  return applied("removed ", producer.op_type);
}

// The types that ONNX Runtime has an ArgMax and an ArgMin for.
bool is_portable(DataType type) {
  using enum DataType;
  return type == float32 || type == float64 || type == int32 || type == int64 || type == int8 || type == uint8;
}

Outcome bypass_cast(Node& arg, const Node& cast, Rewriter& rewriter) {
  const DataType from = rewriter.facts(cast.input(0)).type;
  if (!is_lossless_cast(rewriter.facts(cast.input(0)).type, rewriter.range(cast.input(0)),
                        rewriter.facts(cast.output()).type))
    return declined("the Cast may merge values or change their order");
  if (!is_portable(from)) return declined("not every engine has an ", arg.op_type, " for ", from);
  return bypass(arg, cast, rewriter);
}

// Negation turns the order round. Ties stay ties, and a NaN wins either contest.
Outcome bypass_negation(Node& arg, const Node& neg, Rewriter& rewriter) {
  const DataType type = rewriter.facts(neg.input(0)).type;
  if (!is_floating(type) && !(is_signed_integer(type) && rewriter.range(neg.input(0)).low > range_of(type).low))
    return declined("the least integer is its own negation");
  rewriter.set_op_type(arg, arg.is("ArgMax") ? "ArgMin" : "ArgMax");
  return bypass(arg, neg, rewriter);
}

bool normalizes_just(std::int64_t axis, const SoftmaxParams& softmax, const std::optional<Dims>& shape) {
  if (!shape) return axis == softmax.axis && (!softmax.spans_trailing_axes || axis == -1);
  const auto rank = std::ssize(*shape);
  const auto from_front = [rank](std::int64_t each) { return each < 0 ? each + rank : each; };
  const std::int64_t first = from_front(softmax.axis);
  const std::int64_t last = softmax.spans_trailing_axes ? rank - 1 : first;
  if (first < 0 || last >= rank || from_front(axis) < first || from_front(axis) > last) return false;
  for (std::int64_t other = first; other <= last; ++other)
    if (other != from_front(axis) && (*shape)[static_cast<std::size_t>(other)] != 1) return false;
  return true;
}

Outcome bypass_softmax(Node& arg, const Node& softmax, Rewriter& rewriter) {
  const ArgParams params = ArgParams::of(arg);
  if (!normalizes_just(params.axis, SoftmaxParams::of(softmax), rewriter.facts(softmax.input(0)).shape))
    return declined("the ", softmax.op_type, " does not work along just the same axis");
  if (!params.is_max)
    return declined("small probabilities underflow to ties, so ArgMin depends on the ", softmax.op_type);
  if (!rewriter.is_relaxed()) return needs_relaxed(softmax.op_type, rounds_to_ties);
  return bypass(arg, softmax, rewriter);
}

// Within this distance of 0, the exponential is a normal number.
double exp_limit(DataType type) {
  return type == DataType::float64 ? 708 : is_floating(type) && type != DataType::float16 ? 87 : 9.7;
}

Outcome bypass_function(Node& arg, const Node& function, Rewriter& rewriter) {
  const Range x = rewriter.range(function.input(0));
  if (function.is("Exp") && std::max(-x.low, x.high) > exp_limit(rewriter.facts(function.input(0)).type))
    return declined("Exp may overflow or underflow to ties");
  if (!function.is("Exp") && x.low < 0) return declined(function.op_type, " may meet a negative number, and give NaN");
  if (!rewriter.is_relaxed()) return needs_relaxed(function.op_type, rounds_to_ties);
  return bypass(arg, function, rewriter);
}

Outcome bypass_producer(Node& arg, Rewriter& rewriter) {
  const Node* producer = arg.input(0)->producer();
  if (!producer) return no_match();
  if (producer->is("Cast")) return bypass_cast(arg, *producer, rewriter);
  if (producer->is("Neg")) return bypass_negation(arg, *producer, rewriter);
  if (producer->is("Softmax") || producer->is("LogSoftmax")) return bypass_softmax(arg, *producer, rewriter);
  if (producer->is("Exp") || producer->is("Log") || producer->is("Sqrt"))
    return bypass_function(arg, *producer, rewriter);
  if (producer->is("Sigmoid") || producer->is("Tanh") || producer->is("Relu"))
    return declined(producer->op_type, " flattens some values to ties");
  return no_match();
}

}  // namespace

Pass eliminate_nop_monotone_argmax() {
  return {
      .name = "eliminate_nop_monotone_argmax",
      .summary =
          "Removes what keeps order and ties from before ArgMax and ArgMin: a Cast that keeps every value, and Neg, "
          "by swapping the two. At `relaxed` it also removes Softmax and LogSoftmax along the same axis from before "
          "ArgMax, and Exp, Log or Sqrt where the input's range rules out NaN, overflow and underflow.",
      .roots = {"ArgMax", "ArgMin"},
      .rewrite = bypass_producer};
}

}  // namespace isonnx::passes
