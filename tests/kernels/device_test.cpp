#include "kernels/device.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <vector>

namespace isonnx::test {
namespace {

TEST(Device, SharesOutEachItemOnceAndCallsEachThreadOnce) {
  kernels::ThreadPool pool(3);
  kernels::Device device(Isa::scalar, &pool);
  std::atomic<int> checks = 0;
  const auto count_check = [&] { ++checks; };
  const FunctionRef<void()> checkpoint = count_check;
  device.set_checkpoint(&checkpoint);
  for (const std::int64_t cost : {1, 3'000, 4'000'000}) {
    std::vector<int> visits(1001);
    std::atomic<int> calls = 0;
    device.share_out(std::ssize(visits), cost, [&](kernels::Tasks& tasks) {
      ++calls;
      for (; tasks.remain(); ++tasks.begin) ++visits[tasks.begin];
    });
    EXPECT_EQ(visits, std::vector(visits.size(), 1)) << cost;
    EXPECT_LE(calls, cost == 1 ? 1 : 3);
  }
  EXPECT_GT(checks, 500);
}

}  // namespace
}  // namespace isonnx::test
