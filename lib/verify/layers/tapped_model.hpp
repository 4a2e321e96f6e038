#pragma once

#include <functional>
#include <isonnx/session.hpp>
#include <optional>

namespace isonnx::verification {

/// A value that depends on the inputs, and that holds real numbers: as floats, or quantized with one scale.
struct Layer {
  /// Its own name, and then those of the values that it is a conversion of.
  std::vector<std::string> names;
  std::string op_type;
  std::string node;
  /// Its place among the model's outputs.
  std::optional<std::size_t> output;
  Tensor scale;
  Tensor zero_point;
};

/// A model whose layers can be read, and replaced, as it runs.
class TappedModel {
 public:
  /// Gets a layer's number, how often it has been computed before in this run, and its values as float32 or float64.
  /// Returns what the later layers are to get instead, if anything.
  using Visitor = std::function<Tensor(std::size_t layer, std::size_t occurrence, const Tensor& values)>;

  TappedModel(Model model, const SessionOptions& options);
  TappedModel(const TappedModel&) = delete;
  TappedModel& operator=(const TappedModel&) = delete;

  /// In the order of the model.
  const std::vector<Layer>& layers() const { return layers_; }
  void run(Inputs inputs, Visitor visitor);

 private:
  Tensor visit(std::size_t number, const Tensor& stored);

  std::vector<Layer> layers_;
  std::optional<Session> session_;
  Visitor visitor_;
  std::vector<std::size_t> occurrences_;
};

}  // namespace isonnx::verification
