#include <fcntl.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "runtime/core/buffer_pool.h"
#include "runtime/core/cgroup.h"
#include "runtime/core/random.h"
#include "runtime/core/tensor.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace troupe::testing {
namespace {

TEST(Buffer, SlicesStayWithinIt) {
  const Buffer buffer = Buffer::allocate(10);
  EXPECT_EQ(buffer.slice(4, 6).data(), buffer.data() + 4);
  EXPECT_THROW(buffer.slice(4, 7), std::out_of_range);
  EXPECT_THROW(buffer.slice(4, SIZE_MAX), std::out_of_range);
}

TEST(BufferPool, ReusesABufferOnlyWhenItsLastSliceIsGone) {
  BufferPool pool;
  Buffer slice = pool.take(64).slice(0, 8);
  const std::byte* first = slice.data();
  const Buffer second = pool.take(64);
  EXPECT_NE(second.data(), first);
  slice = {};
  EXPECT_EQ(pool.take(64).data(), first);
}

TEST(BFloat16, RoundsToTheNearestWithTiesToEven) {
  const auto rounded = [](float value) { return static_cast<float>(BFloat16(value)); };
  EXPECT_EQ(rounded(257), 256);
  EXPECT_EQ(rounded(259), 260);
  EXPECT_EQ(rounded(257.01F), 258);
  EXPECT_EQ(rounded(INFINITY), INFINITY);
  EXPECT_TRUE(std::isnan(rounded(std::bit_cast<float>(0x7fffffffU))));
  EXPECT_TRUE(std::isnan(rounded(std::bit_cast<float>(0x7f800001U))));
}

TEST(RandomStream, GivesPhiloxsPublishedAnswer) {
  const RandomStream::Words expected{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
  EXPECT_EQ(RandomStream(0, Purpose::parameters).at(0), expected);
  EXPECT_NE(RandomStream(0, Purpose::shuffle).at(0), expected);
  EXPECT_NE(RandomStream(uint64_t{1} << 40U, Purpose::parameters).at(0), expected);
}

TEST(Shape, RefusesACountThatOverflows) {
  EXPECT_THAT([] { element_count({1 << 30, 1 << 30, 1 << 30}); }, Refuses("too large"));
}

TEST(File, LetsOneHolderLockIt) {
  const ScratchFolder folder;
  const File first(folder.path(), O_RDONLY);
  EXPECT_EQ(first.try_lock(), File::Lock::taken);
  EXPECT_EQ(File(folder.path(), O_RDONLY).try_lock(), File::Lock::busy);
}

TEST(CgroupLimits, AreTheTightestOfAllAncestorsInVersion2) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "0::/slurm/job:7/step\n");
  root.write("sys/fs/cgroup/slurm/memory.max", "9000\n");
  root.write("sys/fs/cgroup/slurm/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/slurm/job:7/memory.max", "5000\n");
  root.write("sys/fs/cgroup/slurm/job:7/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/slurm/job:7/step/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/other/memory.max", "1\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).memory_bytes, 5000);
  EXPECT_EQ(read_cgroup_limits(root.path()).core_count, 2.5);
}

/// A container sees the host's path in /proc, but has its own cgroup mounted as the root.
TEST(CgroupLimits, AreFoundInAContainerInVersion1) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).memory_bytes, 7000);
  EXPECT_TRUE(std::isinf(read_cgroup_limits(root.path()).core_count));
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(read_cgroup_limits(root.path()).core_count, 0.5);
}

}  // namespace
}  // namespace troupe::testing
