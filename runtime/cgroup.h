// The limits that a container or a batch system sets through Linux's control
// groups, of version 1 or 2. The limits of enclosing groups count too.
#ifndef MECHFUSE_RUNTIME_CGROUP_H_
#define MECHFUSE_RUNTIME_CGROUP_H_

#include <filesystem>
#include <optional>

namespace mechfuse {

// The quota of CPU time, rounded up to whole CPUs. `process` is the folder that
// holds the files `cgroup` and `mountinfo`.
std::optional<int> CgroupCpuLimit(
    const std::filesystem::path& process = "/proc/self");

// The bytes that can still be taken: the limit, less what the group's processes
// hold. Cached files do not count, as the kernel drops them when it must.
std::optional<double> CgroupMemoryLeft(
    const std::filesystem::path& process = "/proc/self");

// Whether this process can take `bytes` more, and not be killed for it.
bool CgroupHasRoomFor(double bytes);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_CGROUP_H_
