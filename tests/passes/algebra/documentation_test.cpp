#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "passes/catalog.hpp"
#include "tests/passes/algebra/pass_test.hpp"

namespace isonnx::test {
namespace {

const std::filesystem::path source_folder = ISONNX_SOURCE_DIR;

std::string text_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string table_of_passes() {
  const std::vector<Pass> by_default = passes::default_pipeline();
  std::string table = "\n| Pass | Level | Default | What it does, and when |\n|---|---|---|---|\n";
  for (const Pass& pass : builtin_passes()) {
    const bool is_default = std::ranges::any_of(by_default, [&](const Pass& each) { return each.name == pass.name; });
    table +=
        join_text("| `", pass.name, "` | ", pass.level, is_default ? " | yes | " : " | no | ", pass.summary, " |\n");
  }
  return table + "\n";
}

TEST(PassesPage, ListsTheBuiltinPasses) {
  const std::filesystem::path path = source_folder / "docs/passes.md";
  std::string page = text_of(path);
  const std::size_t begin = page.find('\n', page.find("<!-- generated")) + 1;
  const std::size_t end = page.find("<!-- end");
  ASSERT_TRUE(begin > 0 && end != std::string::npos);
  if (std::getenv("ISONNX_UPDATE_DOCS")) std::ofstream(path) << page.replace(begin, end - begin, table_of_passes());
  EXPECT_EQ(page.substr(begin, page.find("<!-- end") - begin), table_of_passes())
      << "run this test with ISONNX_UPDATE_DOCS=1";
}

TEST(PassesPage, ShowsTheExampleAsItIs) {
  const std::string example = text_of(source_folder / "examples/custom_pass.cpp");
  EXPECT_THAT(example, HasSubstr("int main"));
  EXPECT_THAT(text_of(source_folder / "docs/passes.md"), HasSubstr(example));
}

}  // namespace
}  // namespace isonnx::test
