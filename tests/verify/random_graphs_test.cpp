#include <isonnx/inference.hpp>
#include <isonnx/io.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/random_graphs.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

TEST(RandomGraph, IsValidAndDependsOnItsSeedAlone) {
  std::set<std::string> files;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const std::string file = serialize(random_graph(seed));
    EXPECT_EQ(file, serialize(random_graph(seed))) << seed;
    EXPECT_NO_THROW(validate(load(std::as_bytes(std::span(file))))) << seed;
    files.insert(file);
  }
  EXPECT_EQ(files.size(), 200);
}

// `isonnx fuzz` runs as many as one likes.
TEST(RandomGraphs, KeepTheirBitsThroughEveryPassAndSessionAndFireThemAll) {
  RandomCheckOptions options = {.graphs = 2500, .passes = builtin_passes(), .checks_library = true};
  std::erase_if(options.passes, [](const Pass& pass) { return pass.summary.starts_with("Does nothing"); });
  const RandomCheck check = check_random_graphs(options);
  ASSERT_TRUE(check.faults.empty()) << to_string(check.faults[0]);
  EXPECT_GT(check.graphs, options.graphs * 99 / 100);
  for (const auto& [name, count] : check.fired) EXPECT_GT(count, 0) << name << " never fired; add a motif for it";
}

}  // namespace
}  // namespace isonnx::test
