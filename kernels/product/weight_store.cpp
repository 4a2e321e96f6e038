#include "kernels/product/weight_store.hpp"

#include <unordered_map>

#include "kernels/threads/fork.hpp"

namespace isonnx::kernels {
namespace {

// Weights that are mostly zeros may all have one key. Comparing with each of them would take quadratic time.
constexpr std::size_t most_candidates = 4;

struct KeyHash {
  std::size_t operator()(const WeightKey& key) const { return key.hash; }
};

struct Store {
  ForkSafeMutex mutex;
  std::unordered_map<WeightKey, std::vector<std::weak_ptr<const PanelStorage>>, KeyHash> entries;
  std::size_t next_sweep = 0;
};

// Made when the library is loaded, since a fork must not find it half made, and never destroyed, since other threads
// may make sessions while the process exits.
Store& store() {
  static Store& instance = *new Store;
  return instance;
}
[[maybe_unused]] const Store& loaded_store = store();

bool has_expired(const std::weak_ptr<const PanelStorage>& panels) { return panels.expired(); }

}  // namespace

WeightKey weight_key(Isa isa, const StoredWeights& source, const WeightShape& shape) {
  const int64_t columns = shape.groups * shape.columns;
  const auto size = static_cast<int64_t>(element_size(source.type));
  std::uint64_t hash = 0;
  std::uint64_t place = 0;
  for (int64_t left = std::min<int64_t>(256, columns * shape.depth); left > 0; --left) {
    place += 0x9e3779b97f4a7c15;
    const auto row = static_cast<int64_t>((place >> 32) % shape.depth);
    const auto column = static_cast<int64_t>((place >> 8 & 0xffffff) % columns);
    std::uint32_t bits = 0;
    const int64_t at = (row * source.row_stride + column * source.column_stride) /
                       (source.shares_bytes ? 8 / bit_width(source.type) : 1);
    std::memcpy(&bits, static_cast<const std::byte*>(source.data) + at * size, size);
    hash = (hash ^ bits) * 0x100000001b3 + (hash >> 32);
  }
  return {isa, source.type, source.scales != nullptr, shape, hash};
}

std::vector<std::shared_ptr<const PanelStorage>> stored_panels(const WeightKey& key) {
  std::vector<std::shared_ptr<const PanelStorage>> living;
  const std::scoped_lock lock(store().mutex);
  if (const auto found = store().entries.find(key); found != store().entries.end())
    for (const std::weak_ptr<const PanelStorage>& entry : found->second)
      if (std::shared_ptr<const PanelStorage> panels = entry.lock()) living.push_back(std::move(panels));
  return living;
}

void store_panels(const WeightKey& key, const std::shared_ptr<const PanelStorage>& panels) {
  Store& all = store();
  const std::scoped_lock lock(all.mutex);
  if (all.entries.size() >= all.next_sweep) {
    std::erase_if(all.entries, [](const auto& entry) { return std::ranges::all_of(entry.second, has_expired); });
    all.next_sweep = 2 * all.entries.size() + 64;
  }
  std::vector<std::weak_ptr<const PanelStorage>>& candidates = all.entries[key];
  std::erase_if(candidates, has_expired);
  if (candidates.size() < most_candidates) candidates.push_back(panels);
}

}  // namespace isonnx::kernels
