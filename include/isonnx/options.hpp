#pragma once

#include <cstddef>
#include <isonnx/export.hpp>
#include <string_view>
#include <vector>

namespace isonnx {

/// Releases with the same number give the same output bits.
inline constexpr int numerics_version = 2;

/// How far a model may be rewritten.
enum class Level {
  none,     ///< The graph as written, node by node.
  exact,    ///< Whatever keeps every output bit of `none`, for every input.
  relaxed,  ///< Also what changes rounding. It may assume finite values and lose the sign of a zero.
};

/// The enumerator's name, such as "exact".
constexpr std::string_view to_string(Level level) {
  return level == Level::none ? "none" : level == Level::exact ? "exact" : "relaxed";
}

/// An instruction set that the kernels are built for. All give the same bits.
enum class Isa { scalar, avx2, avx512, neon };

/// The enumerator's name, such as "avx2".
constexpr std::string_view to_string(Isa isa) {
  constexpr std::string_view names[] = {"scalar", "avx2", "avx512", "neon"};
  return names[static_cast<int>(isa)];
}

/// The instruction sets that this CPU runs, the fastest last.
ISONNX_API std::vector<Isa> supported_isas();

/// Bounds on what a model may ask for. Each is checked before anything is allocated for it.
struct Limits {
  /// How deep subgraphs and function calls may nest.
  std::size_t nesting = 32;
  /// The most axes of a tensor.
  std::size_t rank = 32;
  /// The most nodes once functions are inlined.
  std::size_t nodes = 2'000'000;
  /// The most bytes of tensors that a load or a run may hold. Zero stands for the machine's or the cgroup's memory.
  std::size_t memory = 0;
};

/// The bytes that `limits` allow.
ISONNX_API std::size_t memory_budget(const Limits& limits);

}  // namespace isonnx
