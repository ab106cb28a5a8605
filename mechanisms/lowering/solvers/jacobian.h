// Symbolic Jacobians of lowered code, by forward differentiation. Working on
// the code rather than on the text lets derivatives pass through LOCALs, calls,
// branches, loops and tables.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_JACOBIAN_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_JACOBIAN_H_

#include <optional>
#include <vector>

#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/lowering/solvers/elimination.h"

namespace mechfuse::lowering {

// Equations to solve: `evaluation` sets `residuals` from `unknowns`.
struct System {
  Block evaluation;
  std::vector<Memlet> unknowns;
  std::vector<Memlet> residuals;
  // If given, every other container counts as a constant.
  std::optional<DataSet> differentiable;
};

struct Linearization {
  Block evaluation;             // Also sets what `rows` load.
  std::vector<LinearRow> rows;  // Their solution is Newton's update.
};

Linearization Linearize(MapBuilder& builder, Diagnostics& diagnostics,
                        const System& system);

// Whether it is proved that one Newton step solves the system. Unless
// `runs_once`, this also requires that no evaluation reads a value that the one
// before has left.
bool IsAffine(const Graph& graph, const System& system, bool runs_once = false);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_JACOBIAN_H_
