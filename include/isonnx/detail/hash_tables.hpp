#pragma once

// Hash tables with an entry for each node or value of a graph, for graphs that outgrow the caches. A lookup touches a
// small index and the entry, and no more. The entries lie in a few large blocks, in the order in which they were added,
// and never move.

#include <cstdint>
#include <deque>
#include <functional>
#include <memory_resource>
#include <utility>
#include <variant>
#include <vector>

namespace isonnx::detail {

/// The part of `std::unordered_map` that the library needs, with pointers for iterators.
template <class Key, class Mapped>
class HashMap {
 public:
  using Entry = std::pair<Key, Mapped>;

  std::size_t size() const { return entries_.size() - unused_.size(); }
  void reserve(std::size_t count) {
    while (slots_.size() < 2 * count) grow();
  }

  const Entry* end() const { return nullptr; }
  const Entry* find(const Key& key) const { return slots_[place_of(key, hash_of(key))].entry; }
  Entry* find(const Key& key) { return slots_[place_of(key, hash_of(key))].entry; }
  bool contains(const Key& key) const { return find(key) != nullptr; }

  /// The key's entry, and whether it is new.
  std::pair<Entry*, bool> try_emplace(const Key& key, Mapped mapped) {
    const auto result = insert(key);
    if (result.second) result.first->second = std::move(mapped);
    return result;
  }
  std::pair<Entry*, bool> insert(const Key& key) {
    reserve(size() + 1);
    const std::size_t hash = hash_of(key);
    Slot& slot = slots_[place_of(key, hash)];
    if (slot.entry) return {slot.entry, false};
    slot = {hash, unused_.empty() ? &entries_.emplace_back() : unused_.back()};
    if (!unused_.empty()) unused_.pop_back();
    slot.entry->first = key;
    return {slot.entry, true};
  }
  Mapped& operator[](const Key& key) { return insert(key).first->second; }

  void erase(const Key& key) {
    std::size_t gap = place_of(key, hash_of(key));
    if (!slots_[gap].entry) return;
    unused_.push_back(slots_[gap].entry);
    slots_[gap].entry->second = {};
    // Slots whose search passes the gap move up into it.
    for (std::size_t next = wrap(gap + 1); slots_[next].entry; next = wrap(next + 1)) {
      if (wrap(next - slots_[next].hash) < wrap(next - gap)) continue;
      slots_[gap] = slots_[next];
      gap = next;
    }
    slots_[gap] = {};
  }

 private:
  struct Slot {
    std::size_t hash = 0;
    Entry* entry = nullptr;
  };

  // Nodes and values lie in memory much as they do in the graph, so those of one page get slots side by side.
  static std::size_t hash_of(const Key& key) {
    const std::uint64_t hash = std::hash<Key>()(key);
    constexpr int page_bits = std::is_pointer_v<Key> ? 13 : 0;
    return ((hash >> page_bits) * 0x9e3779b97f4a7c15 >> 32) + (page_bits > 0 ? hash >> 9 & 15 : 0);
  }

  std::size_t wrap(std::size_t place) const { return place & (slots_.size() - 1); }

  // The key's slot, or else the free one that ends the search for it.
  std::size_t place_of(const Key& key, std::size_t hash) const {
    std::size_t place = wrap(hash);
    while (slots_[place].entry && (slots_[place].hash != hash || slots_[place].entry->first != key))
      place = wrap(place + 1);
    return place;
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (!slot.entry) continue;
      std::size_t place = wrap(slot.hash);
      while (slots_[place].entry) place = wrap(place + 1);
      slots_[place] = slot;
    }
  }

  std::pmr::monotonic_buffer_resource blocks_{std::pmr::new_delete_resource()};
  std::pmr::deque<Entry> entries_{&blocks_};
  std::vector<Entry*> unused_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

template <class Key>
using HashSet = HashMap<Key, std::monostate>;

}  // namespace isonnx::detail
