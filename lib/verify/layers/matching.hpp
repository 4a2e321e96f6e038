#pragma once

#include "lib/verify/layers/tapped_model.hpp"

namespace isonnx::verification {

/// For each layer, its values each time that it was computed.
using Recording = std::vector<std::vector<Tensor>>;

/// For each layer of B, the layer of A that it stands for. Several may stand for one.
using LayerMatches = std::vector<std::optional<std::size_t>>;

/// What A had for that layer of B; no tensor if nothing.
Tensor counterpart(const Recording& in_a, const LayerMatches& matches, std::size_t layer, std::size_t occurrence);

/// Adds to `matches` what one sample shows. `in_a` is A's run on it.
void match_layers(const TappedModel& a, const Recording& in_a, TappedModel& b, const Inputs& sample,
                  LayerMatches& matches);

}  // namespace isonnx::verification
