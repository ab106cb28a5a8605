#include "mechfuse/graph/accesses.h"

#include <algorithm>

#include "mechfuse/graph/visits.h"

namespace mechfuse {
namespace {

void Collect(const Graph& graph, absl::Span<const Node> nodes,
             const Scope& scope, bool conditional,
             std::vector<Access>& accesses) {
  for (const Node& node : nodes) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      if (const Expr& expr = graph.exprs()[id]; expr.op == Op::kLoad) {
        accesses.push_back({MemletOf(expr), AccessKind::kRead, scope,
                            conditional, node.location});
      }
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        accesses.push_back(
            {store.target,
             store.accumulates ? AccessKind::kAccumulate : AccessKind::kWrite,
             scope, conditional, store.location, store.reduction});
      }
      continue;
    }
    Scope inner = scope;
    for (const Range& range : RangesOf(node)) inner.push_back(range);
    const bool guards =
        node.As<Branch>() != nullptr || node.As<While>() != nullptr;
    for (const Block* body : Bodies(node)) {
      Collect(graph, *body, inner, conditional || guards, accesses);
    }
  }
}

}  // namespace

std::vector<Access> CollectAccesses(const Graph& graph,
                                    absl::Span<const Node> nodes) {
  std::vector<Access> accesses;
  Collect(graph, nodes, {}, false, accesses);
  return accesses;
}

Footprint::Footprint(const Graph& graph, absl::Span<const Node> nodes) {
  for (const Access& access : CollectAccesses(graph, nodes)) Add(access);
}

void Footprint::Add(const Access& access) {
  const auto [position, is_new] =
      positions_.try_emplace(access.memlet.data, entries_.size());
  if (is_new) entries_.push_back({access.memlet.data});
  Entry& entry = entries_[position->second];
  CountVisits(1 + entry.accesses.size());
  for (Access& known : entry.accesses) {
    if (known.kind == access.kind && known.memlet == access.memlet &&
        known.scope == access.scope && known.reduction == access.reduction) {
      known.conditional = known.conditional && access.conditional;
      return;
    }
  }
  entry.accesses.push_back(access);
  entry.read = entry.read || access.kind != AccessKind::kWrite;
  entry.written = entry.written || access.writes();
}

void Footprint::Add(const Footprint& other) {
  for (const Entry& entry : other.entries_) {
    for (const Access& access : entry.accesses) Add(access);
  }
}

const Footprint::Entry* Footprint::Find(DataId data) const {
  const auto found = positions_.find(data);
  return found == positions_.end() ? nullptr : &entries_[found->second];
}

bool Footprint::Writes(DataId data) const {
  const Entry* entry = Find(data);
  return entry != nullptr && entry->written;
}

absl::flat_hash_set<DataId> WrittenData(absl::Span<const Node> nodes) {
  absl::flat_hash_set<DataId> written;
  ForEachNode(nodes, [&](const Node& node) {
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        written.insert(store.target.data);
      }
    }
  });
  return written;
}

absl::flat_hash_set<DataId> LocalsIn(absl::Span<const Node> nodes) {
  absl::flat_hash_set<DataId> locals;
  ForEachNode(nodes, [&](const Node& node) {
    if (const auto* map = node.As<Map>()) {
      locals.insert(map->locals.begin(), map->locals.end());
    }
  });
  return locals;
}

bool ReadsAny(const Graph& graph, ExprId expr,
              const absl::flat_hash_set<DataId>& data) {
  return graph.exprs().Contains(expr, [&](const Expr& part) {
    return part.op == Op::kLoad && data.contains(part.data());
  });
}

bool HasLoad(const Graph& graph, ExprId expr) {
  return graph.exprs().Contains(
      expr, [](const Expr& part) { return part.op == Op::kLoad; });
}

bool LoadsElement(const Graph& graph, ExprId expr) {
  return graph.exprs().Contains(expr, [](const Expr& part) {
    return part.op == Op::kLoad && !part.operands.empty();
  });
}

bool Mentions(const Graph& graph, ExprId expr, absl::Span<const Range> ranges) {
  return graph.exprs().Contains(expr, [&](const Expr& part) {
    return part.op == Op::kSymbol &&
           std::any_of(ranges.begin(), ranges.end(), [&](const Range& range) {
             return range.iterator == part.symbol();
           });
  });
}

}  // namespace mechfuse
