// The host inside NEURON (adr/0013). It finds the mechanisms that the model
// uses, gets their kernels, checks them, and runs them from NEURON's hooks.
// Whatever is not ready for a call, for whatever reason, is left to NEURON's
// own hook.
#ifndef MECHFUSE_MECHANISMS_NEURON_HOST_H_
#define MECHFUSE_MECHANISMS_NEURON_HOST_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/neuron/kernel_library.h"
#include "mechfuse/mechanisms/neuron/profile.h"
#include "mechfuse/mechanisms/neuron/thread_plan.h"

namespace mechfuse::nrn {

struct HostOptions {
  Installation neuron;
  MathMode math = MathMode::kFast;
  std::set<std::string> exclude;
};

// What the host has made of one mechanism or ion of the model.
struct Outcome {
  std::string name;
  bool is_ion = false;
  std::string reason;  // Why it stays NEURON's. Empty if it does not.
  double seconds = 0;  // In its hooks, per pass of the first thread.
};

struct HostReport {
  std::vector<Outcome> outcomes;
  // A group's time counts as that of its first member with the hook.
  std::vector<std::vector<std::string>> groups;
  double seconds = 0;  // Of a whole pass.
  std::string solver;  // Why the solve is NEURON's. Empty if it is not.
  std::map<std::string, int64_t> guard_failures;  // By source line.
};

class Host final : private Listener {
 public:
  // At most one may exist at a time. Fails, and changes nothing, if the code
  // that talks to NEURON is not in the cache and cannot be compiled.
  static absl::StatusOr<std::unique_ptr<Host>> Start(HostOptions options);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  // NEURON has its own hooks again.
  ~Host();

  // Call them at the start and at the end of each finitialize. They do next to
  // nothing unless the model or NEURON's settings have changed.
  void BeforeInitialization() { stage_ = Stage::kAnnounced; }
  void AfterInitialization();

  HostReport Report() const;
  // What the user should hear of at once, such as a compiler that fails.
  std::vector<std::string> TakeWarnings();

 private:
  // An initialisation calls BeforeSteps too, when its data are not yet fit for
  // the check.
  enum class Stage { kAnnounced, kInitializing, kRunning };

  // All that a plan depends on, but for the members' TABLEs.
  struct Setting {
    int structure = -1;
    bool is_variable_step = false;
    bool is_second_order = false;

    bool operator==(const Setting&) const = default;
  };

  Host(HostOptions options, KernelLibrary library, Simulator& simulator);

  void Run(Hook hook, const List& list) override;
  bool HasSlopes(int type, int thread) override;
  void BeforeSteps(const void* token) override;

  Setting Present() const {
    return {*neuron_.structure_changes, *neuron_.is_variable_step != 0,
            *neuron_.second_order != 0};
  }
  void StartSolver();
  // Catches up with the model, which `is_fresh` at the end of an
  // initialisation.
  void Prepare(bool is_fresh, const void* token);
  void Survey(const void* token);
  bool WouldLose(const Member& member) const;
  int LeastCountOf(const Member& member) const;
  bool LoadKernels(bool retries);
  void Plan();
  bool Verify(Member& member, bool is_fresh, const void* token);
  absl::Status CheckWithTables(Member& member, const Unit& unit,
                               const void* token);
  void Fuse(const void* token);
  void NoteFailure(const Recipe& recipe, const absl::Status& status);
  std::string ReasonFor(const Member& member) const;

  const HostOptions options_;
  KernelLibrary library_;
  Simulator& simulator_;
  const Variables neuron_;
  std::optional<SharedLibrary> solver_;
  std::string solver_refusal_;

  std::map<int, Member> members_;  // By type, for all that ever had instances.
  std::vector<Member*> present_;
  std::vector<std::vector<List>> lists_;  // By thread, in NEURON's order.
  int surveyed_at_ = -1;
  bool is_tiny_ = false;
  Setting planned_;
  std::deque<ThreadPlan> plans_;
  // Whether a group's kernels have passed the check.
  std::map<const fusion::KernelSet*, bool> verdicts_;
  Stage stage_ = Stage::kRunning;
  bool traps_errors_ = false;

  int first_type_ = -1;  // Its currents begin a pass.
  int64_t first_offset_ = 0;
  Profile profile_;
  std::vector<std::string> warnings_;
  std::set<std::string> warned_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_HOST_H_
