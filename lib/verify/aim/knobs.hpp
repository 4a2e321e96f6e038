#pragma once

// Ways to move a set of inputs by one number: a size, a scale, a value to fill with.

#include "lib/verify/aim/goals.hpp"
#include "lib/verify/input_roles.hpp"
#include "lib/verify/input_sizes.hpp"

namespace isonnx::verification {

struct Knob {
  enum class Settings {
    unrelated,
    /// Neighbouring settings give similar inputs, so a goal that lies between two can be bisected.
    whole,
    real,
  };

  Settings settings = Settings::unrelated;
  /// The settings to try. Where larger ones cost more, they come later.
  std::vector<double> ladder{};
  /// Nothing if the inputs would be too large.
  std::function<std::optional<Inputs>(double)> turn{};
};

class Knobs {
 public:
  /// All arguments must outlive this, and it must outlive its knobs. `first` is inputs on which the model runs.
  Knobs(const Model& model, const std::vector<Port>& ports, const VerifyOptions& options, const Aims& aims,
        const Inputs& first);

  /// Only the settings that the unmatched nodes name.
  std::vector<Knob> pointed(const Inputs& base) const;
  /// Every knob, over its whole range. The sizes of the first base bring new contents, and those of others repeat
  /// theirs.
  std::vector<Knob> thorough(const Inputs& base, bool is_first) const;

  /// Whether the search may change this input's elements by any amount.
  bool is_continuous(const NamedDatum& input) const;

 private:
  bool is_free(const NamedDatum& input) const;
  bool is_mask(const NamedDatum& input) const;
  void add_sizes(std::vector<Knob>& knobs, const Inputs& base, const std::vector<double>& ladder, bool redraws) const;
  void add_masks(std::vector<Knob>& knobs, const Inputs& base) const;
  void add_redraws(std::vector<Knob>& knobs, const Inputs& base) const;
  std::optional<Inputs> resized(Inputs inputs, const AxisSizes& sizes, bool redraws) const;

  const std::vector<Port>& ports_;
  const VerifyOptions& options_;
  const Aims& aims_;
  std::map<std::string, InputRole> roles_;
};

/// A tensor like `like` whose elements are the nearest to what `element` gives for each position and old value.
Tensor remade(const Tensor& like, FunctionRef<double(std::int64_t, double)> element);

}  // namespace isonnx::verification
