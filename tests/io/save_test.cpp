#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>

#include <csignal>

#include "lib/io/descriptor.hpp"
#include "tests/io/messages.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test::wire {
namespace {

using ::testing::Not;

Model reloaded(const Model& original) { return parse(serialize(original)); }

TEST(Save, KeepsEveryNoteAndUnknownField) {
  Texts notes;
  const auto note = [&] { return notes.emplace_back(join_text("<note ", notes.size(), ">")); };
  const auto unknown = [&] { return text(900, note()); };
  const auto annotations = [&](int doc_field, int metadata_field) {
    return text(doc_field, note()) + entry(metadata_field, note(), note()) + unknown();
  };
  const Text dim = text(1, text(2, note()) + text(3, note()));
  const Text type = text(1, number(1, 1) + text(2, dim)) + text(6, note()) + unknown();
  const Text scalar = raw_data("abcd");
  const Text attributes =
      attribute("t", 4, text(5, tensor(note(), DataType::float32, {}) + scalar) + text(13, note()) + unknown()) +
      attribute("g", 5, text(6, text(2, note()) + output("x") + annotations(10, 16)) + text(13, note())) +
      attribute("gs", 10, texts(11, {text(2, note()), text(2, note())})) +
      attribute("tp", 13, text(14, text(7, text(1, note())))) + attribute("ss", 8, texts(9, {note(), note()}));
  const Text graph =
      text(11, text(1, "x") + text(2, type) + annotations(3, 4)) +
      initializer(tensor("w", DataType::float32, {}) + scalar + annotations(12, 16)) +
      text(13, text(1, "w") + annotations(3, 4)) + text(14, text(1, note())) +
      node(note(), {"x", "", "w"}, {"y"}, text(3, note()) + text(8, note()) + attributes + annotations(6, 9)) +
      output("y") + text(2, note()) + annotations(10, 16);
  const Text body = texts(1, {"a"}) + texts(2, {"b"}) + text(4, "Elu") + attribute("alpha", 1, text(21, note()));
  const Text function = text(1, note()) + text(10, note()) + text(13, note()) + text(4, "a") + text(5, "b") +
                        text(6, note()) + text(11, text(1, note()) + text(4, note()) + number(20, 3)) + text(7, body) +
                        annotations(8, 14);
  const Text saved =
      serialize(parse(model(graph) + text(2, note()) + text(3, note()) + text(4, note()) + opset(note(), 3) +
                      text(25, function) + text(26, text(1, note())) + annotations(6, 14)));
  for (const Text& each : notes) EXPECT_THAT(saved, HasSubstr(each));
  EXPECT_EQ(serialize(parse(saved)), saved);
}

TEST(Save, KeepsTensorsOfEveryType) {
  for (int number = 1; is_data_type(number); ++number) {
    const auto type = static_cast<DataType>(number);
    Tensor contents = Tensor::zeros(type, {3, 3});
    for (std::size_t i = 0; i < contents.byte_size(); i += 2) contents.mutable_bytes()[i] = std::byte{1};
    if (type == DataType::string) contents = Tensor::strings({"a", "", std::string(1, '\0')}, {3});
    GraphBuilder g;
    g.output(g.constant(contents));
    EXPECT_EQ(*reloaded(g.model()).graph->outputs()[0]->constant(), contents) << to_string(type);
  }
}

TEST(Save, RenamesClashingValuesButNotInputsAndOutputs) {
  GraphBuilder g;
  Value* first = g.op("Neg", {g.input<float>({1}, "x")});
  Value* second = g.op("Abs", {first});
  Value* third = g.op("Neg", {second});
  g.output(g.op("Relu", {third}), "y");
  first->name = "y";
  second->name = "x";
  third->name = "y_1";
  first->producer()->name = second->producer()->name = "twin";
  const Model saved = reloaded(g.model());
  Texts names;
  for (const Node& each : saved.graph->nodes()) names.push_back(each.name + ":" + each.output()->name);
  EXPECT_THAT(names, ElementsAre("twin:y_2", "twin_1:x_1", ":y_1", ":y"));
}

TEST(Save, NeverLetsASubgraphHideOrReturnAnOuterValue) {
  GraphBuilder g;
  Value* x = g.input<float>({1}, "x");
  Node& choice = g.node("If", {g.input<bool>({})});
  GraphBuilder yes = g.subgraph(choice, "then_branch");
  Value* inner = yes.op("Neg", {x});
  inner->name = "x";
  yes.output(yes.op("Sub", {inner, x}));
  g.subgraph(choice, "else_branch").output(x);
  g.output(choice.output());
  const Model saved = reloaded(g.model());
  const Node& loaded = saved.graph->nodes().front();
  EXPECT_EQ(loaded.subgraph("then_branch")->nodes().back().input(1), saved.graph->inputs()[0]);
  EXPECT_TRUE(loaded.subgraph("else_branch")->outputs()[0]->produced_by("Identity"));
}

TEST(Save, ListsInitializersAsInputsBeforeVersion4) {
  GraphBuilder g;
  g.output(g.op("Add", {g.input<float>({1}), g.floats({1})}));
  Model old = g.model();
  old.ir_version = 3;
  EXPECT_EQ(reloaded(old).graph->inputs().size(), 1);
  EXPECT_EQ(parse(serialize(old) + number(1, 4)).graph->inputs().size(), 2);
}

TEST(Save, WritesAFunctionsInitializersAsNodes) {
  GraphBuilder g;
  g.output(g.op("Add", {g.input<float>({1}), g.floats({5})}));
  Model holder = g.model();
  holder.functions.push_back({.domain = "local", .name = "F", .body = holder.graph});
  const Model saved = reloaded(holder);
  EXPECT_THAT(*saved.functions[0].body->nodes().back().input(1)->constant(), Is(floats({5})));
}

TEST(Save, KeepsTheIdOfARenamedRandomOperator) {
  GraphBuilder g;
  Value* draw = g.op("RandomUniform", {}, {{"shape", {2}}});
  g.output(draw, "renamed");
  const Model saved = reloaded(reloaded(g.model()));
  EXPECT_EQ(saved.graph->nodes().front().id, draw->producer()->id);
  EXPECT_TRUE(saved.graph->nodes().front().annotations.metadata.empty());
}

TEST(Save, WritesNoIdForOtherOperators) {
  GraphBuilder g;
  g.output(g.op("Neg", {g.input<float>({1})}), "renamed");
  EXPECT_THAT(serialize(g.model()), Not(HasSubstr("isonnx.")));
}

class SaveToFile : public ::testing::Test {
 protected:
  static Tensor weights(int seed) { return noise({40'000}, seed); }
  static Model holding(int seed) {
    GraphBuilder g;
    g.output(g.constant(weights(seed)));
    return g.model();
  }
  static Tensor weights_in(const std::filesystem::path& file) { return *load(file).graph->outputs()[0]->constant(); }

  // Saves as on a disk with room for 1,000 bytes a file.
  void save_without_room(bool is_external) const {
    rlimit usual = {};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small = {1000, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const std::string error = error_of([&] { save(holding(2), path, {.external_data = is_external}); });
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    EXPECT_THAT(error, HasSubstr("m.onnx: cannot write"));
  }

  ScratchFolder folder;
  std::filesystem::path path = folder / "m.onnx";
};

TEST_F(SaveToFile, WritesTheSerializedBytes) {
  const std::uint64_t size = save(holding(1), path);
  EXPECT_EQ(size, std::filesystem::file_size(path));
  EXPECT_TRUE(folder.read("m.onnx") == serialize(holding(1)));
}

TEST_F(SaveToFile, UsesADataFileAgainForTheSameContents) {
  save(holding(1), path, {.external_data = true});
  const std::string first = folder.read("m.onnx");
  EXPECT_LT(first.size(), 1000);
  for (const int seed : {2, 2, 1}) {
    save(holding(seed), path, {.external_data = true});
    EXPECT_THAT(weights_in(path), Is(weights(seed)));
  }
  EXPECT_EQ(folder.read("m.onnx"), first);
  EXPECT_EQ(folder.names().size(), 3);
}

TEST_F(SaveToFile, NeverGivesADataFilesNameToOtherContents) {
  for (const int seed : {1, 2, 3}) {
    save(holding(seed), path, {.external_data = true, .source = path});
    std::filesystem::copy_file(path, folder / join_text(seed, ".onnx"));
  }
  for (const int seed : {1, 2, 3}) EXPECT_THAT(weights_in(folder / join_text(seed, ".onnx")), Is(weights(seed)));
  std::filesystem::remove(folder / "m.onnx.data");
  save(holding(4), path, {.external_data = true});
  EXPECT_THAT(error_of([&] { load(folder / "1.onnx"); }), HasSubstr("cannot open"));
}

TEST_F(SaveToFile, SparesTheExternalDataOfARenamedModel) {
  save(holding(1), path, {.external_data = true});
  std::filesystem::rename(path, folder / "old.onnx");
  save(holding(2), path, {.external_data = true});
  EXPECT_THAT(weights_in(folder / "old.onnx"), Is(weights(1)));
  EXPECT_THAT(weights_in(path), Is(weights(2)));
}

TEST_F(SaveToFile, LeavesTheOldFilesWholeWhenTheDiskIsFull) {
  save(holding(1), path, {.external_data = true});
  save_without_room(false);
  save_without_room(true);
  EXPECT_THAT(weights_in(path), Is(weights(1)));
  EXPECT_THAT(folder.names(), ElementsAre("m.onnx", "m.onnx.data"));
}

// Passing the limit on a file's size kills the process in the middle of a write.
TEST_F(SaveToFile, LeavesTheOldFilesWholeWhenItIsKilled) {
  save(holding(1), path, {.external_data = true});
  for (const bool is_external : {false, true}) {
    const auto save_until_killed = [&] {
      const rlimit small = {1000, 1000};
      const rlimit none = {0, 0};
      setrlimit(RLIMIT_FSIZE, &small);
      setrlimit(RLIMIT_CORE, &none);
      std::signal(SIGXFSZ, SIG_DFL);
      save(holding(2), path, {.external_data = is_external});
    };
    EXPECT_EXIT(save_until_killed(), ::testing::KilledBySignal(SIGXFSZ), "");
    EXPECT_THAT(weights_in(path), Is(weights(1)));
  }
}

TEST_F(SaveToFile, KeepsThePermissionsOfTheFileThatItReplaces) {
  using std::filesystem::perms;
  std::filesystem::permissions(folder.write("m.onnx", "old"), perms::owner_read | perms::owner_write);
  save(holding(1), path);
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(SaveToFile, KeepsTheWeightsOfAPrivateModelPrivate) {
  using std::filesystem::perms;
  std::filesystem::permissions(folder.write("m.onnx", "old"), perms::owner_read | perms::owner_write);
  save(holding(1), path, {.external_data = true});
  save(holding(1), folder / "new.onnx", {.external_data = true, .source = path});
  EXPECT_EQ(folder.names().size(), 4);
  for (const std::string& name : folder.names())
    EXPECT_EQ(std::filesystem::status(folder / name).permissions(), perms::owner_read | perms::owner_write) << name;
}

TEST_F(SaveToFile, DoesNotGiveAPrivateModelADataFileThatOthersCanRead) {
  using std::filesystem::perms;
  save(holding(1), path, {.external_data = true});
  std::filesystem::permissions(folder / "m.onnx.data", perms::owner_read | perms::others_read);
  std::filesystem::permissions(path, perms::owner_read);
  save(holding(1), path, {.external_data = true});
  ReadFiles read;
  load(path, {.read = &read});
  EXPECT_EQ(std::filesystem::status(read.files.at(1).path).permissions(), perms::owner_read);
}

TEST_F(SaveToFile, RemovesOnlyTemporaryFilesThatNobodyIsWriting) {
  for (const char* name : {"m.onnx", ".isonnx-1-1.part", ".isonnx-2-2.part", "isonnx-3-3.part"})
    folder.write(name, "a");
  const io::Descriptor busy(open(folder.write(".isonnx-4-4.part", "a").c_str(), O_WRONLY));
  flock(busy.get(), LOCK_EX);
  save(holding(1), path);
  EXPECT_THAT(folder.names(), ElementsAre(".isonnx-4-4.part", "isonnx-3-3.part", "m.onnx"));
}

TEST_F(SaveToFile, RefusesANameThatPromisesAnotherFormat) {
  for (const char* name : {"m.json", "m.ORT", "m.txtpb", "m.onnxtxt", "m.onnx.gz"})
    EXPECT_THAT(error_of([&] { save(holding(1), folder / name); }), HasSubstr("promises another")) << name;
  EXPECT_THAT(error_of([&] { save_datum({"x", ramp({1})}, folder / "x.npy"); }), HasSubstr("promises another"));
  EXPECT_TRUE(folder.names().empty());
}

TEST(Serialize, RefusesOver2GiB) {
  GraphBuilder g;
  const Tensor shared = Tensor::allocate(DataType::uint8, {1 << 20});
  for (int i = 0; i < 2048; ++i) g.constant(shared);
  EXPECT_THAT(error_of([&] { serialize(g.model()); }), HasSubstr("with external data"));
}

}  // namespace
}  // namespace isonnx::test::wire
