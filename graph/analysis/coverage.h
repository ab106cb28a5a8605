// "Written before it is read", element by element: which elements some nodes
// are sure to write, and which containers they may read first.
//
//   map i in 0:n { t[i] = a[i] }       reads the old `a`
//   map i in 1:n { b[i] = t[i - 1] }   but not the old `t`
//
// Passes use it to keep data in registers, back ends to skip the clearing of a
// transient, and front ends to find what a piece of code takes in.
#ifndef MECHFUSE_GRAPH_ANALYSIS_COVERAGE_H_
#define MECHFUSE_GRAPH_ANALYSIS_COVERAGE_H_

#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

class Coverage {
 public:
  // `nodes` stand within the ranges of `scope`.
  Coverage(const Graph& graph, absl::Span<const Node> nodes,
           absl::Span<const Range> scope);

  // False only if every read is proved to follow a write of its element.
  bool ReadsOldValue(DataId data) const { return exposed_.contains(data); }

  // The containers for which that is true, each with the place of the first
  // read.
  const std::map<DataId, SourceLocation>& old_values() const {
    return exposed_;
  }

  // True only if every element is proved to be written.
  bool WritesAll(DataId data) const;
  // True only if `element` is proved to be written. Its indices may use the
  // iterators of `scope`.
  bool Writes(const Memlet& element) const;

  // What the nodes may write.
  const absl::flat_hash_set<DataId>& written() const { return changing_; }

 private:
  struct Extent {
    Affine first;
    Affine last;
    bool operator==(const Extent&) const = default;
  };
  using Box = std::vector<Extent>;

  struct Write {
    DataId data;
    Box box;
  };

  void Visit(absl::Span<const Node> nodes);
  void VisitRanged(const Node& node);
  void VisitBranch(const Branch& branch);
  // Visits a body that may not run. Returns its writes without recording them.
  std::vector<Write> VisitAside(const Block& body);

  void Read(const Memlet& memlet, const SourceLocation& location);
  // Whether `value` changes within the nodes only through iterators.
  bool IsSteady(ExprId value) const;
  std::optional<Box> WholeOf(DataId data) const;
  void Record(Write write);
  Box PointAt(const Memlet& memlet) const;
  bool IsWritten(DataId data, const Box& box) const;
  // Widens a box that one iteration writes to what the whole range does.
  bool Widen(Box& box, const Range& range) const;

  const Graph& graph_;
  const absl::flat_hash_set<DataId> changing_;
  bool sets_variables_ = false;
  Scope scope_;
  absl::flat_hash_map<DataId, std::vector<Box>> written_;
  std::vector<DataId> log_;  // The order in which `written_` grew.
  std::map<DataId, SourceLocation> exposed_;
};

// The transients that a back end must clear at the start of a run, because they
// may be read before they are written.
absl::flat_hash_set<DataId> TransientsToZero(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_COVERAGE_H_
