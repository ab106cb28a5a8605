// The work that a step really does.
#ifndef MECHFUSE_TESTS_BUDGETS_MEASURE_H_
#define MECHFUSE_TESTS_BUDGETS_MEASURE_H_

#include "absl/functional/function_ref.h"
#include "mechfuse/graph/budget.h"

namespace mechfuse {

// The visits and the heap bytes of this thread while it runs `step`. What is
// retained is the growth of the heap, so `step` must keep its results.
Work Measure(absl::FunctionRef<void()> step);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_BUDGETS_MEASURE_H_
