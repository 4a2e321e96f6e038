#pragma once

#include <cstdint>
#include <isonnx/options.hpp>

namespace isonnx::kernels {

using std::int64_t;

/// A struct of function pointers, built for one instruction set. Each source in kernels/isa/ is compiled once per
/// instruction set, and exports nothing but its specialization of this.
template <class Table, Isa isa>
const Table& kernel_table();

// A specialization must be declared before it is used, and only a macro can write declarations.
#define ISONNX_DECLARE_KERNEL_TABLE(Table)         \
  template <>                                      \
  const Table& kernel_table<Table, Isa::scalar>(); \
  template <>                                      \
  const Table& kernel_table<Table, Isa::avx2>();   \
  template <>                                      \
  const Table& kernel_table<Table, Isa::avx512>(); \
  template <>                                      \
  const Table& kernel_table<Table, Isa::neon>()

/// The table for an instruction set that this CPU supports.
template <class Table>
const Table& kernel_table_for(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::avx512) return kernel_table<Table, Isa::avx512>();
  if (isa == Isa::avx2) return kernel_table<Table, Isa::avx2>();
#elif defined(__aarch64__)
  if (isa == Isa::neon) return kernel_table<Table, Isa::neon>();
#endif
  static_cast<void>(isa);
  return kernel_table<Table, Isa::scalar>();
}

}  // namespace isonnx::kernels
