#include <isonnx/operator.hpp>

#include "tests/support/pages.hpp"
#include "tests/tools/shell.hpp"

namespace isonnx::test {
namespace {

std::string count_text(const Arity& arity) {
  if (arity.most == Arity::any) return join_text(arity.least, " or more");
  return arity.least == arity.most ? join_text(arity.least) : join_text(arity.least, " to ", arity.most);
}

TEST(OperatorsPage, ListsTheBuiltinOperators) {
  std::string tables;
  std::optional<std::string> domain;
  for (const OperatorDefinition* op : builtin_operators().definitions()) {
    if (std::exchange(domain, op->domain) != op->domain)
      tables += join_text("\n## ", op->domain.empty() ? "ai.onnx" : op->domain,
                          "\n\n| Operator | From opset | Inputs | Outputs |\n|---|---|---|---|\n");
    tables += join_text("| ", op->name, " | ", op->since, " | ", count_text(op->inputs), " | ", count_text(op->outputs),
                        " |\n");
  }
  expect_generated_section("docs/operators.md", tables + "\n");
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
