// Refuses recursion, and chains of calls too long to inline.
#ifndef MECHFUSE_MECHANISMS_NMODL_CALL_GRAPH_H_
#define MECHFUSE_MECHANISMS_NMODL_CALL_GRAPH_H_

#include <cstddef>
#include <vector>

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

// A call or a SOLVE.
struct CallSite {
  size_t callee;  // A position among the blocks.
  SourceLocation location;
};

// `calls[i]` are those that `blocks[i]` makes.
void CheckCallGraph(const std::vector<Block>& blocks,
                    const std::vector<std::vector<CallSite>>& calls,
                    Reporter& reporter);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_CALL_GRAPH_H_
