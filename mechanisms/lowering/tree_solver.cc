#include "mechfuse/mechanisms/lowering/tree_solver.h"

#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {
namespace {

// On the diagonal, it leaves a node's v as it is to the last bit.
constexpr double kClamping = 1e150;
// Guards guess the sign of an argument from its default.
constexpr double kUsualVoltage = -65;

Term NodeIn(const MapBuilder& builder, DataId nodes, Term link) {
  return Cast(DataType::kInt64, builder.Load({nodes, {link.id()}}));
}

}  // namespace

TreeSolver::TreeSolver(Graph& graph, Instruments& instruments, Term nodes)
    : instruments_(instruments),
      links_{graph.Iterator("link"), graph.exprs().Int(0), (nodes - 1).id()},
      v_(instruments.AddRows("tree.v", nodes.id(), kUsualVoltage)),
      diagonal_(instruments.AddRows("tree.diagonal", nodes.id(), 0)),
      residual_(instruments.AddRows("tree.residual", nodes.id(), 0)),
      area_(instruments.AddRows(tree::kArea, nodes.id(), 1)),
      into_child_(instruments.AddRows(tree::kIntoChild, links_.end, 0)),
      into_parent_(instruments.AddRows(tree::kIntoParent, links_.end, 0)),
      root_(graph.AddData({.name = tree::kRoot, .default_value = 0})),
      child_(graph.AddData(
          {.name = tree::kChild, .shape = {links_.end}, .default_value = 0})),
      parent_(graph.AddData(
          {.name = tree::kParent, .shape = {links_.end}, .default_value = 0})) {
}

Term TreeSolver::Root(const MapBuilder& builder) const {
  return Cast(DataType::kInt64, builder.Load({root_}));
}

Block TreeSolver::ClampVoltages() const {
  return instruments_.MapOverCells("clamp", [&](MapBuilder& builder) {
    instruments_.ForEachVoltageClamp(
        builder, [&](Term node, Term is_on, Term mv) {
          const Memlet v = VoltageAt(node);
          // A clamp must not hide that a cell has failed.
          const Term old = builder.Load(v);
          builder.Set(v, Select(And(is_on, Call(Op::kEq, old, old)), mv, old));
        });
  });
}

void TreeSolver::ApplyInstruments(MapBuilder& builder) const {
  instruments_.ForEachCurrent(builder, [&](Term node, Term current) {
    const Memlet inward = instruments_.At(residual_, node);
    const Term area = builder.Load(instruments_.At(area_, node));
    builder.Set(inward, builder.Load(inward) + current * (100.0 / area));
  });
  instruments_.ForEachVoltageClamp(
      builder, [&](Term node, Term is_on, Term mv) {
        const Memlet diagonal = instruments_.At(diagonal_, node);
        builder.Set(diagonal,
                    Select(is_on, mv.Like(kClamping), builder.Load(diagonal)));
      });
}

// Adds the link's axial current to both rows, and takes the child out of the
// parent's. The child's change of v is then residual + diagonal*(the parent's).
void TreeSolver::Eliminate(MapBuilder& builder, Term link) const {
  const Term child = NodeIn(builder, child_, link);
  const Term parent = NodeIn(builder, parent_, link);
  const auto at = [&](DataId data, Term row) {
    return instruments_.At(data, row);
  };
  const auto load = [&](DataId data, Term row) {
    return builder.Load(at(data, row));
  };
  const Term in = load(into_child_, link);
  const Term out = load(into_parent_, link);
  const Term drop = load(v_, parent) - load(v_, child);
  const Term inverse = 1.0 / (load(diagonal_, child) + in);
  const Term change = (load(residual_, child) + in * drop) * inverse;
  // The parent gets out*(1 - in*inverse), which is written so as not to cancel.
  const Term kept = load(diagonal_, child) * inverse;
  builder.SetAll(
      {{at(residual_, parent), load(residual_, parent) + out * (change - drop)},
       {at(diagonal_, parent), load(diagonal_, parent) + out * kept},
       {at(residual_, child), change},
       {at(diagonal_, child), in * inverse}});
}

void TreeSolver::Substitute(MapBuilder& builder, Term link) const {
  const Term child = NodeIn(builder, child_, link);
  const Memlet own = instruments_.At(residual_, child);
  const Term change =
      builder.Load(own) + builder.Load(instruments_.At(diagonal_, child)) *
                              builder.Load(instruments_.At(
                                  residual_, NodeIn(builder, parent_, link)));
  builder.SetAll({{own, change},
                  {VoltageAt(child), builder.Load(VoltageAt(child)) + change}});
}

Block TreeSolver::Solve() const {
  return instruments_.MapOverCells("solve", [&](MapBuilder& builder) {
    ApplyInstruments(builder);
    const Term link =
        builder.Wrap(builder.graph().exprs().Symbol(links_.iterator));
    builder.For(links_, [&] {
      Eliminate(builder, builder.Wrap(links_.end) - 1 - link);
    });
    const Term root = Root(builder);
    const Memlet own = instruments_.At(residual_, root);
    const Term change =
        builder.Load(own) / builder.Load(instruments_.At(diagonal_, root));
    builder.SetAll({{own, change},
                    {VoltageAt(root), builder.Load(VoltageAt(root)) + change}});
    builder.For(links_, [&] { Substitute(builder, link); });
  });
}

}  // namespace mechfuse::lowering
