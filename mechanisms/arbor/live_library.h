// The library of catalogues that are made in this process. It compiles a kernel
// when a simulation first needs it.
#ifndef MECHFUSE_MECHANISMS_ARBOR_LIVE_LIBRARY_H_
#define MECHFUSE_MECHANISMS_ARBOR_LIVE_LIBRARY_H_

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/contents.h"
#include "mechfuse/mechanisms/arbor/kernel_graphs.h"
#include "mechfuse/mechanisms/arbor/live_gpu_library.h"
#include "mechfuse/mechanisms/fusion/owned_kernel_set.h"
#include "mechfuse/runtime/host_compiler.h"

namespace mechfuse::arbor {

// A Type, with all that it points to.
struct LiveType : Type {
  LiveType(Mechanism source, Description described, Library& owner);
  LiveType(const LiveType&) = delete;
  LiveType& operator=(const LiveType&) = delete;

  const Mechanism mechanism;
  const Description description;

 private:
  std::vector<abi::Field> globals_;
  std::vector<abi::Field> state_vars_;
  std::vector<abi::Field> parameters_;
  std::vector<abi::Ion> ions_;
  std::vector<abi::RandomVariable> noises_;
};

// Of a group of LiveTypes.
std::vector<Mechanism> MechanismsOf(const Group& group);

// All of a mechanism that affects its code, and the file that it came from,
// however its path is spelled.
std::string RecipeOf(const Mechanism& mechanism);

class LiveLibrary final : public Library {
 public:
  // With no `groups`, it fuses those that occur.
  LiveLibrary(MathMode math, std::vector<std::string> disable,
              InstructionSet set, std::optional<HostCompiler> compiler,
              std::optional<GroupList> groups, Schedule schedule,
              std::vector<std::string> nvrtc_folders);

  bool is_strict() const override { return math_ == MathMode::kStrict; }
  std::vector<Group> Offer(const std::vector<Group>& occurring) override;
  const KernelSet& SetUp(const Type& type) override;
  std::vector<const KernelSet*> Steps(
      const std::vector<Group>& groups) override;
  GpuLibrary* gpu() override { return &gpu_; }

  // What has failed to compile is tried again when it is next needed.
  void ForgetFailures();

 private:
  enum class Progress { kUntried, kCompiled, kFailed };

  struct Slot {
    // Held while compiling. A forked child, where the holder does not live on,
    // makes its own.
    std::mutex* mutex = nullptr;
    pid_t process = 0;
    std::atomic<Progress> progress = Progress::kUntried;
    std::unique_ptr<fusion::OwnedKernelSet> compiled;
    std::unique_ptr<fusion::OwnedKernelSet> interpreted;
  };

  Slot& SlotOf(const Group& group, KernelSetKind kind);
  // Null for a group that cannot be compiled. Ctrl-C is an error.
  absl::StatusOr<const KernelSet*> Get(const Group& group, KernelSetKind kind);
  absl::Status Fill(Slot& slot, const std::vector<Mechanism>& members,
                    KernelSetKind kind);
  absl::StatusOr<std::unique_ptr<fusion::OwnedKernelSet>> Compile(
      const std::vector<Mechanism>& members, KernelSetKind kind,
      const std::vector<std::string>& disable);
  void WarnOnce(const std::string& topic, absl::string_view details);

  const MathMode math_;
  const std::vector<std::string> disable_;
  const InstructionSet set_;
  const std::optional<HostCompiler> compiler_;
  const std::optional<GroupList> groups_;
  const Schedule schedule_;
  LiveGpuLibrary gpu_;
  std::mutex mutex_;
  std::map<std::pair<Group, KernelSetKind>, Slot> slots_;
  std::deque<std::mutex> slot_mutexes_;
  std::set<std::string> warned_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_LIVE_LIBRARY_H_
