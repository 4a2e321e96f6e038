#pragma once

#include <isonnx/datum.hpp>
#include <isonnx/detail/function_ref.hpp>
#include <isonnx/facts.hpp>
#include <optional>
#include <span>
#include <vector>

namespace isonnx {

namespace kernels {
class Device;
}
struct DeviceAccess;

/// What an operator's shape function reads and writes. Ahead of a run the facts may be symbolic or missing; in a run
/// every dimension is a number. An input's contents may be unknown even then, as shapes are inferred some steps ahead;
/// if the function asks for them, it is called again once they are there.
class ISONNX_API InferContext {
 public:
  /// Infers the outputs of the graph attribute `attribute` from its inputs.
  using SubgraphInference = FunctionRef<std::vector<Facts>(std::string_view attribute, std::span<const Facts> inputs)>;

  /// An omitted input is null.
  InferContext(std::span<const Facts* const> inputs, std::span<Facts> outputs,
               const SubgraphInference* subgraphs = nullptr)
      : inputs_(inputs), outputs_(outputs), subgraphs_(subgraphs) {}

  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return outputs_.size(); }
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index]; }

  /// All facts about an input. Read its contents through `constant`, `elements` or `ints`, which tell the runtime that
  /// the result depends on them.
  const Facts& input(std::size_t index) const {
    if (!has_input(index)) fail(ErrorCode::invalid_model, "input ", index, " is missing");
    return *inputs_[index];
  }
  DataType type(std::size_t index) const { return input(index).type; }
  bool has_shape(std::size_t index) const { return has_input(index) && input(index).shape.has_value(); }
  /// Whether the rank of every input that is present is known.
  bool has_shapes() const;
  /// An input's dimensions. Its rank must be known.
  const Dims& shape(std::size_t index) const;

  /// An input's contents; null if it is omitted or they are unknown.
  const Tensor* constant(std::size_t index) const;
  /// The elements of an integer input, which may be symbolic or unknown; nothing if even their count is unknown.
  std::optional<Dims> elements(std::size_t index) const;
  /// The elements of an integer input, if all are known numbers.
  std::optional<Shape> ints(std::size_t index) const;

  /// Describes an output tensor. Outputs that the node does not have are ignored.
  void set_output(std::size_t index, DataType type, std::optional<Dims> shape = std::nullopt) {
    set_output(index, Facts{.type = type, .shape = std::move(shape)});
  }
  void set_output(std::size_t index, Facts facts) {
    if (index < outputs_.size()) outputs_[index] = std::move(facts);
  }
  /// Gives an output the type and shape of an input.
  void set_output_like(std::size_t index, std::size_t input_index) {
    set_output(index, type(input_index), input(input_index).shape);
  }

  /// The facts of a graph attribute's outputs, given those of its inputs. Throws in a run.
  std::vector<Facts> infer_subgraph(std::string_view attribute, std::span<const Facts> inputs) const;

  /// A bit for each input whose contents were asked for; the last bit stands for all from there on.
  std::uint64_t contents_read() const { return contents_read_; }
  /// For an operator that hands its inputs on to another context: counts what that one read as read here.
  void note_contents_read(std::uint64_t inputs) const { contents_read_ |= inputs; }

 private:
  std::span<const Facts* const> inputs_;
  std::span<Facts> outputs_;
  const SubgraphInference* subgraphs_;
  mutable std::uint64_t contents_read_ = 0;
};

/// What a compute step needs from whoever runs it.
class ISONNX_API Host {
 public:
  virtual ~Host() = default;

  /// Memory for a result or a temporary, within the budget. Call it from the thread that runs the step.
  virtual Tensor allocate(DataType type, const Shape& shape) = 0;
  /// Memory for an output of the step.
  virtual Tensor allocate_output(std::size_t /*index*/, DataType type, const Shape& shape) {
    return allocate(type, shape);
  }
  /// Runs a graph attribute of the node. `iteration` tells the runs of one step apart, for random operators.
  virtual std::vector<Datum> run_subgraph(std::string_view attribute, std::span<const Datum> inputs,
                                          std::uint64_t iteration) = 0;
  /// A key for random draws, made of the session's seed, the run number, the node's id and the loop iterations. With
  /// `seed`, the node's own, that takes the place of the session's seed and the node's id.
  virtual std::uint64_t random_key(std::optional<std::uint64_t> seed) = 0;
  /// Throws if the run has been cancelled or is past its deadline.
  virtual void check_cancelled() = 0;

 private:
  friend struct DeviceAccess;
  virtual const kernels::Device& device() = 0;
};

/// The type and shape that inference found for an output.
struct OutputSpec {
  /// Whether the node has this output.
  bool is_present = true;
  DataType type = DataType::undefined;
  /// Absent where it depends on the data.
  std::optional<Shape> shape{};
};

/// What an operator's compute step reads and writes. The inputs have passed its shape function.
class ISONNX_API ComputeContext {
 public:
  /// An omitted input is null.
  ComputeContext(Host& host, std::span<const Datum* const> inputs, std::span<const OutputSpec> specs,
                 std::span<Datum> outputs)
      : host_(host), inputs_(inputs), specs_(specs), outputs_(outputs) {}

  Host& host() const { return host_; }

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index]; }
  /// An input of any kind. Throws if it is omitted.
  const Datum& datum(std::size_t index) const {
    if (!has_input(index)) fail(ErrorCode::invalid_model, "input ", index, " is missing");
    return *inputs_[index];
  }
  /// The same for an input that must be a tensor.
  const Tensor& input(std::size_t index) const { return datum(index).tensor(); }
  /// Null if the input is omitted.
  const Tensor* optional_input(std::size_t index) const { return has_input(index) ? &input(index) : nullptr; }

  std::size_t output_count() const { return outputs_.size(); }
  bool has_output(std::size_t index) const { return index < specs_.size() && specs_[index].is_present; }
  const OutputSpec& output_spec(std::size_t index = 0) const { return specs_[index]; }
  /// The inferred shape of an output.
  const Shape& output_shape(std::size_t index = 0) const;

  /// An output in its inferred type and shape, to be filled. The first call allocates it.
  Tensor& output(std::size_t index = 0) {
    if (outputs_[index].is_nothing()) return allocate_output(index, specs_[index].type, output_shape(index));
    return outputs_[index].tensor();
  }
  /// Allocates an output whose shape depends on the data.
  Tensor& allocate_output(std::size_t index, DataType type, const Shape& shape) {
    outputs_[index] = host_.allocate_output(index, type, shape);
    return outputs_[index].tensor();
  }
  /// Hands over an output, such as a view of an input. Outputs that the node does not have are ignored.
  void set_output(std::size_t index, Datum value) {
    if (index < outputs_.size()) outputs_[index] = std::move(value);
  }

  /// Memory for a temporary.
  Tensor allocate(DataType type, const Shape& shape) const { return host_.allocate(type, shape); }

  /// Calls `body(begin, end)` on ranges that cover [0, count), on several threads if that pays. `cost` is roughly the
  /// CPU cycles per item. The split varies, so no result may depend on it.
  void parallel_for(std::int64_t count, std::int64_t cost, FunctionRef<void(std::int64_t, std::int64_t)> body) const;

 private:
  Host& host_;
  std::span<const Datum* const> inputs_;
  std::span<const OutputSpec> specs_;
  std::span<Datum> outputs_;
};

/// What an operator sees when a `Session` is created: its constant inputs, to pack or precompute from.
class PrepareContext {
 public:
  /// An input that is omitted or not constant is null.
  PrepareContext(const kernels::Device& device, std::span<const Tensor* const> constants)
      : device_(device), constants_(constants), released_(constants.size()) {}

  /// An input's contents; null if it is omitted or not constant.
  const Tensor* constant(std::size_t index) const { return index < constants_.size() ? constants_[index] : nullptr; }

  /// Promises that the operator will read only this constant's type and shape from now on, so that it can be freed.
  void release(std::size_t index) { released_[index] = true; }
  bool is_released(std::size_t index) const { return released_[index]; }

 private:
  friend struct DeviceAccess;
  const kernels::Device& device_;
  std::span<const Tensor* const> constants_;
  std::vector<bool> released_;
};

}  // namespace isonnx
