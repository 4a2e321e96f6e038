#pragma once

#include <isonnx/session.hpp>

#include "lib/lower/lowering.hpp"

namespace isonnx::runtime {

/// A session's outputs that become inputs of the next run, and how a `State` keeps them.
class Ties : public std::enable_shared_from_this<Ties> {
 public:
  struct Entry {
    /// The input as the model declares it, and its default if it has one.
    Port port;
    Tensor first;
    /// The axis along which the model appends to it, if it does.
    std::optional<std::size_t> growing_axis;
  };

  /// Throws unless each ties a tensor output to an input of its type that no other does.
  Ties(const Graph& graph, const std::vector<Tie>& ties, const OperatorRegistry& operators);

  const std::vector<Entry>& entries() const { return entries_; }
  /// For each entry, its places among the graph's inputs and outputs. Lowering notes there how it is laid out.
  std::span<lower::TiedPorts> places() { return places_; }
  std::span<const lower::TiedPorts> places() const { return places_; }
  /// The entry of that input. Throws if there is none.
  std::size_t find(std::string_view input) const;

  /// From the model's layout to the one that the steps read, and back.
  Tensor to_stored(std::size_t entry, const Tensor& value) const;
  Tensor from_stored(std::size_t entry, const Tensor& value) const;

  State new_state() const { return State(shared_from_this()); }
  /// The inputs that a caller has given for `ports`, and the tied ones from `state`, which may be null.
  Inputs complete(const Inputs& given, std::span<const Port> ports, State* state) const;
  /// Keeps that run's tied outputs.
  void carry(std::span<Datum> outputs, State& state) const;

  /// The same two for a state for each sample.
  bool may_be_bundled() const;
  Inputs complete(const Inputs& given, std::span<State* const> states) const;
  void carry(std::span<Datum> outputs, std::span<State* const> states) const;

 private:
  Shape stored_perm(std::size_t entry, std::size_t rank) const;
  Tensor zeros_for(const Entry& entry, std::span<const Port> ports, const Inputs& given) const;

  std::vector<Entry> entries_;
  std::vector<lower::TiedPorts> places_;
};

}  // namespace isonnx::runtime
