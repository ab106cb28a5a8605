#include "mechfuse/graph/visits.h"

#include <algorithm>
#include <utility>

namespace mechfuse {
namespace {

struct Tally {
  uint64_t visits = 0;
  uint64_t longest_walk = 0;  // Within the open proofs.
  int open_proofs = 0;
};

thread_local Tally tally;

}  // namespace

void CountVisits(uint64_t visits) {
  if (tally.open_proofs == 0) {
    tally.visits += visits;
  } else {
    tally.longest_walk = std::max(tally.longest_walk, visits);
  }
}

uint64_t VisitsSoFar() { return tally.visits; }

OneProof::OneProof() { ++tally.open_proofs; }

OneProof::~OneProof() {
  if (--tally.open_proofs == 0) {
    tally.visits += 1 + std::exchange(tally.longest_walk, 0);
  }
}

}  // namespace mechfuse
