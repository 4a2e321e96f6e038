#pragma once

#include "tests/support/support.hpp"

namespace isonnx::test {

inline Tensor words(std::vector<std::string> values) {
  const int64_t count = std::ssize(values);
  return Tensor::strings(std::move(values), {count});
}

/// These attributes, in place of any of the same names.
inline Attributes operator+(Attributes attributes, const Attributes& changes) {
  for (const Attribute& change : changes) {
    std::erase_if(attributes, [&](const Attribute& each) { return each.name == change.name; });
    attributes.push_back(change);
  }
  return attributes;
}

/// One node of ai.onnx.ml, in a model that imports nothing else.
inline Model ml_model(const std::string& op_type, const std::vector<ValueType>& inputs, const Attributes& attributes,
                      int version = 3) {
  GraphBuilder g;
  g.import_domain("ai.onnx.ml", version);
  std::vector<Value*> values;
  for (const ValueType& type : inputs) values.push_back(g.input(type));
  const std::size_t outputs = op_type.ends_with("Classifier") ? 2 : 1;
  for (Value* output : g.node("ai.onnx.ml." + op_type, values, attributes, outputs).outputs()) g.output(output);
  Model model = g.model();
  model.opsets.erase(model.opsets.begin());
  return model;
}

inline std::vector<Tensor> run_ml(const std::string& op_type, const std::vector<Tensor>& inputs,
                                  const Attributes& attributes, int version = 3) {
  std::vector<ValueType> types;
  for (const Tensor& input : inputs)
    types.push_back(ValueType::tensor(input.type(), std::vector<DeclaredDim>(input.rank())));
  return run_everywhere(ml_model(op_type, types, attributes, version), inputs);
}

inline std::string ml_error(const std::string& op_type, const std::vector<Tensor>& inputs, const Attributes& attributes,
                            int version = 3) {
  return error_of([&] { run_ml(op_type, inputs, attributes, version); });
}

}  // namespace isonnx::test
