// What work costs, roughly: enough to compare two ways of doing the same thing.
#ifndef MECHFUSE_TRANSFORMS_COST_MODEL_H_
#define MECHFUSE_TRANSFORMS_COST_MODEL_H_

#include <cstdint>

#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Of one point of the maps in question.
struct Cost {
  double bytes = 0;        // Moved to or from arrays.
  double operations = 0;   // Weighted: an addition is 1, an exp about 20.
  double live_values = 0;  // The most that need a register at once.
  double launches = 0;     // Maps or GPU kernels started.
};

// What passes assume where the graph does not say.
// The trips of a time loop.
inline constexpr double kTypicalSteps = 16;
// The points of a consumer that share one point of a promoted producer, once
// loop blocking has run.
inline constexpr double kSharing = 8;
// What a strided access, or an atomic addition, takes beyond a plain one.
inline constexpr double kBytesWastedByAStride = 56;
inline constexpr double kBytesPerAtomic = 32;
// A branch, each result that waits for it, and one trip of a loop.
inline constexpr double kOperationsOfBranch = 6;
inline constexpr double kOperationsOfWaiting = 1;
inline constexpr double kOperationsOfTrip = 2;

// Of running `nodes` once; a loop among them counts as one trip.
Cost CostOf(const Graph& graph, absl::Span<const Node> nodes);

// Of one thing after another.
Cost operator+(const Cost& a, const Cost& b);

// The weight of one operation.
double WeightOf(Op op);

// The weighted operations of evaluating `roots` together.
double OperationsOf(const Graph& graph, absl::Span<const ExprId> roots);

// The float64 values that `target` can keep in registers.
double RegisterBudget(Target target);

// An estimate for a GPU kernel.
struct Occupancy {
  int registers;  // Of 32 bits, for each thread.
  int warps;      // That a multiprocessor then holds at once, of 64.
};
Occupancy OccupancyOf(const Cost& cost);

// Whether so much uniform work is better done by a GPU kernel of its own than
// by every thread. Hoisting and its inverse both ask, so neither undoes the
// other.
bool IsWorthAKernel(double operations);

// Estimated time, in units of moving one byte (adr/0003).
double Time(const Cost& cost, Target target);

// What a graph holds as written: a map counts once, whatever its size.
struct Counts {
  int64_t states = 0;
  int64_t launches = 0;  // Maps in states; for CUDA, their tasklets too.
  int64_t transient_arrays = 0;
  int64_t loads = 0;       // Of array elements, locals excluded.
  int64_t stores = 0;      // Likewise.
  int64_t operations = 0;  // On floats, the next two included.
  int64_t divisions = 0;
  int64_t functions = 0;  // exp, log, pow and the like.
};

Counts Count(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COST_MODEL_H_
