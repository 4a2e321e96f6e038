#pragma once

#include <isonnx/interrupt.hpp>
#include <isonnx/session.hpp>

#include "kernels/memory/scratch_stack.hpp"
#include "lib/runtime/arena.hpp"
#include "lib/runtime/plan.hpp"
#include "lib/steps/specialization.hpp"

namespace isonnx::runtime {

/// An output that a run is asked for.
struct Request {
  /// Its place among the main program's outputs.
  std::size_t output = 0;
  /// The caller's memory for it, if any.
  const NamedDatum* buffer = nullptr;
};

/// Runs a plan, one run at a time. It keeps the run's memory and each step's shapes for the next one.
class Executor final : private Host {
 public:
  Executor(const Plan& plan, Isa isa, kernels::ThreadPool& pool, std::uint64_t seed, const Limits& limits);

  /// `inputs` has one entry for each input of the main program.
  std::vector<Datum> run(std::span<const Datum* const> inputs, std::span<const Request> requests,
                         const RunOptions& options, std::uint64_t run_number);

  /// Roughly the memory that it keeps between runs.
  std::size_t held_bytes() const;

 private:
  /// What a step's shapes were last inferred from, and what came of it.
  struct StepState {
    std::vector<const Datum*> inputs;
    /// Which of them are no constants.
    std::vector<std::size_t> variable_inputs;
    /// Each input's type and shape, and its elements if they are constant or the shape function read them. They are
    /// updated in place, so that a new shape costs few allocations.
    std::vector<Facts> facts;
    std::vector<const Facts*> input_facts;
    std::vector<OutputSpec> specs;
    bool is_inferred = false;
    steps::Specialization specialization;
    /// The step after it in its program, if any.
    const PlannedStep* next = nullptr;
  };

  void bind(const Program& program);
  std::vector<bool> steps_needed_for(std::span<const Request> requests) const;
  void run_main(std::span<const Request> requests);
  void run_step(const PlannedStep& step, ProfileEntry* entry);
  void update_specs(const PlannedStep& step, StepState& state);
  void infer_ahead(const PlannedStep& current);
  std::uint64_t infer(const PlannedStep& step, StepState& state) const;
  Tensor reusable_input(DataType type, const Shape& shape) const;
  Datum take_result(const Request& request);
  Tensor detach(const Tensor& tensor);
  void finish();

  Tensor allocate(DataType type, const Shape& shape) override;
  Tensor allocate_output(std::size_t index, DataType type, const Shape& shape) override;
  const kernels::Device& device() override { return device_; }
  std::vector<Datum> run_subgraph(std::string_view attribute, std::span<const Datum> inputs,
                                  std::uint64_t iteration) override;
  std::uint64_t random_key(std::optional<std::uint64_t> seed) override;
  void check_cancelled() override;

  const Plan& plan_;
  kernels::Device device_;
  std::uint64_t seed_;
  std::size_t rank_limit_;
  Arena arena_;
  kernels::ScratchStack scratch_;
  std::vector<Datum> slots_;
  std::vector<StepState> states_;
  /// For each slot that a step fills, what was last inferred for it.
  std::vector<const OutputSpec*> spec_of_;

  // The run under way.
  const RunOptions* options_ = nullptr;
  std::uint64_t run_number_ = 0;
  InterruptScope* interrupt_ = nullptr;
  /// For each slot, the request that it answers, if any.
  std::vector<const Request*> request_of_;
  const PlannedStep* step_ = nullptr;
  std::uint64_t iteration_key_ = 0;
};

}  // namespace isonnx::runtime
