#include <isonnx/random_graphs.hpp>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/random/motifs.hpp"

namespace isonnx {
namespace verification {
namespace {

// Each motif, as often as its weight says.
std::vector<Motif> weighted_motifs() {
  std::vector<Motif> all;
  for (const auto family : {layout_motifs, arithmetic_motifs, product_motifs, control_motifs})
    for (const Motif& motif : family()) all.insert(all.end(), static_cast<size_t>(motif.weight), motif);
  return all;
}

}  // namespace

void draw_motif(Sketch& s) {
  static const std::vector<Motif> motifs = weighted_motifs();
  while (true) {
    const Motif& motif = motifs[s.bits() % motifs.size()];
    if (motif.since > s.opset() || (s.is_tame() && !motif.is_tame)) continue;
    try {
      motif.draw(s);
    } catch (const Error& error) {  // its choices did not fit its operand
      if (error.code() == ErrorCode::internal) throw;
    }
    return;
  }
}

}  // namespace verification

Model random_graph(std::uint64_t seed, Level level) {
  const kernels::DefaultFloatEnvironment environment;
  verification::Sketch sketch(seed, level == Level::relaxed);
  for (std::int64_t left = sketch.is_tame() ? 1 : sketch.between(1, 4); left > 0; --left) draw_motif(sketch);
  return sketch.finish();
}

}  // namespace isonnx
