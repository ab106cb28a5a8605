// Run-time checks in a merged file for NEURON. They end the run where the file
// would not give its members' numbers, for reasons that only the running model
// shows. They are unrelated to the optimiser's guard (graph/analysis/guard.h).
#ifndef MECHFUSE_MECHANISMS_MERGE_RUN_TIME_CHECKS_H_
#define MECHFUSE_MECHANISMS_MERGE_RUN_TIME_CHECKS_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// The checks' lines of NMODL, for each block. The functions below add to them,
// and declare in the draft what the lines use.
struct Guards {
  std::vector<std::string> initial;
  std::vector<std::string> currents;
  std::vector<std::string> states;
  std::vector<std::string> derivative;  // The body of `derivative_name`.
  std::string derivative_name;
};

// Under `secondorder`, NEURON changes every method but cnexp. NMODL cannot read
// that setting, so this check takes one Euler step of a spare state, and sees
// whether it moved twice as far.
void GuardSecondOrder(absl::Span<const Mechanism> members, Draft& draft,
                      Guards& guards);

// Checks that no other mechanism writes `concentration`, which the members
// read. If `may_precede`, a writer that runs before the merged mechanism is
// allowed.
void GuardConcentration(const std::string& concentration, bool may_precede,
                        Draft& draft, Guards& guards);

// The call that ends a run with this message.
std::string Abort(absl::string_view message);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_RUN_TIME_CHECKS_H_
