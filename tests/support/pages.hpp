#pragma once

// For the tests that keep the pages under docs/ current. Their program must define ISONNX_SOURCE_DIR.

#include <cstdlib>
#include <fstream>
#include <iterator>

#include "tests/support/support.hpp"

namespace isonnx::test {

/// The contents of a file of the project.
inline std::string source_text(const std::string& name) {
  std::ifstream file(ISONNX_SOURCE_DIR "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// Expects `text` between the page's lines "<!-- generated" and "<!-- end". With ISONNX_UPDATE_DOCS set, puts it there.
inline void expect_generated_section(const std::string& name, const std::string& text) {
  std::string page = source_text(name);
  const std::size_t begin = page.find('\n', page.find("<!-- generated")) + 1;
  const std::size_t end = page.find("<!-- end");
  ASSERT_TRUE(begin > 0 && end != std::string::npos);
  if (std::getenv("ISONNX_UPDATE_DOCS"))
    std::ofstream(ISONNX_SOURCE_DIR "/" + name) << page.replace(begin, end - begin, text);
  EXPECT_EQ(page.substr(begin, page.find("<!-- end") - begin), text) << "run this test with ISONNX_UPDATE_DOCS=1";
}

}  // namespace isonnx::test
