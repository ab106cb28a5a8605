// Finds which teams of a cell group can run in one launch.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_ROUNDS_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_ROUNDS_H_

#include <vector>

#include "mechfuse/mechanisms/arbor/host/grouping.h"

namespace mechfuse::arbor {

// Teams of one library, no two of which share a CV.
struct Round {
  int runner;  // The member from whose hooks they all may run.
  std::vector<Team> teams;
};

std::vector<Round> FindRounds(const Grouping& grouping,
                              const std::vector<Member>& members);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_ROUNDS_H_
