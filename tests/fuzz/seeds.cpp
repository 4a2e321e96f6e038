// Writes the first inputs of the fuzzers: fuzz_seeds CASES DIR fills DIR/model and DIR/array.
// CASES is the folder of ONNX's node tests.

#include <cstdio>
#include <isonnx/io.hpp>
#include <isonnx/random_graphs.hpp>
#include <isonnx/seeded_inputs.hpp>

namespace isonnx::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_seed = 8 << 10;

void write_model(const Model& model, const fs::path& path) {
  if (const std::string bytes = serialize(model); bytes.size() <= largest_seed) write_file(path, bytes);
}

// The random graphs lack the rare operators. A case's small inputs become constants, so that mutation reaches them.
void write_conformance_case(const fs::path& folder, const fs::path& path) try {
  Model model = load(folder / "model.onnx");
  const std::vector<Value*>& inputs = model.graph->inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->declared.kind != ValueType::Kind::tensor) continue;
    const Tensor given = load_tensor(folder / "test_data_set_0" / join_text("input_", i, ".pb"));
    if (given.count() > 32 || (i == 0 && given.type() == DataType::float32 && given.rank() > 0)) continue;
    Value* constant = model.graph->add_initializer(inputs[i]->name + "_given", given);
    while (inputs[i]->is_used()) inputs[i]->uses()[0].node->set_input(inputs[i]->uses()[0].index, constant);
  }
  write_model(model, path);
} catch (const Error& error) {
  std::fprintf(stderr, "left out: %s\n", error.what());
}

void write_arrays(const fs::path& folder) {
  for (const DataType type :
       {DataType::float32, DataType::float16, DataType::int64, DataType::boolean, DataType::string}) {
    for (const Shape& shape : {Shape(), Shape{0, 2}, Shape{2, 3, 2}}) {
      const Tensor tensor = seeded_tensor(type, shape, 1);
      const std::string stem = join_text(type, "_", shape.size());
      save_npy(tensor, folder / (stem + ".npy"));
      save_datum({"x", tensor}, folder / (stem + ".pb"));
    }
  }
  for (int version = 1; version <= 3; ++version) {
    const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    write_file(folder / join_text("version_", version, ".npy"),
               "\x93NUMPY" + std::string{static_cast<char>(version), '\0'} + length + header + "abcdefghijkl");
  }
}

void write_seeds(const fs::path& cases, const fs::path& folder) {
  fs::create_directories(folder / "model");
  fs::create_directories(folder / "array");
  for (std::uint64_t seed = 0; seed < 600; ++seed)
    write_model(random_graph(seed), folder / "model" / join_text("random_", seed));
  for (const fs::directory_entry& entry : fs::directory_iterator(cases))
    if (entry.path().filename().string().find("expanded") == std::string::npos)
      write_conformance_case(entry.path(), folder / "model" / entry.path().filename());
  write_arrays(folder / "array");
}

}  // namespace
}  // namespace isonnx::fuzz

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: fuzz_seeds CASES DIR");
  isonnx::fuzz::write_seeds(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
