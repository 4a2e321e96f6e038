#include <algorithm>
#include <isonnx/random_graphs.hpp>
#include <set>

#include "kernels/threads/float_environment.hpp"
#include "lib/verify/listing.hpp"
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

bool suits(const Motif& motif, const Sketch& s) { return motif.since <= s.opset() && (!s.is_tame() || motif.is_tame); }

void try_drawing(FunctionRef<void()> draw) {
  try {
    draw();
  } catch (const Error& error) {  // its choices did not fit its operand
    if (error.code() == ErrorCode::internal) throw;
  }
}

// Which motifs hold each operator, as far as some draws of each show. Those with subgraphs hold others.
std::multimap<std::string, Motif> motifs_by_operator() {
  std::multimap<std::string, Motif> all;
  for (const auto family : {layout_motifs, arithmetic_motifs, product_motifs, control_motifs}) {
    for (const Motif& motif : family()) {
      std::set<std::string> operators;
      for (std::uint64_t seed = 0; seed < 24; ++seed) {
        Sketch s(seed, false);
        if (!suits(motif, s)) continue;
        try_drawing([&] { motif.draw(s); });
        const Model model = s.finish();
        for (const Node& node : model.graph->nodes()) operators.insert(operator_name(node));
      }
      for (const std::string& name : operators) all.emplace(name, motif);
    }
  }
  return all;
}

// Any operator that takes operands of one type and shape, and needs no attribute.
void draw_plainly(Sketch& s, const std::string& name) {
  const size_t dot = name.rfind('.');
  if (dot != std::string::npos) s.import_domain(name.substr(0, dot));
  Value* x = s.operand(s.one_in(4) ? numbers() : floats());
  for (size_t count = s.one_of<size_t>({1, 1, 2}); count <= 3; ++count) {
    std::vector<Value*> operands = {x};
    while (operands.size() < count)
      operands.push_back(s.one_in(2) ? s.partner(s.type(x), s.shape(x))
                                     : s.filled(s.type(x), s.one_of({0.0, -0.0, 1.0, 2.0, 0.5})));
    bool is_drawn = false;
    try_drawing([&] { is_drawn = s.op(name, operands) != nullptr; });
    if (is_drawn) return;
  }
}

// Now and then the root is drawn inside a subgraph.
bool draw_root(Sketch& s) {
  static const std::multimap<std::string, Motif> holders = motifs_by_operator();
  const std::string& root = s.roots[s.bits() % s.roots.size()];
  auto [first, last] = holders.equal_range(s.one_in(5) ? s.one_of({"Loop", "Loop", "If"}) : root);
  if (first == last || s.one_in(4)) return draw_plainly(s, root), true;
  const Motif& motif = std::next(first, s.below(std::distance(first, last)))->second;
  if (!suits(motif, s)) return false;
  try_drawing([&] { motif.draw(s); });
  return true;
}

}  // namespace

void draw_motif(Sketch& s) {
  static const std::vector<Motif> motifs = weighted_motifs();
  if (!s.roots.empty() && !s.one_in(4) && draw_root(s)) return;
  while (true) {
    const Motif& motif = motifs[s.bits() % motifs.size()];
    if (suits(motif, s)) return try_drawing([&] { motif.draw(s); });
  }
}

}  // namespace verification

Model random_graph(std::uint64_t seed, Level level, const std::vector<std::string>& roots) {
  const kernels::DefaultFloatEnvironment environment;
  verification::Sketch sketch(seed, level == Level::relaxed);
  sketch.roots = roots;
  for (std::int64_t left = sketch.is_tame() ? 1 : sketch.between(1, 4); left > 0; --left) draw_motif(sketch);
  return sketch.finish();
}

}  // namespace isonnx
