// A session's life in a process: forks, memory, interrupts and the cores that it may use.

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <isonnx/interrupt.hpp>
#include <isonnx/operator.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/verify.hpp>
#include <latch>
#include <thread>

#include "kernels/threads/cgroup.hpp"
#include "tests/io/files.hpp"
#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

constexpr bool is_emulated = ISONNX_IS_EMULATED;

// Waits for something that must happen, however loaded the machine is.
bool comes_true(const std::function<bool()>& holds, int most_tries = 6000) {
  for (int tries = 0; tries < most_tries; ++tries) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

// A child that hangs is killed, and fails.
bool holds_in_child(const std::function<bool()>& holds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);
    _exit(holds() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

class Calling : public Operator {
 public:
  explicit Calling(std::function<void(ComputeContext&)> action) : action_(std::move(action)) {}
  void infer(InferContext& context) const override { context.set_output(0, DataType::int64, Dims()); }
  void compute(ComputeContext& context) const override {
    *context.output().mutable_data<int64_t>() = 0;
    action_(context);
  }

 private:
  std::function<void(ComputeContext&)> action_;
};

// Its one step calls `action`, and gives an int64.
Session session_calling(const std::function<void(ComputeContext&)>& action, int threads) {
  OperatorRegistry operators = builtin_operators();
  operators.add<Calling>({.name = "Calling", .domain = "test", .inputs = {0}, .is_random = true}, action);
  GraphBuilder g;
  g.import_domain("test");
  g.output(g.op("test.Calling", {}));
  return Session(g.model(), {.threads = threads, .operators = &operators});
}

// Gives 1 if three threads are inside one loop at once.
Session meeting_of_three() {
  const auto meet = [](ComputeContext& context) {
    std::atomic<int> arrived = 0;
    std::atomic<bool> have_met = true;
    context.parallel_for(3, 1'000'000, [&](int64_t /*begin*/, int64_t /*end*/) {
      ++arrived;
      if (!comes_true([&] { return arrived == 3; }, 10)) have_met = false;
    });
    *context.output().mutable_data<int64_t>() = have_met ? 1 : 0;
  };
  return session_calling(meet, 3);
}

// A loop waits for no worker, so one that is just leaving misses it.
bool has_three_threads(const Session& session) {
  return comes_true([&] { return session.run({})[0].values<int64_t>()[0] == 1; }, 100);
}

Model product_of_noise() {
  GraphBuilder g;
  g.output(g.op("Relu", {g.op("MatMul", {g.input<float>({"n", 128}), g.constant(noise({128, 128}))})}));
  return g.model();
}

TEST(Fork, LeavesOldAndNewSessionsTheirThreads) {
  if (is_sanitized || is_emulated) GTEST_SKIP() << "neither a sanitizer nor qemu survives a fork with threads";
  std::optional<Session> old = meeting_of_three();
  ASSERT_TRUE(has_three_threads(*old));
  const auto both_have_threads = [&] { return has_three_threads(*old) && has_three_threads(meeting_of_three()); };
  EXPECT_TRUE(holds_in_child([&] {
    const bool holds = both_have_threads() && holds_in_child(both_have_threads);
    old.reset();
    return holds;
  }));
  EXPECT_TRUE(both_have_threads());
}

TEST(Fork, LetsTheChildRunWhatOtherThreadsWereRunning) {
  if (is_sanitized || is_emulated) GTEST_SKIP() << "neither a sanitizer nor qemu survives a fork with threads";
  const Model model = product_of_noise();
  const Session session(model, {.threads = 2});
  const Inputs inputs = {{"x0", noise({64, 128})}};
  const Tensor expected = session.run(inputs)[0];
  const auto gives_it = [&](const Session& each) { return each.run(inputs)[0] == expected; };
  const std::jthread running([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) gives_it(session);
  });
  const std::jthread opening([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) gives_it(Session(model, {.threads = 2}));
  });
  for (int child = 0; child < 50; ++child)
    ASSERT_TRUE(holds_in_child([&] { return gives_it(session) && gives_it(Session(model, {.threads = 2})); }));
}

int64_t resident_mebibytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 20;
}

void touch_mebibytes(ComputeContext& context, int64_t count) {
  Tensor block = context.allocate(DataType::uint8, {count << 20});
  std::memset(block.mutable_bytes(), 1, block.byte_size());
}

TEST(Memory, ReturnsWhileSmallRunsFollowLargeOnes) {
  if (is_sanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  int64_t size = 100;
  const Session session = session_calling([&](ComputeContext& context) { touch_mebibytes(context, size); }, 1);
  const int64_t before = resident_mebibytes();
  for (int run = 0; run < 2; ++run) session.run({});
  size = 1;
  EXPECT_TRUE(comes_true([&] {
    session.run({});
    return resident_mebibytes() < before + 16;
  }));
}

TEST(Memory, ReturnsAfterABurstOfCallersThatNoRunFollows) {
  if (is_sanitized) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  std::latch all_inside(16);
  std::atomic<int64_t> peak = 0;
  const auto touch = [&](ComputeContext& context) {
    touch_mebibytes(context, 10);
    all_inside.arrive_and_wait();
    int64_t unset = 0;
    peak.compare_exchange_strong(unset, resident_mebibytes());
  };
  std::optional<Session> session = session_calling(touch, 1);
  const int64_t before = resident_mebibytes();
  for (std::vector<std::jthread> callers; callers.size() < 16;) callers.emplace_back([&] { session->run({}); });
  EXPECT_GT(peak, before + 150);
  EXPECT_TRUE(holds_in_child([&] {
    session.reset();
    return true;
  }));
  EXPECT_TRUE(comes_true([&] { return resident_mebibytes() < before + 24; }));
}

TEST(Memory, OfALargeOutputIsReusedOnlyOnceThatHasDied) {
  GraphBuilder g;
  g.output(g.op("Expand", {g.input<float>({1}), g.ints({5 << 20})}));
  std::optional<Session> session(std::in_place, g.model());
  const auto run = [&](float value) { return session->run({{"x0", floats({value})}})[0]; };
  const Tensor kept = run(1);
  const void* const address = run(2).bytes();
  const Tensor last = run(3);
  EXPECT_EQ(last.bytes(), address);
  session.reset();
  EXPECT_EQ(kept.values<float>().back(), 1);
  EXPECT_EQ(last.values<float>().back(), 3);
}

TEST(DefaultThreads, FollowTheAffinityOfTheMoment) {
  const Model model = product_of_noise();
  const int usual = Session(model).threads();
  std::jthread([&] {
    cpu_set_t one_core{};
    CPU_SET(sched_getcpu(), &one_core);
    ASSERT_EQ(sched_setaffinity(0, sizeof one_core, &one_core), 0);
    EXPECT_EQ(Session(model).threads(), 1);
    EXPECT_EQ(Session(model, {.threads = 2}).threads(), 2);
  }).join();
  EXPECT_EQ(Session(model).threads(), usual);
  EXPECT_LE(usual, kernels::Cgroup().core_limit());
}

TEST(Cgroup, AllowsTheLeastQuotaOfTheGroupsAbove) {
  const ScratchFolder folder;
  const auto cores = [&](std::string_view lines) {
    return kernels::Cgroup{folder.write("cgroup", lines), folder.path}.core_limit();
  };
  folder.write("a/cpu.max", "250000 100000\n");
  folder.write("a/b/cpu.max", "max 100000\n");
  folder.write("a/b/c/cpu.max", "1000 100000\n");
  folder.write("cpu/cpu.cfs_quota_us", "200000\n");
  folder.write("cpu/cpu.cfs_period_us", "50000\n");
  folder.write("cpu/d/cpu.cfs_quota_us", "-1\n");
  folder.write("cpu/d/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cores("0::/a/b\n"), 3);
  EXPECT_EQ(cores("0::/a/b/c\n"), 1);
  EXPECT_EQ(cores("4:memory:/a\n3:cpu,cpuacct:/d\n"), 4);
  EXPECT_EQ(cores("3:cpu:/docker/unseen\n"), 4);
  EXPECT_EQ(cores("3:cpuset:/d\n0::/\n"), INT_MAX);
}

TEST(Cgroup, AllowsTheLeastMemoryOfTheGroupsAbove) {
  const ScratchFolder folder;
  const auto bytes = [&](const std::filesystem::path& list) {
    return kernels::Cgroup{list, folder.path}.memory_limit();
  };
  folder.write("a/memory.max", "5000\n");
  folder.write("a/b/memory.max", "max\n");
  folder.write("memory/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(bytes(folder.write("two", "0::/a/b\n")), 5000);
  EXPECT_EQ(bytes(folder.write("one", "3:cpu:/a\n2:memory:/docker/c\n")), 3000);
  EXPECT_EQ(bytes(folder / "none"), SIZE_MAX);
}

struct Interrupted {};

TEST(InterruptScope, EndsEachKindOfLongCall) {
  Model model = product_of_noise();
  const Session session(model);
  const Inputs inputs = {{"x0", noise({1, 128})}};
  const auto interrupted = [](const std::function<void()>& call) {
    const InterruptScope scope([] { throw Interrupted(); });
    call();
  };
  EXPECT_THROW(interrupted([&] { session.run(inputs); }), Interrupted);
  EXPECT_THROW(interrupted([&] { const Session other(model); }), Interrupted);
  EXPECT_THROW(interrupted([&] { optimize(model); }), Interrupted);
  EXPECT_THROW(interrupted([&] { verify_determinism(model); }), Interrupted);
  EXPECT_THAT(session.run(inputs)[0], Is(Session(model).run(inputs)[0]));
}

// The caller has finished its share, and only the worker's, which has no end, is left.
TEST(InterruptScope, PollsOnItsOwnThreadAndStopsTheWorkers) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> is_worker_busy = false;
  const auto spin = [&](ComputeContext& context) {
    while (true) {
      context.parallel_for(2, 1'000'000, [&](int64_t /*begin*/, int64_t /*end*/) {
        if (std::this_thread::get_id() == caller) return std::this_thread::sleep_for(std::chrono::milliseconds(1));
        for (is_worker_busy = true;;) context.host().check_cancelled();
      });
    }
  };
  const Session session = session_calling(spin, 2);
  const InterruptScope scope([&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    if (is_worker_busy) throw Interrupted();
  });
  EXPECT_THROW(session.run({}), Interrupted);
}

}  // namespace
}  // namespace isonnx::test
