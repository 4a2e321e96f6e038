// Runs the digit classifier in ONNX Runtime and in isonnx, in one process, and prints both labels.

#include <onnxruntime_cxx_api.h>

#include <iostream>
#include <isonnx/isonnx.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  isonnx::Tensor image = isonnx::load_tensor(argv[2]);

  Ort::Env environment;
  environment.DisableTelemetryEvents();
  Ort::Session theirs(environment, argv[1], Ort::SessionOptions());
  const isonnx::Session ours(argv[1]);

  const Ort::Value input =
      Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                               image.mutable_data<float>(), image.count(), image.shape().begin(), image.rank());
  const char* input_name = "image";
  const char* output_name = "label";
  const std::vector<Ort::Value> outputs = theirs.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, 1);
  std::cout << *outputs[0].GetTensorData<std::int64_t>() << ' '
            << ours.run({{input_name, image}})[output_name].values<std::int64_t>()[0] << '\n';
}
