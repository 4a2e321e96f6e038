#pragma once

// The patterns that random graphs are made of. Each draws what some pass or fusion matches, and about as often a near
// miss: the same nodes with one condition broken. One that throws has added only valid nodes.

#include <vector>

#include "lib/verify/random/sketch.hpp"

namespace isonnx::verification {

struct Motif {
  void (*draw)(Sketch& s);
  /// How often it is drawn, beside the others.
  int weight = 1;
  /// The first opset in which it can be written.
  int since = 1;
  /// Whether it holds a match for level `relaxed`, and nothing that turns a change of rounding into a large error.
  bool is_tame = false;
};

std::vector<Motif> layout_motifs();
std::vector<Motif> arithmetic_motifs();
std::vector<Motif> product_motifs();
std::vector<Motif> control_motifs();

/// Draws any motif that the sketch allows.
void draw_motif(Sketch& s);

// What several families of motifs use.

/// Any elementwise function of one float.
Value* draw_unary(Sketch& s, Value* x);
/// A Reshape, Flatten, Squeeze or Unsqueeze.
Value* draw_view(Sketch& s, Value* x);
Value* draw_slice(Sketch& s, Value* x);

}  // namespace isonnx::verification
