#include "mechfuse/graph/analysis/coverage.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"

namespace mechfuse {
namespace {

bool IsAtLeast(const Graph& graph, const Affine& a, const Affine& b,
               const Scope& scope) {
  const std::optional<Affine> difference = a.Plus(b, -1);
  return difference && IsNonNegative(graph, *difference, scope) == Answer::kYes;
}

}  // namespace

Coverage::Coverage(const Graph& graph, absl::Span<const Node> nodes,
                   absl::Span<const Range> scope)
    : graph_(graph),
      changing_(WrittenData(nodes)),
      scope_(scope.begin(), scope.end()) {
  ForEachNode(nodes, [&](const Node& node) {
    sets_variables_ |= node.As<InterstateEdge>() != nullptr;
  });
  Visit(nodes);
}

bool Coverage::IsSteady(ExprId value) const {
  return !graph_.exprs().Contains(value, [&](const Expr& expr) {
    return expr.op == Op::kLoad
               ? changing_.contains(expr.data())
               : expr.op == Op::kSymbol && sets_variables_ &&
                     graph_.symbol(expr.symbol()).kind == SymbolKind::kVariable;
  });
}

std::optional<Coverage::Box> Coverage::WholeOf(DataId data) const {
  Box whole;
  for (const ExprId extent : graph_.data(data).shape) {
    const std::optional<Affine> last =
        Affine::Of(graph_.exprs(), extent).Plus({-1});
    if (!last) return std::nullopt;
    whole.push_back({{}, *last});
  }
  return whole;
}

bool Coverage::WritesAll(DataId data) const {
  const std::optional<Box> whole = WholeOf(data);
  return whole && IsWritten(data, *whole);
}

bool Coverage::Writes(const Memlet& element) const {
  return written_.contains(element.data) &&
         IsWritten(element.data, PointAt(element));
}

void Coverage::Visit(absl::Span<const Node> nodes) {
  for (const Node& node : nodes) {
    for (const ExprId id : graph_.exprs().PostOrder(Roots(node))) {
      const Expr& expr = graph_.exprs()[id];
      if (expr.op == Op::kLoad) Read(MemletOf(expr), node.location);
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        const ExprList& indices = store.target.indices;
        if (store.accumulates) {
          Read(store.target, store.location);
        } else if (absl::c_all_of(indices,
                                  [&](ExprId id) { return IsSteady(id); })) {
          Record({store.target.data, PointAt(store.target)});
        }
      }
    } else if (const auto* branch = node.As<Branch>()) {
      VisitBranch(*branch);
    } else if (const auto* loop = node.As<While>()) {
      VisitAside(loop->body);
    } else if (node.As<InterstateEdge>() == nullptr) {
      VisitRanged(node);
    }
  }
}

void Coverage::VisitRanged(const Node& node) {
  const absl::Span<const Range> ranges = RangesOf(node);
  scope_.insert(scope_.end(), ranges.begin(), ranges.end());
  std::vector<Write> writes = VisitAside(*Bodies(node).front());
  scope_.resize(scope_.size() - ranges.size());
  for (Write& write : writes) {
    if (std::all_of(ranges.begin(), ranges.end(), [&](const Range& range) {
          return Widen(write.box, range);
        })) {
      Record(std::move(write));
    }
  }
}

void Coverage::VisitBranch(const Branch& branch) {
  std::vector<Write> then_writes = VisitAside(branch.then_body);
  absl::flat_hash_map<DataId, std::vector<Box>> by_else;
  for (Write& write : VisitAside(branch.else_body)) {
    by_else[write.data].push_back(std::move(write.box));
  }
  for (Write& write : then_writes) {
    if (absl::c_linear_search(by_else[write.data], write.box)) {
      Record(std::move(write));
    }
  }
}

std::vector<Coverage::Write> Coverage::VisitAside(const Block& body) {
  const size_t start = log_.size();
  Visit(body);
  std::vector<Write> writes;
  for (; log_.size() > start; log_.pop_back()) {
    std::vector<Box>& boxes = written_[log_.back()];
    writes.push_back({log_.back(), std::move(boxes.back())});
    boxes.pop_back();
  }
  return writes;
}

void Coverage::Read(const Memlet& memlet, const SourceLocation& location) {
  if (!exposed_.contains(memlet.data) && !Writes(memlet)) {
    exposed_.emplace(memlet.data, location);
  }
}

void Coverage::Record(Write write) {
  std::vector<Box>& boxes = written_[write.data];
  if (std::find(boxes.begin(), boxes.end(), write.box) != boxes.end()) return;
  boxes.push_back(std::move(write.box));
  log_.push_back(write.data);
}

Coverage::Box Coverage::PointAt(const Memlet& memlet) const {
  Box box;
  for (const ExprId index : memlet.indices) {
    const Affine form = Affine::Of(graph_.exprs(), index);
    box.push_back({form, form});
  }
  return box;
}

bool Coverage::IsWritten(DataId data, const Box& box) const {
  const auto boxes = written_.find(data);
  if (boxes == written_.end()) return false;
  if (absl::c_linear_search(boxes->second, box)) return true;
  const std::optional<Box> whole = WholeOf(data);
  if (whole && absl::c_linear_search(boxes->second, *whole)) return true;
  const auto is_ordered = [&](const Affine& low, const Affine& high) {
    return low == high || IsAtLeast(graph_, high, low, scope_);
  };
  // An access is in bounds, so a write need reach only the container's edge.
  return absl::c_any_of(boxes->second, [&](const Box& written) {
    for (size_t k = 0; k < box.size(); ++k) {
      const auto& [first, last] = written[k];
      if (!(is_ordered(first, box[k].first) || is_ordered(first, {})) ||
          !(is_ordered(box[k].last, last) ||
            (whole && is_ordered((*whole)[k].last, last)))) {
        return false;
      }
    }
    return true;
  });
}

bool Coverage::Widen(Box& box, const Range& range) const {
  const ExprPool& exprs = graph_.exprs();
  if (!IsSteady(range.begin) || !IsSteady(range.end)) return false;
  const auto iterated_atoms = [&](const Affine& form) {
    return std::count_if(form.summands.begin(), form.summands.end(),
                         [&](const Affine::Summand& summand) {
                           return Mentions(graph_, summand.atom, {range});
                         });
  };
  Extent* moving = nullptr;
  for (Extent& extent : box) {
    if (iterated_atoms(extent.first) + iterated_atoms(extent.last) == 0) {
      continue;
    }
    if (moving != nullptr) return false;
    moving = &extent;
  }
  const Affine begin = Affine::Of(exprs, range.begin);
  const std::optional<Affine> last = Affine::Of(exprs, range.end).Plus({-1});
  if (!last) return false;
  if (moving == nullptr) return IsAtLeast(graph_, *last, begin, scope_);

  // Only a point that moves in steps of one leaves no gaps.
  Affine rest = moving->first;
  const int64_t step = CoefficientOf(exprs, rest, range.iterator);
  if (rest != moving->last || (step != 1 && step != -1) ||
      iterated_atoms(rest) != 1) {
    return false;
  }
  rest.summands.erase(std::find_if(rest.summands.begin(), rest.summands.end(),
                                   [&](const Affine::Summand& summand) {
                                     return Mentions(graph_, summand.atom,
                                                     {range});
                                   }));
  const std::optional<Affine> low = rest.Plus(step > 0 ? begin : *last, step);
  const std::optional<Affine> high = rest.Plus(step > 0 ? *last : begin, step);
  if (!low || !high) return false;
  *moving = {*low, *high};
  return true;
}

absl::flat_hash_set<DataId> TransientsToZero(const Graph& graph) {
  const Coverage coverage(graph, graph.body(), {});
  absl::flat_hash_set<DataId> transients;
  for (const DataId data : graph.DataIds(Storage::kTransient)) {
    if (coverage.ReadsOldValue(data)) transients.insert(data);
  }
  return transients;
}

}  // namespace mechfuse
