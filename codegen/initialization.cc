#include "mechfuse/codegen/initialization.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/affine.h"

namespace mechfuse {
namespace {

struct Interval {
  Affine first;
  Affine last;
};

// Elements that have certainly been written.
struct Box {
  DataId data;
  std::vector<Interval> axes;
};

class Coverage {
 public:
  explicit Coverage(const Graph& graph)
      : graph_(graph), exprs_(graph.exprs()) {}

  void Visit(const Block& block) {
    for (const Node& node : block) Visit(node);
  }

  const absl::flat_hash_set<DataId>& uncovered() const { return uncovered_; }

 private:
  void Visit(const Node& node) {
    for (const ExprId id : exprs_.PostOrder(Roots(node))) {
      if (exprs_[id].op == Op::kLoad) Read(MemletOf(exprs_[id]));
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        store.accumulates ? Read(store.target) : Write(store.target);
      }
    }
    const absl::Span<const Range> ranges = RangesOf(node);
    scope_.insert(scope_.end(), ranges.begin(), ranges.end());
    for (const Block* body : Bodies(node)) {
      const size_t known = written_.size();
      Visit(*body);
      if (node.As<Branch>() != nullptr || node.As<While>() != nullptr) {
        written_.resize(known);
      }
      for (size_t i = ranges.size(); i-- > 0;) {
        for (size_t k = written_.size(); k-- > known;) {
          if (!Sweep(ranges[i], written_[k])) {
            written_.erase(written_.begin() + k);
          }
        }
      }
    }
    scope_.resize(scope_.size() - ranges.size());
  }

  void Read(const Memlet& memlet) {
    if (graph_.data(memlet.data).storage == Storage::kTransient &&
        absl::c_none_of(written_,
                        [&](const Box& box) { return Holds(box, memlet); })) {
      uncovered_.insert(memlet.data);
    }
  }

  void Write(const Memlet& memlet) {
    if (graph_.data(memlet.data).storage != Storage::kTransient) return;
    Box box = {memlet.data};
    for (const ExprId index : memlet.indices) {
      if (!IsSteady(index)) return;
      box.axes.push_back(
          {Affine::Of(exprs_, index), Affine::Of(exprs_, index)});
    }
    written_.push_back(std::move(box));
  }

  // Whether `id` is affine in symbols that keep their values.
  bool IsSteady(ExprId id) const {
    return absl::c_all_of(
        Affine::Of(exprs_, id).summands, [&](const Affine::Summand& summand) {
          const Expr& atom = exprs_[summand.atom];
          return atom.op == Op::kSymbol &&
                 graph_.symbol(atom.symbol()).kind != SymbolKind::kVariable;
        });
  }

  // Makes `box` its union over all of `range`, if that is a box: if the
  // iterator moves a single element along a single axis.
  bool Sweep(const Range& range, Box& box) const {
    const auto slope = [&](const Affine& form) {
      return CoefficientOf(exprs_, form, range.iterator);
    };
    const auto moves = [&](const Interval& axis) {
      return slope(axis.first) != 0 || slope(axis.last) != 0;
    };
    if (!IsSteady(range.begin) || !IsSteady(range.end) ||
        absl::c_count_if(box.axes, moves) != 1) {
      return false;
    }
    Interval& axis = *absl::c_find_if(box.axes, moves);
    if (axis.first != axis.last || slope(axis.first) != 1) return false;
    Affine shift = axis.first;
    shift.summands.erase(
        absl::c_find_if(shift.summands, [&](const Affine::Summand& summand) {
          return exprs_[summand.atom].symbol() == range.iterator;
        }));
    const std::optional<Affine> first =
        shift.Plus(Affine::Of(exprs_, range.begin));
    const std::optional<Affine> last = Predecessor(range.end, shift);
    if (first && last) axis = {*first, *last};
    return first && last;
  }

  // end + shift - 1.
  std::optional<Affine> Predecessor(ExprId end,
                                    const Affine& shift = {}) const {
    const std::optional<Affine> sum = shift.Plus(Affine::Of(exprs_, end));
    return sum ? sum->Plus({.constant = -1}) : std::nullopt;
  }

  // An access that goes through is in bounds, so either end of a box may also
  // be that of the container.
  bool Holds(const Box& box, const Memlet& memlet) const {
    if (box.data != memlet.data) return false;
    for (size_t i = 0; i < box.axes.size(); ++i) {
      const auto& [first, last] = box.axes[i];
      const Affine index = Affine::Of(exprs_, memlet.indices[i]);
      const std::optional<Affine> top =
          Predecessor(graph_.data(box.data).shape[i]);
      if (!(IsAtMost(first, {}) || IsAtMost(first, index)) ||
          !((top && IsAtMost(*top, last)) || IsAtMost(index, last))) {
        return false;
      }
    }
    return true;
  }

  bool IsAtMost(const Affine& low, const Affine& high) const {
    const std::optional<Affine> gap = high.Plus(low, -1);
    return gap && IsNonNegative(graph_, *gap, scope_) == Answer::kYes;
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  Scope scope_;
  std::vector<Box> written_;
  absl::flat_hash_set<DataId> uncovered_;
};

}  // namespace

absl::flat_hash_set<DataId> TransientsToZero(const Graph& graph) {
  Coverage coverage(graph);
  coverage.Visit(graph.body());
  return coverage.uncovered();
}

}  // namespace mechfuse
