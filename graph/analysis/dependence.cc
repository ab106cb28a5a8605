#include "mechfuse/graph/analysis/dependence.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/digits.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/visits.h"

namespace mechfuse {
namespace {

// A test gives up, and so answers "may meet", after this many searches for a
// bound or a sign.
constexpr int kMaxSearches = 2048;

Scope Joined(absl::Span<const Range> outer, const Scope& inner) {
  Scope scope(outer.begin(), outer.end());
  scope.insert(scope.end(), inner.begin(), inner.end());
  return scope;
}

// Supposes that `a` in one iteration and `b` in another touch one element, and
// looks for a contradiction: either two indices cannot be equal, or their
// being equal pins every iterator to one value in both iterations.
class MeetingTest {
 public:
  MeetingTest(const Graph& graph, const IterationSpace& space, const Access& a,
              const Access& b)
      : graph_(graph), exprs_(graph.exprs()), space_(space), a_(a), b_(b) {
    for (const Range& range : space.ranges) {
      if (!HasAtMost(1, range)) unpinned_.push_back(range);
    }
    for (size_t i = 0; i < a.memlet.indices.size(); ++i) {
      AddEquation(a.memlet.indices[i], b.memlet.indices[i]);
      AddDigitEquations(i);
    }
  }

  bool IsImpossible() {
    while (!unpinned_.empty() && PinOneIterator()) {
    }
    return unpinned_.empty() || IsEmpty(space_.ranges) ||
           std::any_of(equations_.begin(), equations_.end(),
                       [&](const Equation& equation) {
                         return FailsByDivisibility(equation) ||
                                FailsByRange(equation);
                       });
  }

 private:
  struct Equation {
    Affine left;   // In the iteration of `a`.
    Affine right;  // In that of `b`.
  };

  // A form, split into the part that may differ between the two accesses and
  // the part that cannot.
  struct Parts {
    Affine varying;
    Affine stable;
  };

  struct TileOffset {
    Affine size;
    Affine offset;

    bool operator==(const TileOffset&) const = default;
  };

  // Whether an index of `a`, or the start of a range around it, multiplies two
  // unknowns.
  bool HasProduct() const {
    const auto has_one = [&](ExprId id) {
      return absl::c_any_of(Affine::Of(exprs_, id).summands,
                            [&](const Affine::Summand& summand) {
                              return exprs_[summand.atom].op == Op::kMul;
                            });
    };
    return absl::c_any_of(a_.memlet.indices, has_one) ||
           absl::c_any_of(a_.scope, [&](const Range& range) {
             return has_one(range.begin);
           });
  }

  bool IsEmpty(absl::Span<const Range> box) const {
    return std::any_of(box.begin(), box.end(),
                       [&](const Range& range) { return HasAtMost(0, range); });
  }

  bool HasAtMost(int64_t points, const Range& range) const {
    const std::optional<Affine> extent =
        Affine::Of(exprs_, range.end).Plus(Affine::Of(exprs_, range.begin), -1);
    return extent && extent->is_constant() && extent->constant <= points;
  }

  Parts Split(const Affine& form) const {
    Parts parts{.stable = {form.constant}};
    for (const Affine::Summand& summand : form.summands) {
      const bool varies = Mentions(graph_, summand.atom, unpinned_) ||
                          Mentions(graph_, summand.atom, a_.scope) ||
                          Mentions(graph_, summand.atom, b_.scope) ||
                          ReadsAny(graph_, summand.atom, *space_.changing);
      (varies ? parts.varying : parts.stable).summands.push_back(summand);
    }
    return parts;
  }

  // Equal entries of a unique index array are at equal positions.
  void AddEquation(ExprId left_index, ExprId right_index) {
    while (true) {
      equations_.push_back(
          {Affine::Of(exprs_, left_index), Affine::Of(exprs_, right_index)});
      const Parts left = Split(equations_.back().left);
      const Parts right = Split(equations_.back().right);
      if (left.stable != right.stable || left.varying.summands.size() != 1 ||
          right.varying.summands.size() != 1) {
        return;
      }
      const Affine::Summand& x = left.varying.summands[0];
      const Affine::Summand& y = right.varying.summands[0];
      const Expr& left_load = exprs_[x.atom];
      const Expr& right_load = exprs_[y.atom];
      if (x.coefficient != y.coefficient || left_load.op != Op::kLoad ||
          right_load.op != Op::kLoad || left_load.data() != right_load.data() ||
          !graph_.data(left_load.data()).unique) {
        return;
      }
      left_index = left_load.operands[0];
      right_index = right_load.operands[0];
    }
  }

  // Equal flat indices have equal digits. Both may have the same offset, such
  // as the iterator of a loop around the map.
  void AddDigitEquations(size_t dimension) {
    const ExprId extent = graph_.data(a_.memlet.data).shape[dimension];
    if (exprs_[extent].op != Op::kMul) return;
    const auto stable_part = [&](const Affine& form) {
      return Split(form).stable;
    };
    const auto digits_of = [&](const Access& access) {
      return DigitsOf(graph_, access.memlet.indices[dimension], extent,
                      Joined(space_.ranges, access.scope), stable_part);
    };
    const std::vector<Digit> left = digits_of(a_);
    const std::vector<Digit> right = digits_of(b_);
    const auto match = [](const Digit& x, const Digit& y) {
      return x.radix == y.radix && x.offset == y.offset;
    };
    if (!std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    match)) {
      return;
    }
    for (size_t k = 0; k < left.size(); ++k) {
      equations_.push_back({left[k].value, right[k].value});
    }
  }

  bool PinOneIterator() {
    for (size_t i = 0; i < unpinned_.size(); ++i) {
      Scope others = unpinned_;
      others.erase(others.begin() + i);
      for (const Equation& equation : equations_) {
        if (Pins(equation, unpinned_[i].iterator, others) ||
            PinsTile(equation, unpinned_[i].iterator, others)) {
          unpinned_ = std::move(others);
          return true;
        }
      }
    }
    return false;
  }

  // c*p + r = c*q + s gives p = q if r and s differ by less than |c|.
  bool Pins(const Equation& equation, SymbolId iterator, const Scope& others) {
    if (--searches_left_ < 0) return false;
    const Scope left = Joined(others, a_.scope);
    const Scope right = Joined(others, b_.scope);
    for (const Affine& bound :
         Bounds(graph_, equation.left, Side::kLower, left)) {
      const Affine step = Split(bound).varying;
      const int64_t c = CoefficientOf(exprs_, step, iterator);
      if (c == 0 || step.summands.size() != 1) continue;
      const int64_t gap = std::abs(c) - 1;
      if (ExceedsByAtMost(equation.left, left, equation.right, right, step,
                          gap) &&
          ExceedsByAtMost(equation.right, right, equation.left, left, step,
                          gap)) {
        return true;
      }
    }
    return false;
  }

  // The same for p*size + r = q*size + s, where the size is a symbol. Both r
  // and s must lie in one interval of that length.
  bool PinsTile(const Equation& equation, SymbolId iterator,
                const Scope& others) {
    if (!has_product_) return false;
    searches_left_ -= 4;
    if (searches_left_ < 0) return false;
    const auto limits = [&](Side side) {
      std::vector<TileOffset> common;
      const std::vector<TileOffset> right =
          TileOffsets(equation.right, side, iterator, Joined(others, b_.scope));
      for (const TileOffset& left : TileOffsets(equation.left, side, iterator,
                                                Joined(others, a_.scope))) {
        if (absl::c_linear_search(right, left)) common.push_back(left);
      }
      return common;
    };
    const std::vector<TileOffset> highs = limits(Side::kUpper);
    for (const auto& [size, low] : limits(Side::kLower)) {
      for (const TileOffset& high : highs) {
        std::optional<Affine> slack = low.Plus(size);
        if (slack) slack = slack->Plus(high.offset, -1);
        if (slack && slack->is_constant() && slack->constant > 0 &&
            size == high.size) {
          return true;
        }
      }
    }
    return false;
  }

  // The bounds on `index` that have the form iterator*size + offset.
  std::vector<TileOffset> TileOffsets(const Affine& index, Side side,
                                      SymbolId iterator,
                                      const Scope& inner) const {
    std::vector<TileOffset> offsets;
    for (const Affine& bound :
         Bounds(graph_, index, side, inner, space_.ranges)) {
      const auto [varying, stable] = Split(bound);
      if (varying.summands.size() != 1) continue;
      const auto [atom, coefficient] = varying.summands[0];
      if (coefficient != 1 || exprs_[atom].op != Op::kMul ||
          !IsFarFromWrapping(graph_, atom, space_.ranges)) {
        continue;
      }
      for (const int i : {0, 1}) {
        const Affine tile = Affine::Of(exprs_, exprs_[atom].operands[i]);
        const Affine size = Affine::Of(exprs_, exprs_[atom].operands[1 - i]);
        const std::optional<Affine> offset = stable.Plus(size, tile.constant);
        if (offset && tile.summands.size() == 1 &&
            CoefficientOf(exprs_, tile, iterator) == 1 &&
            Split(size).varying.is_constant()) {
          offsets.push_back({size, *offset});
        }
      }
    }
    return offsets;
  }

  // Whether x - step exceeds y - step by at most `gap`, over both scopes.
  bool ExceedsByAtMost(const Affine& x, const Scope& x_scope, const Affine& y,
                       const Scope& y_scope, const Affine& step, int64_t gap) {
    if (--searches_left_ < 0) return false;
    for (const Affine& upper : Bounds(graph_, x, Side::kUpper, x_scope)) {
      const Parts high = Split(upper);
      if (high.varying != step) continue;
      if (--searches_left_ < 0) return false;
      for (const Affine& lower : Bounds(graph_, y, Side::kLower, y_scope)) {
        const Parts low = Split(lower);
        if (low.varying != step) continue;
        if (--searches_left_ < 0) return false;
        std::optional<Affine> slack = low.stable.Plus(high.stable, -1);
        if (slack) slack = slack->Plus({gap});
        if (slack &&
            IsNonNegative(graph_, *slack, space_.ranges) == Answer::kYes) {
          return true;
        }
      }
    }
    return false;
  }

  bool FailsByRange(const Equation& equation) {
    const Scope left = Joined(unpinned_, a_.scope);
    const Scope right = Joined(unpinned_, b_.scope);
    return ExceedsByAtMost(equation.left, left, equation.right, right, {},
                           -1) ||
           ExceedsByAtMost(equation.right, right, equation.left, left, {}, -1);
  }

  bool FailsByDivisibility(const Equation& equation) const {
    const Parts left = Split(equation.left);
    const Parts right = Split(equation.right);
    const std::optional<Affine> offset = left.stable.Plus(right.stable, -1);
    if (!offset) return false;
    int64_t divisor = 0;
    for (const Affine* form : {&left.varying, &right.varying, &*offset}) {
      for (const Affine::Summand& summand : form->summands) {
        divisor = std::gcd(divisor, summand.coefficient);
      }
    }
    return divisor != 0 && offset->constant % divisor != 0;
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  const IterationSpace& space_;
  const Access& a_;
  const Access& b_;
  const bool has_product_ = HasProduct();
  Scope unpinned_;
  std::vector<Equation> equations_;
  int searches_left_ = kMaxSearches;
};

// The usual case, settled without algebra: both name every iterator outright.
bool AreElementwise(const ExprPool& exprs, absl::Span<const Range> ranges,
                    const Memlet& a, const Memlet& b) {
  return a == b &&
         std::all_of(ranges.begin(), ranges.end(), [&](const Range& range) {
           return std::any_of(a.indices.begin(), a.indices.end(),
                              [&](ExprId index) {
                                return exprs[index].op == Op::kSymbol &&
                                       exprs[index].symbol() == range.iterator;
                              });
         });
}

std::string Cite(const Graph& graph, const Access& access) {
  std::string text = ToString(graph, access.memlet);
  if (access.location.known()) {
    absl::StrAppend(&text, " (", access.location.file, ":",
                    access.location.line, ")");
  }
  return text;
}

// Visits one race of each container that has any.
void ForEachRace(const Graph& graph, const Map& map, SharedSums sums,
                 absl::FunctionRef<void(const Race&)> visit) {
  absl::flat_hash_set<DataId> locals = LocalsIn(map.body);
  locals.insert(map.locals.begin(), map.locals.end());
  const absl::flat_hash_set<DataId> changing = ChangingData(map);
  const Footprint footprint(graph, map.body);
  for (const Footprint::Entry& entry : footprint.entries()) {
    if (locals.contains(entry.data)) continue;
    if (const std::optional<Race> race =
            FindRace(graph, {map.ranges, &changing}, entry, entry, sums)) {
      visit(*race);
    }
  }
}

}  // namespace

Answer IsSameElement(const Graph& graph, const Memlet& a, const Memlet& b) {
  const OneProof proof;
  if (a.data != b.data) return Answer::kNo;
  Answer answer = Answer::kYes;
  for (size_t i = 0; i < a.indices.size(); ++i) {
    if (a.indices[i] == b.indices[i]) continue;
    const std::optional<Affine> difference =
        Affine::Of(graph.exprs(), a.indices[i])
            .Plus(Affine::Of(graph.exprs(), b.indices[i]), -1);
    if (!difference || !difference->is_constant()) {
      answer = Answer::kUnknown;
    } else if (difference->constant != 0) {
      return Answer::kNo;
    }
  }
  return answer;
}

bool MayMeetAcrossIterations(const Graph& graph, const IterationSpace& space,
                             const Access& a, const Access& b) {
  const OneProof proof;
  return a.memlet.data == b.memlet.data &&
         !AreElementwise(graph.exprs(), space.ranges, a.memlet, b.memlet) &&
         !MeetingTest(graph, space, a, b).IsImpossible();
}

std::optional<Race> FindRace(const Graph& graph, const IterationSpace& space,
                             const Footprint::Entry& first,
                             const Footprint::Entry& second, SharedSums sums) {
  if (!first.written && !second.written) return std::nullopt;
  for (const Access& a : first.accesses) {
    CountVisits(second.accesses.size());
    for (const Access& b : second.accesses) {
      if (!a.writes() && !b.writes()) continue;
      if (sums == SharedSums::kAllowed && a.kind == AccessKind::kAccumulate &&
          b.kind == AccessKind::kAccumulate && a.reduction == b.reduction) {
        continue;
      }
      if (MayMeetAcrossIterations(graph, space, a, b)) return Race{&a, &b};
    }
  }
  return std::nullopt;
}

std::string Describe(const Graph& graph, const Race& race) {
  const auto verb = [](const Access& access) {
    if (access.kind == AccessKind::kRead) return "read";
    if (access.kind == AccessKind::kWrite) return "write";
    if (access.reduction == Op::kMinimum) return "lower";
    if (access.reduction == Op::kMaximum) return "raise";
    return access.reduction == Op::kMul ? "multiply" : "add to";
  };
  return absl::StrCat("one iteration may ", verb(*race.first), " ",
                      Cite(graph, *race.first), " where another would ",
                      verb(*race.second), " ", Cite(graph, *race.second));
}

absl::flat_hash_set<DataId> ChangingData(const Map& map) {
  absl::flat_hash_set<DataId> changing = WrittenData(map.body);
  changing.insert(map.locals.begin(), map.locals.end());
  return changing;
}

std::optional<std::string> DescribeRace(const Graph& graph, const Map& map,
                                        SharedSums sums) {
  std::optional<std::string> first;
  ForEachRace(graph, map, sums, [&](const Race& race) {
    if (!first) first = Describe(graph, race);
  });
  return first;
}

absl::flat_hash_set<DataId> ContendedData(const Graph& graph, const Map& map) {
  absl::flat_hash_set<DataId> contended;
  ForEachRace(graph, map, SharedSums::kForbidden, [&](const Race& race) {
    contended.insert(race.first->memlet.data);
  });
  return contended;
}

}  // namespace mechfuse
