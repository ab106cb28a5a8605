#include "mechfuse/mechanisms/arbor/host/gpu/gpu_rounds.h"

#include <algorithm>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_code.h"

namespace mechfuse::arbor {
namespace {

std::vector<size_t> CvsOf(const abi::Pack& first_member,
                          const std::vector<Stretch>& stretches) {
  std::vector<size_t> cvs;
  for (const Stretch& stretch : stretches) {
    const int* first = first_member.node_index + stretch.firsts[0];
    cvs.insert(cvs.end(), first, first + stretch.count);
  }
  return cvs;
}

}  // namespace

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
    const std::vector<size_t> cvs =
        CvsOf(*members[team[0]].pack, grouping.stretches.at(team));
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

}  // namespace mechfuse::arbor
