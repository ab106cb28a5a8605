// What one call of a graph does, from its text and its symbols, without running
// it. Where data decide, it counts both sides of a branch and one trip of a
// loop. The middle trip of a loop stands for all.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_CALL_COUNTS_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_CALL_COUNTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A node of a state that the call reaches.
struct KernelCount {
  const Node* node;
  double launches;
  double points;  // Of one launch.
  // The begin and end of each range; nothing where data decide.
  std::vector<std::optional<int64_t>> limits;
  std::vector<std::optional<int64_t>> symbols;  // By Index(id).
};

struct CallCounts {
  double bytes = 0;       // Of the loads and stores of array elements.
  double operations = 0;  // On floats. A function is one, a multiply-add two.
  std::map<Op, double> evaluations;  // Of each operation, on any type.
  std::vector<KernelCount> kernels;
};

// `symbols` is as in a Binding.
CallCounts CountCall(const Graph& graph, const std::vector<int64_t>& symbols);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_CALL_COUNTS_H_
