#pragma once

#include <isonnx/graph.hpp>
#include <string_view>
#include <vector>

namespace isonnx::ops {

/// While it lives, crosses off the attributes of a node that this thread reads.
class AttributeReads {
 public:
  explicit AttributeReads(const Node& node);
  ~AttributeReads();
  AttributeReads(const AttributeReads&) = delete;
  AttributeReads& operator=(const AttributeReads&) = delete;

  /// What the node has to call on each read.
  static void note(const Node& node, std::string_view key, bool is_default);

  /// Throws, and names them, if any are left.
  void require_all_read() const;

  /// Whether the node would have been read just the same without that attribute.
  bool is_redundant(std::string_view key) const;

 private:
  const Node& node_;
  std::vector<std::string_view> unread_;
  /// Those that were read, and found to be other than their defaults.
  std::vector<std::string_view> telling_;
  AttributeReads* outer_;
};

}  // namespace isonnx::ops
