#pragma once

#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/model.hpp>
#include <isonnx/operator.hpp>
#include <memory>
#include <vector>

#include "kernels/device.hpp"
#include "lib/lower/lowering.hpp"

namespace isonnx::runtime {

/// Where a run keeps a value. Slots are numbered across a model's nested graphs.
using Slot = std::size_t;
inline constexpr Slot no_slot = static_cast<Slot>(-1);

struct PlannedStep;

/// A graph as a list of steps.
struct Program {
  /// The attribute that holds it, for a subgraph.
  std::string attribute;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<PlannedStep> steps;
  /// The inputs and results that are still held when the last step has run.
  std::vector<Slot> leftovers;
};

/// A step, and where its inputs and outputs are.
struct PlannedStep : steps::Step {
  /// Its number among all steps of the plan.
  std::size_t number = 0;
  std::uint64_t node_id = 0;
  /// For messages.
  std::string place;
  /// The first output's name, for profiles.
  std::string name;
  std::vector<Slot> inputs;
  /// The outputs take consecutive slots.
  Slot first_output = 0;
  std::vector<bool> has_output;
  /// What its subgraphs read from outside.
  std::vector<Slot> captures;
  /// What no later step reads.
  std::vector<Slot> last_reads;
  std::vector<Program> subprograms;
};

/// All that the runs of a session share. It does not depend on the inputs' shapes.
struct Plan {
  Program main;
  /// Each slot's contents before a run: a constant, or nothing.
  std::vector<Datum> initial_slots;
  /// Each input's default, or nothing.
  std::vector<Datum> defaults;
  std::size_t step_count = 0;
};

/// Turns a graph into a plan, and takes its lowered steps and its constants, so that each is freed once its readers
/// have packed it. Nodes that are not in `lowered` get their operators from the registry.
Plan make_plan(Graph& graph, lower::LoweredSteps& lowered, const OperatorRegistry& operators,
               const kernels::Device& device);

}  // namespace isonnx::runtime
