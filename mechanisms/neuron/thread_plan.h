// Which kernel runs when NEURON calls a hook, in one of its threads. A plan
// holds until the model's structure, or the set of kernels, changes.
//
// A mechanism runs from its own hook, so NEURON's order holds by construction.
// A group runs from the hook of its first member, and the others then do
// nothing. That moves them ahead of the mechanisms between, so a group never
// spans one that keeps its turn (StepSource::keeps_its_turn).
#ifndef MECHFUSE_MECHANISMS_NEURON_THREAD_PLAN_H_
#define MECHFUSE_MECHANISMS_NEURON_THREAD_PLAN_H_

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "mechfuse/mechanisms/neuron/unit.h"

namespace mechfuse::nrn {

class ThreadPlan {
 public:
  explicit ThreadPlan(Simulator& simulator) : simulator_(simulator) {}
  ThreadPlan(const ThreadPlan&) = delete;
  ThreadPlan& operator=(const ThreadPlan&) = delete;

  // Call it for all of the thread's lists, in NEURON's order. It binds the
  // member's kernels, if that has any.
  absl::Status Add(Member& member, const List& list);
  // Null if the member has no kernels or no instance here.
  const Unit* UnitOf(const Member& member) const;

  // The verified density mechanisms that have the same nodes, and may fuse.
  std::vector<std::vector<Placement*>> FindGroups();
  // Each call takes the place of the one before.
  void Fuse(std::vector<Unit> groups);
  std::vector<const Unit*> groups() const;
  void TryAgain();

  // Returns how many instances are done. NEURON's own hook must run the rest.
  int Run(Hook hook, const List& list);
  // False while a group keeps this type's slopes in another member's column.
  bool HasSlopes(int type) const {
    const Entry* entry = EntryOf(type);
    return entry == nullptr || entry->has_slopes;
  }

 private:
  struct Entry;
  struct Group {
    Unit unit;
    std::vector<Entry*> members;
    std::array<const Entry*, kHooks> leaders{};
    std::array<bool, kHooks> has_run{};  // At its leader's last call.
    const Entry* holds_slopes = nullptr;
  };
  struct Entry {
    Member* member;
    std::optional<Placement> placement;
    std::optional<Unit> unit;
    Group* group = nullptr;
    bool has_slopes = true;
  };

  Entry* EntryOf(int type) const {
    return type < std::ssize(by_type_) ? by_type_[type] : nullptr;
  }
  static bool IsReady(const Entry& entry, Hook hook, const List& list);
  static bool RunGroup(Group& group, Hook hook, const List& list);

  Simulator& simulator_;
  std::deque<Entry> entries_;
  std::vector<Entry*> by_type_;
  std::deque<Group> groups_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_THREAD_PLAN_H_
