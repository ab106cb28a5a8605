// A merged mechanism has one place in NEURON's order, where its members had one
// each. This refuses a merge after which a member would exchange a value with
// another file at another moment.
#ifndef MECHFUSE_MECHANISMS_MERGE_NEIGHBOURS_H_
#define MECHFUSE_MECHANISMS_MERGE_NEIGHBOURS_H_

#include <set>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/merge/merge.h"

namespace mechfuse::merge {

// The ions' variables that the optimised blocks mention.
struct IonMentions {
  std::set<std::string> in_initial;
  std::set<std::string> outside_breakpoint;
};

// Adds an error to `diagnostics` for each such case. Returns the ions'
// variables that some neighbour writes.
std::set<std::string> CheckNeighbours(absl::Span<const Mechanism> members,
                                      const MergeOptions& options,
                                      const IonMentions& mentions,
                                      std::vector<Diagnostic>& diagnostics);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_NEIGHBOURS_H_
