#include <gmock/gmock.h>
#include <oneapi/tbb/global_control.h>

int main(int argc, char** argv) {
  // Without this, oneTBB starts no more threads than the machine has cores.
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 16);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
