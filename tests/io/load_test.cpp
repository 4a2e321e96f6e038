#include <sys/stat.h>

#include "lib/io/descriptor.hpp"
#include "tests/io/messages.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test::wire {
namespace {

using namespace std::string_literals;
using enum DataType;
using ::testing::AllOf;

Tensor first_output(const Model& loaded) { return *loaded.graph->outputs()[0]->constant(); }
Tensor weight(const Text& message) { return first_output(parse(weight_model(message))); }
std::string refusal(const Text& bytes, const Limits& limits = {}) {
  return error_of([&] { parse(bytes, {.limits = limits}); });
}
std::string stored(const Tensor& value) { return {value.data<char>(), value.byte_size()}; }

TEST(Load, DecodesTypedFieldsAsRawData) {
  EXPECT_THAT(weight(tensor("w", float32, {2}) + raw_data(raw<float>({1, -2}))), Is(floats({1, -2})));
  EXPECT_THAT(weight(tensor("w", float32, {2}) + text(4, raw<float>({1, -2}))), Is(floats({1, -2})));
  EXPECT_THAT(weight(tensor("w", int64, {2}) + number(7, -3) + number(7, 4)), Is(ints({-3, 4})));
  EXPECT_EQ(stored(weight(tensor("w", int8, {2}) + number(5, -3) + number(5, 4))), "\xfd\x04");
  EXPECT_EQ(stored(weight(tensor("w", float16, {}) + number(5, 0x3c01))), "\x01\x3c");
  EXPECT_THAT(weight(tensor("w", uint32, {}) + number(11, 4'000'000'000)), Is(Tensor::scalar(4'000'000'000U)));
  EXPECT_EQ(weight(tensor("w", string, {2}) + texts(6, {"a", ""})), Tensor::strings({"a", ""}, {2}));
}

TEST(Load, UnpacksNarrowTypesToAByteEach) {
  EXPECT_EQ(stored(weight(tensor("w", int4, {3}) + raw_data("\xf7\x08"))), "\x07\xff\xf8");
  EXPECT_EQ(stored(weight(tensor("w", uint4, {3}) + number(5, 0xf7) + number(5, 8))), "\x07\x0f\x08");
  EXPECT_EQ(stored(weight(tensor("w", int2, {5}) + raw_data("\xe4\x01"))), "\x00\x01\xfe\xff\x01"s);
}

TEST(Load, MakesEveryTrueByteOne) {
  EXPECT_EQ(stored(weight(tensor("w", boolean, {2}) + raw_data("\x7f\x00"s))), "\x01\x00"s);
  EXPECT_EQ(stored(weight(tensor("w", boolean, {}) + number(5, 256))), "\x01");
}

Text sparse_model(const Tensor& indices) {
  const Text values = tensor("w", float32, {2}) + raw_data(raw<float>({7, 9}));
  const Text places = tensor("", indices.type(), indices.shape()) + raw_data(stored(indices));
  return model(text(15, text(1, values) + text(2, places) + number(3, 2) + number(3, 2)) + output("w"));
}

TEST(Load, MakesSparseTensorsDense) {
  for (const Tensor& indices : {ints({1, 2}), ints({0, 1, 1, 0}, {2, 2}), Tensor::of<std::int8_t>({1, 2}),
                                Tensor::of<std::int16_t>({0, 1, 1, 0}, {2, 2}), Tensor::of<std::int32_t>({1, 2})})
    EXPECT_THAT(first_output(parse(sparse_model(indices))), Is(floats({0, 7, 9, 0}, {2, 2})));
  EXPECT_THAT(refusal(sparse_model(ints({0, 1, 0, 2}, {2, 2}))), HasSubstr("index 2 is out of range"));
}

TEST(Load, TakesAnInitializerThatIsListedTwiceOnlyIfBothAgree) {
  const auto listed = [](float value) { return initializer(tensor("w", float32, {}) + raw_data(raw<float>({value}))); };
  EXPECT_EQ(parse(model(listed(0) + listed(0) + output("w"))).graph->initializers().size(), 1);
  EXPECT_THAT(refusal(model(listed(0) + listed(-0.0F) + output("w"))), HasSubstr("twice, with different contents"));
}

TEST(Load, ImportsADomainWhoseVersionGoesWithoutSaying) {
  const Text gelu = texts(1, {"a"}) + texts(2, {"b"}) + text(4, "Gelu") + text(7, "com.microsoft");
  const Text function = text(1, "F") + text(10, "local") + text(4, "a") + text(5, "b") + text(7, gelu);
  const Text graph = input("x") + node("F", {"x"}, {"y"}, text(7, "local")) + output("y");
  const Model loaded = parse(model(graph) + text(25, function));
  EXPECT_EQ(loaded.opset("local"), 1);
  EXPECT_EQ(loaded.opset("com.microsoft"), 1);
  EXPECT_EQ(opset_version(loaded.functions[0].opsets, "com.microsoft"), 1);
}

TEST(Load, GivesConstantOneForm) {
  const auto constant = [](const Text& value) {
    return first_output(parse(model(node("Constant", {}, {"y"}, value) + output("y"))));
  };
  EXPECT_THAT(constant(attribute("value_int", 2, number(3, -2))), Is(ints({-2}, {})));
  EXPECT_THAT(constant(attribute("value_floats", 6, text(7, raw<float>({1, 2})))), Is(floats({1, 2})));
  EXPECT_EQ(constant(attribute("value_string", 3, text(4, "a"))), Tensor::strings({"a"}, {}));
}

TEST(Load, RefusesDataThatDoesNotFitItsShape) {
  const auto refused = [](const Shape& dims, const Text& data) {
    return refusal(weight_model(tensor("w", float32, dims) + data));
  };
  EXPECT_THAT(refused({2}, raw_data("abcd")),
              HasSubstr("initializer 'w': float32[2] takes 8 bytes, but its data has 4"));
  EXPECT_THAT(refused({1LL << 40}, ""), HasSubstr("values, but has 0"));
  EXPECT_THAT(refused({-1, -1}, raw_data("abcd")), HasSubstr("negative"));
  EXPECT_THAT(refused({32, (1LL << 59) + 1}, raw_data(Text(128, 'a'))), HasSubstr("too large"));
}

TEST(Load, TakesInitializersAmongInputsForConstantsOnlyBeforeVersion4) {
  const Text graph = initializer(tensor("w", float32, {}) + raw_data("abcd")) + input("w") + input("x") + output("w");
  EXPECT_EQ(parse(model(graph, 3)).graph->inputs().size(), 1);
  EXPECT_TRUE(parse(model(graph, 3)).graph->outputs()[0]->constant());
  EXPECT_TRUE(parse(model(graph, 4)).graph->inputs()[0]->initializer);
  EXPECT_FALSE(parse(model(graph, 4)).graph->outputs()[0]->constant());
}

TEST(Load, GivesEachNodeItsDomainOpsetAndId) {
  const Model loaded = parse(model(input("x") + node("Relu", {"x"}, {"y"}, text(7, "ai.onnx")) + output("y")));
  const Node& relu = loaded.graph->nodes().front();
  EXPECT_TRUE(relu.is("Relu"));
  EXPECT_EQ(relu.opset, 18);
  EXPECT_EQ(relu.id, node_id_for("y"));
}

TEST(Load, SortsNodesByWhatTheirSubgraphsRead) {
  const Text branch = subgraph("then_branch", node("Neg", {"late"}, {"t"}) + output("t"));
  const Text graph = input("x") + node("If", {"x"}, {"y"}, branch) + node("Abs", {"x"}, {"late"}) + output("y");
  EXPECT_THAT(operators_of(parse(model(graph))), ElementsAre("Abs", "If"));
}

TEST(Load, SortsALongReversedChain) {
  Text graph = input("0") + output("50000");
  for (int i = 50'000; i > 0; --i) graph += node("Neg", {std::to_string(i - 1)}, {std::to_string(i)});
  EXPECT_EQ(parse(model(graph)).graph->nodes().front().output()->name, "1");
}

TEST(Load, NamesTheFaultInAGraph) {
  EXPECT_THAT(refusal(model(node("Neg", {"b"}, {"a"}) + node("Neg", {"a"}, {"b"}))), HasSubstr("cycle"));
  EXPECT_THAT(refusal(model(node("Neg", {"ghost"}, {"a"}))), HasSubstr("output 'a': input 'ghost' is not defined"));
  EXPECT_THAT(refusal(model(input("x") + node("Neg", {"x"}, {"a"}) + node("Abs", {"x"}, {"a"}))),
              HasSubstr("'a' is defined twice"));
  EXPECT_THAT(refusal(model(node("Op", {}, {"a"}, text(7, "com.example")))),
              HasSubstr("no opset for the domain 'com.example'"));
  EXPECT_THAT(refusal(model(node("Op", {}, {"a"}, attribute("k", 1, number(3, 5))))),
              HasSubstr("attribute 'k': its type is FLOAT, but it holds INT"));
}

TEST(Load, HidesASubgraphsValuesFromOutside) {
  const Text branch = subgraph("then_branch", node("Neg", {"x"}, {"t"}) + output("t"));
  EXPECT_THAT(refusal(model(input("x") + node("If", {"x"}, {"y"}, branch) + output("t"))),
              HasSubstr("'t' is not defined"));
}

Text nested_ifs(int levels) {
  Text graph = output("x");
  for (int i = 0; i < levels; ++i) graph = node("If", {"x"}, {"y"}, subgraph("then_branch", graph)) + output("y");
  return model(input("x") + graph);
}

TEST(Load, KeepsToItsLimits) {
  EXPECT_EQ(refusal(nested_ifs(32)), "no error");
  EXPECT_THAT(refusal(nested_ifs(33)), HasSubstr("nested too deep"));
  EXPECT_THAT(refusal(nested_ifs(2000)), HasSubstr("nested too deep"));
  EXPECT_EQ(refusal(nested_ifs(50), {.nesting = 50}), "no error");
  EXPECT_THAT(refusal(nested_ifs(3), {.nodes = 2}), HasSubstr("more nodes than the limit of 2"));
  const Text heavy = weight_model(tensor("w", uint8, {1, 1, 2000}) + raw_data(Text(2000, 'a')));
  EXPECT_THAT(refusal(heavy, {.rank = 2}), HasSubstr("the rank is 3"));
  EXPECT_THAT(refusal(heavy, {.memory = 1999}), HasSubstr("memory limit"));
}

TEST(Load, SaysWhatAMistakenFileIs) {
  const std::pair<Text, Text> files[] = {{"", "empty"},
                                         {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                                         {"\n<!DOCTYPE html>\n<html></html>", "HTML"},
                                         {"{\"error\": \"not found\"}", "JSON"},
                                         {"PK\x03\x04...", "zip"},
                                         {"\x1f\x8b\x08...", "gzip"},
                                         {"\x80\x02...", "pickle"},
                                         {"\x20\0\0\0\0\0\0\0{\"w\":"s, "safetensors"},
                                         {"\x93NUMPY\x01", "NumPy"},
                                         {tensor("", float32, {3}), "no graph"}};
  for (const auto& [contents, word] : files) EXPECT_THAT(refusal(contents), HasSubstr(word));
}

TEST(Load, RefusesEveryTruncation) {
  const Text whole = weight_model(tensor("w", float32, {4}) + raw_data(Text(16, 'a')));
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT(refusal(whole.substr(0, size)), ::testing::ContainsRegex("truncated|damaged")) << size;
}

TEST(Load, SurvivesAnyOneDamagedByte) {
  const Text whole = sparse_model(ints({1, 2})) + nested_ifs(2);
  int refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at)
    for (const char byte : {'\0', '\x0a', '\x4a', '\x7f', '\xff'})
      refused += refusal(Text(whole).replace(at, 1, 1, byte), {.memory = 1 << 20}) != "no error";
  EXPECT_GT(refused, whole.size());
}

TEST(Load, NamesAFileThatCannotBeRead) {
  const ScratchFolder folder;
  EXPECT_THAT(error_of([&] { load(folder / "gone.onnx"); }), HasSubstr("gone.onnx: cannot open"));
  EXPECT_THAT(error_of([&] { load(folder.path); }), HasSubstr("is a folder"));
  EXPECT_THAT(error_of([&] { load("/dev/null"); }), HasSubstr("not a regular file"));
}

TEST(Load, ReadsAPipeWithinTheMemoryLimit) {
  const auto through_pipe = [](const Limits& limits) {
    const Text file = weight_model(tensor("w", float32, {100}) + raw_data(stored(ramp({100}))));
    int ends[2];
    EXPECT_EQ(pipe(ends), 0);
    const io::Descriptor reader(ends[0]);
    EXPECT_EQ(write(io::Descriptor(ends[1]).get(), file.data(), file.size()), file.size());
    return first_output(load(join_text("/dev/fd/", reader.get()), {.limits = limits}));
  };
  EXPECT_THAT(through_pipe({}), Is(ramp({100})));
  EXPECT_THAT(error_of([&] { through_pipe({.memory = 500}); }), HasSubstr("the pipe gives more than 250 bytes"));
}

class ExternalData : public ::testing::Test {
 protected:
  Tensor read(const Text& location, const Text& offset = "0", int64_t count = 1) const {
    return first_output(
        load(folder.write("model/m.onnx", weight_model(tensor("w", float32, {count}) + external(location, offset)))));
  }
  std::string refused(const Text& location, const Text& offset = "0") const {
    return error_of([&] { read(location, offset); });
  }

  ScratchFolder folder;
  Text seven = raw<float>({7});
};

TEST_F(ExternalData, IsReadAtAnyOffsetAndOutlivesItsFile) {
  const Tensor large = noise({100'000});
  for (const int offset : {0, 3, 4100}) {
    folder.write("model/weights/w", Text(offset, 'x') + stored(large));
    const Tensor loaded = read("./weights/w", std::to_string(offset), large.count());
    std::filesystem::resize_file(folder / "model/weights/w", 0);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(loaded.bytes()) % sizeof(float), 0);
    EXPECT_THAT(loaded, Is(large));
  }
}

TEST_F(ExternalData, MustBeThereAndLongEnough) {
  folder.write("model/w", seven);
  EXPECT_THAT(refused("gone"), AllOf(HasSubstr("'gone'"), HasSubstr("copied along")));
  EXPECT_THAT(refused("w", "1"), HasSubstr("too short"));
  EXPECT_THAT(refused("w", "18446744073709551615"), HasSubstr("too short"));
  EXPECT_THAT(refused("w", "-4"), HasSubstr("must be a number"));
  folder.write("model/w", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refused("w"), HasSubstr("git lfs pull"));
  ASSERT_EQ(mkfifo((folder / "model/pipe").c_str(), 0600), 0);
  EXPECT_THAT(refused("pipe"), HasSubstr("not a regular file"));
}

TEST_F(ExternalData, StaysInTheModelsFolder) {
  const std::filesystem::path outside = folder.write("model-private/w", seven);
  std::filesystem::create_symlink(outside, folder / "model/link");
  std::filesystem::create_directory_symlink(outside.parent_path(), folder / "model/inner");
  for (const Text& location :
       {outside.string(), "../model-private/w"s, "a/../../model-private/w"s, "link"s, "inner/w"s})
    EXPECT_THAT(refused(location), HasSubstr("outside the model's folder")) << location;
  folder.write("model/..w", seven);
  EXPECT_THAT(read("..w"), Is(floats({7})));
}

TEST_F(ExternalData, LoadsFromAHuggingFaceCache) {
  folder.write("blobs/1", weight_model(tensor("w", float32, {1}) + external("m.data")));
  folder.write("blobs/2", seven);
  std::filesystem::create_symlink("../../blobs/1", folder / "snapshots/a/m.onnx");
  std::filesystem::create_symlink("../../blobs/2", folder / "snapshots/a/m.data");
  EXPECT_THAT(first_output(load(folder / "snapshots/a/m.onnx")), Is(floats({7})));
}

TEST_F(ExternalData, NeedsAFolderForAModelInMemory) {
  folder.write("w", seven);
  const Text bytes = weight_model(tensor("w", float32, {1}) + external("w"));
  EXPECT_THAT(refusal(bytes), HasSubstr("external_data_folder"));
  EXPECT_THAT(first_output(parse(bytes, {.external_data_folder = folder.path})), Is(floats({7})));
}

}  // namespace
}  // namespace isonnx::test::wire
