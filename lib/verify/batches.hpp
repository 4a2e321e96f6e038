#pragma once

// Whether a sample gives the same outputs alone as in a batch.

#include <isonnx/verify.hpp>

#include "lib/verify/trials.hpp"

namespace isonnx::verification {

/// The batch is the first axis of the first input where that is dynamic, and every axis of the same name.
class BatchCheck {
 public:
  /// The arguments must outlive this.
  BatchCheck(const Model& model, const Backend& backend, const std::optional<Tolerance>& tolerance);

  /// Runs the first and the last sample of the trial alone, if it has several.
  std::optional<Counterexample> departure(const Trial& trial);

  /// Whether any output has been compared.
  bool has_compared() const { return has_compared_; }

 private:
  Inputs sample_of(const Inputs& batch, std::int64_t sample) const;
  std::optional<Difference> difference(const Datum& alone, const Datum& batched, std::int64_t sample,
                                       std::int64_t size);
  std::optional<Divergence> divergence(const Inputs& batch, std::int64_t sample, std::int64_t size);

  const Model& model_;
  const Backend& backend_;
  const std::optional<Tolerance>& tolerance_;
  Runner run_;
  std::map<std::string, std::size_t> axes_;
  bool has_compared_ = false;
};

}  // namespace isonnx::verification
