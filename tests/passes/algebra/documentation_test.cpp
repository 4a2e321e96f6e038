#include <algorithm>
#include <isonnx/optimize.hpp>

#include "passes/catalog.hpp"
#include "tests/support/pages.hpp"

namespace isonnx::test {
namespace {

std::string list_of_passes() {
  const std::vector<Pass> by_default = passes::default_pipeline();
  std::string list = "\n";
  for (const Pass& pass : builtin_passes()) {
    const bool is_default = std::ranges::any_of(by_default, [&](const Pass& each) { return each.name == pass.name; });
    list += join_text("- `", pass.name, "`", pass.level == Level::relaxed ? " (relaxed)" : "",
                      is_default ? "" : " (by name)", ": ", pass.summary, "\n");
  }
  return list + "\n";
}

TEST(PassesPage, ListsTheBuiltinPasses) { expect_generated_section("docs/passes.md", list_of_passes()); }

TEST(PassesPage, ShowsTheExampleAsItIs) {
  const std::string example = source_text("examples/custom_pass.cpp");
  EXPECT_THAT(example, HasSubstr("int main"));
  EXPECT_THAT(source_text("docs/passes.md"), HasSubstr(example));
}

}  // namespace
}  // namespace isonnx::test
