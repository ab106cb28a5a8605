// A cell group is the cells that Arbor steps together on one thread. This holds
// our mechanisms in it, and the jobs that each one's hooks run.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_CELL_GROUP_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_CELL_GROUP_H_

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/checkpoint.h"
#include "mechfuse/mechanisms/arbor/host/grouping.h"
#include "mechfuse/mechanisms/arbor/host/neuron_rules.h"

namespace mechfuse::arbor {

class CellGroup;
struct GpuLink;

// All that a hook needs to know. The pack's `link` points to it.
struct Link {
  CellGroup* cell_group;
  Member member;
  std::vector<Job> jobs[kHooks];
  // Arbor initialises, writes the ions, and initialises again.
  enum class Progress { kNone, kInitialized, kWritten } progress;
  std::shared_ptr<GpuLink> gpu;  // If the pack is on a GPU, in place of `jobs`.
  std::optional<SavedBlock> block;  // If it is on the CPU.
};

inline Link& LinkOf(const abi::Pack* pack) {
  return *static_cast<Link*>(pack->link[0]);
}

// The first of these hooks to run plans the step. kWriteIons cannot, as Arbor
// calls it during initialisation too.
constexpr bool NeedsPlan(Hook hook) {
  return hook == kCurrents || hook == kStates;
}

// Kernels take their arrays to be distinct. Throws std::runtime_error.
void RequireDistinctIons(const Member& member);

class CellGroup {
 public:
  // A cell group takes members until it is initialised again or steps.
  bool is_open() const { return is_open_; }
  void Close() { is_open_ = false; }
  Link& Add(const Member& member);
  std::deque<Link>& links() { return links_; }

  NeuronRules& neuron_rules() { return neuron_rules_; }

  // Drops the step that an error may have left half done.
  void Restart();
  // On either back end, these come before a hook's kernels. The first returns
  // whether this is the first of Arbor's two initialisations.
  bool BeginInit(Link& link);
  void Begin(Link& link, Hook hook) {
    link.progress =
        hook == kWriteIons && link.progress == Link::Progress::kInitialized
            ? Link::Progress::kWritten
            : Link::Progress::kNone;
    if (hook == kEvent || hook == kCurrents) {
      if (phase_ != Phase::kCurrents) BeginCurrents(link);
    } else if (hook == kStates && phase_ == Phase::kCurrents) {
      BeginStates();
    }
  }

  static void Initialize(Link& link);
  static void Deliver(Link& link, const abi::EventStream& events);
  static void Run(Link& link, Hook hook) {
    if (NeedsPlan(hook) && !link.cell_group->is_planned_) {
      link.cell_group->Plan();
    }
    link.cell_group->Begin(link, hook);
    for (Job& job : link.jobs[hook]) job.Run();
  }

 private:
  // Of a step.
  enum class Phase { kOther, kCurrents };

  void Plan();
  void BeginCurrents(const Link& link);
  void BeginStates();

  Phase phase_ = Phase::kOther;
  NeuronRules neuron_rules_;
  std::deque<Link> links_;
  std::atomic<bool> is_open_ = true;
  bool has_begun_to_plan_ = false;
  bool is_planned_ = false;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_CELL_GROUP_H_
