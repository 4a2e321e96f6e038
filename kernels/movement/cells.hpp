#pragma once

// A cell is a run of bytes that moves as one: an element, or a whole slice.

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace isonnx::kernels {

/// The size of a cell. Unless `fixed` is zero the compiler knows it, and moves a cell in one instruction.
template <std::int64_t fixed>
struct Cell {
  std::int64_t size() const { return fixed != 0 ? fixed : bytes; }
  void copy(std::byte* target, const std::byte* source) const {
    std::memcpy(target, source, static_cast<std::size_t>(size()));
  }

  /// Writes `count` copies of the cell at `value`.
  void fill(std::byte* target, const std::byte* value, std::int64_t count) const {
    if constexpr (fixed != 0) {
      std::byte held[fixed];  // cannot alias the target, so the loop vectorizes
      copy(held, value);
      for (std::int64_t i = 0; i < count; ++i) copy(target + i * fixed, held);
    } else {
      for (std::int64_t i = 0; i < count; ++i) copy(target + i * bytes, value);
    }
  }

  std::int64_t bytes;
};

/// Calls `body` with the `Cell` of this many bytes.
template <class Body>
void with_cell(std::int64_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(Cell<1>{bytes});
    case 2: return body(Cell<2>{bytes});
    case 4: return body(Cell<4>{bytes});
    case 8: return body(Cell<8>{bytes});
    case 16: return body(Cell<16>{bytes});
    default: return body(Cell<0>{bytes});
  }
}

/// Roughly the CPU cycles that it takes to move a cell.
constexpr std::int64_t cycles_to_move(std::int64_t bytes) { return 1 + bytes / 16; }

}  // namespace isonnx::kernels
