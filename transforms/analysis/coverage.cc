#include "mechfuse/transforms/analysis/coverage.h"

#include <algorithm>
#include <optional>
#include <utility>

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
  Visit(nodes);
}

bool Coverage::WritesAll(DataId data) const {
  Box whole;
  for (const ExprId extent : graph_.data(data).shape) {
    const std::optional<Affine> last =
        Affine::Of(graph_.exprs(), extent).Plus({-1});
    if (!last) return false;
    whole.push_back({{}, *last});
  }
  return IsWritten(data, whole);
}

void Coverage::Visit(absl::Span<const Node> nodes) {
  for (const Node& node : nodes) {
    for (const ExprId id : graph_.exprs().PostOrder(Roots(node))) {
      const Expr& expr = graph_.exprs()[id];
      if (expr.op == Op::kLoad) Read(MemletOf(expr));
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        const ExprList& indices = store.target.indices;
        if (store.accumulates) {
          Read(store.target);
        } else if (std::none_of(indices.begin(), indices.end(), [&](ExprId id) {
                     return ReadsAny(graph_, id, changing_);
                   })) {
          Record({store.target.data, PointAt(store.target)});
        }
      }
    } else if (const auto* branch = node.As<Branch>()) {
      VisitBranch(*branch);
    } else if (const auto* loop = node.As<While>()) {
      VisitAside(loop->body);
    } else {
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
  const std::vector<Write> else_writes = VisitAside(branch.else_body);
  for (Write& write : then_writes) {
    if (std::any_of(else_writes.begin(), else_writes.end(),
                    [&](const Write& other) {
                      return other.data == write.data && other.box == write.box;
                    })) {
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

void Coverage::Read(const Memlet& memlet) {
  if (exposed_.contains(memlet.data)) return;
  if (!IsWritten(memlet.data, PointAt(memlet)) && !WritesAll(memlet.data)) {
    exposed_.insert(memlet.data);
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
  const auto contains = [&](const Interval& outer, const Interval& inner) {
    return outer == inner ||
           (IsAtLeast(graph_, inner.first, outer.first, scope_) &&
            IsAtLeast(graph_, outer.last, inner.last, scope_));
  };
  return std::any_of(boxes->second.begin(), boxes->second.end(),
                     [&](const Box& written) {
                       return std::equal(written.begin(), written.end(),
                                         box.begin(), contains);
                     });
}

bool Coverage::Widen(Box& box, const Range& range) const {
  const ExprPool& exprs = graph_.exprs();
  if (ReadsAny(graph_, range.begin, changing_) ||
      ReadsAny(graph_, range.end, changing_)) {
    return false;
  }
  const auto iterated_atoms = [&](const Affine& form) {
    return std::count_if(form.summands.begin(), form.summands.end(),
                         [&](const Affine::Summand& summand) {
                           return Mentions(graph_, summand.atom, {range});
                         });
  };
  Interval* moving = nullptr;
  for (Interval& interval : box) {
    if (iterated_atoms(interval.first) + iterated_atoms(interval.last) == 0) {
      continue;
    }
    if (moving != nullptr) return false;
    moving = &interval;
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

}  // namespace mechfuse
