#include <algorithm>
#include <bit>

#include "lib/ops/catalog.hpp"
#include "lib/ops/control/body.hpp"
#include "lib/ops/control/merged_facts.hpp"
#include "lib/ops/control/sequence_edits.hpp"
#include "lib/ops/control/slices.hpp"
#include "lib/ops/tensor/concat.hpp"

namespace isonnx::ops {
namespace {

Facts sequence_of(const Facts& element) { return {.type = element.type, .shape = element.shape, .is_sequence = true}; }

// Describes each tensor of an input that must be a sequence.
Facts element_of(const InferContext& context, size_t index) {
  const Facts& facts = context.input(index);
  require(facts.is_sequence || facts.type == DataType::undefined, "input ", index, " must be a sequence, got a tensor");
  return {.type = facts.type, .shape = facts.shape};
}

// A position in [-size, size + slack), counted from the front; `fallback` if input `index` is omitted.
size_t read_position(const ComputeContext& context, size_t index, int64_t slack, int64_t fallback) {
  const int64_t size = std::ssize(context.datum(0).sequence());
  const int64_t position = context.has_input(index) ? read_int(context.input(index)) : fallback;
  require(position >= -size && position < size + slack, "position ", position, " is out of range for ",
          context.datum(0));
  return static_cast<size_t>(position < 0 ? position + size : position);
}

void require_element(DataType type, const Tensor& tensor) {
  require(tensor.type() == type, "a sequence of ", type, " cannot hold ", tensor);
}

// Empty or shared tensors take no memory however many they are, so this holds their descriptions against the limit.
void require_room_for(const ComputeContext& context, const Dim& tensors) {
  context.allocate(DataType::uint8, {tensors.number(), 2 * sizeof(Tensor)});
}

class SequenceEmpty : public Operator {
 public:
  explicit SequenceEmpty(const Node& node) {
    const auto number = node.get<int64_t>("dtype", 1);
    require_valid(is_data_type(number), "'dtype' must be an element type, got ", number);
    type_ = static_cast<DataType>(number);
  }

  void infer(InferContext& context) const override { context.set_output(0, sequence_of({.type = type_})); }
  void compute(ComputeContext& context) const override { context.set_output(0, Datum::sequence(type_, {})); }

 private:
  DataType type_;
};

class SequenceConstruct : public Operator {
 public:
  void infer(InferContext& context) const override {
    Facts element = context.input(0);
    for (size_t i = 1; i < context.input_count(); ++i) element = either(element, context.input(i));
    element.type = common_type(context);
    context.set_output(0, sequence_of(element));
  }

  void compute(ComputeContext& context) const override {
    const DataType type = context.input(0).type();
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < context.input_count(); ++i) require_element(type, tensors.emplace_back(context.input(i)));
    context.set_output(0, Datum::sequence(type, std::move(tensors)));
  }
};

class SequenceInsert : public Operator {
 public:
  void infer(InferContext& context) const override {
    Facts element = either(element_of(context, 0), context.input(1));
    element.type = common_type(context, 0, 2);
    context.set_output(0, sequence_of(element));
  }

  void compute(ComputeContext& context) const override {
    const Datum::Sequence& sequence = context.datum(0).sequence();
    require_element(sequence.type(), context.input(1));
    if (std::has_single_bit(sequence.size())) require_room_for(context, std::ssize(sequence));
    context.set_output(0,
                       with_inserted(sequence, read_position(context, 2, 1, std::ssize(sequence)), context.input(1)));
  }
};

class SequenceErase : public Operator {
 public:
  void infer(InferContext& context) const override { context.set_output(0, sequence_of(element_of(context, 0))); }

  void compute(ComputeContext& context) const override {
    context.set_output(0, with_erased(context.datum(0).sequence(), read_position(context, 1, 0, -1)));
  }
};

class SequenceAt : public Operator {
 public:
  void infer(InferContext& context) const override { context.set_output(0, element_of(context, 0)); }

  void compute(ComputeContext& context) const override {
    context.set_output(0, context.datum(0).sequence()[read_position(context, 1, 0, 0)]);
  }
};

class SequenceLength : public Operator {
 public:
  void infer(InferContext& context) const override {
    element_of(context, 0);
    context.set_output(0, DataType::int64, Dims());
  }

  void compute(ComputeContext& context) const override {
    *context.allocate_output(0, DataType::int64, {}).mutable_data<int64_t>() = std::ssize(context.datum(0).sequence());
  }
};

class SplitToSequence : public Operator {
 public:
  explicit SplitToSequence(const Node& node)
      : axis_(node.get<int64_t>("axis", 0)), drops_axis_(node.get<int64_t>("keepdims", 1) == 0 && !node.input(1)) {}

  void infer(InferContext& context) const override {
    require_type(context, 1, {DataType::int32, DataType::int64});
    Facts facts = sequence_of(context.input(0));
    if (facts.shape) {
      const size_t axis = normalize_axis(axis_, facts.shape->size());
      (*facts.shape)[axis] = context.has_input(1) ? Dim() : Dim(1);
      if (drops_axis_) facts.shape = without_axis(*facts.shape, axis);
    }
    context.set_output(0, std::move(facts));
  }

  void compute(ComputeContext& context) const override {
    const Tensor& input = context.input(0);
    const size_t axis = normalize_axis(axis_, input.rank());
    std::vector<Tensor> parts;
    int64_t first = 0;
    for (const int64_t size : part_sizes(context, input.shape()[axis])) {
      context.host().check_cancelled();
      parts.push_back(drops_axis_ ? element_along(context.host(), input, axis, first)
                                  : slice_along(context.host(), input, axis, first, size));
      first += size;
    }
    context.set_output(0, Datum::sequence(input.type(), std::move(parts)));
  }

 private:
  static Shape part_sizes(const ComputeContext& context, int64_t length) {
    const Tensor* split = context.optional_input(1);
    if (split && split->rank() > 0) {
      require(split->rank() == 1, "'split' must have rank 0 or 1, got ", *split);
      require_room_for(context, split->count());
      const Shape sizes = read_ints(*split);
      Dim total = 0;
      for (const int64_t size : sizes) total = total + size;
      require(total == length && std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }), "the sizes ",
              sizes, " do not split an axis of ", length);
      return sizes;
    }
    const int64_t size = split ? read_int(*split) : 1;
    require(size > 0, "'split' must be positive, got ", size);
    require_room_for(context, length / size);
    Shape sizes = Shape::filled(static_cast<size_t>(length / size), size);
    if (length % size != 0) sizes.push_back(length % size);
    return sizes;
  }

  int64_t axis_;
  bool drops_axis_;
};

class ConcatFromSequence : public Operator {
 public:
  explicit ConcatFromSequence(const Node& node)
      : axis_(node.get<int64_t>("axis")), adds_axis_(node.get<int64_t>("new_axis", 0) != 0) {}

  void infer(InferContext& context) const override {
    Facts facts = element_of(context, 0);
    if (facts.shape) {
      const size_t axis = normalize_axis(axis_, facts.shape->size() + (adds_axis_ ? 1 : 0));
      facts.shape = with_axis(adds_axis_ ? *facts.shape : without_axis(*facts.shape, axis), axis, Dim());
    }
    context.set_output(0, std::move(facts));
  }

  void compute(ComputeContext& context) const override {
    std::vector<Tensor> parts = context.datum(0).tensors();
    require(!parts.empty(), "cannot concatenate an empty sequence");
    if (adds_axis_)
      for (Tensor& part : parts)
        part = part.reshaped(with_axis(part.shape(), normalize_axis(axis_, part.rank() + 1), int64_t{1}));
    context.set_output(0, concatenated(context, parts, axis_));
  }

 private:
  int64_t axis_;
  bool adds_axis_;
};

class SequenceMap : public Operator {
 public:
  explicit SequenceMap(const Node& node) {
    for (const Value* output : checked_subgraph(node, "body", node.inputs().size(), node.outputs().size()).outputs())
      declared_types_.push_back(output->declared.type);
  }

  void infer(InferContext& context) const override {
    std::vector<Facts> inputs = {element_of(context, 0)};
    for (size_t i = 1; i < context.input_count(); ++i)
      inputs.push_back(context.input(i).is_sequence ? element_of(context, i) : context.input(i));
    std::vector<Facts> outputs = context.infer_subgraph("body", inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      // A symbol of the body may stand for another size in each iteration.
      if (outputs[i].shape) std::ranges::replace_if(*outputs[i].shape, &Dim::expression, Dim());
      context.set_output(i, sequence_of(outputs[i]));
    }
  }

  void compute(ComputeContext& context) const override {
    const size_t length = context.datum(0).tensors().size();
    std::vector<Datum> inputs(context.input_count());
    for (size_t i = 1; i < inputs.size(); ++i)
      require(!context.datum(i).is_sequence() || context.datum(i).tensors().size() == length, "input ", i,
              " must have ", length, " tensors like the first, got ", context.datum(i));
    require_room_for(context, Dim(length) * declared_types_.size());
    std::vector<std::vector<Tensor>> results(declared_types_.size());
    for (size_t position = 0; position < length; ++position) {
      for (size_t i = 0; i < inputs.size(); ++i)
        inputs[i] = context.datum(i).is_sequence() ? context.datum(i).tensors()[position] : context.input(i);
      const std::vector<Datum> outputs = context.host().run_subgraph("body", inputs, position);
      for (size_t i = 0; i < results.size(); ++i) {
        results[i].push_back(outputs[i].tensor());
        require_element(results[i].front().type(), results[i].back());
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const DataType type = length > 0 ? results[i].front().type() : declared_types_[i];
      require_valid(type != DataType::undefined, "the sequence is empty, and the body declares no type for output ", i);
      context.set_output(i, Datum::sequence(type, std::move(results[i])));
    }
  }

 private:
  std::vector<DataType> declared_types_;
};

}  // namespace

void define_sequence(OperatorRegistry& registry) {
  const auto dynamic = [](const char* name, Arity inputs) {
    return OperatorDefinition{.name = name, .since = 11, .inputs = inputs, .is_dynamic = true};
  };
  constexpr Arity several = {1, Arity::any};
  registry.add<SequenceEmpty>(dynamic("SequenceEmpty", {0}));
  registry.add<SequenceConstruct>(dynamic("SequenceConstruct", several));
  registry.add<SequenceInsert>(dynamic("SequenceInsert", {2, 3}));
  registry.add<SequenceErase>(dynamic("SequenceErase", {1, 2}));
  OperatorDefinition at = dynamic("SequenceAt", {2});
  at.uses = {InputUse::computed, InputUse::size};
  registry.add<SequenceAt>(std::move(at));
  registry.add<SequenceLength>(dynamic("SequenceLength", {1}));
  registry.add<SplitToSequence>(dynamic("SplitToSequence", {1, 2}));
  registry.add<ConcatFromSequence>(dynamic("ConcatFromSequence", {1}));
  registry.add<SequenceMap>(
      {.name = "SequenceMap", .since = 17, .inputs = several, .outputs = several, .is_dynamic = true});
}

}  // namespace isonnx::ops
