#include "mechfuse/mechanisms/arbor/host/gpu/gpu_plan.h"

#include <deque>
#include <set>
#include <utility>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_rounds.h"

namespace mechfuse::arbor {
namespace {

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
