#include "mechfuse/mechanisms/arbor/host/cell_group.h"

#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "mechfuse/mechanisms/arbor/host/record.h"

namespace mechfuse::arbor {
namespace {

std::vector<Group> OfferCompiled(Library& library,
                                 const std::vector<Group>& occurring) {
  const std::vector<Group> offered = library.Offer(occurring);
  const std::vector<const KernelSet*> kernel_sets = library.Steps(offered);
  std::vector<Group> compiled;
  for (size_t k = 0; k < offered.size(); ++k) {
    if (kernel_sets[k] != nullptr) compiled.push_back(offered[k]);
  }
  return compiled;
}

}  // namespace

void RequireDistinctIons(const Member& member) {
  const abi::Type& type = member.type->abi;
  const abi::IonState* ions = member.pack->ion_states;
  for (uint32_t a = 0; a < type.n_ions; ++a) {
    for (uint32_t b = 0; b < a; ++b) {
      if (ions[a].current_density != ions[b].current_density) continue;
      throw std::runtime_error(std::string("mechfuse: '") + type.name +
                               "' has its ions '" + type.ions[b].name +
                               "' and '" + type.ions[a].name +
                               "' renamed to one; give each its own");
    }
  }
}

Link& CellGroup::Add(const Member& member) {
  neuron_rules_.Add(member);
  return links_.emplace_back(
      Link{this, member, {}, Link::Progress::kNone, {}, {}});
}

bool CellGroup::BeginInit(Link& link) {
  const bool is_first = link.progress != Link::Progress::kWritten;
  link.progress =
      is_first ? Link::Progress::kInitialized : Link::Progress::kNone;
  neuron_rules_.BeforeInit(link.member, is_first);
  return is_first;
}

void CellGroup::Restart() {
  phase_ = Phase::kOther;
  for (Link& link : links_) {
    if (!link.block) continue;
    link.block->ShowInstances();
    link.block->Mend();
  }
}

void CellGroup::BeginCurrents(const Link& link) {
  for (Link& each : links_) {
    if (each.block) each.block->Mend();
  }
  // Arbor runs these before and after all the others.
  const abi::Kind kind = link.member.type->abi.kind;
  if (kind == abi::Kind::kReversalPotential || kind == abi::Kind::kVoltage) {
    return;
  }
  neuron_rules_.BeforeCurrents();
  phase_ = Phase::kCurrents;
}

void CellGroup::BeginStates() {
  phase_ = Phase::kOther;
  neuron_rules_.BeforeStates();
}

void CellGroup::Initialize(Link& link) {
  // Before Clang 16, a lambda cannot capture a structured binding.
  const Type* const type = link.member.type;
  const abi::Pack* const pack = link.member.pack;
  link.cell_group->Restart();
  if (pack->width == 0) return;
  RequireDistinctIons(link.member);
  const KernelSet& kernel_set = type->library->SetUp(*type);
  const auto job_for = [&](Hook hook) {
    std::vector<Job> jobs;
    if (kernel_set.kernels[hook].run == nullptr) return jobs;
    jobs.emplace_back(kernel_set.kernels[hook], *pack,
                      type->library->is_strict(), TraceKindOf(hook, {type}));
    jobs.back().KeepSubnormals();
    if (hook != kEvent) jobs.back().Add({pack}, {{{0}, pack->width}});
    return jobs;
  };
  link.cell_group->has_begun_to_plan_ = false;
  for (std::vector<Job>& jobs : link.jobs) {
    for (Job& job : jobs) job.TryGuardsAgain();
  }
  if (!link.cell_group->is_planned_) {
    for (const Hook hook : {kEvent, kPostEvent, kWriteIons}) {
      link.jobs[hook] = job_for(hook);
    }
  }
  const bool is_first = link.cell_group->BeginInit(link);
  for (Job& job : job_for(kInit)) job.Run(is_first);
  link.block->KeepUnstoredStates();
  if (pack->multiplicity == nullptr) return;
  for (int state = 0; state < type->state_count; ++state) {
    for (uint32_t k = 0; k < pack->width; ++k) {
      pack->state_vars[state][k] *= pack->multiplicity[k];
    }
  }
}

void CellGroup::Deliver(Link& link, const abi::EventStream& events) {
  link.cell_group->Begin(link, kEvent);
  for (Job& job : link.jobs[kEvent]) job.Deliver(events);
}

void CellGroup::Plan() {
  // Arbor has by now taken events from its generators, and would lose them.
  if (std::exchange(has_begun_to_plan_, true)) {
    throw std::runtime_error(
        "mechfuse: this simulation was interrupted within its first step; "
        "reset it, or make it again");
  }
  Close();
  std::vector<Member> members;
  for (const Link& link : links_) members.push_back(link.member);
  const Grouping grouping = FindGroups(members, OfferCompiled);

  // Asks for all at once, so that they can be compiled side by side.
  std::map<Library*, std::vector<Group>> needed;
  for (const auto& [member_set, runs] : grouping.runs) {
    needed[members[member_set[0]].type->library].push_back(
        GroupOf(member_set, members));
  }
  for (const auto& [library, groups] : needed) {
    library->NoticeTarget("cpu");
    library->Steps(groups);
  }

  for (Link& link : links_) {
    for (const Hook hook : {kWriteIons, kCurrents, kStates}) {
      link.jobs[hook].clear();
    }
  }
  for (const auto& [member_set, runs] : grouping.runs) {
    Link& leader = links_[LeaderOf(member_set, members)];
    Library& library = *leader.member.type->library;
    const KernelSet& kernel_set =
        *library.Steps({GroupOf(member_set, members)}).front();
    Packs packs;
    for (const int k : member_set) packs.push_back(members[k].pack);
    for (const Hook hook : {kWriteIons, kCurrents, kStates}) {
      if (kernel_set.kernels[hook].run == nullptr) continue;
      Job& job = leader.jobs[hook].emplace_back(
          kernel_set.kernels[hook], *leader.member.pack, library.is_strict(),
          TraceKindOf(hook, GroupOf(member_set, members)));
      for (const int k : member_set) {
        if (members[k].type->needs_subnormals) job.KeepSubnormals();
      }
      job.Add(packs, runs);
    }
  }
  Record(grouping, members);
  is_planned_ = true;
}

}  // namespace mechfuse::arbor
