// Finds which mechanisms of a cell group share which CVs, and may therefore run
// as one kernel (docs/arbor-internals.md).
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GROUPING_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GROUPING_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/job.h"

namespace mechfuse::arbor {

// Positions in the list of members, in the order of their Group.
using MemberSet = std::vector<int>;

struct Grouping {
  // Every instance of every member is in exactly one run.
  std::map<MemberSet, std::vector<InstanceRun>> runs;
  // By position: why it runs alone, though others share its CVs.
  std::map<int, std::string> reasons;
  // By position: its segment of Arbor's order of calls. Each order-sensitive
  // mechanism starts one, and users of ions may be reordered only within one.
  std::vector<int> order_segments;
};

Group GroupOf(const MemberSet& member_set, const std::vector<Member>& members);

// Gives the groups that a library has kernels for, given those that occur, most
// work first.
using Offer =
    std::function<std::vector<Group>(Library&, const std::vector<Group>&)>;

Grouping FindGroups(const std::vector<Member>& members, const Offer& offer);

// The member from whose hooks the fused kernels of the set may run.
int LeaderOf(const MemberSet& member_set, const std::vector<Member>& members);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GROUPING_H_
