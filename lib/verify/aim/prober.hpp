#pragma once

#include "lib/verify/aim/goals.hpp"
#include "lib/verify/trials.hpp"

namespace isonnx::verification {

using Readings = std::vector<Reading>;

/// Runs made-up inputs within a deadline: on both models to compare them, and on their normal forms to read the goals.
class Prober {
 public:
  /// The arguments must outlive this. It adds nodes to the normal forms.
  Prober(const Model& a, const Model& b, Remainder& remainder, const Aims& aims, const VerifyOptions& options,
         Clock::time_point deadline);
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;

  /// Nothing if A fails, or if either side takes too long or too much memory.
  std::optional<Readings> probe(const Inputs& inputs);
  /// The same without a comparison.
  Readings read(const Inputs& inputs);

  /// Whether the last probe took so long that nothing larger is worth trying.
  bool was_slow() const { return was_slow_; }
  /// Whether the time is up, or a difference has been found.
  bool is_over() const { return witness_ || Clock::now() > deadline_; }
  /// The trial on which the models differ.
  std::optional<Trial>& witness() { return witness_; }
  std::size_t trials() const { return trials_; }
  /// For each goal, whether any run has got to it.
  const std::vector<bool>& reached() const { return reached_; }

 private:
  Outputs run(const Session& session, const Inputs& inputs) const;

  const VerifyOptions& options_;
  Clock::time_point deadline_;
  Clock::duration longest_run_;
  Session a_;
  Session b_;
  std::vector<Session> watched_;
  Readings readings_;
  std::vector<bool> reached_;
  std::optional<Trial> witness_;
  std::size_t trials_ = 0;
  bool was_slow_ = false;
};

}  // namespace isonnx::verification
