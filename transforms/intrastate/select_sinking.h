// Select sinking: where both sides of a select do the same costly work on
// different values, it chooses the values and does the work once.
//
//   select(c, 2*exp(a), 3*exp(b))  =>  select(c, 2, 3)*exp(select(c, a, b))
//
// Intrastate; exact, as every operation is pure and total.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_SELECT_SINKING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_SELECT_SINKING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool SinkSelects(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_SELECT_SINKING_H_
