// Gaussian elimination, unrolled into expressions: it has no branches, so it
// vectorises, and it spends nothing on entries that are zero by structure.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_ELIMINATION_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_ELIMINATION_H_

#include <map>
#include <optional>
#include <vector>

#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/diagnostics.h"

namespace mechfuse::lowering {

struct LinearRow {
  std::map<size_t, Term> entries;  // By column.
  Term right;
};

enum class Pivoting {
  // In a fill-reducing order. For implicit steps, whose diagonal dominates.
  kDiagonal,
  // The largest entry of each column, chosen at run time by selects.
  kPartial,
};

// Returns a term for each unknown. If the system is singular by its structure,
// or too large, it reports an error at `location` and returns nothing.
std::optional<std::vector<Term>> SolveLinearSystem(
    std::vector<LinearRow> rows, Pivoting pivoting, Diagnostics& diagnostics,
    const SourceLocation& location);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_ELIMINATION_H_
