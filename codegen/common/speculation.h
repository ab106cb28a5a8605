// What the code of a tasklet may assume because a guard
// (graph/analysis/guard.h) follows it, and discards its results if one of its
// tests fails:
//
//   risk = squares + select(tests, select(more tests, ..., limit), limit)
#ifndef MECHFUSE_CODEGEN_COMMON_SPECULATION_H_
#define MECHFUSE_CODEGEN_COMMON_SPECULATION_H_

#include <optional>
#include <vector>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

struct Speculation {
  const Store* risk = nullptr;
  const Tasklet* plain = nullptr;
  std::vector<ExprId> tests;  // Those that no exponential enters.
  std::vector<ExprId> kept;   // What counts even if the guard fails.
};

// Nothing unless `next` is a guard whose risk `quick` sets.
std::optional<Speculation> SpeculationOf(const Graph& graph,
                                         const Tasklet& quick,
                                         const Node& next);

// The tests of `a and b and ...`, each once.
std::vector<ExprId> Conjuncts(const ExprPool& exprs, ExprId condition);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_SPECULATION_H_
