// Which elements some nodes are sure to write, and whether they read any that
// they have not written first. Data that they never read so carries nothing
// into them, and can live in registers.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_COVERAGE_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_COVERAGE_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/affine.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

class Coverage {
 public:
  // `nodes` are dataflow, and stand within the ranges of `scope`.
  Coverage(const Graph& graph, absl::Span<const Node> nodes,
           absl::Span<const Range> scope);

  // False only if every read is proved to follow a write of its element.
  bool ReadsOldValue(DataId data) const { return exposed_.contains(data); }

  // True only if every element is proved to be written.
  bool WritesAll(DataId data) const;

 private:
  struct Interval {
    Affine first;
    Affine last;
    bool operator==(const Interval&) const = default;
  };
  using Box = std::vector<Interval>;

  struct Write {
    DataId data;
    Box box;
  };

  void Visit(absl::Span<const Node> nodes);
  void VisitRanged(const Node& node);
  void VisitBranch(const Branch& branch);
  // The writes of `body`, which are then forgotten.
  std::vector<Write> VisitAside(const Block& body);

  void Read(const Memlet& memlet);
  void Record(Write write);
  Box PointAt(const Memlet& memlet) const;
  bool IsWritten(DataId data, const Box& box) const;
  // Widens a box that one iteration writes to what the whole range does.
  bool Widen(Box& box, const Range& range) const;

  const Graph& graph_;
  const absl::flat_hash_set<DataId> changing_;
  Scope scope_;
  absl::flat_hash_map<DataId, std::vector<Box>> written_;
  std::vector<DataId> log_;  // The order in which `written_` grew.
  absl::flat_hash_set<DataId> exposed_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_COVERAGE_H_
