#include <atomic>
#include <cmath>

#include "core/team_record.h"
#include "grille/core/error.h"
#include "grille/core/limits.h"
#include "grille/core/random.h"
#include "grille/core/tensor.h"
#include "grille/core/threads.h"
#include "support/files.h"

namespace grille {
namespace {

using testing::fails_with;

TEST(Tensor, WidensEveryHalfExactly) {
  for (int code = 0; code < 0x10000; ++code) {
    const auto bits = static_cast<uint16_t>(code);
    const float wide = Tensor::borrow({1}, DType::f16, &bits, nullptr).to_f32().floats()[0];
    const int exponent = (code >> 10) & 31;
    const int fraction = code & 1023;
    if (exponent == 31) {
      ASSERT_TRUE(fraction == 0 ? std::isinf(wide) : std::isnan(wide));
    } else {
      ASSERT_EQ(std::abs(wide),
                exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25));
    }
    ASSERT_EQ(std::signbit(wide), code >= 0x8000);
  }
}

TEST(Tensor, RowsShareStorage) {
  Tensor whole = Tensor::zeros({3, 2});
  whole.rows(1, 2).floats()[1] = 5;
  EXPECT_EQ(whole.floats()[3], 5);
  EXPECT_TRUE(fails_with("outside", [&] { whole.rows(2, 4); }));
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_TRUE(fails_with("possible shape", [] { Tensor::empty({-1}); }));
  EXPECT_TRUE(fails_with("possible shape", [] { Tensor::empty({int64_t{1} << 40, int64_t{1} << 40}); }));
}

TEST(Threads, VisitEachIndexOnce) {
  std::vector<std::atomic<int>> visits(1000);
  parallel_ranges(1000, 7, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) ++visits[index];
  });
  for (const auto& count : visits) ASSERT_EQ(count, 1);
}

TEST(Threads, CarryAnExceptionToTheCaller) {
  EXPECT_TRUE(fails_with("inside", [] { parallel_for(100, [](int64_t) { throw Error("inside"); }); }));
}

TEST(Random, FollowsThePublishedSplitMixSequence) {
  Random random(1234567);
  EXPECT_EQ(random.bits(), 6457827717110365317U);
  EXPECT_EQ(random.bits(), 3203168211198807973U);
}

TEST(ContainerLimits, AreTheTightestOnThePathInEitherVersion) {
  const testing::ScratchFolder root;
  EXPECT_FALSE(read_container_limits(root.path()).cores);
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/pod/memory.max", "max\n");
  root.write("sys/fs/cgroup/pod/job/memory.max", "4096\n");
  EXPECT_EQ(read_container_limits(root.path()).cores, 2.5);
  EXPECT_EQ(read_container_limits(root.path()).bytes, 4096);

  root.write("proc/self/cgroup", "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/docker/1/memory.limit_in_bytes", "512\n");
  EXPECT_EQ(read_container_limits(root.path()).cores, 0.5);
  EXPECT_EQ(read_container_limits(root.path()).bytes, 512);
}

TEST(TeamRecord, RestsOnlyWhileThreadsLoseTime) {
  using namespace std::chrono_literals;
  TeamRecord record;
  TeamRecord::Clock::time_point now;
  const auto run = [&](auto took, auto alone) {
    const bool rests = record.is_resting(now);
    if (!rests) record.note(now, now + took, alone);
    now += rests ? alone : took;
    return rests;
  };
  // Idle, with a rare stall.
  for (int loop = 0; loop < 10'000; ++loop) EXPECT_FALSE(run(loop % 500 == 0 ? 8000us : 50us, 100us));
  // Busy: each loop waits for a slice.
  const auto start = now;
  for (int loop = 0; loop < 100'000; ++loop) run(6000us, 100us);
  EXPECT_LT(now - start, 100'000 * 110us);
  now += 1s;
  EXPECT_FALSE(run(50us, 100us));
}

}  // namespace
}  // namespace grille
