#pragma once

#include <functional>
#include <isonnx/graph.hpp>
#include <isonnx/operator_context.hpp>
#include <isonnx/value_rules.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace isonnx {

namespace ops {
class Traits;
}

/// An operator with the parameters of one node. Its constructor reads the node's attributes, by the rules of the
/// node's opset, and keeps no reference to it. Errors need not name the node: the caller adds that.
///
/// A node is refused if it has an attribute that the constructor has not named to `Node::get`, `attribute`, `subgraph`
/// or `accept_attribute`. Names that start with two underscores are tools' notes, and pass.
class ISONNX_API Operator {
 public:
  virtual ~Operator() = default;

  /// Checks the inputs and describes the outputs. It serves both shape inference and execution.
  virtual void infer(InferContext& context) const = 0;
  /// Computes the outputs. It may be called from many threads at once.
  virtual void compute(ComputeContext& context) const = 0;
  /// Called at most once, before any run.
  virtual void prepare(PrepareContext& /*context*/) {}
  /// The floating-point operations of the compute step just made, for profiles; zero where that says little.
  virtual double flops(const ComputeContext& /*context*/) const { return 0; }

 private:
  friend class ops::Traits;
  virtual const ops::Traits* traits() const { return nullptr; }
};

/// How many inputs or outputs an operator takes. The first `least` inputs may not be omitted.
struct Arity {
  static constexpr std::size_t any = std::numeric_limits<std::size_t>::max();

  std::size_t least = 1;
  std::size_t most = least;
};

/// What the library needs to know about an operator.
struct OperatorDefinition {
  std::string name{};
  std::string domain{};
  /// The first opset that has it.
  int since = 1;
  Arity inputs{};
  Arity outputs{};
  /// float16 and bfloat16 inputs reach the compute step as float32, and its outputs are rounded back.
  bool widens_halves = false;
  /// It takes or gives sequences or optionals, or runs subgraphs. In a run its shape function is not called: the
  /// compute step checks the inputs and sets the outputs itself.
  bool is_dynamic = false;
  /// It may draw random numbers, so it is never folded or merged.
  bool is_random = false;
  /// Its output may be written over an input of the same type and shape.
  bool works_in_place = false;
  std::function<std::unique_ptr<Operator>(const Node&)> make{};
  /// For an operator whose result for one sample can depend on the rest of the batch, or on the sample's place in it:
  /// says how it does at this node, as in "draws random numbers", or gives an empty text where it does not.
  std::string_view (*batch_dependence)(const Node&) = nullptr;
  /// For each input. If it takes any number of inputs, the last entry holds for the rest.
  std::vector<InputUse> uses{};
  /// An operator with `moved` inputs needs neither rule: its outputs follow from those inputs.
  RangeRule range = nullptr;
  ElementRule elements = nullptr;

  InputUse use_of(std::size_t input) const {
    if (input < uses.size()) return uses[input];
    return inputs.most == Arity::any && !uses.empty() ? uses.back() : InputUse::computed;
  }
};

/// The `batch_dependence` of an operator that quantizes an input by that input's own range.
inline std::string_view quantizes_dynamically(const Node& /*node*/) { return "takes one scale for the whole batch"; }

/// Operator definitions by domain and name. To add your own, copy `builtin_operators()`.
class ISONNX_API OperatorRegistry {
 public:
  /// Adds a definition, in place of any of the same domain and name.
  void add(OperatorDefinition definition);

  /// The same for an operator class that is constructed from the node, followed by `arguments`, or from those alone.
  template <class Op, class... Arguments>
  void add(OperatorDefinition definition, Arguments... arguments) {
    definition.make = [=]([[maybe_unused]] const Node& node) {
      if constexpr (std::is_constructible_v<Op, const Node&, Arguments...>) {
        return std::unique_ptr<Operator>(new Op(node, arguments...));
      } else {
        return std::unique_ptr<Operator>(new Op(arguments...));
      }
    };
    add(std::move(definition));
  }

  /// The definition that serves `node` at its opset, or null.
  const OperatorDefinition* find(const Node& node) const;

  /// The operator for `node`. Throws if there is none, or if the node's inputs, outputs or attributes do not fit it.
  std::unique_ptr<Operator> instantiate(const Node& node) const;

  /// Every definition, sorted by domain and name.
  std::vector<const OperatorDefinition*> definitions() const;

 private:
  std::unordered_multimap<std::string, OperatorDefinition> by_name_;
};

/// The operators that the library implements.
ISONNX_API const OperatorRegistry& builtin_operators();

}  // namespace isonnx
