#pragma once

// Shows that side B gives the bits of side A for every input on which A succeeds.

#include <array>
#include <isonnx/pass.hpp>
#include <isonnx/verify.hpp>

#include "lib/verify/proof/chains.hpp"
#include "lib/verify/proof/exhaustion.hpp"

namespace isonnx::verification {

/// What a proof has left open. Its nodes and values are those of `models`.
struct Remainder {
  /// The normal forms of A and of B.
  std::array<Model, 2> models{};
  /// For each side, the nodes where it departs from the other, as opposed to those that only follow them.
  std::array<std::vector<Node*>, 2> unmatched{};
  /// Values of a chain's base on which the chains differ.
  std::vector<std::pair<const Value*, double>> witnesses{};
};

class Prover {
 public:
  /// Tries all that takes no search. `b` has the ports of `a`, and `options` must outlive this.
  Prover(const Model& a, const Model& b, const VerifyOptions& options);

  bool is_proved() const { return is_proved_; }
  /// Where only elementwise chains stand in the way, tries every input of theirs.
  void settle_chains(Clock::time_point deadline);
  /// Null if there is a proof, or if the models have no normal form.
  Remainder* remainder() { return is_proved_ || !has_remainder_ ? nullptr : &left_; }
  /// Fills in what the verdict says about the proof.
  void report(Verdict& verdict) const;

 private:
  void align_inputs();
  bool match(const Model& a, const Model& b);
  void normalize(Model& model, std::vector<Pass> passes, RewriteOptions rewriting);
  void normalize_both();
  void find_unmatched(const Numbered& a, const Numbered& b);
  bool settle(const std::vector<Claim>& claims, Clock::time_point deadline);

  const VerifyOptions& options_;
  const OperatorRegistry& operators_;
  Remainder left_;
  bool is_proved_ = false;
  bool has_remainder_ = false;
  bool excepts_empty_tensors_ = false;
  /// Why B may fail where A does not.
  std::vector<std::string> doubts_;
  std::set<std::string> rules_;
  /// The nodes of the normal forms that the other side lacks.
  NodeSet open_;
  std::vector<Tensor> witnesses_;
  std::set<std::pair<Number, Number>> settled_;
  Numbering claim_numbering_;
};

}  // namespace isonnx::verification
