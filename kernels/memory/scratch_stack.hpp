#pragma once

#include <isonnx/tensor.hpp>
#include <vector>

namespace isonnx::kernels {

/// The blocks behind `Scratch`. Each thread has a stack of its own, which stays as long as the thread does. So a run
/// lends its caller one that the session can free.
class ScratchStack {
 public:
  /// While it lives, this thread's `Scratch` comes from `stack`.
  class Loan {
   public:
    explicit Loan(ScratchStack& stack);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    ScratchStack* outer_;
  };

  void* push(std::size_t bytes);
  void pop();
  std::size_t held_bytes() const;

 private:
  std::vector<Tensor> blocks_;
  std::size_t depth_ = 0;
};

}  // namespace isonnx::kernels
