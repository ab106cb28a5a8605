// Statements that end a run in NEURON where the merged file would not give its
// members' numbers, for reasons that only the running model shows.
#ifndef MECHFUSE_MECHANISMS_MERGE_GUARDS_H_
#define MECHFUSE_MECHANISMS_MERGE_GUARDS_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// Lines for each block. The functions below also declare what these use.
struct Guards {
  std::vector<std::string> initial;
  std::vector<std::string> currents;
  std::vector<std::string> states;
  std::vector<std::string> derivative;  // The body of `derivative_name`.
  std::string derivative_name;
};

// Under `secondorder`, NEURON changes every method but cnexp. NMODL cannot read
// that setting, but sees what it does to one step of Euler's method.
void GuardSecondOrder(absl::Span<const Mechanism> members, Draft& draft,
                      Guards& guards);

// Against a mechanism outside the set that writes `concentration`. If
// `may_precede`, it is one that runs after the merged one, and otherwise any.
void GuardConcentration(const std::string& concentration, bool may_precede,
                        Draft& draft, Guards& guards);

// The call that ends a run with this message.
std::string Abort(absl::string_view message);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_GUARDS_H_
