#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "lib/ops/base/arguments.hpp"

namespace isonnx::ops {

/// The enumerator that a string attribute names. `words` spell the enumerators in order; the first is the default.
template <class Enum>
Enum read_keyword(const Node& node, std::string_view attribute, std::initializer_list<std::string_view> words) {
  const auto word = node.get<std::string>(attribute, std::string(*words.begin()));
  const auto* found = std::find(words.begin(), words.end(), word);
  require_valid(found != words.end(), "attribute '", attribute, "' must be one of ", words, ", got '", word, "'");
  return static_cast<Enum>(found - words.begin());
}

/// The same for an attribute that exists from `opset` on.
template <class Enum>
Enum keyword_since(const Node& node, int opset, std::string_view attribute,
                   std::initializer_list<std::string_view> words) {
  return reaches_opset(node, opset) ? read_keyword<Enum>(node, attribute, words) : Enum{};
}

}  // namespace isonnx::ops
