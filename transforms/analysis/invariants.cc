#include "mechfuse/transforms/analysis/invariants.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/rewrite.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

// Stored values and conditions. Bounds and the indices of stores stay as they
// are, for the sake of the proofs that rest on them.
template <typename AnyNode, typename Visit>
void ForEachValue(AnyNode& node, const Visit& visit) {
  CountVisits(1);
  if (auto* tasklet = node.template As<Tasklet>()) {
    for (auto& store : tasklet->stores) visit(store.value);
  } else if (auto* branch = node.template As<Branch>()) {
    if (IsRare(node) || IsCall(node)) return;
    visit(branch->condition);
  } else if (auto* loop = node.template As<While>()) {
    visit(loop->condition);
  }
  for (auto* body : Bodies(node)) {
    for (auto& inner : *body) ForEachValue(inner, visit);
  }
}

class Finder {
 public:
  Finder(const Graph& graph, const Node& repeater, const HoistRules& rules)
      : graph_(graph), exprs_(graph.exprs()), rules_(rules) {
    const Block& body = *Bodies(repeater).front();
    changing_ = WrittenData(body);
    for (const DataId id : LocalsIn({&repeater, 1})) changing_.insert(id);
    ForEachNode(body, [&](const Node& node) {
      if (const auto* edge = node.As<InterstateEdge>()) {
        assigned_.insert(edge->variable);
      }
    });
    for (const Node& node : body) {
      if (!rules.body_runs) break;
      for (const ExprId id : exprs_.PostOrder(Roots(node))) certain_.insert(id);
    }
    ForEachValue(repeater, [&](ExprId value) { roots_.push_back(value); });
    order_ = exprs_.PostOrder(roots_);
    for (const ExprId id : order_) {
      const Expr& expr = exprs_[id];
      if (IsInvariant(id)) {
        invariant_.insert(id);
      } else if (absl::c_any_of(expr.operands, [&](ExprId x) {
                   return opaque_.contains(x) ||
                          (expr.op == Op::kCast && !IsFloat(expr.type) &&
                           IsFloat(exprs_[x].type));
                 })) {
        opaque_.insert(id);
      }
    }
  }

  // No proof rests on an index that is rounded from a varying number, as a
  // table's is, if the array is only read.
  bool KeepsIndices(ExprId id) const {
    const Expr& expr = exprs_[id];
    if (expr.op != Op::kLoad) return false;
    if (rules_.hoist_loads) return rules_.keep_indices.contains(expr.data());
    return changing_.contains(expr.data()) || !opaque_.contains(id);
  }

  ExprSet All() && { return std::move(invariant_); }

  std::vector<ExprId> Largest() const {
    ExprSet needed(roots_.begin(), roots_.end());
    std::vector<ExprId> terms;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      if (!needed.contains(*id)) continue;
      const Expr& expr = exprs_[*id];
      if (invariant_.contains(*id) && IsWorthARegister(expr)) {
        terms.push_back(*id);
      } else if (!KeepsIndices(*id)) {
        needed.insert(expr.operands.begin(), expr.operands.end());
      }
    }
    std::reverse(terms.begin(), terms.end());
    return terms;
  }

 private:
  bool IsInvariant(ExprId id) const {
    const Expr& expr = exprs_[id];
    if (expr.op == Op::kSymbol) {
      return graph_.symbol(expr.symbol()).kind == SymbolKind::kIterator
                 ? FindRange(rules_.fixed, expr.symbol()) != nullptr
                 : !assigned_.contains(expr.symbol());
    }
    for (const ExprId operand : expr.operands) {
      if (!invariant_.contains(operand)) return false;
    }
    return expr.op != Op::kLoad ||
           (!changing_.contains(expr.data()) &&
            (certain_.contains(id) ||
             IsProvablyInBounds(graph_, MemletOf(expr), rules_.fixed)));
  }

  bool IsWorthARegister(const Expr& expr) const {
    if (expr.operands.empty() || expr.op == Op::kNeg) return false;
    return expr.op == Op::kLoad ? rules_.hoist_loads : IsFloat(expr.type);
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  const HoistRules& rules_;
  std::vector<ExprId> roots_;
  std::vector<ExprId> order_;
  DataSet changing_;
  absl::flat_hash_set<SymbolId> assigned_;
  ExprSet certain_;
  ExprSet invariant_;
  ExprSet opaque_;  // Made from a rounded, varying number.
};

}  // namespace

ExprSet InvariantExprs(const Graph& graph, const Node& repeater,
                       const HoistRules& rules) {
  return Finder(graph, repeater, rules).All();
}

std::vector<ExprId> InvariantTerms(const Graph& graph, const Node& repeater,
                                   const HoistRules& rules) {
  return Finder(graph, repeater, rules).Largest();
}

Proposal ProposeHoisting(const Graph& graph, const Node& repeater,
                         absl::Span<const ExprId> terms, bool needs_launch) {
  return {absl::StrCat("compute ", terms.size(), " terms once, ahead of ",
                       Describe(graph, repeater)),
          {repeater.location},
          {.operations = OperationsOf(graph, terms)},
          {.launches = needs_launch ? 1.0 : 0.0}};
}

Node Hoist(Graph& graph, Node& repeater, absl::Span<const ExprId> terms,
           const HoistRules& rules, Map* owner) {
  const Finder finder(graph, repeater, rules);
  Tasklet tasklet;
  absl::flat_hash_map<ExprId, ExprId> loads;
  for (const ExprId term : terms) {
    const DataId scalar =
        AddScalar(graph, "hoisted", graph.exprs()[term].type, owner);
    tasklet.stores.push_back({{scalar}, term, false, repeater.location});
    loads[term] = graph.Load(scalar);
  }
  std::vector<ExprId*> values;
  ForEachValue(repeater, [&](ExprId& value) { values.push_back(&value); });
  graph.exprs().Rewrite(values, [&](ExprId original, ExprId rebuilt) {
    if (const auto load = loads.find(original); load != loads.end()) {
      return load->second;
    }
    return finder.KeepsIndices(original) ? original : rebuilt;
  });
  return {std::move(tasklet), repeater.location};
}

// Three walks find what changes and what is sure to run, and one what does not
// change. A load moves only if it is proved to be in bounds.
Work WorkOfInvariants(const Census& c) {
  return Temporary(
      Work{0, 4 * BytesFor<ExprId>(c.size()), 4 * BytesFor<ExprId>(c.size())} +
      Walks(4, c) + Proofs(c.accesses, c));
}

// A term moves at most once, but may leave behind operands that others share.
Work WorkOfHoisting(const Census& c, const PassSettings&) {
  Census after = WithScalars(Rewritten(c, 2), c.terms);
  after.nodes += 2 * (c.loops + c.maps);
  after.pooled += c.depth * c.terms;
  const Amount levels = std::min(c.loops + c.maps, c.depth);
  return WorkOfPass(
      Work{c.nodes} + Each(levels, WorkOfInvariants(c) + Walks(3, c)),
      c.loops + c.maps, after);
}

}  // namespace mechfuse
