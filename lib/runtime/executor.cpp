#include "lib/runtime/executor.hpp"

#include <algorithm>
#include <chrono>

#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/own_text.hpp"

namespace isonnx::runtime {
namespace {

using Clock = std::chrono::steady_clock;

// The finalizer of SplitMix64, over a key and the next thing to be worked into it.
std::uint64_t mix(std::uint64_t key, std::uint64_t value) {
  std::uint64_t z = (key ^ value) + 0x9e3779b97f4a7c15 * (key | 1);
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

double microseconds(Clock::duration duration) { return std::chrono::duration<double, std::micro>(duration).count(); }

bool is_unchanged(const Facts& seen, DataType type, const Shape& shape) {
  const auto is_equal = [](const Dim& dim, std::int64_t size) { return dim.number() == size; };
  return seen.type == type && std::ranges::equal(*seen.shape, shape, is_equal);
}

bool is_unchanged(const Facts& seen, const Tensor& now) {
  return seen.constant ? seen.constant == now : is_unchanged(seen, now.type(), now.shape());
}

void describe(DataType type, const Shape& shape, Facts& facts) {
  facts.type = type;
  (facts.shape ? *facts.shape : facts.shape.emplace()).assign(shape.begin(), shape.end());
}

void describe(const Tensor& tensor, Facts& facts) {
  describe(tensor.type(), tensor.shape(), facts);
  facts.constant = tensor;
}

bool was_read(std::uint64_t contents_read, std::size_t input) {
  return (contents_read >> std::min<std::size_t>(input, 63) & 1) != 0;
}

void check_rank(std::size_t rank, std::size_t limit) {
  if (rank > limit) fail(ErrorCode::limit_exceeded, "an output has rank ", rank, "; the limit is ", limit);
}

}  // namespace

Executor::Executor(const Plan& plan, Isa isa, kernels::ThreadPool& pool, std::uint64_t seed, const Limits& limits)
    : plan_(plan),
      device_(isa, &pool),
      seed_(seed),
      rank_limit_(limits.rank),
      arena_(memory_budget(limits), pool.threads() > 1),
      slots_(plan.initial_slots),
      states_(plan.step_count),
      spec_of_(slots_.size()),
      request_of_(slots_.size()) {
  bind(plan.main);
}

void Executor::bind(const Program& program) {
  for (const PlannedStep& step : program.steps) {
    StepState& state = states_[step.number];
    state.facts.resize(step.inputs.size());
    for (std::size_t i = 0; const Slot slot : step.inputs) {
      Facts& facts = state.facts[i++];
      state.inputs.push_back(slot == no_slot ? nullptr : &slots_[slot]);
      state.input_facts.push_back(slot == no_slot ? nullptr : &facts);
      if (slot == no_slot || step.definition.is_dynamic) continue;
      if (slots_[slot].is_tensor()) {
        describe(slots_[slot].tensor(), facts);
      } else {
        state.variable_inputs.push_back(i - 1);
      }
    }
    for (const bool is_present : step.has_output) state.specs.push_back({.is_present = is_present});
    for (std::size_t i = 0; i < state.specs.size(); ++i) spec_of_[step.first_output + i] = &state.specs[i];
    state.next = &step == &program.steps.back() ? nullptr : &step + 1;
    for (const Program& subprogram : step.subprograms) bind(subprogram);
  }
}

std::vector<Datum> Executor::run(std::span<const Datum* const> inputs, std::span<const Request> requests,
                                 const RunOptions& options, std::uint64_t run_number) {
  const kernels::ScratchStack::Loan loan(scratch_);
  options_ = &options;
  run_number_ = run_number;
  interrupt_ = InterruptScope::current();
  iteration_key_ = 0;
  const auto check = [this] { check_cancelled(); };
  const FunctionRef<void()> checkpoint = check;
  if (options.cancel || options.deadline || interrupt_) device_.set_checkpoint(&checkpoint);
  std::vector<Datum> results;
  try {
    for (std::size_t i = 0; i < inputs.size(); ++i) slots_[plan_.main.inputs[i]] = *inputs[i];
    for (const Request& request : requests) request_of_[plan_.main.outputs[request.output]] = &request;
    run_main(requests);
    results.reserve(requests.size());
    for (const Request& request : requests) results.push_back(take_result(request));
  } catch (...) {
    std::ranges::copy(plan_.initial_slots, slots_.begin());
    finish();
    throw;
  }
  finish();
  return results;
}

std::size_t Executor::held_bytes() const {
  constexpr std::size_t bytes_per_step = 1024;
  return arena_.held_bytes() + scratch_.held_bytes() + states_.size() * bytes_per_step;
}

void Executor::finish() {
  for (const Slot slot : plan_.main.leftovers) slots_[slot].reset();
  for (const Slot slot : plan_.main.outputs) request_of_[slot] = nullptr;
  device_.set_checkpoint(nullptr);
  device_.rest();
  arena_.settle();
}

std::vector<bool> Executor::steps_needed_for(std::span<const Request> requests) const {
  std::vector<bool> is_read(slots_.size());
  for (const Request& request : requests) is_read[plan_.main.outputs[request.output]] = true;
  std::vector<bool> is_needed(plan_.step_count);
  for (auto step = plan_.main.steps.rbegin(); step != plan_.main.steps.rend(); ++step) {
    const auto outputs = is_read.begin() + static_cast<std::ptrdiff_t>(step->first_output);
    if (std::none_of(outputs, outputs + std::ssize(step->has_output), std::identity())) continue;
    is_needed[step->number] = true;
    for (const Slot slot : step->inputs)
      if (slot != no_slot) is_read[slot] = true;
    for (const Slot slot : step->captures) is_read[slot] = true;
  }
  return is_needed;
}

void Executor::run_main(std::span<const Request> requests) {
  const std::vector<bool> is_needed = options_->outputs.empty() ? std::vector<bool>() : steps_needed_for(requests);
  const Clock::time_point start = options_->profile ? Clock::now() : Clock::time_point();
  for (const PlannedStep& step : plan_.main.steps) {
    if (!is_needed.empty() && !is_needed[step.number]) {
      for (const Slot slot : step.last_reads) slots_[slot].reset();
    } else if (options_->profile) {
      ProfileEntry& entry = options_->profile->emplace_back();
      entry.start_us = microseconds(Clock::now() - start);
      run_step(step, &entry);
    } else {
      run_step(step, nullptr);
    }
  }
}

void Executor::run_step(const PlannedStep& step, ProfileEntry* entry) {
  check_cancelled();
  const Clock::time_point start = entry ? Clock::now() : Clock::time_point();
  StepState& state = states_[step.number];
  const std::span<Datum> outputs(slots_.data() + step.first_output, state.specs.size());
  ComputeContext context(*this, state.inputs, state.specs, outputs);
  step_ = &step;
  try {
    if (!step.definition.is_dynamic) update_specs(step, state);
    state.specialization.run(step, context, outputs);
    for (std::size_t i = 0; step.definition.is_dynamic && i < outputs.size(); ++i)
      if (outputs[i].is_tensor()) check_rank(outputs[i].tensor().rank(), rank_limit_);
  } catch (const Error& error) {
    throw error.within(step.place);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::limit_exceeded, step.place, ": out of memory");
  }
  if (entry) {
    entry->duration_us = microseconds(Clock::now() - start);
    entry->op_type = step.definition.name;
    entry->name = step.name;
    entry->output = outputs.empty() ? "" : to_string(outputs[0]);
    entry->flops = state.specialization.flops(step, context);
    entry->schedule = state.specialization.schedules();
  }
  for (const Slot slot : step.last_reads) slots_[slot].reset();
}

// The shape function runs only when something that it looked at has changed.
void Executor::update_specs(const PlannedStep& step, StepState& state) {
  const auto is_current = [&](std::size_t i) { return is_unchanged(state.facts[i], state.inputs[i]->tensor()); };
  if (state.is_inferred && std::ranges::all_of(state.variable_inputs, is_current)) return;

  state.is_inferred = false;
  try {
    for (const std::size_t i : state.variable_inputs) describe(state.inputs[i]->tensor(), state.facts[i]);
    const std::uint64_t contents_read = infer(step, state);
    for (const std::size_t i : state.variable_inputs) {
      Tensor& contents = state.facts[i].constant;
      contents = was_read(contents_read, i) ? contents.clone() : Tensor();
    }
  } catch (...) {  // no tensor of the arena may outlive the run
    for (const std::size_t i : state.variable_inputs) state.facts[i].constant = {};
    throw;
  }
  state.is_inferred = true;
  infer_ahead(step);
}

// A new shape mostly reaches the following steps too. Their shape functions cost far less in one go than each after a
// product has emptied the caches. This goes on for as long as shapes alone decide; each step still checks its inputs.
void Executor::infer_ahead(const PlannedStep& current) {
  for (const PlannedStep* step = states_[current.number].next; step; step = states_[step->number].next) {
    StepState& state = states_[step->number];
    const auto is_foreseen = [&](std::size_t i) {
      const Slot slot = step->inputs[i];
      return !state.facts[i].constant &&
             (slot < current.first_output ? slots_[slot].is_tensor() : spec_of_[slot] && spec_of_[slot]->shape);
    };
    if (step->definition.is_dynamic || !std::ranges::all_of(state.variable_inputs, is_foreseen)) return;
    const auto foreseen = [&](std::size_t i) -> std::pair<DataType, const Shape&> {
      const Slot slot = step->inputs[i];
      if (slot < current.first_output) return {slots_[slot].type(), slots_[slot].tensor().shape()};
      return {spec_of_[slot]->type, *spec_of_[slot]->shape};
    };
    const auto is_current = [&](std::size_t i) {
      return is_unchanged(state.facts[i], foreseen(i).first, foreseen(i).second);
    };
    if (state.is_inferred && std::ranges::all_of(state.variable_inputs, is_current)) continue;
    state.is_inferred = false;
    for (const std::size_t i : state.variable_inputs) describe(foreseen(i).first, foreseen(i).second, state.facts[i]);
    try {
      const std::uint64_t contents_read = infer(*step, state);
      if (std::ranges::any_of(state.variable_inputs, [&](std::size_t i) { return was_read(contents_read, i); })) return;
    } catch (const Error&) {  // the step says so itself, if it runs
      return;
    }
    state.is_inferred = true;
  }
}

// Returns `InferContext::contents_read`.
std::uint64_t Executor::infer(const PlannedStep& step, StepState& state) const {
  Facts only;
  std::vector<Facts> several(state.specs.size() == 1 ? 0 : state.specs.size());
  const std::span<Facts> outputs(several.empty() ? &only : several.data(), state.specs.size());
  InferContext context(state.input_facts, outputs);
  state.specialization.infer(step, context);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_rank(outputs[i].rank().value_or(0), rank_limit_);
    state.specs[i].type = outputs[i].type;
    state.specs[i].shape = outputs[i].fixed_shape();
  }
  return context.contents_read();
}

Tensor Executor::allocate(DataType type, const Shape& shape) { return arena_.allocate(type, shape); }

Tensor Executor::allocate_output(std::size_t index, DataType type, const Shape& shape) {
  if (const Request* request = request_of_[step_->first_output + index]) {
    const Tensor* buffer = request->buffer ? &request->buffer->datum.tensor() : nullptr;
    return buffer && buffer->type() == type && buffer->shape() == shape ? *buffer : arena_.allocate_result(type, shape);
  }
  if (step_->definition.works_in_place && index == 0)
    if (Tensor input = reusable_input(type, shape)) return input;
  return arena_.allocate(type, shape);
}

// An input that nothing else views and no later step reads.
Tensor Executor::reusable_input(DataType type, const Shape& shape) const {
  for (const Slot slot : step_->last_reads) {
    if (!slots_[slot].is_tensor() || slot >= step_->first_output) continue;
    const Tensor& input = slots_[slot].tensor();
    if (input.type() == type && input.shape() == shape && input.owner().use_count() == 1 && arena_.holds(input))
      return input;
  }
  return {};
}

// A result must outlive both the arena's next run and the caller's inputs. One that shares its elements, as with a
// weight, must not come back as a buffer.
Tensor Executor::detach(const Tensor& tensor) {
  if (!tensor.owner() || arena_.holds(tensor)) {
    const bool has_text = tensor.type() == DataType::string;
    if (has_text)
      return ops::copy_text(device_, tensor,
                            arena_.allocate_result(DataType::uint8, {static_cast<std::int64_t>(tensor.held_bytes())}));
    Tensor copy = arena_.allocate_result(tensor.type(), tensor.shape());
    kernels::copy_bytes(device_, tensor.bytes(), copy.mutable_bytes(), tensor.byte_size());
    return copy;
  }
  return tensor.owner().use_count() == 1 ? tensor
                                         : Tensor(tensor.type(), tensor.shape(), tensor.bytes(), tensor.owner());
}

Datum Executor::take_result(const Request& request) {
  const Datum& result = slots_[plan_.main.outputs[request.output]];
  if (request.buffer) {
    Tensor buffer = request.buffer->datum.tensor();
    if (!result.is_tensor() || result.type() != buffer.type() || result.tensor().shape() != buffer.shape())
      fail(ErrorCode::invalid_argument, "output '", request.buffer->name, "' is ", result, ", but its buffer is ",
           buffer);
    if (buffer.bytes() != result.tensor().bytes() && buffer.count() > 0)
      std::memmove(buffer.mutable_bytes(), result.tensor().bytes(), buffer.byte_size());
    return buffer;
  }
  if (result.is_maps()) return Maps(detach(result.maps().keys()), detach(result.maps().values()));
  if (!result.is_sequence()) return result.is_tensor() ? detach(result.tensor()) : Datum();
  std::vector<Tensor> tensors;
  for (const Tensor& tensor : result.tensors()) tensors.push_back(detach(tensor));
  return Datum::sequence(result.type(), std::move(tensors));
}

std::vector<Datum> Executor::run_subgraph(std::string_view attribute, std::span<const Datum> inputs,
                                          std::uint64_t iteration) {
  const PlannedStep* owner = step_;
  const auto program = std::ranges::find(owner->subprograms, attribute, &Program::attribute);
  if (program == owner->subprograms.end()) fail(ErrorCode::invalid_model, "attribute '", attribute, "' is missing");
  if (inputs.size() != program->inputs.size())
    fail(ErrorCode::invalid_model, "'", attribute, "' must have ", inputs.size(), " inputs, got ",
         program->inputs.size());
  check_cancelled();

  // Iteration 0 leaves the key alone, so that inlining a branch or a loop of one trip keeps its draws.
  const std::uint64_t outer_key = iteration_key_;
  if (iteration != 0) iteration_key_ = mix(mix(outer_key, owner->node_id), iteration);
  for (std::size_t i = 0; i < inputs.size(); ++i) slots_[program->inputs[i]] = inputs[i];
  for (const PlannedStep& step : program->steps) run_step(step, nullptr);
  std::vector<Datum> results;
  results.reserve(program->outputs.size());
  for (const Slot slot : program->outputs) results.push_back(slots_[slot]);
  for (const Slot slot : program->leftovers) slots_[slot].reset();
  iteration_key_ = outer_key;
  step_ = owner;
  return results;
}

std::uint64_t Executor::random_key(std::optional<std::uint64_t> seed) {
  const std::uint64_t stream = seed ? mix(1, *seed) : mix(mix(2, seed_), step_->node_id);
  return mix(mix(stream, iteration_key_), run_number_);
}

void Executor::check_cancelled() {
  if (interrupt_) interrupt_->check();
  if (options_->cancel && options_->cancel->load(std::memory_order_relaxed))
    fail(ErrorCode::cancelled, "the run was cancelled");
  if (options_->deadline && Clock::now() > *options_->deadline)
    fail(ErrorCode::cancelled, "the run passed its deadline");
}

}  // namespace isonnx::runtime
