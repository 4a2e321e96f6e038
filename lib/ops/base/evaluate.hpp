#pragma once

// Running one operator outside a plan: for constant folding, and inside another.

#include <functional>
#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>

#include "kernels/device.hpp"
#include "lib/ops/base/device_of.hpp"

namespace isonnx::ops {

/// A host on the calling thread and the heap, without subgraphs or random numbers.
class StandaloneHost : public Host {
 public:
  /// Throws `ErrorCode::limit_exceeded` for any tensor of more than `largest_tensor` bytes.
  explicit StandaloneHost(std::size_t largest_tensor, Isa isa = supported_isas().back())
      : largest_tensor_(largest_tensor), device_(isa) {}
  StandaloneHost(const StandaloneHost&) = delete;
  StandaloneHost& operator=(const StandaloneHost&) = delete;

  /// Bounds work that nobody can cancel, without a clock: after about `count` more checks for
  /// cancellation, each worth a millisecond or less, the next throws `ErrorCode::limit_exceeded`.
  void allow_checks(std::int64_t count);

  Tensor allocate(DataType type, const Shape& shape) override;
  const kernels::Device& device() override { return device_; }
  std::vector<Datum> run_subgraph(std::string_view attribute, std::span<const Datum> inputs,
                                  std::uint64_t iteration) override;
  std::uint64_t random_key(std::optional<std::uint64_t> seed) override;
  void check_cancelled() override { spend(1); }

 private:
  void spend(std::int64_t checks);

  std::size_t largest_tensor_;
  kernels::Device device_;
  std::int64_t checks_left_ = std::numeric_limits<std::int64_t>::max();
  // A device's checkpoints lie further apart than an operator's own checks.
  std::function<void()> spend_checkpoint_ = [this] { spend(8); };
  FunctionRef<void()> checkpoint_ = spend_checkpoint_;
};

/// A step's host, for an operator run inside that step: its outputs are the step's temporaries.
class InnerHost : public Host {
 public:
  explicit InnerHost(Host& outer) : outer_(outer) {}

  Tensor allocate(DataType type, const Shape& shape) override { return outer_.allocate(type, shape); }
  const kernels::Device& device() override { return device_of(outer_); }
  std::vector<Datum> run_subgraph(std::string_view attribute, std::span<const Datum> inputs,
                                  std::uint64_t iteration) override {
    return outer_.run_subgraph(attribute, inputs, iteration);
  }
  std::uint64_t random_key(std::optional<std::uint64_t> seed) override { return outer_.random_key(seed); }
  void check_cancelled() override { outer_.check_cancelled(); }

 private:
  Host& outer_;
};

/// Runs the shape function on actual tensors, and fills in the types and shapes of `specs`. Returns
/// `InferContext::contents_read`.
std::uint64_t infer_specs(const Operator& op, std::span<const Datum* const> inputs, std::span<OutputSpec> specs);

/// Runs the compute step as the definition asks, and sees that each output is there and holds its own strings. It is
/// for inputs for which the operator has no formula of its own.
void compute_directly(const Operator& op, const OperatorDefinition& definition, ComputeContext& context,
                      std::span<Datum> outputs);

/// The outputs of `node` for `inputs`, one for each of its own. Those that the node omits are ignored.
std::vector<Datum> evaluate(Host& host, const Node& node, std::span<const Datum> inputs,
                            const OperatorRegistry& operators = builtin_operators());

/// The same for a standard operator with one output, ahead of a run. An empty `Tensor` is an omitted input.
Tensor evaluate(Host& host, std::string_view op_type, const std::vector<Tensor>& inputs, Attributes attributes = {});

/// The only output of `op`, which has no formula, computed inside the step of `context`.
Tensor compute_inside(const ComputeContext& context, const Operator& op, const std::vector<Tensor>& inputs);

}  // namespace isonnx::ops
