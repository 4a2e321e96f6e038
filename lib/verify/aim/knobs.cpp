#include "lib/verify/aim/knobs.hpp"

#include <algorithm>
#include <cmath>
#include <isonnx/evaluation.hpp>
#include <numeric>

#include "lib/verify/input_values.hpp"

namespace isonnx::verification {
namespace {

using Ladder = std::vector<double>;
using Element = std::function<double(double setting, int64_t position, double old)>;

constexpr double most_elements = 1 << 22;

Ladder by_magnitude(Ladder ladder) {
  std::ranges::sort(ladder, {}, [](double each) { return std::pair(std::abs(each), each < 0); });
  ladder.erase(std::unique(ladder.begin(), ladder.end()), ladder.end());
  return ladder;
}

Ladder wholes_near(const Ladder& landmarks) {
  Ladder ladder;
  for (const double landmark : landmarks)
    for (const double step : {0, 1, -1, 2})
      if (std::abs(landmark) < 0x1p53) ladder.push_back(std::round(std::abs(landmark)) + step);
  return ladder;
}

Ladder with_negatives(Ladder ladder) {
  for (const double each : Ladder(ladder)) ladder.push_back(-each);
  return by_magnitude(std::move(ladder));
}

Ladder size_ladder(const Ladder& landmarks, bool is_thorough, bool has_zero) {
  Ladder ladder = wholes_near(landmarks);
  for (int size = 0; is_thorough && size <= 72; ++size) ladder.push_back(size);
  for (int size = 64; is_thorough && size <= 1 << 16; size *= 2)
    ladder.insert(ladder.end(), {size - 1.0, size + 0.0, size + 1.0, size * 1.125, size * 1.5});
  std::erase_if(ladder, [&](double size) { return size < (has_zero ? 0 : 1); });
  return by_magnitude(std::move(ladder));
}

Ladder integer_ladder(const Ladder& landmarks) {
  Ladder ladder = wholes_near(landmarks);
  for (int number = 0; number <= 16; ++number) ladder.push_back(number);
  for (double power = 32; power <= 0x1p62; power *= power < 0x1p33 ? 2 : 0x1p7)
    ladder.insert(ladder.end(), {power - 1, power, power + 1, power * 1.37});
  return with_negatives(std::move(ladder));
}

Ladder scale_ladder() {
  Ladder ladder = {0, 1e-30, 1e-20, 1e-12, 1e12, 1e20, 1e30};
  for (double scale = 0x1p-30; scale <= 0x1p30; scale *= scale >= 0x1p-12 && scale < 0x1p12 ? 2 : 4)
    ladder.push_back(scale);
  return with_negatives(std::move(ladder));
}

Ladder reals_near(const Ladder& landmarks) {
  Ladder ladder;
  for (const double each : landmarks)
    for (const double factor : {1.0, 1 + 0x1p-23, 1 - 0x1p-23, 2.0, 0.5}) ladder.push_back(each * factor);
  return with_negatives(std::move(ladder));
}

Knob element_knob(const Inputs& base, std::vector<size_t> which, Ladder ladder, Element element) {
  const bool is_real = is_floating(base[which[0]].datum.type());
  return {is_real ? Knob::Settings::real : Knob::Settings::whole, std::move(ladder), [=](double setting) {
            Inputs inputs = base;
            for (const size_t i : which)
              inputs[i].datum =
                  remade(base[i].datum.tensor(), [&](int64_t at, double old) { return element(setting, at, old); });
            return inputs;
          }};
}

double filling(double setting, int64_t /*position*/, double /*old*/) { return setting; }
double scaling(double setting, int64_t /*position*/, double old) { return setting * old; }
double shifting(double setting, int64_t /*position*/, double old) { return setting + old; }
double counting(double setting, int64_t position, double /*old*/) { return setting + static_cast<double>(position); }

Element setting_one(int64_t chosen) {
  return [=](double setting, int64_t position, double old) { return position == chosen ? setting : old; };
}

Tensor repeated(Tensor tensor, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.shape()[axis] == shape[axis]) continue;
    std::vector<int64_t> places(static_cast<size_t>(shape[axis]));
    for (int64_t i = 0; int64_t& place : places) place = i++ % tensor.shape()[axis];
    tensor = compute("Gather", {tensor, Tensor::of(places)}, {{"axis", axis}});
  }
  return tensor;
}

}  // namespace

Tensor remade(const Tensor& like, FunctionRef<double(int64_t, double)> element) {
  Tensor numbers = converted(like, DataType::float64).clone();
  const Range held = range_of(like.type());
  for (int64_t i = 0; i < like.count(); ++i) {
    double& number = numbers.mutable_data<double>()[i];
    number = element(i, number);
    if (!is_floating(like.type()))
      number = std::clamp(std::round(number), std::max(held.low, -0x1p62), std::min(held.high, 0x1p62));
  }
  return converted(numbers, like.type());
}

Knobs::Knobs(const Model& model, const std::vector<Port>& ports, const VerifyOptions& options, const Aims& aims,
             const Inputs& first)
    : ports_(ports),
      options_(options),
      aims_(aims),
      roles_(input_roles(model, shapes_with(ports, options, open_axes(ports, options, first)))) {}

bool Knobs::is_free(const NamedDatum& input) const {
  return input.datum.is_tensor() && is_ordinary_number(input.datum.type()) && input.datum.tensor().count() > 0 &&
         std::ranges::count(options_.inputs, input.name, &NamedDatum::name) == 0;
}

bool Knobs::is_mask(const NamedDatum& input) const {
  return input.datum.type() == DataType::boolean || roles_.at(input.name).kind == InputRole::Kind::mask;
}

bool Knobs::is_continuous(const NamedDatum& input) const {
  return is_free(input) && !is_mask(input) && roles_.at(input.name).kind == InputRole::Kind::number;
}

std::optional<Inputs> Knobs::resized(Inputs inputs, const AxisSizes& sizes, bool redraws) const {
  const InputShapes shapes = shapes_with(ports_, options_, sizes);
  Draws draws(options_.session.seed);
  for (NamedDatum& input : inputs) {
    const Shape& shape = shapes.at(input.name);
    if (!input.datum.is_tensor() || input.datum.tensor().shape() == shape) continue;
    double count = 1;
    for (const int64_t size : shape) count *= static_cast<double>(size);
    if (count > most_elements) return std::nullopt;
    const InputRole& role = roles_.at(input.name);
    const bool is_drawn = redraws && (!is_integer(input.datum.type()) || role.kind != InputRole::Kind::small);
    input.datum = is_drawn || input.datum.tensor().count() == 0
                      ? draw_tensor(input.datum.type(), shape, InputKind::ordinary, draws, role)
                      : repeated(input.datum.tensor(), shape);
  }
  return inputs;
}

// Each axis alone, and then all that are not the first of an input, as an image's are.
void Knobs::add_sizes(std::vector<Knob>& knobs, const Inputs& base, const Ladder& ladder, bool redraws) const {
  const AxisSizes sizes = open_axes(ports_, options_, base);
  std::vector<std::vector<std::string>> groups;
  std::vector<std::string> inner;
  for (const auto& entry : sizes) {
    groups.push_back({entry.first});
    const auto starts_with_it = [&](const Port& port) {
      return port.type.shape && !port.type.shape->empty() && port.type.shape->front().name == entry.first;
    };
    if (entry.first != "axis 0" && std::ranges::none_of(ports_, starts_with_it)) inner.push_back(entry.first);
  }
  if (inner.size() > 1) groups.push_back(inner);
  for (const std::vector<std::string>& group : groups)
    knobs.push_back({Knob::Settings::whole, ladder, [=, this](double size) {
                       AxisSizes changed = sizes;
                       for (const std::string& name : group) changed[name] = static_cast<int64_t>(size);
                       return resized(base, changed, redraws);
                     }});
}

// All set, none set, padding on the left, padding on the right, and holes.
void Knobs::add_masks(std::vector<Knob>& knobs, const Inputs& base) const {
  for (size_t i = 0; i < base.size(); ++i) {
    if (!is_free(base[i]) || !is_mask(base[i])) continue;
    const Shape& shape = base[i].datum.tensor().shape();
    const int64_t length = shape.empty() ? 1 : shape.back();
    knobs.push_back(
        element_knob(base, {i}, {0, 1, 2, 3, 4, 5, 6, 7}, [=](double pattern, int64_t at, double) -> double {
          if (pattern < 2) return 1 - pattern;
          if (pattern < 4) return (at % length >= length / 2) == (pattern == 2);
          return scramble(static_cast<std::uint64_t>(8 * at + static_cast<int64_t>(pattern))) % 3 != 0;
        }));
    knobs.back().settings = Knob::Settings::unrelated;
  }
}

void Knobs::add_redraws(std::vector<Knob>& knobs, const Inputs& base) const {
  Ladder seeds(21);
  std::iota(seeds.begin(), seeds.end(), 0);
  for (size_t i = 0; i < base.size(); ++i) {
    if (!is_free(base[i]) || is_mask(base[i])) continue;
    knobs.push_back({Knob::Settings::unrelated, seeds, [=, this](double setting) {
                       const auto seed = static_cast<size_t>(setting);
                       Draws draws(options_.session.seed + seed);
                       Inputs inputs = base;
                       inputs[i].datum =
                           draw_tensor(base[i].datum.type(), base[i].datum.tensor().shape(),
                                       all_input_kinds()[seed % 7], draws, roles_.at(base[i].name), seed / 7);
                       return inputs;
                     }});
  }
}

// A tolerance is meant for ordinary values, so then the floats stay as they are.
std::vector<Knob> Knobs::pointed(const Inputs& base) const {
  std::vector<Knob> knobs;
  for (size_t i = 0; i < base.size(); ++i) {
    if (!is_free(base[i]) || is_mask(base[i])) continue;
    if (is_integer(base[i].datum.type())) {
      knobs.push_back(element_knob(base, {i}, by_magnitude(wholes_near(aims_.near_landmarks)), filling));
    } else if (!options_.tolerance) {
      knobs.push_back(element_knob(base, {i}, by_magnitude(aims_.near_landmarks), filling));
    }
  }
  add_sizes(knobs, base, size_ladder(aims_.near_landmarks, false, options_.tries_empty_axes), true);
  add_masks(knobs, base);
  return knobs;
}

std::vector<Knob> Knobs::thorough(const Inputs& base, bool is_first) const {
  std::vector<Knob> knobs;
  add_sizes(knobs, base, size_ladder(aims_.landmarks, true, options_.tries_empty_axes), is_first);
  add_masks(knobs, base);
  Ladder reals = scale_ladder();
  for (const double each : reals_near(aims_.landmarks)) reals.push_back(each);
  std::vector<size_t> floats;
  for (size_t i = 0; i < base.size(); ++i) {
    if (!is_free(base[i]) || is_mask(base[i])) continue;
    const bool is_real = is_floating(base[i].datum.type());
    const Ladder ladder = is_real ? by_magnitude(reals) : integer_ladder(aims_.landmarks);
    const int64_t count = base[i].datum.tensor().count();
    if (is_real) floats.push_back(i);
    if (is_real && count > 1) knobs.push_back(element_knob(base, {i}, scale_ladder(), scaling));
    knobs.push_back(element_knob(base, {i}, ladder, filling));
    if (count == 1) continue;
    knobs.push_back(element_knob(base, {i}, ladder, is_real ? shifting : counting));
    for (int64_t at = 0; at < count; at += count <= 8 ? 1 : count - 1)
      knobs.push_back(element_knob(base, {i}, ladder, setting_one(at)));
  }
  if (floats.size() > 1) knobs.push_back(element_knob(base, floats, scale_ladder(), scaling));
  add_redraws(knobs, base);
  return knobs;
}

}  // namespace isonnx::verification
