// Interval arithmetic on floats, for magnitudes and signs.
#ifndef MECHFUSE_GRAPH_ANALYSIS_INTERVAL_H_
#define MECHFUSE_GRAPH_ANALYSIS_INTERVAL_H_

#include <cmath>

#include "absl/types/span.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {

// The bounds within which a value lies, unless it is NaN.
struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  double Largest() const;   // The largest magnitude in it.
  double Smallest() const;  // The smallest.
  // 1 if no value is negative, else -1 if none is positive, else 0.
  int Sign() const;
  Interval Within(const Interval& other) const;
};

// What `op` can give on such operands in exact arithmetic, if none of them is
// NaN. A divisor is taken to be at least `least_divisor` in magnitude.
Interval RangeOf(Op op, absl::Span<const Interval> operands,
                 double least_divisor = 0);

Interval Squared(const Interval& x);

// `x`, widened to allow for the rounding, underflow and overflow of one
// operation in `type`.
Interval RoundedOutwards(const Interval& x, DataType type);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_INTERVAL_H_
