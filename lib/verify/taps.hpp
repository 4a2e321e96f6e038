#pragma once

// Nodes that call back from inside a run, in subgraphs too.

#include <functional>
#include <isonnx/operator.hpp>
#include <isonnx/session.hpp>
#include <memory>
#include <vector>

namespace isonnx::verification {

/// Adds such nodes to a model, and makes its session. What a callback is shown lasts only until it returns.
class Taps {
 public:
  using Watcher = std::function<void(const ComputeContext& inputs)>;
  /// Returns what the readers get, which must have the same type and shape.
  using Filter = std::function<Tensor(const Tensor&)>;

  /// Shows `values` to `watcher` just before `place` runs, which may be a graph's return node. It needs level `none`.
  void watch(Node& place, const std::vector<Value*>& values, Watcher watcher);
  /// Puts `filter` between a node's output and all that read it.
  void intercept(Value& value, Filter filter);

  Session session(Model model, SessionOptions options) const;

 private:
  Node& add(Node& place, std::string op_type, std::size_t number);

  std::vector<Watcher> watchers_;
  std::vector<Filter> filters_;
};

}  // namespace isonnx::verification
