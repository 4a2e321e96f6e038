#pragma once

#include <deque>
#include <isonnx/detail/hash_tables.hpp>
#include <isonnx/graph.hpp>
#include <unordered_map>

namespace isonnx::io {

/// A set of names that can make new ones. The names that it is given must outlive it.
class NamePool {
 public:
  /// Takes `name` if it is free and not empty.
  bool claim(std::string_view name) { return !name.empty() && taken_.insert(name).second; }
  /// Takes a name that is `stem` with a number added.
  std::string_view claim_like(std::string_view stem);
  void release(std::string_view name) { taken_.erase(name); }

 private:
  detail::HashSet<std::string_view> taken_;
  std::unordered_map<std::string_view, std::size_t> counters_;
  std::deque<std::string> made_;
};

/// The names under which the values of a main graph or a function are saved. None is used twice in a graph, or hides
/// one of a graph around it. A value keeps its own name where it can; inputs and outputs come first.
class ValueNames {
 public:
  /// Names the values of `graph`, which is the top or lies inside the graphs that have been entered.
  void enter(const Graph& graph);
  /// Frees the names of the graph entered last, for its siblings.
  void leave();

  /// Throws for a value of no graph that has been entered.
  std::string_view operator[](const Value& value) const;
  /// A name for a value that the saver adds to the graph entered last.
  std::string_view add(std::string_view stem);
  /// Gives a value of that graph a new name. Returns the old one, which stays taken.
  std::string_view rename(const Value& value) { return std::exchange(names_[&value], add(value.name)); }

 private:
  NamePool pool_;
  detail::HashMap<const Value*, std::string_view> names_;
  std::vector<std::vector<std::string_view>> scopes_;
};

}  // namespace isonnx::io
