#pragma once

// A chain is elementwise operators on one value, its base, and on single numbers. Two chains on one base that agree on
// some probes are taken for equal, and that leaves a claim to be settled.

#include "lib/verify/proof/numbering.hpp"

namespace isonnx::verification {

/// That two chains give the same bits.
struct Claim {
  /// Each maps a list "x", which stands for the base.
  Model a{};
  Model b{};
  DataType type = DataType::undefined;
  const Value* base = nullptr;
};

class Chains {
 public:
  /// Only the outputs of `open` nodes get other numbers. Each of `witnesses` is a probe for the bases of its type.
  Chains(const NodeSet& open, const std::vector<Tensor>& witnesses, const OperatorRegistry& operators)
      : open_(open), witnesses_(witnesses), operators_(operators) {}

  /// For `Leniency::renumber`.
  Number renumber(const Value& output, Number plain, const Numbered& side);

  std::vector<Claim> claims() const;

 private:
  struct Link {
    const Value* base = nullptr;
    /// What it holds where the base holds the probes.
    Tensor probed{};
  };
  struct Known {
    const Value* value;
    Number number;
  };

  std::optional<Link> link_of(const Node& node, const Numbered& side);
  const Link* operand_link(const Value* value, const Numbered& side);
  Model model_of(const Value* end) const;

  const NodeSet& open_;
  const std::vector<Tensor>& witnesses_;
  const OperatorRegistry& operators_;
  std::unordered_map<const Value*, Link> links_;
  /// By the number of the base and the digest of what the probes give.
  std::map<std::pair<Number, std::string>, Known> known_;
  std::unordered_map<Number, Number> renumbered_;
  std::vector<std::pair<const Value*, const Value*>> equated_;
};

}  // namespace isonnx::verification
