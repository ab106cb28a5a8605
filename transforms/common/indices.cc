#include "mechfuse/transforms/common/indices.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/printer.h"

namespace mechfuse {

// Atoms are ordered by their text, since no output may depend on their ids.
ExprId Spell(Graph& graph, const Affine& form) {
  ExprPool& exprs = graph.exprs();
  std::vector<std::tuple<bool, std::string, int64_t, ExprId>> parts;
  for (const auto& [atom, coefficient] : form.summands) {
    parts.emplace_back(coefficient < 0, ToString(graph, atom),
                       std::abs(coefficient), atom);
  }
  std::sort(parts.begin(), parts.end());
  if (form.constant != 0) {
    const bool leads = parts.empty() || std::get<bool>(parts.front());
    const int64_t value = leads ? form.constant : std::abs(form.constant);
    parts.emplace(leads ? parts.begin() : parts.end(),
                  !leads && form.constant < 0, "", 1, exprs.Int(value));
  }
  std::optional<ExprId> sum;
  for (const auto& [is_negative, text, factor, atom] : parts) {
    const ExprId term =
        factor == 1 ? atom : exprs.Make(Op::kMul, {exprs.Int(factor), atom});
    if (sum) {
      sum = exprs.Make(is_negative ? Op::kSub : Op::kAdd, {*sum, term});
    } else {
      sum = is_negative ? exprs.Make(Op::kNeg, {term}) : term;
    }
  }
  return sum ? *sum : exprs.Int(0);
}

ExprId Respell(Graph& graph, ExprId index) {
  return Spell(graph, Affine::Of(graph.exprs(), index));
}

ExprId Difference(Graph& graph, ExprId a, ExprId b) {
  return Respell(graph, graph.exprs().Make(Op::kSub, {a, b}));
}

const Range* ShiftedRange(const Graph& graph, ExprId index,
                          absl::Span<const Range> ranges) {
  const ExprPool& exprs = graph.exprs();
  if (HasLoad(graph, index)) {
    return nullptr;
  }
  const Range* found = nullptr;
  for (const auto& [atom, coefficient] : Affine::Of(exprs, index).summands) {
    if (!Mentions(graph, atom, ranges)) continue;
    if (found != nullptr || coefficient != 1 || exprs[atom].op != Op::kSymbol) {
      return nullptr;
    }
    for (const Range& range : ranges) {
      if (range.iterator == exprs[atom].symbol()) found = &range;
    }
  }
  return found;
}

Map MapOverElements(Graph& graph, const ExprList& shape) {
  Map map;
  for (const ExprId extent : shape) {
    map.ranges.push_back({graph.AddSymbol("element", SymbolKind::kIterator),
                          graph.exprs().Int(0), extent});
  }
  return map;
}

ExprList IteratorsOf(Graph& graph, absl::Span<const Range> ranges) {
  ExprList point;
  for (const Range& range : ranges) {
    point.push_back(graph.exprs().Symbol(range.iterator));
  }
  return point;
}

bool IsKnownAtCall(const Graph& graph, ExprId value) {
  return !graph.exprs().Contains(value, [&](const Expr& part) {
    return part.op == Op::kLoad ||
           (part.op == Op::kSymbol &&
            graph.symbol(part.symbol()).kind != SymbolKind::kArgument);
  });
}

}  // namespace mechfuse
