// Each knob is turned over its range while the goals are read. Where a goal changes its sign between two settings, they
// are bisected. Inputs that put the goals in a new state become a base for all knobs in turn, which gets through nested
// conditions. What no knob reaches is climbed to along measured slopes.

#include "lib/verify/aim/aimed_search.hpp"

#include <algorithm>
#include <cmath>

#include "lib/verify/aim/knobs.hpp"
#include "lib/verify/aim/prober.hpp"
#include "lib/verify/elements.hpp"

namespace isonnx::verification {
namespace {

using std::int64_t;
using std::size_t;

constexpr size_t most_bases = 24;
// Of those, how many need bring only a new combination of states.
constexpr size_t most_combinations = 6;
constexpr int most_bisections = 12;
constexpr size_t most_climbs = 12;
constexpr int64_t most_slopes = 512;

int64_t elements_in(const Inputs& inputs) {
  int64_t count = 0;
  for (const NamedDatum& input : inputs) count += input.datum.is_tensor() ? input.datum.tensor().count() : 0;
  return count;
}

// The greatest distance for a direction of 1, and the least, negated, for -1.
double extent(const Reading& reading, int direction) { return direction > 0 ? reading.high : -reading.low; }

std::vector<std::string> unreached_subgraphs(const Aims& aims, const Prober& prober) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < aims.goals.size(); ++i) {
    if (aims.goals[i].value || prober.reached()[i]) continue;
    const Graph& graph = aims.goals[i].place->graph();
    for (const Subgraph& each : graph.owner()->subgraphs())
      if (each.graph.get() == &graph)
        lines.push_back(join_text(aims.goals[i].side == 0 ? "A: " : "B: ", each.attribute, " of ", *graph.owner()));
  }
  return lines;
}

class AimedSearch {
 public:
  AimedSearch(const Aims& aims, const Knobs& knobs, Prober& prober)
      : knobs_(knobs), prober_(prober), goals_(aims.goals.size()), has_passed_(2 * goals_), bisections_(goals_) {}

  void run(const std::vector<Inputs>& seeds, bool is_thorough) {
    const Inputs& first = seeds.front();
    first_states_ = note(first, prober_.read(first));
    for (const Knob& knob : knobs_.pointed(first)) sweep(knob);
    for (const Inputs& seed : seeds)
      if (!prober_.is_over()) note(seed, prober_.read(seed));
    if (!is_thorough) return;
    std::optional<Inputs> base = take(first_states_);
    climb_to_missed_goals(first);
    for (size_t bases = 0; base && bases < most_bases && !prober_.is_over(); base = next_base(++bases))
      for (const Knob& knob : knobs_.thorough(bases == 0 ? first : *base, bases == 0)) sweep(knob);
  }

 private:
  struct Point {
    double setting;
    Readings readings;
  };

  std::string note(const Inputs& inputs, const Readings& readings) {
    std::string states;
    for (size_t goal = 0; goal < goals_; ++goal) {
      states += readings[goal].state();
      if (readings[goal].high > 0) has_passed_[2 * goal] = true;
      if (readings[goal].low < 0) has_passed_[2 * goal + 1] = true;
    }
    const auto [entry, is_new] = candidates_.try_emplace(states, inputs);
    if (entry->second && elements_in(inputs) < elements_in(*entry->second) && elements_in(inputs) > 0)
      entry->second = inputs;
    return states;
  }

  Inputs take(const std::string& states) {
    for (size_t goal = 0; goal < goals_; ++goal) covered_.emplace(goal, states[goal]);
    return *std::exchange(candidates_.at(states), std::nullopt);
  }

  // The most states that no base has had, and then the furthest from the first.
  std::optional<Inputs> next_base(size_t bases) {
    std::pair<size_t, size_t> best;
    const std::string* chosen = nullptr;
    for (const auto& [states, inputs] : candidates_) {
      std::pair<size_t, size_t> merit;
      for (size_t goal = 0; inputs && goal < goals_; ++goal) {
        merit.first += !covered_.contains({goal, states[goal]});
        merit.second += states[goal] != first_states_[goal];
      }
      if (merit <= best) continue;
      best = merit;
      chosen = &states;
    }
    if (!chosen || (best.first == 0 && bases > most_combinations)) return std::nullopt;
    return take(*chosen);
  }

  std::optional<Point> try_setting(const Knob& knob, double setting) {
    const std::optional<Inputs> inputs = prober_.is_over() ? std::nullopt : knob.turn(setting);
    std::optional<Readings> readings = inputs ? prober_.probe(*inputs) : std::nullopt;
    if (!readings) return std::nullopt;
    note(*inputs, *readings);
    return Point{setting, std::move(*readings)};
  }

  std::vector<Point> sweep(const Knob& knob) {
    std::vector<Point> points;
    for (const double setting : knob.ladder) {
      if (std::optional<Point> point = try_setting(knob, setting)) points.push_back(std::move(*point));
      if (prober_.was_slow() && knob.settings == Knob::Settings::whole) break;
    }
    std::ranges::sort(points, {}, &Point::setting);
    for (size_t goal = 0; knob.settings != Knob::Settings::unrelated && goal < goals_; ++goal)
      for (const int direction : {1, -1})
        for (size_t i = 1; i < points.size(); ++i)
          if (bisect(knob, goal, direction, points[i - 1], points[i])) break;
    return points;
  }

  // Returns whether the goal lies between the two.
  bool bisect(const Knob& knob, size_t goal, int direction, const Point& left, const Point& right) {
    const auto distance = [&](const Point& point) { return extent(point.readings[goal], direction); };
    if (!left.readings[goal].is_reached() || !right.readings[goal].is_reached() ||
        !(distance(left) * distance(right) < 0))
      return false;
    if (++bisections_[goal] > most_bisections) return true;
    double low = left.setting;
    double high = right.setting;
    for (int step = 0; step < 64; ++step) {
      const double middle = knob.settings == Knob::Settings::whole ? std::floor((low + high) / 2) : (low + high) / 2;
      const std::optional<Point> point = low < middle && middle < high ? try_setting(knob, middle) : std::nullopt;
      if (!point || distance(*point) == 0) break;
      ((distance(*point) < 0) == (distance(left) < 0) ? low : high) = middle;
    }
    return true;
  }

  void climb_to_missed_goals(const Inputs& base) {
    const Readings readings = prober_.read(base);
    size_t climbs = 0;
    for (size_t i = 0; i < has_passed_.size() && climbs < most_climbs; ++i) {
      if (has_passed_[i] || !readings[i / 2].is_reached()) continue;
      ++climbs;
      std::optional<Inputs> at = base;
      for (int step = 0; step < 4 && at && !has_passed_[i]; ++step) at = climb(*at, i / 2, i % 2 == 0 ? 1 : -1);
    }
  }

  // For each input, how the goal moves with each of its runs of elements. Empty for an input that is to stay.
  std::vector<std::vector<double>> slopes(const Inputs& base, size_t goal, int direction) {
    const double start = extent(prober_.read(base)[goal], direction);
    std::vector<std::vector<double>> all(base.size());
    for (size_t i = 0; i < base.size(); ++i) {
      if (!knobs_.is_continuous(base[i])) continue;
      const Tensor& tensor = base[i].datum.tensor();
      const int64_t runs = std::min(tensor.count(), most_slopes);
      for (int64_t run = 0; run < runs && !prober_.is_over(); ++run) {
        Inputs moved = base;
        moved[i].datum = remade(tensor, [&](int64_t at, double old) {
          return at * runs / tensor.count() != run
                     ? old
                     : old - (is_floating(tensor.type()) ? 0.01 * (1 + std::abs(old)) : 1);
        });
        const double slope = start - extent(prober_.read(moved)[goal], direction);
        all[i].push_back(std::isfinite(slope) ? slope : 0);
      }
    }
    return all;
  }

  // Returns better inputs, if there are any along the slopes or along their signs.
  std::optional<Inputs> climb(const Inputs& base, size_t goal, int direction) {
    const std::vector<std::vector<double>> all = slopes(base, goal, direction);
    double steepest = 0;
    for (const std::vector<double>& each : all)
      for (const double slope : each) steepest = std::max(steepest, std::abs(slope));
    double best = extent(prober_.read(base)[goal], direction);
    std::optional<Inputs> result;
    for (const bool takes_signs : {false, true}) {
      Knob knob = {Knob::Settings::real, {0}, [&](double setting) {
                     Inputs inputs = base;
                     for (size_t i = 0; i < base.size(); ++i) {
                       if (all[i].empty()) continue;
                       const Tensor& tensor = base[i].datum.tensor();
                       inputs[i].datum = remade(tensor, [&](int64_t at, double old) {
                         const double slope = all[i][static_cast<size_t>(at * std::ssize(all[i]) / tensor.count())];
                         return old + setting * (takes_signs ? (slope > 0) - (slope < 0) : slope / steepest);
                       });
                     }
                     return inputs;
                   }};
      for (double length = 0x1p-4; steepest > 0 && length <= 0x1p16; length *= 2) knob.ladder.push_back(length);
      for (const Point& point : sweep(knob)) {
        if (!(extent(point.readings[goal], direction) > best)) continue;
        best = extent(point.readings[goal], direction);
        result = knob.turn(point.setting);
      }
    }
    return result;
  }

  const Knobs& knobs_;
  Prober& prober_;
  size_t goals_;
  // For each goal, whether a distance has been above zero, and whether one has been below.
  std::vector<bool> has_passed_;
  std::vector<int> bisections_;
  // The smallest inputs for each state of the goals. Nothing, once they have been a base.
  std::map<std::string, std::optional<Inputs>> candidates_;
  std::set<std::pair<size_t, char>> covered_;
  std::string first_states_;
};

const OperatorRegistry& registry_of(const VerifyOptions& options) {
  return options.session.operators ? *options.session.operators : builtin_operators();
}

}  // namespace

AimedResult aim(const Model& a, const Model& b, const std::vector<Port>& ports, Remainder& remainder,
                const std::vector<Inputs>& seeds, const VerifyOptions& options, Clock::time_point deadline) {
  const Aims aims = aims_at(remainder, registry_of(options));
  const Knobs knobs(a, ports, options, aims, seeds.front());
  Prober prober(a, b, remainder, aims, options, deadline);
  AimedSearch(aims, knobs, prober).run(seeds, !options.tolerance);
  return {std::move(prober.witness()), prober.trials(), unreached_subgraphs(aims, prober)};
}

std::vector<std::string> unreached_by(const Model& a, const Model& b, Remainder& remainder,
                                      const std::vector<Inputs>& seeds, const VerifyOptions& options) {
  Aims aims = aims_at(remainder, registry_of(options));
  std::erase_if(aims.goals, [](const Goal& goal) { return goal.value; });
  if (aims.goals.empty()) return {};
  Prober prober(a, b, remainder, aims, options, Clock::now() + 8 * options.timeout);
  for (const Inputs& seed : seeds) prober.read(seed);
  return unreached_subgraphs(aims, prober);
}

}  // namespace isonnx::verification
