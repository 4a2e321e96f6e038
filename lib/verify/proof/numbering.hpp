#pragma once

// Value numbering across models: values get one number only if they hold the same bits, whatever their names.

#include <isonnx/detail/function_ref.hpp>
#include <isonnx/inference.hpp>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace isonnx::verification {

using Number = std::size_t;
using NodeSet = std::unordered_set<const Node*>;

/// The numbers in one model, which must outlive this.
struct Numbered {
  const Model* model = nullptr;
  std::unique_ptr<Analysis> analysis{};
  std::unordered_map<const Value*, Number> values{};
  /// Of each node but Constant and Identity. Nodes of one number also fail alike.
  std::unordered_map<const Node*, Number> nodes{};
  /// What each of those would be with any operands but its constants.
  std::unordered_map<const Node*, Number> operations{};
  /// The numbers of all its values and nodes.
  std::unordered_set<Number> present{};

  std::vector<Number> outputs() const;
};

/// What may give values one number though their nodes differ.
struct Leniency {
  /// The nodes that it is for.
  const NodeSet* nodes = nullptr;
  /// Gives an output's number, from the one that it has by structure.
  std::function<Number(const Value& output, Number plain, const Numbered& side)> renumber{};
};

class Numbering {
 public:
  explicit Numbering(const OperatorRegistry& operators) : operators_(operators) {}

  /// The model must be valid, and call no function. The inputs of its main graph count by their names. Lenient nodes
  /// with constant operands are computed.
  Numbered number(const Model& model, const Leniency& leniency = {});

  /// What it has relied on, beyond equal operators, attributes and operands.
  const std::set<std::string>& rules() const { return rules_; }

 private:
  class Walk;

  Number number_of(std::string signature);
  Number number_of(const Tensor& constant);

  const OperatorRegistry& operators_;
  std::unordered_map<std::string, Number> by_signature_;
  std::unordered_multimap<std::string, Number> constants_by_sample_;
  std::unordered_map<Number, Tensor> constants_;
  std::size_t folded_bytes_ = 0;
  Number next_ = 1;
  std::set<std::string> rules_;
};

}  // namespace isonnx::verification
