// A client of ONNX Runtime's own C++ header, linked with our libonnxruntime.so.

#include <onnxruntime_cxx_api.h>

#include <future>
#include <isonnx/io.hpp>

#include "tests/io/files.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using ::testing::Pair;

std::pair<OrtErrorCode, std::string> status_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Ort::Exception& error) {
    return {error.GetOrtErrorCode(), error.what()};
  }
  return {ORT_OK, ""};
}

template <class T>
std::vector<T> elements(const auto& value) {
  const T* first = value.template GetTensorData<T>();
  return {first, first + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

class Abi : public ::testing::Test {
 protected:
  static Model doubling() {
    GraphBuilder g;
    Value* x = g.input<float>({"batch", 2}, "x");
    g.output(g.op("Mul", {x, g.constant(floats({2, 2}), "w")}), "y");
    g.output(g.constant(floats({5, 6})), "fixed");
    Model model = g.model();
    model.producer_name = std::string("maker");
    model.annotations.metadata = {{"rate", "16000"}};
    return model;
  }

  Ort::Session open(const Model& model) {
    const std::string bytes = serialize(model);
    return {environment, bytes.data(), bytes.size(), options};
  }
  Ort::Session open() { return open(doubling()); }

  template <class T>
  Ort::Value view(std::vector<T>& values, const std::vector<int64_t>& shape) {
    return Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(), shape.size());
  }

  static Ort::Value run(Ort::Session& session, const Ort::Value& input, const char* output = "y",
                        const Ort::RunOptions& settings = {}) {
    const char* name = "x";
    return std::move(session.Run(settings, &name, &input, 1, &output, 1)[0]);
  }

  Ort::Env environment;
  Ort::SessionOptions options;
  Ort::AllocatorWithDefaultOptions allocator;
  Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<float> numbers = {1, 2, 3, 4};
  Ort::Value x = view(numbers, {2, 2});
};

TEST_F(Abi, NoEntryIsNullAndThoseLeftOutGiveTheirNames) {
  const OrtApi* api = OrtGetApiBase()->GetApi(29);
  std::vector<OrtStatus* (*)()> entries(425);
  std::memcpy(entries.data(), api, entries.size() * sizeof entries[0]);
  EXPECT_EQ(std::ranges::count(entries, nullptr), 0);
  EXPECT_THAT(status_of([&] { Ort::ThrowOnError(entries[415]()); }),
              Pair(ORT_NOT_IMPLEMENTED, HasSubstr("RunOptionsEnableProfiling")));
  EXPECT_THAT(status_of([] { Ort::CustomOpDomain("mine"); }),
              Pair(ORT_NOT_IMPLEMENTED, HasSubstr("CreateCustomOpDomain")));
  EXPECT_THAT(status_of([&] { Ort::ModelCompilationOptions(environment, options); }),
              Pair(ORT_NOT_IMPLEMENTED, HasSubstr("CreateModelCompilationOptions")));
  EXPECT_EQ(OrtGetApiBase()->GetApi(1), api);
  EXPECT_EQ(OrtGetApiBase()->GetApi(1000), nullptr);
  EXPECT_THAT(Ort::GetAvailableProviders(), ElementsAre("CPUExecutionProvider"));
}

TEST_F(Abi, GivesTheLibrarysBits) {
  const std::filesystem::path path = ISONNX_SOURCE_DIR "/examples/digits/digits.onnx";
  Tensor images = noise({5, 1, 8, 8});
  const Ort::Value input =
      Ort::Value::CreateTensor(memory, images.mutable_data<float>(), 320, images.shape().begin(), 4);
  const char* names[] = {"image", "scores"};
  options.SetIntraOpNumThreads(2);
  Ort::Session session(environment, path.c_str(), options);
  EXPECT_THAT(floats(elements<float>(session.Run({}, names, &input, 1, names + 1, 1)[0]), {5, 10}),
              Is(Session(path).run({{"image", images}})["scores"]));
}

TEST_F(Abi, DescribesAModel) {
  const Ort::Session session = open();
  EXPECT_THAT(session.GetInputNames(), ElementsAre("x"));
  EXPECT_THAT(session.GetOutputNames(), ElementsAre("y", "fixed"));
  const Ort::TypeInfo type = session.GetOutputTypeInfo(0);
  EXPECT_EQ(type.GetTensorTypeAndShapeInfo().GetElementType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  EXPECT_THAT(type.GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(-1, 2));
  EXPECT_STREQ(type.GetTensorTypeAndShapeInfo().GetSymbolicDimensions()[0], "batch");
  const Ort::ModelMetadata metadata = session.GetModelMetadata();
  EXPECT_STREQ(metadata.GetProducerNameAllocated(allocator).get(), "maker");
  EXPECT_STREQ(metadata.GetCustomMetadataMapKeysAllocated(allocator).at(0).get(), "rate");
  EXPECT_STREQ(metadata.LookupCustomMetadataMapAllocated("rate", allocator).get(), "16000");
  EXPECT_EQ(metadata.LookupCustomMetadataMapAllocated("other", allocator), nullptr);
}

TEST_F(Abi, AResultIsTheClientsOwnAndOutlivesItsSession) {
  Ort::Value result(nullptr);
  {
    Ort::Session session = open();
    run(session, x, "fixed").At<float>({1}) = 9;
    result = run(session, x, "fixed");
  }
  EXPECT_THAT(elements<float>(result), ElementsAre(5, 6));
}

TEST_F(Abi, HeedsOptions) {
  const ScratchFolder folder;
  std::vector<float> factors = {3, 4};
  options.AddInitializer("w", view(factors, {2}))
      .SetOptimizedModelFilePath((folder / "saved.onnx").c_str())
      .EnableProfiling((folder / "times").c_str());
  Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, "batch", 2));
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  EXPECT_EQ(options.Clone().GetConfigEntry("session.intra_op.allow_spinning"), "0");
  Ort::Session session = open();
  EXPECT_THAT(elements<float>(run(session, x)), ElementsAre(3, 8, 9, 16));
  EXPECT_EQ(Session(folder / "saved.onnx").inputs()[0].type.shape.value()[0].size, 2);
  EXPECT_THAT(read_file(session.EndProfilingAllocated(allocator).get()), HasSubstr(R"("op_name":"Mul")"));
  options.AddConfigEntry("session.set_denormal_as_zero", "1");
  EXPECT_THAT(status_of([&] { open(); }), Pair(ORT_INVALID_ARGUMENT, HasSubstr("set_denormal_as_zero")));
}

TEST_F(Abi, TurnsEachFailureIntoAStatus) {
  EXPECT_THAT(status_of([&] { Ort::Session(environment, "absent.onnx", options); }),
              Pair(ORT_NO_SUCHFILE, HasSubstr("absent.onnx")));
  EXPECT_EQ(status_of([&] { Ort::Session(environment, "no model", 8, options); }).first, ORT_INVALID_PROTOBUF);
  EXPECT_THAT(status_of([&] { Ort::Session(environment, nullptr, options); }),
              Pair(ORT_INVALID_ARGUMENT, HasSubstr("null")));
  EXPECT_THAT(status_of([&] { view(numbers, {5}); }), Pair(ORT_INVALID_ARGUMENT, HasSubstr("takes 20 bytes")));
  EXPECT_EQ(status_of([&] { view(numbers, {-1}); }).first, ORT_INVALID_ARGUMENT);
  EXPECT_EQ(status_of([&] { view(numbers, {INT64_MAX, 4}); }).first, ORT_FAIL);
  EXPECT_EQ(status_of([&] { x.At<float>({0, 2}); }).first, ORT_INVALID_ARGUMENT);
  Ort::Session session = open();
  EXPECT_THAT(status_of([&] { run(session, view(numbers, {4})); }), Pair(ORT_INVALID_ARGUMENT, HasSubstr("'x'")));
  EXPECT_THAT(status_of([&] { run(session, x, "z"); }), Pair(ORT_INVALID_ARGUMENT, HasSubstr("'z'")));
  EXPECT_EQ(status_of([&] { session.GetInputTypeInfo(1); }).first, ORT_INVALID_ARGUMENT);
  Ort::RunOptions stoppable;
  EXPECT_THAT(status_of([&] { run(session, x, "y", stoppable.SetTerminate()); }),
              Pair(ORT_FAIL, HasSubstr("cancelled")));
  EXPECT_THAT(elements<float>(run(session, x, "y", stoppable.UnsetTerminate())), ElementsAre(2, 4, 6, 8));
}

TEST_F(Abi, BindsOutputsToTheDeviceToABufferAndOverTheInput) {
  Ort::Session session = open();
  Ort::IoBinding binding(session);
  binding.BindOutput("y", memory);
  for (const int64_t rows : {1, 2}) {
    binding.BindInput("x", view(numbers, {rows, 2}));
    session.Run({}, binding);
    EXPECT_EQ(elements<float>(binding.GetOutputValues().at(0)).size(), 2 * rows);
  }
  std::vector<float> fixed(2);
  binding.BindOutput("fixed", view(fixed, {2}));
  binding.BindOutput("y", x);
  for (int turn = 0; turn < 2; ++turn) session.Run({}, binding);
  EXPECT_THAT(binding.GetOutputNames(), ElementsAre("y", "fixed"));
  EXPECT_THAT(numbers, ElementsAre(4, 8, 12, 16));
  EXPECT_THAT(fixed, ElementsAre(5, 6));
  binding.BindOutput("y", view(numbers, {1, 2}));
  EXPECT_THAT(status_of([&] { session.Run({}, binding); }), Pair(ORT_INVALID_ARGUMENT, HasSubstr("its buffer is")));
}

TEST_F(Abi, RunsAsynchronously) {
  const char* names[] = {"x", "y"};
  Ort::Value y(nullptr);
  const Ort::RunOptions settings;
  auto* count = new std::promise<std::size_t>;
  std::future<std::size_t> done = count->get_future();
  const auto finish = [](void* promise, OrtValue** /*outputs*/, std::size_t size, OrtStatus* status) {
    std::unique_ptr<std::promise<std::size_t>>(static_cast<std::promise<std::size_t>*>(promise))
        ->set_value(Ort::Status(status).IsOK() ? size : 0);
  };
  open().RunAsync(settings, names, &x, 1, names + 1, &y, 1, finish, count);
  ASSERT_EQ(done.get(), 1);
  EXPECT_THAT(elements<float>(y), ElementsAre(2, 4, 6, 8));
}

TEST_F(Abi, CarriesStrings) {
  GraphBuilder g;
  Value* texts = g.input(DataType::string, {2}, "x");
  g.output(g.op("Concat", {texts, texts}, {{"axis", 0}}), "y");
  Ort::Session session = open(g.model());
  const int64_t count = 2;
  Ort::Value input = Ort::Value::CreateTensor(allocator, &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  const char* strings[] = {"né", "to be replaced"};
  input.FillStringTensor(strings, 2);
  std::ranges::copy(std::string_view("a\0b", 3), input.GetResizedStringTensorElementBuffer(1, 3));
  const Ort::Value y = run(session, input);
  input.FillStringTensorElement("later", 0);
  EXPECT_EQ(y.GetStringTensorElement(2), "né");
  std::string all(y.GetStringTensorDataLength(), ' ');
  std::vector<std::size_t> offsets(4);
  y.GetStringTensorContent(all.data(), all.size(), offsets.data(), 4);
  EXPECT_EQ(all, std::string("néa\0bnéa\0b", 12));
  EXPECT_THAT(offsets, ElementsAre(0, 3, 6, 9));
  EXPECT_EQ(status_of([&] { y.GetStringTensorContent(all.data(), 11, offsets.data(), 4); }).first,
            ORT_INVALID_ARGUMENT);
}

TEST_F(Abi, CarriesSequences) {
  GraphBuilder g;
  g.output(
      g.op("SequenceInsert", {g.input(ValueType::sequence(ValueType::tensor(DataType::float32)), "x"), g.floats({7})}),
      "y");
  Ort::Session session = open(g.model());
  EXPECT_EQ(session.GetInputTypeInfo(0).GetSequenceTypeInfo().GetSequenceElementType().GetONNXType(), ONNX_TYPE_TENSOR);
  std::vector<Ort::Value> parts;
  parts.push_back(view(numbers, {4}));
  const Ort::Value y = run(session, Ort::Value::CreateSequence(parts));
  ASSERT_EQ(y.GetCount(), 2);
  EXPECT_EQ(elements<float>(y.GetValue(0, allocator)), numbers);
  EXPECT_THAT(elements<float>(y.GetValue(1, allocator)), ElementsAre(7));
  EXPECT_EQ(status_of([&] { y.GetValue(2, allocator); }).first, ORT_INVALID_ARGUMENT);
}

TEST_F(Abi, CarriesMaps) {
  GraphBuilder g;
  g.import_domain("ai.onnx.ml");
  Value* row = g.op("ai.onnx.ml.DictVectorizer", {g.input(ValueType::map(DataType::int64, DataType::float32), "x")},
                    {{"int64_vocabulary", {9, 8}}});
  g.output(g.op("ai.onnx.ml.ZipMap", {row}, {{"classlabels_int64s", {0, 1}}}), "y");
  Ort::Session session = open(g.model());
  EXPECT_EQ(session.GetInputTypeInfo(0).GetMapTypeInfo().GetMapKeyType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  std::vector<int64_t> keys = {8, 9};
  const Ort::Value y = run(session, Ort::Value::CreateMap(view(keys, {2}), view(numbers, {2})));
  EXPECT_EQ(y.GetTypeInfo().GetSequenceTypeInfo().GetSequenceElementType().GetONNXType(), ONNX_TYPE_MAP);
  std::vector<Ort::Value> maps;
  for (int copy = 0; copy < 2; ++copy) maps.push_back(y.GetValue(0, allocator));
  const Ort::Value map = Ort::Value::CreateSequence(maps).GetValue(1, allocator);
  EXPECT_THAT(elements<int64_t>(map.GetValue(0, allocator)), ElementsAre(0, 1));
  EXPECT_THAT(elements<float>(map.GetValue(1, allocator)), ElementsAre(2, 1));
}

}  // namespace
}  // namespace isonnx::test
