#include "mechfuse/transforms/analysis/rounding_sums.h"

#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace mechfuse {
namespace {

// Its last bit is worth 2e-12.
constexpr double kLeastCoarseConstant = 8192;
// A longer sum keeps the terms that were added last.
constexpr size_t kMaxAddends = 8;

// A value, or a term of the sums that made it: `coefficient` times `factor`.
struct Addend {
  double coefficient;
  std::optional<ExprId> factor;
  bool is_whole = true;  // Whether it is the value itself.

  bool operator==(const Addend&) const = default;
};

using Addends = absl::InlinedVector<Addend, 2>;

// One among the sides of a select, as in a Nernst potential, marks a special
// case instead.
bool IsCoarseConstant(const Addends& addends) {
  return addends.size() == 1 && addends[0].is_whole && !addends[0].factor &&
         std::isfinite(addends[0].coefficient) &&
         std::abs(addends[0].coefficient) >= kLeastCoarseConstant;
}

// Whether one is the whole of a side, and cancels a part of the other side.
bool TakesBack(const Addend& a, const Addend& b) {
  return a.is_whole != b.is_whole && a.factor == b.factor &&
         a.coefficient == -b.coefficient && a.coefficient != 0;
}

bool SumRounds(const Addends& left, const Addends& right) {
  return IsCoarseConstant(left) || IsCoarseConstant(right) ||
         absl::c_any_of(left, [&](const Addend& a) {
           return absl::c_any_of(
               right, [&](const Addend& b) { return TakesBack(a, b); });
         });
}

Addends Opposite(Addends addends) {
  for (Addend& x : addends) x.coefficient = -x.coefficient;
  return addends;
}

void Include(Addends& addends, const Addend& x) {
  if (addends.size() < kMaxAddends && !absl::c_linear_search(addends, x)) {
    addends.push_back(x);
  }
}

class SumSearch {
 public:
  explicit SumSearch(const ExprPool& exprs) : exprs_(exprs) {}

  void Visit(const Node& node) {
    addends_.clear();
    shifts_.clear();
    for (const ExprId id : exprs_.PostOrder(Roots(node))) {
      if (!IsFloat(exprs_[id].type)) continue;
      Addends addends = Find(id);
      addends_[id] = std::move(addends);
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) Remember(store);
    }
  }

  RoundingSums found() && { return std::move(found_); }

 private:
  Addend Whole(ExprId id) const {
    if (const std::optional<Value> value = exprs_.AsConstant(id)) {
      return {value->real(), std::nullopt};
    }
    const Expr& expr = exprs_[id];
    for (int i = 0; expr.op == Op::kMul && i < 2; ++i) {
      if (const auto scale = exprs_.AsConstant(expr.operands[i])) {
        return {scale->real(), expr.operands[1 - i]};
      }
    }
    return {1, id};
  }

  Addends Find(ExprId id) {
    const Expr& expr = exprs_[id];
    const auto of = [&](int i) { return addends_.at(expr.operands[i]); };
    Addends addends = {Whole(id)};
    switch (expr.op) {
      case Op::kNeg:
        return Opposite(of(0));
      case Op::kAdd:
        return OfSum(id, of(0), of(1));
      case Op::kSub:
        if (expr.operands[0] == expr.operands[1]) return addends;
        return OfSum(id, of(0), Opposite(of(1)));
      case Op::kMulAdd:
        if (SubtractsItsProduct(expr)) found_.sums.insert(id);
        return OfSum(id, {}, of(2));
      case Op::kSelect:
        for (const int i : {1, 2}) {
          for (const Addend& x : of(i)) Include(addends, x);
        }
        return addends;
      case Op::kLoad:
        for (const Addend& x : stored_[expr.data()]) Include(addends, x);
        return addends;
      default:
        return addends;
    }
  }

  Addends OfSum(ExprId id, const Addends& left, const Addends& right) {
    if (SumRounds(left, right)) found_.sums.insert(id);
    if (!left.empty()) {
      NoteShift(left[0], right);
      NoteShift(right[0], left);
    }
    Addends addends = {Whole(id)};
    for (size_t i = 0; i < kMaxAddends; ++i) {
      for (const Addends* side : {&left, &right}) {
        if (i >= side->size()) continue;
        Include(addends, {(*side)[i].coefficient, (*side)[i].factor, false});
      }
    }
    return addends;
  }

  void NoteShift(const Addend& x, const Addends& shift) {
    if (!x.factor || exprs_[*x.factor].op != Op::kLoad) return;
    for (const Addend& part : shift) {
      shifts_.emplace(exprs_[*x.factor].data(), part.factor,
                      x.coefficient * part.coefficient);
    }
  }

  // Folding may have moved the sign into a factor.
  bool SubtractsItsProduct(const Expr& muladd) const {
    const auto size = [&](ExprId id) {
      if (exprs_[id].op == Op::kNeg) id = exprs_[id].operands[0];
      const Addend x = Whole(id);
      return std::pair(std::abs(x.coefficient), x.factor);
    };
    const auto a = size(muladd.operands[0]);
    const auto b = size(muladd.operands[1]);
    return absl::c_any_of(
        addends_.at(muladd.operands[2]), [&](const Addend& x) {
          if (!x.is_whole || !x.factor) return false;
          const auto scale =
              std::pair(std::abs(x.coefficient), std::optional<ExprId>());
          const Expr& product = exprs_[*x.factor];
          const auto is_of = [&](const auto& p, const auto& q) {
            return (p == a && q == b) || (p == b && q == a);
          };
          return is_of(scale, size(*x.factor)) ||
                 (product.op == Op::kMul &&
                  is_of(size(product.operands[0]), size(product.operands[1])));
        });
  }

  // These would match by chance: the 0, 1 or 2 of ordinary formulas, the old
  // value of an element, and the s of a step x = (x + s)*ratio - s.
  bool IsOrdinary(const Addend& x, DataId target) const {
    if (shifts_.contains({target, x.factor, -x.coefficient})) return true;
    if (!x.factor) return std::abs(x.coefficient) <= 2;
    return exprs_[*x.factor].op == Op::kLoad &&
           exprs_[*x.factor].data() == target;
  }

  void Remember(const Store& store) {
    const auto found = addends_.find(store.value);
    if (found == addends_.end()) return;
    if (store.accumulates &&
        SumRounds(stored_[store.target.data], found->second)) {
      found_.totals.insert(store.target.data);
    }
    for (Addend x : found->second) {
      if (IsOrdinary(x, store.target.data)) continue;
      x.is_whole = x.is_whole && !store.accumulates;
      Include(stored_[store.target.data], x);
    }
  }

  const ExprPool& exprs_;
  absl::flat_hash_map<ExprId, Addends> addends_;  // Of the node's terms.
  // What the node adds to elements of a container.
  absl::flat_hash_set<std::tuple<DataId, std::optional<ExprId>, double>>
      shifts_;
  absl::flat_hash_map<DataId, Addends> stored_;
  RoundingSums found_;
};

}  // namespace

RoundingSums FindRoundingSums(const Graph& graph) {
  SumSearch search(graph.exprs());
  // The second walk sees what the last trip of a loop has stored.
  for (int walk = 0; walk < 2; ++walk) {
    ForEachNode(graph.body(), [&](const Node& node) { search.Visit(node); });
  }
  return std::move(search).found();
}

}  // namespace mechfuse
