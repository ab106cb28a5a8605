// The cable equation of a tree, by backward Euler and Hines's elimination, as
// NEURON's fixed step solves it.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TREE_SOLVER_H_
#define MECHFUSE_MECHANISMS_LOWERING_TREE_SOLVER_H_

#include "mechfuse/mechanisms/lowering/instruments.h"

namespace mechfuse::lowering {

// The solver's arguments that the host fills. A link joins a node to its
// parent, and each link comes after that of the parent.
namespace tree {

inline constexpr char kRoot[] = "tree.root";      // A node.
inline constexpr char kChild[] = "tree.child";    // [links]: nodes.
inline constexpr char kParent[] = "tree.parent";  // Likewise.
// [tiles, links, width]: a link's conductance over the area of its child, and
// over that of its parent, in S/cm2.
inline constexpr char kIntoChild[] = "tree.into_child";
inline constexpr char kIntoParent[] = "tree.into_parent";
inline constexpr char kArea[] = "tree.area";  // [tiles, nodes, width], in um2.

}  // namespace tree

class TreeSolver {
 public:
  TreeSolver(Graph& graph, Instruments& instruments, Term nodes);

  // Over all nodes. Before Solve, each node's `diagonal` must hold its
  // conductance plus cm/dt, and its `residual` the inward current.
  DataId v() const { return v_; }
  DataId diagonal() const { return diagonal_; }
  DataId residual() const { return residual_; }
  // The arrays that tiles may share.
  std::vector<DataId> parameters() const {
    return {into_child_, into_parent_, area_};
  }

  Memlet VoltageAt(Term node) const { return instruments_.At(v_, node); }
  Term Root(const MapBuilder& builder) const;

  // For the start of a step.
  Block ClampVoltages() const;
  // Adds the instruments' currents, and advances v.
  Block Solve() const;

 private:
  void ApplyInstruments(MapBuilder& builder) const;
  void Eliminate(MapBuilder& builder, Term link) const;
  void Substitute(MapBuilder& builder, Term link) const;

  Instruments& instruments_;
  Range links_;
  DataId v_, diagonal_, residual_, area_, into_child_, into_parent_;
  DataId root_, child_, parent_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TREE_SOLVER_H_
