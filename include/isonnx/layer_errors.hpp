#pragma once

// Which layer of a quantized, float16 or relaxed model does the harm.
//
//     const LayerErrors errors = compare_layers(load("model.onnx"), load("int8.onnx"), {.samples = samples});
//     std::puts(errors.layers.front().value_a.c_str());

#include <functional>
#include <isonnx/session.hpp>
#include <limits>
#include <string>
#include <vector>

namespace isonnx {

/// How far B's values lie from A's, over all elements of all samples.
struct ErrorMeasures {
  /// Signal to noise, in decibels. Infinite if the values are equal, and minus infinity if only B's are not finite.
  double snr_db = std::numeric_limits<double>::infinity();
  double cosine = 1;
  double largest = 0;
};

/// A value of A and its counterpart in B.
struct LayerError {
  std::string value_a{};
  std::string value_b{};
  /// The operator that computes it in A, and the node's name.
  std::string op_type{};
  std::string node{};
  /// Its place among the layers, in the order of A.
  std::size_t position = 0;
  bool is_output = false;
  /// As B computes it from the model's inputs.
  ErrorMeasures accumulated{};
  /// As B computes it from A's values for all earlier layers.
  ErrorMeasures own{};
};

/// What `compare_layers` runs, and how.
struct LayerOptions {
  /// At least one. Floats are cast to what B declares.
  std::vector<Inputs> samples{};
  /// The level of B. A runs as written.
  SessionOptions session{.level = Level::none};
  /// Is told what is going on.
  std::function<void(std::string_view)> progress{};
};

/// What `compare_layers` found.
struct LayerErrors {
  /// The lowest `own.snr_db` first.
  std::vector<LayerError> layers{};
  /// The floating-point values of A that B has no counterpart of. Their errors count toward the next layer's own.
  std::size_t unmatched = 0;
  std::size_t samples = 0;
};

/// Pairs the values of the models, in subgraphs and functions too, and measures each pair. Throws if the ports cannot
/// be paired, or if a model fails on a sample.
ISONNX_API LayerErrors compare_layers(const Model& a, const Model& b, const LayerOptions& options);

/// An SVG document: each layer's own and accumulated signal-to-noise ratio, in the order of the model.
ISONNX_API std::string layer_chart(const LayerErrors& errors);

}  // namespace isonnx
