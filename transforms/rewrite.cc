#include "mechfuse/transforms/rewrite.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"

namespace mechfuse {
namespace {

void VisitDataflow(Block& block, const Place& place, bool is_dataflow,
                   absl::FunctionRef<void(Block&, const Place&)> visit) {
  if (is_dataflow) visit(block, place);
  CountVisits(block.size());
  for (Node& node : block) {
    if (node.As<Tasklet>() || IsCall(node)) continue;
    Place inner = place;
    for (const Range& range : RangesOf(node)) inner.scope.push_back(range);
    if (auto* map = node.As<Map>()) inner.map = map;
    if (!is_dataflow && (node.As<Loop>() || node.As<While>())) {
      inner.in_loop = true;
    }
    for (Block* body : Bodies(node)) {
      VisitDataflow(*body, inner, is_dataflow || node.As<State>(), visit);
    }
  }
}

void VisitControl(Block& block, const Scope& scope,
                  absl::FunctionRef<void(Block&, const Scope&)> visit) {
  for (Node& node : block) {
    if (node.As<State>() || IsCall(node)) continue;
    const Scope inner = Inside(scope, node);
    for (Block* body : Bodies(node)) VisitControl(*body, inner, visit);
  }
  visit(block, scope);
}

void ForEachIn(absl::Span<Node> nodes, absl::FunctionRef<void(Node&)> visit) {
  for (Node& node : nodes) {
    visit(node);
    for (Block* body : Bodies(node)) ForEachNode(*body, visit);
  }
}

template <typename T>
void MoveAfter(std::vector<T>& first, std::vector<T>& second) {
  std::move(second.begin(), second.end(), std::back_inserter(first));
}

}  // namespace

Scope Inside(Scope scope, const Node& node) {
  for (const Range& range : RangesOf(node)) scope.push_back(range);
  return scope;
}

void ForEachDataflowBlock(Graph& graph,
                          absl::FunctionRef<void(Block&, const Place&)> visit) {
  VisitDataflow(graph.body(), {}, false, visit);
}

void ForEachControlBlock(Graph& graph,
                         absl::FunctionRef<void(Block&, const Scope&)> visit) {
  VisitControl(graph.body(), {}, visit);
}

void ForEachState(Graph& graph, absl::FunctionRef<void(Block&)> visit) {
  ForEachControlBlock(graph, [&](Block& block, const Scope&) {
    for (Node& node : block) {
      if (auto* state = node.As<State>()) visit(state->body);
    }
  });
}

bool HasMixedRanges(const Block& block) {
  return std::any_of(block.begin(), block.end(), [&](const Node& node) {
    return RangesOf(node) != RangesOf(block.front());
  });
}

int RewriteExprs(Graph& graph, absl::Span<Node> nodes, ExprPool::Rule rule) {
  int changed = 0;
  ForEachIn(nodes, [&](Node& node) {
    const std::vector<ExprId> before = Roots(node);
    graph.exprs().Rewrite(MutableRoots(node), rule);
    if (Roots(node) != before) ++changed;
  });
  return changed;
}

void Substitute(Graph& graph, absl::Span<Node> nodes,
                const Substitution& values) {
  RewriteExprs(graph, nodes, [&](ExprId, ExprId id) {
    const Expr& expr = graph.exprs()[id];
    if (expr.op != Op::kSymbol) return id;
    const auto value = values.find(expr.symbol());
    return value == values.end() ? id : value->second;
  });
}

void Redirect(
    Graph& graph, absl::Span<Node> nodes,
    absl::FunctionRef<std::optional<Memlet>(const Memlet&)> redirect) {
  RewriteExprs(graph, nodes, [&](ExprId, ExprId id) {
    const Expr& expr = graph.exprs()[id];
    if (expr.op != Op::kLoad) return id;
    const std::optional<Memlet> memlet = redirect(MemletOf(expr));
    return memlet ? graph.Load(*memlet) : id;
  });
  ForEachIn(nodes, [&](Node& node) {
    auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (Store& store : tasklet->stores) {
      store.target = redirect(store.target).value_or(store.target);
    }
  });
}

void UseScalars(Graph& graph, absl::Span<Node> nodes,
                const ScalarsByElement& scalars) {
  Redirect(graph, nodes, [&](const Memlet& memlet) {
    const auto scalar = scalars.find(memlet);
    return scalar == scalars.end() ? memlet : Memlet{scalar->second};
  });
}

DataId AddScalar(Graph& graph, absl::string_view name, DataType type,
                 Map* map) {
  const DataId id = graph.AddData(
      {.name = std::string(name),
       .type = type,
       .storage = map == nullptr ? Storage::kTransient : Storage::kLocal});
  if (map != nullptr) map->locals.push_back(id);
  return id;
}

Node Clone(Graph& graph, const Node& node) {
  Node copy = node;
  absl::flat_hash_map<DataId, DataId> own;
  ForEachIn({&copy, 1}, [&](Node& inner) {
    auto* map = inner.As<Map>();
    if (map == nullptr) return;
    for (DataId& local : map->locals) {
      const DataId twin = graph.AddData(graph.data(local));
      own[std::exchange(local, twin)] = twin;
    }
  });
  Redirect(graph, {&copy, 1},
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             const auto twin = own.find(memlet.data);
             if (twin == own.end()) return std::nullopt;
             return Memlet{twin->second, memlet.indices};
           });
  return copy;
}

void AppendMap(Map& first, Map second) {
  MoveAfter(first.body, second.body);
  MoveAfter(first.locals, second.locals);
  MoveAfter(first.labels, second.labels);
}

void ReplacePair(Block& block, Dataflow& dataflow, size_t first, size_t second,
                 Block replacement) {
  dataflow.Contract(first, second);
  Block result;
  for (const size_t node : dataflow.Order([](size_t node) { return node; })) {
    if (node == first) {
      MoveAfter(result, replacement);
    } else {
      result.push_back(std::move(block[node]));
    }
  }
  block = std::move(result);
}

std::optional<std::vector<DataId>> LocalsToReset(const Graph& graph,
                                                 const Map& map) {
  const Coverage coverage(graph, map.body, map.ranges);
  std::vector<DataId> locals;
  for (const DataId local : map.locals) {
    if (!coverage.ReadsOldValue(local)) continue;
    if (!graph.data(local).shape.empty()) return std::nullopt;
    locals.push_back(local);
  }
  return locals;
}

Node StoreZeros(Graph& graph, absl::Span<const DataId> scalars) {
  Tasklet zeros;
  for (const DataId id : scalars) {
    zeros.stores.push_back(
        {{id}, graph.exprs().Constant(Value::Zero(graph.data(id).type))});
  }
  return {std::move(zeros)};
}

bool BindsAny(absl::Span<const Node> nodes, absl::Span<const Range> ranges) {
  bool binds = false;
  ForEachNode(nodes, [&](const Node& node) {
    for (const Range& range : RangesOf(node)) {
      binds = binds || FindRange(ranges, range.iterator) != nullptr;
    }
  });
  return binds;
}

bool MovesWith(const Graph& graph, const Memlet& memlet, const Range& range) {
  return std::any_of(
      memlet.indices.begin(), memlet.indices.end(),
      [&](ExprId index) { return Mentions(graph, index, {range}); });
}

const Range* FindRange(absl::Span<const Range> ranges, SymbolId iterator) {
  for (const Range& range : ranges) {
    if (range.iterator == iterator) return &range;
  }
  return nullptr;
}

std::optional<int64_t> Distance(const Graph& graph, ExprId begin, ExprId end) {
  if (begin == end) return 0;
  const std::optional<Affine> difference =
      Affine::Of(graph.exprs(), end).Plus(Affine::Of(graph.exprs(), begin), -1);
  if (!difference || !difference->is_constant()) return std::nullopt;
  return difference->constant;
}

std::string Describe(const Graph& graph, const Node& node) {
  const auto* map = node.As<Map>();
  if (map != nullptr && !map->labels.empty()) {
    const size_t more = map->labels.size() - 1;
    return absl::StrCat("map ", map->labels[0],
                        more > 0 ? absl::StrCat(" (and ", more, " more)") : "");
  }
  std::string written;
  ForEachNode({&node, 1}, [&](const Node& inner) {
    const auto* tasklet = inner.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      const Data& data = graph.data(store.target.data);
      if (data.storage != Storage::kLocal) written = data.name;
    }
  });
  const char* kind = node.As<Branch>() ? "branch" : "loop";
  if (map != nullptr) kind = "map";
  if (node.As<Tasklet>()) kind = "tasklet";
  return written.empty()
             ? absl::StrCat("a ", kind)
             : absl::StrCat("the ", kind, " that writes '", written, "'");
}

std::vector<std::string> DescribeApart(const Graph& graph,
                                       absl::Span<const Node* const> nodes) {
  std::vector<std::string> names;
  for (const Node* node : nodes) names.push_back(Describe(graph, *node));
  std::vector<std::string> distinct = names;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const SourceLocation& location = nodes[i]->location;
    int before = 0;
    int namesakes = 0;
    bool lines_tell = location.known();
    for (size_t j = 0; j < nodes.size(); ++j) {
      if (j == i || names[j] != names[i]) continue;
      ++namesakes;
      before += j < i ? 1 : 0;
      lines_tell = lines_tell && nodes[j]->location.known() &&
                   nodes[j]->location.line != location.line;
    }
    if (namesakes == 0) continue;
    distinct[i] += lines_tell    ? absl::StrCat(" (line ", location.line, ")")
                   : before == 0 ? " (the earlier)"
                   : before == namesakes ? " (the later)"
                                         : " (the middle one)";
  }
  return distinct;
}

Refusal Refuser::operator()(Reason reason, absl::string_view why) const {
  return {reason, absl::StrCat(start, ": ", why), locations};
}

size_t RemoveUnusedData(Graph& graph, bool arguments_too) {
  DataSet used = WrittenData(graph.body());
  ForEachNode(graph.body(), [&](const Node& node) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      if (graph.exprs()[id].op == Op::kLoad) {
        used.insert(graph.exprs()[id].data());
      }
    }
  });
  ForEachNode(graph.body(), [&](Node& node) {
    if (auto* map = node.As<Map>()) {
      std::erase_if(map->locals, [&](DataId id) { return !used.contains(id); });
    }
  });
  size_t removed = 0;
  for (const Storage storage :
       {Storage::kArgument, Storage::kTransient, Storage::kLocal}) {
    if (storage == Storage::kArgument && !arguments_too) continue;
    for (const DataId id : graph.DataIds(storage)) {
      if (used.contains(id)) continue;
      graph.RemoveData(id);
      ++removed;
    }
  }
  return removed;
}

}  // namespace mechfuse
