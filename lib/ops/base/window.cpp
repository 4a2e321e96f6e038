#include "lib/ops/base/window.hpp"

#include <algorithm>

#include "lib/ops/base/arguments.hpp"

namespace isonnx {
namespace {

using ops::require;
using ops::require_valid;

// Far more than any real window, and small enough that a product of two fits 64 bits.
constexpr int64_t largest_parameter = int64_t{1} << 30;

Shape read_list(const Node& node, std::string_view name, int64_t least) {
  Shape values = node.get<Attribute::Ints>(name, {});
  for (const int64_t value : values)
    require_valid(value >= least && value <= largest_parameter, "attribute '", name, "' must hold values from ", least,
                  " to 2^30, got ", values);
  return values;
}

AutoPad read_auto_pad(const Node& node) {
  const auto text = node.get<std::string>("auto_pad", "");
  if (text.empty() || text == "NOTSET") return AutoPad::not_set;
  if (text == "VALID") return AutoPad::valid;
  if (text == "SAME_UPPER") return AutoPad::same_upper;
  require_valid(text == "SAME_LOWER", "attribute 'auto_pad' must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, got '",
                text, "'");
  return AutoPad::same_lower;
}

}  // namespace

WindowParams WindowParams::of(const Node& node, Has has) {
  WindowParams params = {.kernel = read_list(node, "kernel_shape", 1),
                         .strides = read_list(node, "strides", 1),
                         .dilations = has.dilations ? read_list(node, "dilations", 1) : Shape(),
                         .pads = read_list(node, "pads", 0),
                         .auto_pad = has.auto_pad ? read_auto_pad(node) : AutoPad::not_set,
                         .ceil_mode = has.ceil_mode && node.get<int64_t>("ceil_mode", 0) != 0};
  if (params.auto_pad != AutoPad::not_set) params.pads = {};
  if (!params.kernel.empty()) params.check_rank(params.kernel.size());
  return params;
}

bool WindowParams::is_padded() const {
  return pads_automatically() || std::ranges::any_of(pads, [](int64_t pad) { return pad != 0; });
}

void WindowParams::check_rank(size_t spatial_rank) const {
  const auto check = [](const Shape& list, size_t size, std::string_view name) {
    require_valid(list.empty() || list.size() == size, "attribute '", name, "' must hold ", size, " values, got ",
                  list);
  };
  check(kernel, spatial_rank, "kernel_shape");
  check(strides, spatial_rank, "strides");
  check(dilations, spatial_rank, "dilations");
  check(pads, 2 * spatial_rank, "pads");
}

Dim WindowParams::output_size(size_t axis, const Dim& input, const Dim& kernel_size) const {
  if (pads_automatically()) return ceil_div(input, stride(axis));
  const Dim extent = (kernel_size - 1) * dilation(axis) + 1;
  const Dim room = input + (pad_begin(axis) + pad_end(axis)) - extent;
  // A pool's quotient is rounded toward zero, as by ONNX's inference and ONNX Runtime: a window that overhangs by less
  // than a stride is kept. Only an empty axis has less room than `room - input + 1`, and it is refused such a window.
  const bool truncates = may_exceed_input && !ceil_mode && (input.is_number() || !(room - input + 1).is_non_negative());
  const Dim lift = truncates && stride(axis) > 1 ? min(max(room * -1, 0), 1) * (stride(axis) - 1) : 0;
  const Dim size = (ceil_mode ? ceil_div(room, stride(axis)) : floor_div(room + lift, stride(axis))) + 1;
  const bool fits =
      !size.is_number() || (size.number() >= (may_exceed_input ? 0 : 1) && (size == 0 || lift == 0 || input != 0));
  require(fits, "a window of ", extent, " does not fit spatial axis ", axis, ", whose padded size is ", room + extent);
  // A window that would start in the end padding is dropped. That needs padding or a stride beyond the window.
  const bool may_drop = ceil_mode && !(extent - pad_end(axis) - stride(axis)).is_non_negative();
  if (!may_drop) return size;
  if (!size.is_number() || !input.is_number()) return {};
  return ((size - 1) * stride(axis) - input - pad_begin(axis)).is_non_negative() ? size - 1 : size;
}

Shape WindowParams::pads_for(std::span<const int64_t> input, std::span<const int64_t> kernel_sizes) const {
  Shape all = pads.empty() ? Shape::filled(2 * input.size(), 0) : pads;
  for (size_t axis = 0; pads_automatically() && axis < input.size(); ++axis) {
    const Dim output = output_size(axis, input[axis], kernel_sizes[axis]);
    const Dim reach = (output - 1) * stride(axis) + Dim(kernel_sizes[axis] - 1) * dilation(axis) + 1;
    const int64_t total = std::max<int64_t>(0, reach.number() - input[axis]);
    all[axis] = auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
    all[input.size() + axis] = total - all[axis];
  }
  return all;
}

kernels::Window ops::window_of(const WindowParams& params, std::span<const int64_t> input,
                               std::span<const int64_t> kernel_sizes) {
  const Shape pads = params.pads_for(input, kernel_sizes);
  kernels::Window window;
  window.input = input;
  window.kernel = kernel_sizes;
  window.pads_begin = pads.slice(0, input.size());
  window.pads_end = pads.slice(input.size(), 2 * input.size());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    window.output.push_back(params.output_size(axis, input[axis], kernel_sizes[axis]).number());
    window.strides.push_back(params.stride(axis));
    window.dilations.push_back(params.dilation(axis));
  }
  return window;
}

}  // namespace isonnx
