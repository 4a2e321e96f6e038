#pragma once

#include "lib/steps/step.hpp"

namespace isonnx::steps {

struct BoundPart;
struct Task;

/// A step for one device and for the shapes that it last met. It serves one run at a time, whose inputs must always
/// lie in the same `Datum`s.
class Specialization {
 public:
  Specialization();
  Specialization(Specialization&&) noexcept;
  Specialization& operator=(Specialization&&) noexcept;
  ~Specialization();

  /// Runs the step's shape function. The next run then chooses the schedules anew.
  void infer(const Step& step, InferContext& context);

  /// Computes `outputs`, which are those of `context`.
  void run(const Step& step, ComputeContext& context, std::span<Datum> outputs);

  /// The schedules and the floating-point operations of the run just made, for profiles.
  std::string schedules() const;
  double flops(const Step& step, const ComputeContext& context);

 private:
  void specialize(const Step& step, const ComputeContext& context);
  void empty_results();

  bool is_current_ = false;
  std::vector<Facts> facts_;
  std::vector<BoundPart> parts_;
  std::vector<Task> tasks_;
};

}  // namespace isonnx::steps
