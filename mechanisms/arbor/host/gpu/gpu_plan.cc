#include "mechfuse/mechanisms/arbor/host/gpu/gpu_plan.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

namespace mechfuse::arbor {
namespace {

// Teams of one library that can run in one launch. No two share a CV, and no
// order-sensitive mechanism runs between those that use ions.
struct Round {
  int runner;  // The member from whose hooks they all may run.
  std::vector<Team> teams;
};

std::vector<Round> FindRounds(const Grouping& grouping,
                              const std::vector<Member>& members) {
  const auto uses_ions = [&](const Team& team) {
    return members[LeaderOf(team, members)].type->abi.n_ions > 0;
  };
  const auto shares = [&](int k) {
    const Type& type = *members[k].type;
    return SharesLaunches(type.abi.kind, type.stays_out != nullptr);
  };
  // Users of ions choose the runners, since the others can go with any.
  std::vector<Team> teams;
  for (const auto& entry : grouping.stretches) teams.push_back(entry.first);
  std::stable_partition(teams.begin(), teams.end(), uses_ions);

  std::vector<Round> rounds;
  std::vector<std::vector<bool>> taken;  // By round and CV.
  for (const Team& team : teams) {
    const int leader = LeaderOf(team, members);
    const std::vector<int> cvs = PositionsOf(grouping.stretches.at(team), 0,
                                             members[team[0]].pack->node_index);
    const auto fits = [&](size_t round) {
      const int runner = rounds[round].runner;
      return shares(leader) && shares(runner) &&
             members[leader].type->library == members[runner].type->library &&
             (!uses_ions(team) ||
              grouping.spans[leader] == grouping.spans[runner]) &&
             std::none_of(cvs.begin(), cvs.end(), [&](size_t cv) {
               return cv < taken[round].size() && taken[round][cv];
             });
    };
    size_t round = 0;
    while (round < rounds.size() && !fits(round)) ++round;
    if (round == rounds.size()) {
      rounds.push_back({leader, {}});
      taken.emplace_back();
    }
    rounds[round].teams.push_back(team);
    for (const size_t cv : cvs) {
      if (cv >= taken[round].size()) taken[round].resize(2 * cv + 1);
      taken[round][cv] = true;
    }
  }
  return rounds;
}

void AddLaunches(const cuda::Gpu& device, const GpuModule& module,
                 std::initializer_list<Hook> hooks,
                 const std::vector<const GpuJob*>& jobs, Launches& launches) {
  for (const Hook hook : hooks) {
    GpuLaunch launch(device, module, hook, jobs);
    if (!launch.is_empty()) launches[hook].push_back(std::move(launch));
  }
}

}  // namespace

Launches PlanSetUp(const cuda::Gpu& device, const Type& type,
                   const PackOnGpu& pack) {
  const GpuModule& module =
      type.library->gpu()->SetUp(type, device.architecture());
  const GpuJob job(device, {&type}, {&pack}, {{{0}, pack.for_kernels.width}});
  Launches launches;
  AddLaunches(device, module, {kInit, kEvent, kPostEvent, kWriteIons}, {&job},
              launches);
  return launches;
}

StepPlan PlanStep(const cuda::Gpu& device, const std::vector<Member>& members,
                  const std::vector<const PackOnGpu*>& packs) {
  const auto offer = [](Library& library, const std::vector<Group>& occurring) {
    return library.Offer(occurring);
  };
  StepPlan plan{FindGroups(members, offer),
                std::vector<Launches>(members.size())};
  for (const auto& [runner, teams] : FindRounds(plan.grouping, members)) {
    std::deque<GpuJob> jobs;
    std::vector<const GpuJob*> all;
    std::set<Group> groups;
    for (const Team& team : teams) {
      std::vector<const PackOnGpu*> packs_of_team;
      for (const int k : team) packs_of_team.push_back(packs[k]);
      all.push_back(&jobs.emplace_back(device, GroupOf(team, members),
                                       packs_of_team,
                                       plan.grouping.stretches.at(team)));
      groups.insert(jobs.back().group);
    }
    Library& library = *members[runner].type->library;
    library.NoticeTarget("cuda");
    const GpuModule& module = library.gpu()->Steps(
        {groups.begin(), groups.end()}, device.architecture());
    AddLaunches(device, module, {kWriteIons, kCurrents, kStates}, all,
                plan.launches[runner]);
  }
  return plan;
}

}  // namespace mechfuse::arbor
