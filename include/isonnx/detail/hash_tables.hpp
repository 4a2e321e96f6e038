#pragma once

// Hash tables with an entry for each node or value of a graph, for graphs that outgrow the caches. Their entries lie in
// a few large blocks, which go only with the table. Freeing them one by one would leave the heap in scattered pieces,
// and slow down all that is allocated next.

#include <cstdint>
#include <memory_resource>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>

namespace isonnx::detail {

// Nodes and values take a few hundred bytes each, and lie in memory much as they do in the graph. So a walk over the
// graph is a walk over the buckets.
struct AddressHash {
  std::size_t operator()(const void* address) const noexcept { return reinterpret_cast<std::uintptr_t>(address) >> 8; }
};

template <class Key>
using TableHash = std::conditional_t<std::is_pointer_v<Key>, AddressHash, std::hash<Key>>;

struct TableMemory {
  std::pmr::monotonic_buffer_resource blocks{std::pmr::new_delete_resource()};
};

template <class Table>
class WithOwnMemory : TableMemory, public Table {
 public:
  WithOwnMemory() : Table(typename Table::allocator_type(&blocks)) {}
};

template <class Key, class Mapped>
using HashMap = WithOwnMemory<std::pmr::unordered_map<Key, Mapped, TableHash<Key>>>;

template <class Key>
using HashSet = WithOwnMemory<std::pmr::unordered_set<Key, TableHash<Key>>>;

}  // namespace isonnx::detail
