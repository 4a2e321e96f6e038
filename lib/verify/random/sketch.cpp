#include "lib/verify/random/sketch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "lib/ops/base/evaluate.hpp"
#include "lib/verify/input_values.hpp"

namespace isonnx::verification {
namespace {

// The size of dynamic axes in the examples, and in the first round of a search.
constexpr int64_t dynamic_size = 4;

}  // namespace

Sketch::Sketch(std::uint64_t seed, bool is_tame)
    : Draws(seed),
      is_tame_(is_tame),
      opset_(one_of({9, 10, 11, 12, 13, 13, 14, 15, 17, 17, 18, 19, 20, 21, 21, 23, 25})),
      is_large_(!is_tame && one_in(40)),
      is_dynamic_(one_in(2)),
      main_(opset_) {}

int64_t Sketch::size(const Value* value, int64_t axis) const {
  if (axis < 0) axis += rank(value);
  if (axis < 0 || axis >= rank(value)) fail(ErrorCode::invalid_argument, "the pattern needs another rank");
  return shape(value)[static_cast<size_t>(axis)];
}

bool Sketch::fits(const Value* value, const Wish& wish) const {
  const DataType own = type(value);
  const bool has_type =
      own == DataType::float32 ||
      (wish.types != Wish::Types::float32 && (own == DataType::float64 || own == DataType::float16)) ||
      (wish.types == Wish::Types::numbers && (own == DataType::int32 || own == DataType::int64));
  const Shape& dims = shape(value);
  return has_type && dims.size() >= wish.least_rank && dims.size() <= wish.most_rank && dims.count() > 0 &&
         dims.count() <= (is_large_ ? 40'000 : 600);
}

DataType Sketch::draw_type(Wish::Types types) {
  using enum DataType;
  if (types == Wish::Types::float32 || !one_in(4)) return float32;
  if (is_tame_) return float64;
  return types == Wish::Types::floats ? one_of({float64, float16}) : one_of({float64, float16, int32, int64});
}

int64_t Sketch::draw_size() {
  return is_large_ ? one_of({1, 4, 7, 16, 17, 33, 70}) : one_of({1, 2, 3, 3, 4, 4, 4, 5, 6});
}

Value* Sketch::operand(const Wish& wish) {
  if (!visible_.empty() && fits(visible_.back(), wish) && !one_in(8)) return visible_.back();
  for (int tries = 0; tries < 2 && !visible_.empty(); ++tries)
    if (Value* earlier = visible_[bits() % visible_.size()]; fits(earlier, wish)) return earlier;
  const auto rank = static_cast<size_t>(
      between(static_cast<int64_t>(wish.least_rank), std::min<int64_t>(static_cast<int64_t>(wish.most_rank), 4)));
  Shape dims = Shape::filled(std::max(rank, wish.least_rank), 1);
  for (size_t axis = dims.size(); axis-- > 0;) {
    const int64_t drawn = draw_size();
    dims[axis] = dims.count() * drawn <= (is_large_ ? 30'000 : 200) ? drawn : 1;
  }
  if (!is_large_ && !dims.empty() && one_in(12)) dims.back() = one_of({9, 17, 19});
  return input(draw_type(wish.types), dims);
}

Value* Sketch::input(DataType type, const Shape& shape) {
  std::vector<DeclaredDim> dims;
  for (const int64_t size : shape) {
    const bool is_open = is_dynamic_ && size == dynamic_size && (dims.empty() || one_in(2));
    dims.push_back(!is_open ? DeclaredDim(size) : DeclaredDim(one_of({"n", "n", "n", "m", ""})));
  }
  Value* added = main_.input(type, std::move(dims));
  note(added, Tensor::zeros(type, shape));
  visible_.push_back(added);
  return added;
}

Value* Sketch::partner(DataType wanted, const Shape& dims) {
  if (one_in(2))
    for (auto earlier = visible_.rbegin(); earlier != visible_.rend(); ++earlier)
      if (type(*earlier) == wanted && shape(*earlier) == dims && one_in(2)) return *earlier;
  return one_in(3) ? weights(wanted, dims) : input(wanted, dims);
}

Value* Sketch::constant(const Tensor& contents) {
  Value* value = nullptr;
  if (one_in(10)) {
    value = builder_->op("Constant", {}, {{"value", contents}});
  } else if (!is_tame_ && one_in(50)) {
    value = main_.input(contents.type(), {contents.shape().begin(), contents.shape().end()});
    value->initializer = contents;
  } else {
    value = (one_in(4) ? main_ : *builder_).constant(contents);
  }
  note(value, contents);
  return value;
}

Value* Sketch::filled(DataType type, double number, const Shape& shape) {
  Tensor tensor = Tensor::allocate(type, shape);
  for (int64_t i = 0; i < tensor.count(); ++i)
    set_element(tensor, i,
                is_floating(type)     ? number
                : !std::isnan(number) ? std::clamp(number, -0x1p31, 0x1p31 - 1)
                                      : 0);
  return constant(tensor);
}

Tensor Sketch::draw(DataType type, const Shape& shape) {
  using enum InputKind;
  const InputKind kind =
      is_tame_ || !one_in(8) ? ordinary : one_of({negative, ties, extremes, zeros, zeros, not_finite});
  return draw_tensor(type, shape, kind, *this, {}, static_cast<size_t>(below(8)));
}

Shape Sketch::draw_permutation(int64_t rank) {
  Shape perm;
  for (int64_t axis = 0; axis < rank; ++axis) {
    perm.push_back(axis);
    std::swap(perm.back(), perm[static_cast<size_t>(below(axis + 1))]);
  }
  return perm;
}

Shape Sketch::draw_broadcast(const Shape& shape) {
  if (one_in(3)) return {};
  Shape dims = one_in(10) ? Shape{between(1, 2)} : Shape();
  for (const int64_t size :
       dims.empty() ? shape.slice(static_cast<size_t>(below(std::ssize(shape))), shape.size()) : shape)
    dims.push_back(size == 1 && one_in(6) ? 2 : one_in(2) ? size : 1);
  return dims;
}

void Sketch::note(Value* value, Datum example) { examples_[value] = std::move(example); }

Node& Sketch::node(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes,
                   size_t output_count) {
  std::vector<Datum> operands;
  for (const Value* each : inputs) operands.push_back(each ? examples_.at(each) : Datum());
  Node& added = builder_->node(op_type, inputs, std::move(attributes), output_count);
  std::vector<Datum> results;
  try {
    ops::StandaloneHost host(size_t{1} << 21);
    results = ops::evaluate(host, added, operands);
  } catch (const Error&) {
    added.graph().erase(added);
    throw;
  }
  for (size_t i = output_count; i-- > 0;) {
    if (results[i].is_tensor()) visible_.push_back(added.output(i));
    if (depth_ == 0) computed_.push_back(added.output(i));
    note(added.output(i), std::move(results[i]));
  }
  return added;
}

Node& Sketch::opaque_node(std::string_view op_type, const std::vector<Value*>& inputs, Attributes attributes,
                          const std::vector<Value*>& likes) {
  Node& added = builder_->node(op_type, inputs, std::move(attributes), likes.size());
  for (Value* output : added.outputs()) {
    describe(output, likes[output->index()]);
    if (depth_ == 0) computed_.push_back(output);
  }
  return added;
}

void Sketch::describe(const Value* value, const Value* like, std::optional<int64_t> count) {
  Shape dims = count ? Shape{*count} : Shape();
  dims.append(shape(like));
  examples_[value] = Tensor::zeros(type(like), dims);
}

Value* Sketch::with_axes(std::string_view op_type, Value* x, const Shape& axes, Attributes attributes) {
  if (opset_ >= (op_type.starts_with("Reduce") && op_type != "ReduceSum" ? 18 : 13))
    return op(op_type, {x, ints(axes)}, std::move(attributes));
  attributes.emplace_back("axes", axes);
  return op(op_type, {x}, std::move(attributes));
}

Value* Sketch::slice(Value* x, const Shape& starts, const Shape& ends, const Shape& axes, const Shape& steps) {
  if (opset_ < 10) return op("Slice", {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  std::vector<Value*> inputs = {x, ints(starts), ints(ends), ints(axes)};
  if (!steps.empty()) inputs.push_back(ints(steps));
  return op("Slice", inputs);
}

Value* Sketch::pad(Value* x, const Shape& pads, double fill, std::string_view mode) {
  if (opset_ < 11) return op("Pad", {x}, {{"pads", pads}, {"value", fill}, {"mode", mode}});
  std::vector<Value*> inputs = {x, ints(pads)};
  if (std::bit_cast<std::uint64_t>(fill) != 0 || one_in(2)) inputs.push_back(filled(type(x), fill));
  return op("Pad", inputs, {{"mode", mode}});
}

Value* Sketch::clip(Value* x, std::optional<double> low, std::optional<double> high) {
  if (opset_ >= 11)
    return op("Clip", {x, low ? filled(type(x), *low) : nullptr, high ? filled(type(x), *high) : nullptr});
  Attributes bounds;
  if (low) bounds.emplace_back("min", *low);
  if (high) bounds.emplace_back("max", *high);
  return op("Clip", {x}, std::move(bounds));
}

Node& Sketch::split(Value* x, int64_t axis, const Shape& sizes) {
  if (opset_ < 13) return node("Split", {x}, {{"axis", axis}, {"split", sizes}}, sizes.size());
  return node("Split", {x, ints(sizes)}, {{"axis", axis}}, sizes.size());
}

std::vector<Value*> Sketch::subgraph(Node& owner, const std::string& attribute, const std::vector<Value*>& likes,
                                     FunctionRef<std::vector<Value*>(const std::vector<Value*>&)> body) {
  GraphBuilder inner = builder_->subgraph(owner, attribute);
  GraphBuilder* const outer = std::exchange(builder_, &inner);
  const std::vector<Value*> outside = visible_;
  ++depth_;
  std::vector<Value*> inputs;
  for (const Value* like : likes) {
    const auto rank = shape(like).size();
    describe(inputs.emplace_back(inner.input(type(like), std::vector<DeclaredDim>(rank))), like);
  }
  std::vector<Value*> outputs = body(inputs);
  for (Value*& output : outputs) {
    if (!output->producer() || &output->graph() != owner.subgraph(attribute) || output->is_graph_output())
      output = op("Identity", {output});
    output->declared = ValueType::tensor(type(output));
    inner.output(output);
  }
  --depth_;
  visible_ = outside;
  builder_ = outer;
  return outputs;
}

void Sketch::import_domain(const std::string& domain) {
  if (main_.model().opset(domain) == 0) main_.import_domain(domain);
}

void Sketch::define(Function function) {
  import_domain(function.domain);
  functions_.push_back(std::move(function));
}

Model Sketch::finish() {
  if (std::ranges::none_of(computed_, [this](const Value* value) { return examples_.at(value).is_tensor(); }))
    op("Neg", {operand(floats())});
  bool has_output = false;
  for (auto value = computed_.rbegin(); value != computed_.rend(); ++value) {
    if (!examples_.at(*value).is_tensor()) continue;
    const bool is_second_result = (*value)->index() > 0 && !(*value)->produced_by("Split");
    if (has_output && ((*value)->is_used() ? !one_in(16) : one_in(is_second_result ? 2 : 12))) continue;
    (*value)->declared = ValueType::tensor(type(*value), std::vector<DeclaredDim>(shape(*value).size()));
    main_.output(*value);
    has_output = true;
  }
  Model model = main_.model();
  model.functions = std::move(functions_);
  return model;
}

}  // namespace isonnx::verification
