#include <gtest/gtest.h>

#include <isonnx/detail/hash_tables.hpp>
#include <map>
#include <random>

namespace isonnx::detail {
namespace {

TEST(HashMap, AgreesWithAStandardMapAndNeverMovesAnEntry) {
  const std::vector<char> memory(300'000);
  HashMap<const char*, int> table;
  std::map<const char*, std::pair<int, const int*>> expected;
  std::mt19937 random(1);
  for (int step = 0; step < 20'000; ++step) {
    const char* key = &memory[random() % 3000 * 100];
    const auto known = expected.find(key);
    ASSERT_EQ(table.contains(key), known != expected.end());
    if (known == expected.end()) {
      int& value = table[key];
      ASSERT_EQ(std::exchange(value, step), 0);
      expected[key] = {step, &value};
      continue;
    }
    ASSERT_EQ(table.try_emplace(key, -1).first->second, known->second.first);
    ASSERT_EQ(&table[key], known->second.second);
    table.erase(key);
    expected.erase(known);
    ASSERT_EQ(table.size(), expected.size());
  }
}

}  // namespace
}  // namespace isonnx::detail
