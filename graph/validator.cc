#include "mechfuse/graph/validator.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/printer.h"

namespace mechfuse {
namespace {

// The numbers of adr/0002.
enum Rule {
  kNesting = 1,
  kTypes,
  kScopes,
  kContainers,
  kScalarControl,
  kFixedBounds,
  kFacts,
  kIndependence,
  kSchedules = 11,
};

enum class Level { kControl, kState, kMap };

using Violation = std::optional<Diagnostic>;

template <typename... Parts>
Violation Broken(Rule rule, const SourceLocation& where,
                 const Parts&... message) {
  return Diagnostic{.location = where,
                    .message = absl::StrCat(message..., " (rule ", rule, ")")};
}

Violation WithHint(Violation violation, std::string hint) {
  if (violation) violation->hint = std::move(hint);
  return violation;
}

Violation CheckName(absl::string_view name, const SourceLocation& where) {
  if (IsValidName(name)) return {};
  return Broken(kScopes, where, "'", name,
                "' is not a name of letters, digits, '_' and '.'");
}

bool BelongsAt(const Node& node, Level level) {
  if (node.As<State>() || node.As<InterstateEdge>()) {
    return level == Level::kControl;
  }
  if (node.As<Map>() || node.As<Tasklet>()) return level != Level::kControl;
  return level != Level::kState;
}

// Everything but rules 6 and 8, which may assume a well-formed graph.
class StructureChecker {
 public:
  explicit StructureChecker(const Graph& graph)
      : graph_(graph), exprs_(graph.exprs()) {}

  Violation Check() {
    if (auto broken = CheckName(graph_.name(), {})) return broken;
    for (size_t i = 0; i < graph_.symbol_count(); ++i) {
      const Symbol& symbol = graph_.symbol(static_cast<SymbolId>(i));
      if (auto broken = CheckName(symbol.name, {})) return broken;
      if (symbol.value_range && (symbol.kind != SymbolKind::kArgument ||
                                 !symbol.Allows(symbol.fixed_value.value_or(
                                     symbol.value_range->first)))) {
        return Broken(kFacts, {}, "the range of '", symbol.name,
                      "' holds no value that a call could give it");
      }
    }
    for (size_t i = 0; i < graph_.data_capacity(); ++i) {
      const auto id = static_cast<DataId>(i);
      if (!graph_.HasData(id)) continue;
      if (auto broken = CheckData(graph_.data(id))) return broken;
    }
    return CheckBlock(graph_.body(), Level::kControl, 0);
  }

 private:
  Violation CheckData(const Data& data) {
    const SourceLocation& where = data.location;
    if (auto broken = CheckName(data.name, where)) return broken;
    if (!data.owner.empty()) {
      if (auto broken = CheckName(data.owner, where)) return broken;
    }
    if (!data.strides.empty() && (data.strides.size() != data.shape.size() ||
                                  data.storage == Storage::kLocal)) {
      return Broken(kContainers, where, "'", data.name,
                    "' may have one stride per dimension, and a local none");
    }
    if (data.default_value && data.storage != Storage::kArgument) {
      return Broken(kContainers, where, "'", data.name,
                    "' starts at zero; only an argument has a default");
    }
    for (const ExprList* sizes :
         {&data.shape, &data.strides, &data.value_range}) {
      for (const ExprId size : *sizes) {
        if (auto broken = CheckSize(data, size)) return broken;
      }
    }
    if (data.unique && data.fixed) {
      return Broken(kFacts, where, "'", data.name,
                    "' cannot be unique and have one value");
    }
    if ((data.unique || data.sorted) &&
        (data.storage != Storage::kArgument || data.shape.size() != 1 ||
         ComputeType(data.type) != DataType::kInt64)) {
      return Broken(kFacts, where, "'", data.name,
                    "' has facts, but is not an integer argument of one "
                    "dimension");
    }
    if (!data.value_range.empty() &&
        (data.storage != Storage::kArgument || data.value_range.size() != 2 ||
         ComputeType(data.type) != DataType::kInt64 || data.fixed)) {
      return Broken(kFacts, where, "'", data.name,
                    "' has a range of values, but is not an integer argument "
                    "that may have several");
    }
    return {};
  }

  Violation CheckSize(const Data& data, ExprId size) {
    if (exprs_.Contains(size, [&](const Expr& part) {
          return part.op == Op::kLoad ||
                 (part.op == Op::kSymbol &&
                  graph_.symbol(part.symbol()).kind != SymbolKind::kArgument);
        })) {
      return Broken(kContainers, data.location, "the size of '", data.name,
                    "' may use constants and argument symbols only");
    }
    if (auto broken = CheckExprs({size}, data.location)) return broken;
    return CheckType(size, DataType::kInt64, "a size", data.location);
  }

  Violation CheckBlock(const Block& block, Level level, int depth) {
    for (const Node& node : block) {
      if (auto broken = CheckNode(node, level, depth)) return broken;
    }
    return {};
  }

  Violation CheckNode(const Node& node, Level level, int depth) {
    const SourceLocation& where = node.location;
    if (depth >= kMaxNodeDepth) {
      return Broken(kNesting, where, "nodes nest more than ", kMaxNodeDepth,
                    " deep");
    }
    if (!BelongsAt(node, level)) {
      return WithHint(Broken(kNesting, where, "this node may not stand here"),
                      "control flow holds states and edges; a state holds maps "
                      "and tasklets; a map holds those, loops and branches");
    }
    const std::vector<ExprId> roots = Roots(node);
    if (auto broken = CheckExprs(roots, where)) return broken;
    if (auto broken = CheckOwnFields(node)) return broken;
    if (auto broken = CheckSchedules(node, level)) return broken;
    if (level != Level::kMap && !node.As<Tasklet>()) {
      if (auto broken = CheckScalarsOnly(roots, where)) return broken;
    }
    if (auto broken = Enter(node)) return broken;
    if (node.As<State>()) level = Level::kState;
    if (node.As<Map>()) level = Level::kMap;
    for (const Block* body : Bodies(node)) {
      if (auto broken = CheckBlock(*body, level, depth + 1)) return broken;
    }
    Leave(node);
    return {};
  }

  Violation CheckOwnFields(const Node& node) {
    const SourceLocation& where = node.location;
    return std::visit(
        Overloaded{
            [&](const Tasklet& tasklet) { return CheckStores(tasklet); },
            [&](const Map& map) -> Violation {
              for (const std::string& label : map.labels) {
                if (auto broken = CheckName(label, where)) return broken;
              }
              if (!map.ranges.empty()) return {};
              return Broken(kNesting, where, "a map needs a range");
            },
            [&](const Loop&) { return Violation(); },
            [&](const State& state) {
              return state.name.empty() ? Violation()
                                        : CheckName(state.name, where);
            },
            [&](const InterstateEdge& edge) {
              const Symbol& symbol = graph_.symbol(edge.variable);
              if (symbol.kind != SymbolKind::kVariable) {
                return Broken(kScopes, where, "an edge sets '", symbol.name,
                              "', which is not a variable");
              }
              return CheckType(edge.value, DataType::kInt64, "a variable",
                               where);
            },
            [&](const Branch& branch) { return CheckBranch(branch, where); },
            [&](const While& loop) {
              return CheckType(loop.condition, DataType::kBool, "a condition",
                               where);
            }},
        node.kind);
  }

  static Violation CheckSchedules(const Node& node, Level level) {
    const absl::Span<const Range> ranges = RangesOf(node);
    for (const Range& range : ranges) {
      absl::string_view place;
      if (range.schedule == RangeSchedule::kByPosition) continue;
      if (node.As<Map>() == nullptr) {
        place = "a range of a map";
      } else if (range.schedule == RangeSchedule::kThreads &&
                 (level == Level::kMap || &range != &ranges.front())) {
        place = "the first range of a state's map";
      } else if (range.schedule == RangeSchedule::kGrid &&
                 level == Level::kMap) {
        place = "a range of a state's map";
      } else if (range.schedule == RangeSchedule::kLanes &&
                 (HoldsMap(node.As<Map>()->body) || &range != &ranges.back())) {
        place = "the last range of a map that holds no other map";
      }
      if (!place.empty()) {
        return Broken(kSchedules, node.location, "'", Name(range.schedule),
                      "' is for ", place);
      }
    }
    return {};
  }

  Violation CheckBranch(const Branch& branch, const SourceLocation& where) {
    if (auto broken = CheckType(branch.condition, DataType::kBool,
                                "a condition", where)) {
      return broken;
    }
    if (branch.callee.empty()) return {};
    if (graph_.exprs().AsConstant(branch.condition) != Value::Bool(true) ||
        !branch.else_body.empty() ||
        branch.likelihood != Likelihood::kUnknown) {
      return Broken(kNesting, where, "the call of '", branch.callee,
                    "' must be unconditional");
    }
    return CheckName(branch.callee, where);
  }

  Violation Enter(const Node& node) {
    const SourceLocation& where = node.location;
    for (const Range& range : RangesOf(node)) {
      for (const ExprId bound : {range.begin, range.end}) {
        if (auto broken =
                CheckType(bound, DataType::kInt64, "a bound", where)) {
          return broken;
        }
      }
      const Symbol& symbol = graph_.symbol(range.iterator);
      if (symbol.kind != SymbolKind::kIterator ||
          !iterators_.insert(range.iterator).second) {
        return Broken(kScopes, where, "'", symbol.name,
                      "' already has a meaning here; name the iterator "
                      "differently");
      }
    }
    if (const auto* map = node.As<Map>()) {
      for (const DataId local : map->locals) {
        if (!graph_.HasData(local) ||
            graph_.data(local).storage != Storage::kLocal ||
            !owned_locals_.insert(local).second) {
          return Broken(kScopes, where, "'", graph_.data(local).name,
                        "' is not a local of this map alone");
        }
        visible_locals_.insert(local);
      }
    }
    return {};
  }

  void Leave(const Node& node) {
    for (const Range& range : RangesOf(node)) iterators_.erase(range.iterator);
    if (const auto* map = node.As<Map>()) {
      for (const DataId local : map->locals) visible_locals_.erase(local);
    }
  }

  Violation CheckStores(const Tasklet& tasklet) const {
    for (const Store& store : tasklet.stores) {
      const SourceLocation& where = store.location;
      if (auto broken = CheckMemlet(store.target, where)) return broken;
      const Data& data = graph_.data(store.target.data);
      if (exprs_[store.value].type != ComputeType(data.type)) {
        return CheckType(store.value, ComputeType(data.type),
                         absl::StrCat("a value for '", data.name, "'"), where);
      }
      if (auto broken = CheckReduction(store, data)) return broken;
      if (data.has_facts()) {
        return Broken(kFacts, where, "'", data.name,
                      "' has facts, so nothing may write it");
      }
    }
    return {};
  }

  // The low 32 bits of a least value depend on the order in which it is found.
  static Violation CheckReduction(const Store& store, const Data& data) {
    const bool wraps =
        store.reduction == Op::kAdd || store.reduction == Op::kMul;
    if (!store.accumulates ||
        (IsReduction(store.reduction) && data.type != DataType::kBool &&
         (wraps || data.type != DataType::kInt32))) {
      return {};
    }
    return WithHint(Broken(kTypes, store.location,
                           "cannot combine values into the ", Name(data.type),
                           " '", data.name, "' by ", Name(store.reduction)),
                    "make it an i64 or a float, and use +=, *=, min= or max=");
  }

  Violation CheckMemlet(const Memlet& memlet,
                        const SourceLocation& where) const {
    const Data& data = graph_.data(memlet.data);
    if (!graph_.HasData(memlet.data) ||
        (data.storage == Storage::kLocal &&
         !visible_locals_.contains(memlet.data))) {
      return Broken(kScopes, where, "'", data.name, "' does not exist here");
    }
    if (memlet.indices.size() != data.shape.size()) {
      return Broken(kTypes, where, "'", data.name, "' has ", data.shape.size(),
                    " dimensions, not ", memlet.indices.size());
    }
    for (const ExprId index : memlet.indices) {
      if (auto broken = CheckType(index, DataType::kInt64, "an index", where)) {
        return broken;
      }
    }
    return {};
  }

  Violation CheckExprs(absl::Span<const ExprId> roots,
                       const SourceLocation& where) const {
    for (const ExprId id : exprs_.PostOrder(roots)) {
      if (auto broken = CheckExpr(exprs_[id], where)) return broken;
    }
    return {};
  }

  Violation CheckExpr(const Expr& expr, const SourceLocation& where) const {
    if (expr.type == DataType::kInt32) {
      return Broken(kTypes, where, "i32 is for storage; compute in i64");
    }
    if (expr.op == Op::kConstant || expr.op == Op::kCast) return {};
    if (expr.op == Op::kSymbol) {
      const Symbol& symbol = graph_.symbol(expr.symbol());
      if (symbol.kind != SymbolKind::kIterator ||
          iterators_.contains(expr.symbol())) {
        return {};
      }
      return Broken(kScopes, where, "iterator '", symbol.name,
                    "' is used outside the body of its map or loop");
    }
    if (expr.op == Op::kLoad) {
      const Data& data = graph_.data(expr.data());
      if (expr.type == ComputeType(data.type)) {
        return CheckMemlet(MemletOf(expr), where);
      }
      return Broken(kTypes, where, "'", data.name, "' is loaded as ",
                    Name(expr.type));
    }
    absl::InlinedVector<DataType, 3> types;
    for (const ExprId id : expr.operands) types.push_back(exprs_[id].type);
    if (ResultType(expr.op, types) == expr.type) return {};
    return Broken(kTypes, where, DescribeMisuse(expr.op, types));
  }

  Violation CheckType(ExprId id, DataType wanted, absl::string_view what,
                      const SourceLocation& where) const {
    if (exprs_[id].type == wanted) return {};
    return WithHint(Broken(kTypes, where, what, " must be ", Name(wanted),
                           ", not ", Name(exprs_[id].type)),
                    absl::StrCat("convert it with ", Name(wanted), "(...)"));
  }

  Violation CheckScalarsOnly(absl::Span<const ExprId> roots,
                             const SourceLocation& where) const {
    for (const ExprId id : exprs_.PostOrder(roots)) {
      if (exprs_[id].op == Op::kLoad && !exprs_[id].operands.empty()) {
        return WithHint(
            Broken(kScalarControl, where, "outside maps, conditions, bounds ",
                   "and edges may not read an array element such as ",
                   ToString(graph_, id)),
            "store it to a scalar first");
      }
    }
    return {};
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  absl::flat_hash_set<SymbolId> iterators_;
  absl::flat_hash_set<DataId> visible_locals_;
  absl::flat_hash_set<DataId> owned_locals_;
};

Violation CheckFixedBounds(const Graph& graph, const Node& node) {
  const ExprPool& exprs = graph.exprs();
  const Block& body = *Bodies(node).front();
  const absl::flat_hash_set<DataId> written = WrittenData(body);
  absl::flat_hash_set<SymbolId> assigned;
  ForEachNode(body, [&](const Node& inner) {
    if (const auto* edge = inner.As<InterstateEdge>()) {
      assigned.insert(edge->variable);
    }
  });
  for (const ExprId id : exprs.PostOrder(Roots(node))) {
    const Expr& part = exprs[id];
    if ((part.op == Op::kLoad && written.contains(part.data())) ||
        (part.op == Op::kSymbol && assigned.contains(part.symbol()))) {
      return WithHint(Broken(kFixedBounds, node.location, "the bounds use ",
                             ToString(graph, id), ", which the body changes"),
                      "copy it first, or use a while loop");
    }
  }
  return {};
}

Violation CheckIndependence(const Graph& graph, const Node& node) {
  const std::optional<std::string> race =
      DescribeRace(graph, *node.As<Map>(), SharedSums::kAllowed);
  if (!race) return {};
  return WithHint(
      Broken(kIndependence, node.location,
             "the map's iterations are not provably independent: ", *race),
      "write to another array, add with +=, index by each iterator or by a "
      "unique index array, or use a for loop");
}

}  // namespace

std::optional<Diagnostic> FindViolation(const Graph& graph) {
  Violation violation = StructureChecker(graph).Check();
  if (violation) return violation;
  ForEachNode(graph.body(), [&](const Node& node) {
    if (violation || RangesOf(node).empty()) return;
    violation = CheckFixedBounds(graph, node);
    if (!violation && node.As<Map>()) {
      violation = CheckIndependence(graph, node);
    }
  });
  return violation;
}

absl::Status Validate(const Graph& graph) {
  const std::optional<Diagnostic> violation = FindViolation(graph);
  return violation ? absl::InvalidArgumentError(ToString(*violation))
                   : absl::OkStatus();
}

}  // namespace mechfuse
