// The order in which a tasklet's operations and stores are written out.
#ifndef MECHFUSE_CODEGEN_CPU_INSTRUCTION_ORDER_H_
#define MECHFUSE_CODEGEN_CPU_INSTRUCTION_ORDER_H_

#include <optional>
#include <vector>

#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {

// Evaluates `expr`, which `store` is the first to need; or, if there is no
// `expr`, performs `store`.
struct Step {
  const Store* store;
  std::optional<ExprId> expr;
  bool is_partial = false;  // A stage of `expr` before its last.
};

// The vector exp and log come as this many calls, with room for work between.
inline constexpr int kStages = 5;
inline bool ComesInStages(Op op) { return IsExponential(op) || op == Op::kLog; }

// One formula after another, which keeps few values live. Each store follows as
// soon as it can without being seen by a load or overtaking another store.
std::vector<Step> DepthFirst(const ExprPool& exprs, const Tasklet& tasklet);

// The same steps, with independent formulas interleaved. A processor looks only
// some dozens of waiting instructions ahead, which is less than one long
// formula, so in depth-first order most of its units stand idle. Each step is
// for `parts` vectors.
std::vector<Step> Interleaved(const ExprPool& exprs, const Tasklet& tasklet,
                              int parts);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_INSTRUCTION_ORDER_H_
