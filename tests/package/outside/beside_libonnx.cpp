// Builds and checks a model with libonnx, runs and rewrites it with isonnx, and checks the result with libonnx.

// libonnx's headers leave these to the build.
#ifndef ONNX_NAMESPACE
#define ONNX_NAMESPACE onnx
#endif
#ifndef ONNX_ML
#define ONNX_ML 1
#endif

#include <onnx/checker.h>
#include <onnx/defs/parser.h>

#include <iostream>
#include <isonnx/isonnx.hpp>

int main() {
  onnx::ModelProto proto;
  const char* text = R"(<ir_version: 8, opset_import: ["" : 17]>
                        g (float[2] x) => (float[2] y) { t = Identity(x) y = Neg(t) })";
  if (!onnx::OnnxParser::Parse(proto, text).IsOK()) return 1;
  onnx::checker::check_model(proto);

  const std::string bytes = proto.SerializeAsString();
  isonnx::Model model = isonnx::load(std::as_bytes(std::span(bytes)));
  const isonnx::Outputs outputs = isonnx::Session(model).run({{"x", isonnx::Tensor::of<float>({1, -2})}});
  isonnx::optimize(model);

  if (!proto.ParseFromString(isonnx::serialize(model))) return 1;
  onnx::checker::check_model(proto);
  std::cout << isonnx::join_text(outputs["y"].values<float>()) << " from " << proto.graph().node_size() << " node\n";
}
