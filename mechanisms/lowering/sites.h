// Where the instances of a mechanism sit, and how they reach the arrays that
// mechanisms share, such as `v` or an ion's current.
//
// Lowering writes every access as `x[cell]`. That is final if there is one
// instance on each compartment. Otherwise each shared array is a *port*, which
// an instance reaches through an index: `v[cell]` becomes `v[node[cell]]`.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SITES_H_
#define MECHFUSE_MECHANISMS_LOWERING_SITES_H_

#include <map>

#include "mechfuse/graph/graph.h"

namespace mechfuse::lowering {

class Sites {
 public:
  // `range` counts the instances. `may_repeat` says whether several of them can
  // be on one compartment, as synapses can.
  explicit Sites(const Range& range, bool may_repeat = false)
      : range_(range), may_repeat_(may_repeat) {}

  const Range& range() const { return range_; }
  bool may_repeat() const { return may_repeat_; }

  // Gives a new container one element for each instance, and returns the
  // running instance's.
  Memlet AddArray(Graph& graph, Data data) const;
  bool IsPerInstance(const Graph& graph, DataId data) const {
    return !ports_.contains(data) &&
           graph.data(data).shape == ExprList{range_.end};
  }

  void AddPort(DataId shared, ExprId index) { ports_[shared] = index; }
  // Rewrites `block` so that it reaches each port through its index. If
  // instances may share a compartment, they all read a port before any of them
  // writes it.
  void Connect(Graph& graph, Block& block) const;

 private:
  void ReadBeforeWriting(Graph& graph, State& state) const;

  Range range_;
  bool may_repeat_;
  std::map<DataId, ExprId> ports_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SITES_H_
