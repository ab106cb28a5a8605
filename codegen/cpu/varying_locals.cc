#include "mechfuse/codegen/cpu/varying_locals.h"

#include "absl/algorithm/container.h"

namespace mechfuse {
namespace {

class Propagation {
 public:
  Propagation(const Graph& graph, const Map& map)
      : exprs_(graph.exprs()),
        locals_(map.locals.begin(), map.locals.end()),
        iterators_({map.ranges.back().iterator}) {}

  void Visit(const Block& block, bool divergent) {
    for (const Node& node : block) Visit(node, divergent);
  }

  const absl::flat_hash_set<DataId>& varying() const { return varying_; }

 private:
  void Visit(const Node& node, bool divergent) {
    const absl::flat_hash_set<ExprId> varying = VaryingExprs(node);
    const auto varies = [&](ExprId id) { return varying.contains(id); };
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        if (locals_.contains(store.target.data) &&
            (divergent || varies(store.value) ||
             absl::c_any_of(store.target.indices, varies))) {
          varying_.insert(store.target.data);
        }
      }
    }
    const auto* loop = node.As<Loop>();
    const bool staggered = loop != nullptr && varies(loop->range.begin);
    if (staggered) iterators_.insert(loop->range.iterator);
    for (const Block* body : Bodies(node)) {
      Visit(*body, divergent || !varying.empty());
    }
    if (staggered) iterators_.erase(loop->range.iterator);
  }

  absl::flat_hash_set<ExprId> VaryingExprs(const Node& node) const {
    absl::flat_hash_set<ExprId> varying;
    for (const ExprId id : exprs_.PostOrder(Roots(node))) {
      const Expr& expr = exprs_[id];
      if ((expr.op == Op::kSymbol && iterators_.contains(expr.symbol())) ||
          (expr.op == Op::kLoad && varying_.contains(expr.data())) ||
          absl::c_any_of(expr.operands, [&](ExprId operand) {
            return varying.contains(operand);
          })) {
        varying.insert(id);
      }
    }
    return varying;
  }

  const ExprPool& exprs_;
  const absl::flat_hash_set<DataId> locals_;
  absl::flat_hash_set<SymbolId> iterators_;
  absl::flat_hash_set<DataId> varying_;
};

}  // namespace

absl::flat_hash_set<DataId> VaryingLocals(const Graph& graph, const Map& map) {
  Propagation propagation(graph, map);
  size_t known = 0;
  do {
    known = propagation.varying().size();
    propagation.Visit(map.body, false);
  } while (propagation.varying().size() > known);
  return propagation.varying();
}

}  // namespace mechfuse
