#include <isonnx/operator.hpp>

#include "tests/support/pages.hpp"
#include "tests/tools/shell.hpp"

namespace isonnx::test {
namespace {

TEST(OperatorsPage, ListsTheBuiltinOperators) {
  std::string lists;
  std::optional<std::string> domain;
  for (const OperatorDefinition* op : builtin_operators().definitions()) {
    const std::string entry = op->since > 1 ? join_text(op->name, "-", op->since) : op->name;
    if (std::exchange(domain, op->domain) != op->domain) {
      lists +=
          join_text(lists.empty() ? "" : "\n", "\n## ", op->domain.empty() ? "ai.onnx" : op->domain, "\n\n", entry);
    } else {
      lists += join_text(lists.size() - lists.rfind('\n') + entry.size() > 118 ? ",\n" : ", ", entry);
    }
  }
  expect_generated_section("docs/operators.md", lists + "\n\n");
}

TEST(CommandPage, NamesEveryFlag) {
  const Shell isonnx;
  const std::string page = source_text("docs/command.md");
  for (const std::string word : {"run", "optimize", "verify", "compare", "test", "bench", "inspect", "fuzz"}) {
    const std::string help = isonnx(word + " --help").out;
    ASSERT_THAT(help, HasSubstr("  --json"));
    for (std::size_t at = help.find("  --"); at != std::string::npos; at = help.find("  --", at + 1)) {
      const std::string flag = help.substr(at + 2, help.find_first_of(" \n", at + 2) - at - 2);
      EXPECT_TRUE(flag == "--help" || page.find("`" + flag) != std::string::npos) << word << " " << flag;
    }
  }
}

}  // namespace
}  // namespace isonnx::test
