// Turns mechanisms into a graph over `n` independent compartments. Lowering is
// naive: each mechanism gets its own maps in each phase, and each variable its
// own array. All speed comes from the passes.
//
// Data are named `<mechanism>.<variable>` (`<mechanism>.<array>.<k>` for an
// element), `v`, `t`, `dt`, `celsius`, `i`, `g`, `cai`, `ica`, `eca` and so on;
// docs/nmodl.md lists them. Every argument has a default value.
#ifndef MECHFUSE_MECHANISMS_LOWERING_LOWER_H_
#define MECHFUSE_MECHANISMS_LOWERING_LOWER_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse {

// The values of the argument symbol `phase`.
enum class Phase : int64_t {
  kInitialize = 0,
  kCurrents = 1,  // Leaves the totals in `i` and `g`.
  kStates = 2,
  kEvents = 3,   // Exists only if some mechanism has a NET_RECEIVE block.
  kObserve = 4,  // Only a Population's own graph has it.
  kSteps = 1,    // In the stand-alone form, in place of kCurrents and kStates.
};

struct LowerOptions {
  // If false, TABLE statements are ignored and functions evaluated exactly.
  bool use_tables = true;
  // Also sums each ion's dI/dv, into `dina_dv` and the like.
  bool ion_conductances = false;
  // Binds POINTERs ("AMPA.pre") to variables of the same compartment ("v").
  // Any other POINTER is an input array.
  std::map<std::string, std::string> pointers;
  WorkLimits limits;
  // These have a value for each cell, and not one for all: "celsius", or a
  // GLOBAL such as "hh.q10".
  std::set<std::string> per_cell;
  // The mechanisms for which `use_tables` does not hold.
  std::set<std::string> without_tables;
};

// The host-driven form: one run of the graph is the one phase that `phase`
// picks. The host sets `t` and updates `v`.
absl::StatusOr<Graph> Lower(absl::Span<const Mechanism> mechanisms,
                            const LowerOptions& options = {});

// The stand-alone form. Phase 0 initialises; phase 1 takes `steps` time steps,
// each with the current `stimulus` (nA) and a backward Euler update of `v`,
// which stays at `clamp` while the scalar `clamped` is not zero.
absl::StatusOr<Graph> LowerStandAlone(absl::Span<const Mechanism> mechanisms,
                                      const LowerOptions& options = {});

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_LOWERING_LOWER_H_
