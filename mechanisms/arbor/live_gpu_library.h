// The GPU code of catalogues that are made in this process. NVRTC compiles a
// module when a simulation first needs it, for just the groups that it has.
#ifndef MECHFUSE_MECHANISMS_ARBOR_LIVE_GPU_LIBRARY_H_
#define MECHFUSE_MECHANISMS_ARBOR_LIVE_GPU_LIBRARY_H_

#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/arbor/gpu_source.h"

namespace mechfuse::arbor {

class LiveGpuLibrary final : public GpuLibrary {
 public:
  LiveGpuLibrary(MathMode math, std::vector<std::string> disable,
                 Schedule schedule, std::vector<std::string> nvrtc_folders)
      : math_(math),
        disable_(std::move(disable)),
        schedule_(std::move(schedule)),
        nvrtc_folders_(std::move(nvrtc_folders)) {}

  // The types are LiveTypes.
  const GpuModule& SetUp(const Type& type, int architecture) override;
  const GpuModule& Steps(const std::vector<Group>& groups,
                         int architecture) override;

 private:
  struct Compiled {
    GpuModule module;  // Without images until it is ready.
    std::string cubin;
  };

  const GpuModule& Get(std::vector<Group> groups, KernelSetKind kind,
                       int architecture);
  absl::Status Compile(const std::vector<Group>& groups, KernelSetKind kind,
                       int architecture, Compiled& compiled) const;

  const MathMode math_;
  const std::vector<std::string> disable_;
  const Schedule schedule_;
  const std::vector<std::string> nvrtc_folders_;
  std::mutex mutex_;
  std::map<std::tuple<std::vector<Group>, KernelSetKind, int>, Compiled>
      modules_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_LIVE_GPU_LIBRARY_H_
