// A Pad before a pool or a Conv becomes that operator's own padding.

#include <cmath>
#include <isonnx/parameters.hpp>
#include <isonnx/pass.hpp>
#include <isonnx/traversal.hpp>

namespace isonnx::passes {
namespace {

using std::int64_t;
using std::size_t;

// The most that a `pads` attribute may hold. The Pad and the operator may each bring half of it.
constexpr int64_t widest_padding = int64_t{1} << 30;

// A Pad and the windowed operator that reads it.
struct PaddedWindow {
  Node& node;
  WindowParams window;
  // The Pad's input, its sizes along the spatial axes, and the value that surrounds it.
  Value* data = nullptr;
  Dims sizes{};
  double fill = 0;
  // All beginnings, then all ends: what the Pad adds, and what the operator adds to that.
  Shape added{};
  Shape own{};

  size_t rank() const { return window.kernel.size(); }
  bool is_padded_along(size_t axis) const { return added[axis] > 0 || added[rank() + axis] > 0; }
  int64_t total(size_t side) const { return added[side] + own[side]; }
  int64_t total_along(size_t axis) const { return total(axis) + total(rank() + axis); }
  int64_t extent(size_t axis) const { return (window.kernel[axis] - 1) * window.dilation(axis) + 1; }
  // How far the window can slide along an axis.
  Dim room(size_t axis) const { return sizes[axis] + total_along(axis) - extent(axis); }
};

// Why a match cannot go on; nothing if it can.
using Refusal = std::optional<Outcome>;

Refusal read_pad(const Node& pad, PaddedWindow& match, const Rewriter& rewriter) {
  const size_t rank = match.rank() + 2;
  const std::optional<PadParams> params = PadParams::of(pad);
  if (!params) return declined("the pads or the pad value are not constant");
  if (params->mode != PadMode::constant) return declined("the Pad does not fill with a constant");
  if (ends_long_shared_chain(pad.output(), [](const Value* value) { return value->produced_by("Pad"); }))
    return declined("the chain of Pads is long, and others read it too");
  const Facts& data = rewriter.facts(pad.input(0));
  const Shape pads = params->pads_for(data.rank().value_or(rank));
  if (pads.size() != 2 * rank) return no_match();
  if (std::ranges::any_of(pads, [](int64_t each) { return each < 0; })) return declined("the Pad crops");
  if (std::ranges::any_of(pads, [](int64_t each) { return each > widest_padding / 2; }))
    return declined("the padding is too wide");
  if (pads[0] != 0 || pads[1] != 0 || pads[rank] != 0 || pads[rank + 1] != 0)
    return declined("the Pad widens the batch or the channels");

  match.data = pad.input(0);
  match.sizes = data.shape ? Dims(data.shape->begin() + 2, data.shape->end()) : Dims(match.rank());
  match.fill = params->fill_number().value_or(std::nan(""));
  match.added = pads.slice(2, rank);
  match.added.append(pads.slice(rank + 2, 2 * rank));
  return std::nullopt;
}

// A `pads` attribute counts only without `auto_pad`, so automatic padding has to be spelled out.
Refusal read_own_padding(PaddedWindow& match) {
  const WindowParams& window = match.window;
  match.own = window.pads.empty() ? Shape::filled(2 * match.rank(), 0) : window.pads;
  if (window.auto_pad != AutoPad::not_set && window.ceil_mode)
    return declined("engines disagree on ceil_mode together with auto_pad");
  if (window.pads_automatically()) {
    Shape padded;
    for (size_t axis = 0; axis < match.rank(); ++axis) {
      const Dim size = match.sizes[axis] + match.added[axis] + match.added[match.rank() + axis];
      if (!size.is_number() && window.stride(axis) > 1)
        return declined("the automatic padding depends on the input's size");
      if (!is_positive(size)) return declined("an axis may be empty, which only automatic padding allows");
      padded.push_back(size.is_number() ? size.number() : 1);
    }
    match.own = window.pads_for(padded, window.kernel);
  }
  if (std::ranges::any_of(match.own, [](int64_t each) { return each > widest_padding / 2; }))
    return declined("the padding is too wide");
  return std::nullopt;
}

Refusal read(const Node& pad, PaddedWindow& match, const Rewriter& rewriter) {
  const Refusal refusal = read_pad(pad, match, rewriter);
  return refusal ? refusal : read_own_padding(match);
}

Outcome absorb_pad(const PaddedWindow& match, Rewriter& rewriter) {
  Shape pads;
  for (size_t side = 0; side < 2 * match.rank(); ++side) pads.push_back(match.total(side));
  rewriter.remove_attribute(match.node, "auto_pad");
  rewriter.set_attribute(match.node, {"pads", pads});
  rewriter.set_input(match.node, 0, match.data);
  return applied();
}

// With ceil_mode, a last window that starts in the pool's own padding is dropped. One that starts in a Pad's is not.
bool may_lose_last_window(const PaddedWindow& match, size_t axis) {
  const size_t end = match.rank() + axis;
  const int64_t stride = match.window.stride(axis);
  if (!match.window.ceil_mode || match.added[end] == 0) return false;
  if (!match.sizes[axis].is_number()) return match.total(end) + stride > match.extent(axis);
  const int64_t last_start = (ceil_div(match.room(axis), stride) * stride).number();
  return last_start - match.total(axis) >= match.sizes[axis].number();
}

bool may_overhang(const PaddedWindow& match, size_t axis) {
  const Dim room = match.room(axis);
  const int64_t stride = match.window.stride(axis);
  if (!match.window.ceil_mode) return room.is_number() && room.number() < 0 && room.number() > -stride;
  return stride > 1 && (!room.is_number() || room.number() % stride != 0);
}

// A pool refuses an empty axis on which its only window overhangs. Behind a Pad that axis is not empty.
bool needs_data(const PaddedWindow& match, size_t axis) {
  const int64_t lack = match.extent(axis) - match.total_along(axis);
  return !match.window.ceil_mode && lack > 0 && lack < match.window.stride(axis);
}

// A Conv with explicit pads gives no empty image, and the few layers between it and a pool keep its size.
bool may_be_empty(const PaddedWindow& match, size_t axis, const Rewriter& rewriter) {
  constexpr int most_layers = 8;
  if (is_positive(match.sizes[axis])) return false;
  const Value* image = match.data;
  for (int i = 0; i < most_layers && image && image->producer(); ++i, image = image->producer()->input(0)) {
    const Facts& facts = rewriter.facts(image);
    if (facts.rank() != match.rank() + 2 || (*facts.shape)[axis + 2] != match.sizes[axis]) break;
    if (const Node* conv = image->produced_by("Conv")) return WindowParams::of(*conv).pads_automatically();
  }
  return true;
}

// With pads below the kernel size, every window spans some of the data. Its taps then hit the data unless that is
// narrower than their spacing. An unknown size is at least what the window needs to fit.
bool may_miss_data(const PaddedWindow& match, size_t axis) {
  const int64_t overhang =
      match.window.ceil_mode || match.window.dilation(axis) > 1 ? match.window.stride(axis) - 1 : 0;
  const Dim& size = match.sizes[axis];
  const int64_t least_size = size.is_number() ? size.number() : match.extent(axis) - match.total_along(axis) - overhang;
  return match.is_padded_along(axis) && least_size < match.window.dilation(axis);
}

// Adding a zero never changes a sum that starts at +0, and the divisor counts the same places as before.
Outcome fuse_into_average(const PaddedWindow& match, const PoolParams& params, Rewriter& rewriter) {
  if (match.fill != 0) return declined("the pad value is not zero");
  if (match.own != Shape::filled(match.own.size(), 0) && !params.count_include_pad)
    return declined("the pool leaves its own padding out of the divisor");
  if (match.node.opset < 7) return declined("count_include_pad needs opset 7");
  for (size_t axis = 0; axis < match.rank(); ++axis)
    if (rewriter.opset() < 19 && may_overhang(match, axis))
      return declined("below opset 19, engines disagree on the divisor of a window that overhangs");
  rewriter.set_attribute(match.node, {"count_include_pad", 1});
  return absorb_pad(match, rewriter);
}

// MaxPool ignores its own padding. So the Pad's value must never win, which it does in a window without data.
Outcome fuse_into_max(const PaddedWindow& match, Rewriter& rewriter) {
  if (match.node.output(1) && match.node.output(1)->is_used())
    return declined("the indices count places in the padded tensor");
  const Range data = rewriter.range(match.data);
  if (!(data.low >= match.fill)) return declined("the input may be below the pad value");
  // Where the size is not known, a window without data needs an empty input, and it gives -inf either way.
  const bool fills_as_the_pool = match.fill == -std::numeric_limits<double>::infinity();
  for (size_t axis = 0; axis < match.rank(); ++axis) {
    const bool only_if_empty = !match.sizes[axis].is_number() && match.window.dilation(axis) == 1;
    if (may_miss_data(match, axis) && !(only_if_empty && fills_as_the_pool))
      return declined("a window may hold nothing but padding");
  }
  if (match.fill == 0 && !std::signbit(match.fill) && data.low == 0 && data.may_be_negative_zero &&
      !rewriter.is_relaxed())
    return needs_relaxed("the input may be -0, which is below the pad value");
  return absorb_pad(match, rewriter);
}

Outcome fuse_into_pool(Node& pool, Rewriter& rewriter) {
  const Node* pad = pool.input(0)->produced_by("Pad");
  if (!pad) return no_match();
  const PoolParams params = PoolParams::of(pool);
  PaddedWindow match{pool, params};
  if (const Refusal refusal = read(*pad, match, rewriter)) return *refusal;
  for (size_t axis = 0; axis < match.rank(); ++axis) {
    if (std::max(match.total(axis), match.total(match.rank() + axis)) >= params.kernel[axis])
      return declined("the padding would not be smaller than the kernel");
    if (may_lose_last_window(match, axis)) return declined("with ceil_mode, the last window could be dropped");
    if (needs_data(match, axis) && may_be_empty(match, axis, rewriter)) return declined("the input may be empty");
  }
  return pool.is("MaxPool") ? fuse_into_max(match, rewriter) : fuse_into_average(match, params, rewriter);
}

// Conv's own padding is a +0 operand. A -0 gives the same total, because that starts at +0.
Outcome fuse_into_conv(Node& conv, Rewriter& rewriter) {
  const Node* pad = conv.input(0)->produced_by("Pad");
  if (!pad) return no_match();
  const std::optional<Shape> weights = rewriter.facts(conv.input(1)).fixed_shape();
  if (!weights || weights->size() < 3) return declined("the shape of the weights is not known");
  if (!rewriter.facts(conv.output()).shape && rewriter.facts(pad->output()).shape) return no_match();
  PaddedWindow match{conv, WindowParams::of(conv)};
  match.window.kernel = weights->slice(2, weights->size());
  match.window.check_rank(match.rank());
  if (const Refusal refusal = read(*pad, match, rewriter)) return *refusal;
  if (match.fill != 0) return declined("the pad value is not zero");
  return absorb_pad(match, rewriter);
}

}  // namespace

Pass fuse_pad_into_pool() {
  return {.name = "fuse_pad_into_pool",
          .summary =
              "Moves constant padding of the spatial axes into a pool, where the output shape stays and the pads stay "
              "below the kernel size. AveragePool needs a pad value of zero, and its own padding absent or counted; "
              "below opset 19, no window may overhang. MaxPool needs an input that is never below the pad value, data "
              "in every window, and unused indices.",
          .roots = {"AveragePool", "MaxPool"},
          .rewrite = fuse_into_pool};
}

Pass fuse_pad_into_conv() {
  return {.name = "fuse_pad_into_conv",
          .summary = "Moves zero padding of the spatial axes into a Conv, and spells out its `auto_pad`.",
          .roots = {"Conv"},
          .rewrite = fuse_into_conv};
}

}  // namespace isonnx::passes
