#pragma once

// Matching what a caller passes to a model's inputs and outputs.

#include <forward_list>
#include <isonnx/session.hpp>

#include "lib/runtime/executor.hpp"

namespace isonnx::runtime {

/// For each of `ports`, the caller's value or else its default.
class Arguments {
 public:
  /// Throws if one is missing, unknown or ill-typed. Any tensor of one element may stand for a scalar.
  Arguments(const std::vector<Port>& ports, std::span<const Datum> defaults, const Inputs& inputs,
            const Limits& limits);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  std::span<const Datum* const> values() const { return values_; }

 private:
  std::vector<const Datum*> values_;
  std::forward_list<Datum> scalars_;
};

/// The outputs that `options` ask for, with their buffers. Throws if writing a buffer could spoil anything.
std::vector<Request> match_outputs(const std::vector<Port>& ports, const RunOptions& options, const Inputs& inputs);

}  // namespace isonnx::runtime
