#include "mechfuse/runtime/cgroup.h"

#include <fstream>

#include "absl/strings/str_replace.h"
#include "scratch.h"

namespace mechfuse {
namespace {

// `folder_` stands in for both /proc/self and /sys/fs/cgroup.
class Cgroup : public ScratchTest {
 protected:
  void Write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << text << "\n";
  }

  void Mount(const std::string& group, const std::string& name,
             const std::string& type) const {
    std::ofstream(folder_ / "mountinfo", std::ios::app)
        << "37 36 0:33 " << group << " "
        << absl::StrReplaceAll((folder_ / name).string(), {{" ", "\\040"}})
        << " rw shared:9 - " << type << "\n";
  }
};

TEST_F(Cgroup, TheTightestEnclosingLimitOfVersion2Holds) {
  EXPECT_EQ(CgroupCpuLimit(folder_), std::nullopt);
  Write("cgroup", "0::/job/step");
  Mount("/", "all", "cgroup2 cgroup2 rw");
  Write("all/job/step/cpu.max", "max 100000");
  Write("all/job/step/memory.max", "max");
  EXPECT_EQ(CgroupCpuLimit(folder_), std::nullopt);
  EXPECT_EQ(CgroupMemoryLeft(folder_), std::nullopt);

  Write("all/job/cpu.max", "250000 100000");
  EXPECT_EQ(CgroupCpuLimit(folder_), 3);
  Write("all/job/step/cpu.max", "5000 100000");
  EXPECT_EQ(CgroupCpuLimit(folder_), 1);

  Write("all/job/step/memory.max", "900");
  Write("all/job/memory.max", "1000");
  Write("all/job/memory.stat", "anon 300\nfile 600");
  EXPECT_EQ(CgroupMemoryLeft(folder_), 700);
}

TEST_F(Cgroup, AContainerOfVersion1MountsOnlyItsOwnGroup) {
  Write("cgroup",
        "5:cpuset:/other\n4:cpu,cpuacct:/box/1\n3:memory:/box/1\n0::/");
  Mount("/", "unified", "cgroup2 cgroup2 rw");
  Mount("/box/1", "cpu", "cgroup cgroup rw,cpu,cpuacct");
  Mount("/box/1", "memory", "cgroup cgroup rw,memory");
  Write("cpu/cpu.cfs_period_us", "100000");
  Write("cpu/cpu.cfs_quota_us", "-1");
  Write("memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(CgroupCpuLimit(folder_), std::nullopt);
  EXPECT_EQ(CgroupMemoryLeft(folder_), std::nullopt);

  Write("cpu/cpu.cfs_quota_us", "400000");
  Write("memory/memory.limit_in_bytes", "1000");
  Write("memory/memory.stat", "rss 10\ntotal_cache 500\ntotal_rss 200");
  EXPECT_EQ(CgroupCpuLimit(folder_), 4);
  EXPECT_EQ(CgroupMemoryLeft(folder_), 800);
}

}  // namespace
}  // namespace mechfuse
