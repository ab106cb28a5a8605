#include "mechfuse/mechanisms/arbor/host/gpu/gpu_plan.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

namespace mechfuse::arbor {
namespace {

// Member sets of one library that can run in one launch. No two share a CV, and
// no order-sensitive mechanism runs between those that use ions.
struct LaunchSet {
  int runner;  // The member from whose hooks they all may run.
  std::vector<MemberSet> member_sets;
};

std::vector<LaunchSet> FindLaunchSets(const Grouping& grouping,
                                      const std::vector<Member>& members) {
  const auto uses_ions = [&](const MemberSet& member_set) {
    return members[LeaderOf(member_set, members)].type->abi.n_ions > 0;
  };
  const auto shares = [&](int k) {
    const Type& type = *members[k].type;
    return SharesLaunches(type.abi.kind, type);
  };
  // Users of ions choose the runners, since the others can go with any.
  std::vector<MemberSet> member_sets;
  for (const auto& entry : grouping.runs) member_sets.push_back(entry.first);
  std::stable_partition(member_sets.begin(), member_sets.end(), uses_ions);

  std::vector<LaunchSet> sets;
  std::vector<std::vector<bool>> taken;  // By launch set and CV.
  for (const MemberSet& member_set : member_sets) {
    const int leader = LeaderOf(member_set, members);
    const std::vector<int> cvs =
        PositionsOf(grouping.runs.at(member_set), 0,
                    members[member_set[0]].pack->node_index);
    const auto fits = [&](size_t set) {
      const int runner = sets[set].runner;
      return shares(leader) && shares(runner) &&
             members[leader].type->library == members[runner].type->library &&
             (!uses_ions(member_set) || grouping.order_segments[leader] ==
                                            grouping.order_segments[runner]) &&
             std::none_of(cvs.begin(), cvs.end(), [&](size_t cv) {
               return cv < taken[set].size() && taken[set][cv];
             });
    };
    size_t set = 0;
    while (set < sets.size() && !fits(set)) ++set;
    if (set == sets.size()) {
      sets.push_back({leader, {}});
      taken.emplace_back();
    }
    sets[set].member_sets.push_back(member_set);
    for (const size_t cv : cvs) {
      if (cv >= taken[set].size()) taken[set].resize(2 * cv + 1);
      taken[set][cv] = true;
    }
  }
  return sets;
}

// Light jobs get a launch of their own, in which more of their threads are
// resident, once there are too many for all to be so beside heavy ones. With
// fewer, the second launch would only add its latency.
std::vector<std::vector<const GpuJob*>> ByWeight(
    const cuda::Gpu& device, const GpuModule& module, Hook hook,
    const std::vector<const GpuJob*>& jobs) {
  constexpr int64_t kHeavyThreadsPerMultiprocessor = 384;
  std::vector<const GpuJob*> light;
  std::vector<const GpuJob*> heavy;
  int64_t threads = 0;
  for (const GpuJob* job : jobs) {
    const bool is_light = KernelOf(module, hook, *job).is_light;
    (is_light ? light : heavy).push_back(job);
    if (is_light) threads += std::ssize(job->cvs);
  }
  if (threads <=
      kHeavyThreadsPerMultiprocessor * device.limits().multiprocessors) {
    return {jobs};
  }
  return {heavy, light};
}

void AddLaunches(const cuda::Gpu& device, const GpuModule& module,
                 std::initializer_list<Hook> hooks,
                 const std::vector<const GpuJob*>& jobs, Launches& launches) {
  for (const Hook hook : hooks) {
    for (const auto& part : ByWeight(device, module, hook, jobs)) {
      GpuLaunch launch(device, module, hook, part);
      if (!launch.is_empty()) launches[hook].push_back(std::move(launch));
    }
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
  for (const auto& [runner, member_sets] :
       FindLaunchSets(plan.grouping, members)) {
    std::deque<GpuJob> jobs;
    std::vector<const GpuJob*> all;
    std::set<Group> groups;
    for (const MemberSet& member_set : member_sets) {
      std::vector<const PackOnGpu*> packs_of_set;
      for (const int k : member_set) packs_of_set.push_back(packs[k]);
      all.push_back(&jobs.emplace_back(device, GroupOf(member_set, members),
                                       packs_of_set,
                                       plan.grouping.runs.at(member_set)));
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
