#include "tests/io/messages.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

using namespace std::string_literals;

Tensor npy(const std::string& type, const std::string& shape, const std::string& data, bool is_fortran = false,
           char version = 1) {
  const std::string header = join_text("{'descr': '", type, "', 'fortran_order': ", is_fortran ? "True" : "False",
                                       ", 'shape': ", shape, ", }\n");
  const std::string length = static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0');
  return load_tensor(bytes_of("\x93NUMPY"s + version + '\0' + length + header + data));
}

TEST(Npy, ReadsVersions1To3) {
  for (const char version : {'\1', '\2', '\3'})
    EXPECT_THAT(npy("<f4", "(2,)", raw<float>({1, 2}), false, version), Is(floats({1, 2})));
}

TEST(Npy, ReadsScalarsAndEmptyArrays) {
  EXPECT_THAT(npy("<i8", "()", raw<int64_t>({5})), Is(ints({5}, {})));
  EXPECT_THAT(npy("<f4", "(2, 0)", "", true), Is(floats({}, {2, 0})));
}

TEST(Npy, ReadsFortranOrder) {
  EXPECT_THAT(npy("<f4", "(2, 3, 2)", raw<float>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}), true), Is(ramp({2, 3, 2})));
}

TEST(Npy, ReadsBigEndian) {
  EXPECT_THAT(npy(">f4", "(2L,)", "\x3f\x80\0\0\xc0\0\0\0"s), Is(floats({1, -2})));
  EXPECT_EQ(npy(">c8", "()", "\x3f\x80\0\0\xc0\0\0\0"s).data<float>()[1], -2);
}

TEST(Npy, ReadsStrings) {
  EXPECT_EQ(npy("<U2", "(2,)", raw<char32_t>({U'ö', U'🙂', U'a', 0})), Tensor::strings({"ö🙂", "a"}, {2}));
  EXPECT_EQ(npy("|S2", "(2,)", "abc\0"s), Tensor::strings({"ab", "c"}, {2}));
}

TEST(Npy, RefusesWhatItCannotRead) {
  EXPECT_THAT(error_of([] { npy("<f4", "(1000000000000,)", "abcd"); }), HasSubstr("truncated"));
  EXPECT_THAT(error_of([] { npy("<U0", "(1000000000000,)", ""); }), HasSubstr("truncated"));
  EXPECT_THAT(error_of([] { npy("<f4", "(4294967296, 4294967296)", ""); }), HasSubstr("too large"));
  EXPECT_THAT(error_of([] { npy("<f4", "(-1,)", ""); }), HasSubstr("no valid 'shape'"));
  EXPECT_THAT(error_of([] { npy("|O", "(1,)", "x"); }), HasSubstr("pickled"));
  EXPECT_THAT(error_of([] { npy("<M8[s]", "(1,)", "x"); }), HasSubstr("not supported"));
}

TEST(Npy, TakesAHeaderOf16KiBAndNoMore) {
  const auto padded_to = [](std::uint32_t length) {
    std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), }";
    header.resize(length, ' ');
    return load_tensor(bytes_of("\x93NUMPY\2\0"s + raw<std::uint32_t>({length}) + header + raw<float>({7})));
  };
  EXPECT_THAT(padded_to(16384), Is(floats({7})));
  EXPECT_THAT(error_of([&] { padded_to(16385); }), HasSubstr("takes 16385 bytes; the limit is 16384"));
}

TEST(Npy, WritesWhatItReadsWithTheDataAligned) {
  const ScratchFolder folder;
  for (const Tensor& tensor : {noise({2, 3}), ints({4}, {}), Tensor::strings({"入力🙂", ""}, {2})}) {
    save_npy(tensor, folder / "a.npy");
    EXPECT_EQ(load_tensor(folder / "a.npy"), tensor);
    EXPECT_EQ(folder.read("a.npy").find('\n') % 64, 63);
  }
  EXPECT_THAT(error_of([&] { save_npy(Tensor::zeros(DataType::bfloat16, {}), folder / "a.npy"); }), HasSubstr(".pb"));
}

TEST(Npy, KeepsStringsThatAreNotUtf8) {
  const ScratchFolder folder;
  for (const std::string text : {"caf\xe9", "\x80", "\xc0\xaf", "\xed\xb3\xa9", "\xf4\x90\x80\x80"}) {
    const Tensor tensor = Tensor::strings({"ö", text}, {2});
    save_npy(tensor, folder / "a.npy");
    EXPECT_EQ(load_tensor(folder / "a.npy"), tensor);
    EXPECT_THAT(folder.read("a.npy"), HasSubstr("'|S"));
  }
  EXPECT_EQ(npy("<U1", "()", raw<char32_t>({0xdce9})), Tensor::strings({"\xe9"}, {}));
  EXPECT_THAT(error_of([&] { save_npy(Tensor::strings({"a\0"s}, {}), folder / "a.npy"); }), HasSubstr("zero byte"));
}

TEST(DataSet, HoldsTensorsSequencesAndOptionalsInAnyOrder) {
  const ScratchFolder folder;
  const ValueType tensor = ValueType::tensor(DataType::float32);
  const std::vector<Port> ports = {
      {"list", ValueType::sequence(tensor)}, {"maybe", ValueType::optional(tensor)}, {"x", tensor}};
  save_datum({"x", ramp({2})}, folder / "input_0.pb");
  save_datum({"list", Datum::sequence(DataType::float32, {ramp({1}), ramp({3})})}, folder / "input_1.pb");
  save_datum({"maybe", {}}, folder / "input_2.pb");
  const std::vector<NamedDatum> values = load_data_set(folder.path, "input", ports);
  ASSERT_EQ(values.size(), 3);
  EXPECT_THAT(values[0].datum.tensor(), Is(ramp({2})));
  EXPECT_THAT(values[1].datum.tensors(), ElementsAre(Is(ramp({1})), Is(ramp({3}))));
  EXPECT_EQ(values[2].name, "maybe");
  EXPECT_TRUE(values[2].datum.is_nothing());
}

TEST(DataSet, GivesNamelessFilesToThePortsWithoutDefaults) {
  const ScratchFolder folder;
  save_datum({"", ramp({2})}, folder / "input_0.pb");
  EXPECT_EQ(load_data_set(folder.path, "input", {{"gain", {}, true}, {"x", {}}})[0].name, "x");
  EXPECT_THAT(error_of([&] { load_data_set(folder.path, "input", {}); }), HasSubstr("has only 0 inputs"));
}

TEST(LoadTensor, SaysThatAnImageIsNoTensor) {
  EXPECT_THAT(error_of([] { load_tensor(bytes_of("\x89PNG\r\n\x1a\n")); }), HasSubstr("PNG image"));
}

}  // namespace
}  // namespace isonnx::test
