#include "mechfuse/codegen/common/instruction_cost.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

constexpr int64_t kShortLoop = 1024;
// An unrolled nest has fewer tasklets than this, each of them this small.
constexpr int64_t kUnrolledTasklets = 32;
constexpr int64_t kUnrolledInstructions = 24;

// Nothing if they are not constant, or more than a short loop's.
std::optional<int64_t> FewTrips(const ExprPool& exprs, const Range& range) {
  const std::optional<Affine> trips =
      Affine::Of(exprs, range.end).Plus(Affine::Of(exprs, range.begin), -1);
  if (!trips || !trips->is_constant() || trips->constant > kShortLoop) {
    return std::nullopt;
  }
  return std::max<int64_t>(trips->constant, 1);
}

// The nodes that `block` runs if it holds only short loops, or else `limit`.
int64_t NodesRun(const Graph& graph, const Block& block, int64_t limit) {
  int64_t count = 0;
  for (const Node& node : block) {
    int64_t trips = node.As<While>() != nullptr ? limit : 1;
    for (const Range& range : RangesOf(node)) {
      trips = std::min(limit,
                       trips * FewTrips(graph.exprs(), range).value_or(limit));
    }
    int64_t each = node.As<Tasklet>() != nullptr ? 1 : 0;
    for (const Block* body : Bodies(node)) {
      each += NodesRun(graph, *body, limit);
    }
    count = std::min(limit, count + trips * std::max<int64_t>(each, 1));
  }
  return count;
}

bool HoldsLongLoop(const Graph& graph, const Block& block) {
  bool found = false;
  ForEachNode(block, [&](const Node& node) {
    found |= !RangesOf(node).empty() || node.As<While>() != nullptr;
  });
  return found &&
         NodesRun(graph, block, kUnrolledTasklets) == kUnrolledTasklets;
}

bool AdvancesWith(const ExprPool& exprs, ExprId index, SymbolId iterator) {
  const Affine form = Affine::Of(exprs, index);
  return CoefficientOf(exprs, form, iterator) != 0 &&
         absl::c_all_of(form.summands, [&](const Affine::Summand& summand) {
           return exprs[summand.atom].op == Op::kSymbol;
         });
}

}  // namespace

int64_t Instructions(const Graph& graph, const Node& node) {
  const auto* tasklet = node.As<Tasklet>();
  int64_t count = tasklet == nullptr ? 1 : std::ssize(tasklet->stores);
  for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
    count += TraitsOf(graph.exprs()[id].op).cost.instructions;
  }
  return count;
}

bool MayRunLong(const Graph& graph, const Range& range, const Block& body) {
  if (HoldsLongLoop(graph, body)) return true;
  if (FewTrips(graph.exprs(), range)) return false;
  return absl::c_none_of(
      CollectAccesses(graph, body), [&](const Access& access) {
        return !access.conditional &&
               absl::c_any_of(access.memlet.indices, [&](ExprId index) {
                 return AdvancesWith(graph.exprs(), index, range.iterator);
               });
      });
}

bool IsWorthUnrolling(const Graph& graph, const Range& range,
                      const Block& body) {
  const std::optional<int64_t> trips = FewTrips(graph.exprs(), range);
  if (!trips ||
      *trips * NodesRun(graph, body, kUnrolledTasklets) >= kUnrolledTasklets) {
    return false;
  }
  bool is_small = true;
  ForEachNode(body, [&](const Node& node) {
    is_small = is_small && Instructions(graph, node) <= kUnrolledInstructions;
  });
  return is_small;
}

int64_t StackElements(const Graph& graph, DataId local) {
  return LiteralSize(graph, local).value_or(0);
}

int64_t LocalBytes(const Graph& graph, const Map& map) {
  int64_t bytes = 0;
  for (const DataId local : map.locals) {
    bytes += StackElements(graph, local) *
             static_cast<int64_t>(SizeOf(graph.data(local).type));
  }
  return bytes;
}

}  // namespace mechfuse
