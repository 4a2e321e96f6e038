// Layers are paired as outputs, by name where names have survived, and else as each other's nearest in value. Once B is
// fed A's values at the pairs, its errors stay local, so a further round finds what lay behind a large one.

#include "lib/verify/layers/matching.hpp"

#include <algorithm>
#include <cmath>
#include <isonnx/compare.hpp>
#include <map>
#include <set>

namespace isonnx::verification {
namespace {

using std::size_t;

constexpr int most_rounds = 4;
// The error's energy, as a share of the signal's.
constexpr double furthest_match = 0.5;

// Some of the elements of a layer. It has none if the layer was not computed.
struct Glimpse {
  Glimpse() = default;
  explicit Glimpse(const Tensor& tensor) : shape(tensor.shape()) {
    for (std::int64_t i = 0; i < tensor.count(); i += (tensor.count() / 1024) | 1)
      elements.push_back(element_value(tensor, i));
  }

  double distance_to(const Glimpse& other) const {
    double signal = 0;
    double noise = 0;
    for (size_t i = 0; i < elements.size(); ++i) {
      if (!(std::abs(elements[i]) < 1e30)) continue;
      signal += elements[i] * elements[i];
      noise += (elements[i] - other.elements[i]) * (elements[i] - other.elements[i]);
    }
    return signal > 0 && std::isfinite(noise) ? noise / signal : HUGE_VAL;
  }

  bool fits(const Glimpse& other) const { return !elements.empty() && !other.elements.empty() && shape == other.shape; }

  Shape shape;
  std::vector<double> elements;
};

struct ModelLayers {
  const std::vector<Layer>& layers;
  std::vector<Glimpse> glimpses;
};

// Both sides may number their values, and then equal names mean nothing.
void match_by_name(const ModelLayers& a, const ModelLayers& b, LayerMatches& matches) {
  std::multimap<std::string_view, size_t> by_name;
  for (size_t depth = 0; depth < 3; ++depth)
    for (size_t i = 0; i < a.layers.size(); ++i)
      if (depth < a.layers[i].names.size()) by_name.emplace(a.layers[i].names[depth], i);
  LayerMatches named(matches.size());
  size_t fitting = 0;
  size_t misleading = 0;
  for (size_t j = 0; j < b.layers.size(); ++j) {
    if (b.glimpses[j].elements.empty()) continue;
    for (const std::string& name : b.layers[j].names)
      for (auto [entry, end] = by_name.equal_range(name); entry != end && !named[j]; ++entry)
        if (a.glimpses[entry->second].fits(b.glimpses[j])) named[j] = entry->second;
    if (!named[j]) {
      misleading += by_name.contains(b.layers[j].names[0]);
    } else {
      const bool is_alike = a.layers[*named[j]].op_type == b.layers[j].op_type ||
                            a.glimpses[*named[j]].distance_to(b.glimpses[j]) < furthest_match;
      ++(is_alike ? fitting : misleading);
    }
  }
  for (size_t j = 0; j < matches.size() && fitting > 3 * misleading; ++j)
    if (!matches[j]) matches[j] = named[j];
}

void match_outputs(const ModelLayers& a, const ModelLayers& b, LayerMatches& matches) {
  for (size_t j = 0; j < b.layers.size(); ++j)
    for (size_t i = 0; b.layers[j].output && i < a.layers.size(); ++i)
      if (a.layers[i].output == b.layers[j].output && a.glimpses[i].fits(b.glimpses[j])) matches[j] = i;
}

void match_by_values(const ModelLayers& a, const ModelLayers& b, LayerMatches& matches) {
  struct Nearest {
    double distance = furthest_match;
    std::optional<size_t> layer;
  };
  const std::set<std::optional<size_t>> taken(matches.begin(), matches.end());
  std::vector<Nearest> of_a(a.layers.size());
  std::vector<Nearest> of_b(b.layers.size());
  for (size_t j = 0; j < of_b.size(); ++j) {
    for (size_t i = 0; i < of_a.size() && !matches[j]; ++i) {
      if (!a.glimpses[i].fits(b.glimpses[j]) || a.glimpses[i].elements.size() < 2) continue;
      const double distance = a.glimpses[i].distance_to(b.glimpses[j]);
      if (distance < of_a[i].distance) of_a[i] = {distance, j};
      const bool is_free_twin = distance == of_b[j].distance && taken.contains(of_b[j].layer);
      if (distance < of_b[j].distance || is_free_twin) of_b[j] = {distance, i};
    }
  }
  for (size_t j = 0; j < of_b.size(); ++j)
    if (const std::optional<size_t> i = of_b[j].layer; i && of_a[*i].layer == j && !taken.contains(i)) matches[j] = i;
}

}  // namespace

Tensor counterpart(const Recording& in_a, const LayerMatches& matches, size_t layer, size_t occurrence) {
  const std::optional<size_t> match = matches[layer];
  return match && occurrence < in_a[*match].size() ? in_a[*match][occurrence] : Tensor();
}

void match_layers(const TappedModel& a, const Recording& in_a, TappedModel& b, const Inputs& sample,
                  LayerMatches& matches) {
  ModelLayers side_a = {a.layers(), {}};
  for (const std::vector<Tensor>& values : in_a)
    side_a.glimpses.push_back(values.empty() ? Glimpse() : Glimpse(values[0]));
  LayerMatches before;
  for (int round = 0;
       round < most_rounds && matches != before && std::ranges::count(matches, std::optional<size_t>()) > 0; ++round) {
    before = matches;
    ModelLayers side_b = {b.layers(), std::vector<Glimpse>(matches.size())};
    b.run(sample, [&](size_t layer, size_t occurrence, const Tensor& values) {
      if (occurrence == 0) side_b.glimpses[layer] = Glimpse(values);
      return counterpart(in_a, matches, layer, occurrence);
    });
    match_outputs(side_a, side_b, matches);
    match_by_name(side_a, side_b, matches);
    if (round > 0 || std::ranges::count(matches, std::optional<size_t>()) * 2 > std::ssize(matches) ||
        matches == before)
      match_by_values(side_a, side_b, matches);
  }
}

}  // namespace isonnx::verification
