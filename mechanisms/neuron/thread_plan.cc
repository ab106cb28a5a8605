#include "mechfuse/mechanisms/neuron/thread_plan.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::nrn {
namespace {

bool ShareNodes(const List& a, const List& b) {
  return std::equal(a.nodes, a.nodes + a.count, b.nodes, b.nodes + b.count);
}

// Whether NEURON is calling this hook of all the thread's mechanisms in turn.
// CVODE always is. Impedance calls single ones: their currents for one
// instance, and their derivatives for the thread's own list.
bool IsWholePass(Hook hook, const List& list, bool is_variable_step) {
  if (!is_variable_step) return list.is_threads_own;
  return list.is_in_cvode ||
         (list.count > 1 && (hook == kCurrents || !list.is_threads_own));
}

}  // namespace

absl::Status ThreadPlan::Add(Member& member, const List& list) {
  Entry& entry = entries_.emplace_back(Entry{&member});
  by_type_.resize(std::max<size_t>(by_type_.size(), list.type + 1));
  by_type_[list.type] = &entry;
  if (member.kernels == nullptr) return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(entry.placement, Placement::Of(simulator_, member, list));
  MF_ASSIGN_OR_RETURN(
      entry.unit, Unit::Bind(simulator_, *member.kernels, {&*entry.placement}));
  return absl::OkStatus();
}

const Unit* ThreadPlan::UnitOf(const Member& member) const {
  const Entry* entry = EntryOf(member.type());
  return entry != nullptr && entry->unit ? &*entry->unit : nullptr;
}

std::vector<std::vector<Placement*>> ThreadPlan::FindGroups() {
  std::vector<std::vector<Placement*>> groups;
  size_t open = 0;  // The groups from here on can still grow.
  for (Entry& entry : entries_) {
    const Member& member = *entry.member;
    if (member.source() == nullptr || member.source()->keeps_its_turn) {
      const bool* has = member.info().has_hook;
      if (has[kCurrents] || has[kStates] || has[kDerivatives]) {
        open = groups.size();
      }
      continue;
    }
    if (!entry.unit || !member.is_verified || member.info().is_point ||
        member.source()->leaves_last_instance) {
      continue;
    }
    const auto group = std::find_if(
        groups.begin() + open, groups.end(), [&](const auto& known) {
          return ShareNodes(known.front()->list, entry.placement->list);
        });
    (group != groups.end() ? *group : groups.emplace_back())
        .push_back(&*entry.placement);
  }
  std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
  return groups;
}

void ThreadPlan::Fuse(std::vector<Unit> groups) {
  for (Entry& entry : entries_) {
    entry.group = nullptr;
    entry.has_slopes = true;
  }
  groups_.clear();
  for (Unit& unit : groups) {
    Group& group = groups_.emplace_back(Group{std::move(unit)});
    for (const Placement* placement : group.unit.members) {
      Entry& entry =
          *group.members.emplace_back(by_type_[placement->list.type]);
      entry.group = &group;
      for (int hook = 0; hook < kHooks; ++hook) {
        if (group.leaders[hook] == nullptr &&
            entry.member->info().has_hook[hook]) {
          group.leaders[hook] = &entry;
        }
      }
    }
    if (const Job* job = group.unit.jobs[kCurrents].get()) {
      for (const auto& port :
           absl::MakeSpan(job->kernel().ports, job->kernel().port_count)) {
        if (port.source == fusion::Source::kSlopeColumn) {
          group.holds_slopes = group.members[port.member];
        }
      }
    }
  }
}

std::vector<const Unit*> ThreadPlan::groups() const {
  std::vector<const Unit*> units;
  for (const Group& group : groups_) units.push_back(&group.unit);
  return units;
}

void ThreadPlan::TryAgain() {
  std::vector<const Unit*> units = groups();
  for (const Entry& entry : entries_) {
    if (entry.unit) units.push_back(&*entry.unit);
  }
  for (const Unit* unit : units) {
    for (const std::unique_ptr<Job>& job : unit->jobs) {
      if (job != nullptr) job->TryAgain();
    }
  }
}

int ThreadPlan::Run(Hook hook, const List& list) {
  Entry* entry = EntryOf(list.type);
  if (entry == nullptr || !entry->unit) return 0;
  const List& own = entry->placement->list;
  const int64_t first = list.offset - own.offset;
  const bool is_whole = first == 0 && list.count == own.count;
  if (Group* group = entry->group;
      group != nullptr && is_whole && group->unit.Covers(hook) &&
      IsWholePass(hook, list, entry->member->variant.is_variable_step)) {
    if (group->leaders[hook] == entry) {
      group->has_run[hook] = RunGroup(*group, hook, list);
    }
    if (group->has_run[hook]) return list.count;
  }
  if (hook == kCurrents) entry->has_slopes = true;
  // Impedance's lists of one instance do not say truly which it is.
  const bool is_part =
      list.count > 1 && first >= 0 && first + list.count <= own.count;
  if (!is_whole && !is_part) return 0;
  const StepSource* source = entry->member->source();
  const int count =
      list.count - (source != nullptr && source->leaves_last_instance ? 1 : 0);
  const bool has_run = count > 0 && entry->unit->Covers(hook) &&
                       IsReady(*entry, hook, list) &&
                       entry->unit->Run(hook, static_cast<int>(first), count);
  return has_run ? count : 0;
}

bool ThreadPlan::IsReady(const Entry& entry, Hook hook, const List& list) {
  Member& member = *entry.member;
  if (!member.is_verified) return false;
  const StepSource* source = member.source();
  return source == nullptr ||
         ((!source->has_tables || member.tables.AreCurrent()) &&
          (!source->reads_own_current || hook != kCurrents ||
           list.is_in_cvode == member.variant.is_variable_step));
}

// The other members' slopes are cleared once, so that the sum of the columns is
// right even where NEURON's own `jacob` adds them all.
bool ThreadPlan::RunGroup(Group& group, Hook hook, const List& list) {
  for (const Entry* entry : group.members) {
    if (!IsReady(*entry, hook, list)) return false;
  }
  if (!group.unit.Run(hook, 0, list.count)) return false;
  if (hook != kCurrents) return true;
  for (Entry* entry : group.members) {
    if (entry == group.holds_slopes ||
        !std::exchange(entry->has_slopes, false)) {
      continue;
    }
    if (const int column = entry->member->FindColumn("_g"); column >= 0) {
      std::fill_n(entry->member->ColumnAt(column, entry->placement->list).At(0),
                  list.count, 0);
    }
  }
  return true;
}

}  // namespace mechfuse::nrn
