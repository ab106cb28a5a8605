// Interval arithmetic for magnitudes and signs. It does not round outwards, so
// its users keep many orders of magnitude between a bound and a hazard.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_INTERVAL_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_INTERVAL_H_

#include <cmath>

#include "absl/types/span.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {

struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  double Largest() const;   // Of the magnitudes.
  double Smallest() const;  // Likewise.
  // 1 if no value is negative, else -1 if none is positive, else 0.
  int Sign() const;
  Interval Within(const Interval& other) const;
};

// What `op` can give on such operands. A divisor is taken to be at least
// `least_divisor` in magnitude.
Interval RangeOf(Op op, absl::Span<const Interval> operands,
                 double least_divisor);

Interval Squared(const Interval& x);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_INTERVAL_H_
