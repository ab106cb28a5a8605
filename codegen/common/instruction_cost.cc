#include "mechfuse/codegen/common/instruction_cost.h"

#include "absl/algorithm/container.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

constexpr int64_t kShortLoop = 1024;

bool HoldsLoop(const Block& block) {
  bool found = false;
  ForEachNode(block, [&](const Node& node) {
    found |= !RangesOf(node).empty() || node.As<While>() != nullptr;
  });
  return found;
}

bool IsShort(const ExprPool& exprs, const Range& range) {
  const std::optional<Affine> trips =
      Affine::Of(exprs, range.end).Plus(Affine::Of(exprs, range.begin), -1);
  return trips && trips->is_constant() && trips->constant <= kShortLoop;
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
  if (HoldsLoop(body)) return true;
  if (IsShort(graph.exprs(), range)) return false;
  return absl::c_none_of(
      CollectAccesses(graph, body), [&](const Access& access) {
        return !access.conditional &&
               absl::c_any_of(access.memlet.indices, [&](ExprId index) {
                 return AdvancesWith(graph.exprs(), index, range.iterator);
               });
      });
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
