#include "mechfuse/transforms/algebra/risk.h"

#include <algorithm>
#include <limits>

#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

constexpr double kLarge = 1e100;  // The root of kRiskLimit.

constexpr double kLargestFloat32 = std::numeric_limits<float>::max();

// A test lies at most so many operations above the terms of the results.
constexpr int kDepthOfTests = 4;

using Operands = absl::Span<const ExprId>;

// The operands that are no NaN if the value is none.
Operands NumbersWith(const Expr& expr) {
  if (expr.op == Op::kMin || expr.op == Op::kMax) return {&expr.operands[1], 1};
  if (IsLeaf(expr.op) || expr.op == Op::kSelect || expr.op == Op::kPow) {
    return {};
  }
  return expr.operands;
}

// Those that are not zero if the value is not.
Operands NonzeroWith(const Expr& expr) {
  switch (expr.op) {
    case Op::kCast:
    case Op::kNeg:
    case Op::kAbs:
    case Op::kMul:
      return expr.operands;
    case Op::kDiv:
      return {expr.operands.data(), 1};
    default:
      return {};
  }
}

// Those that are finite if the value is.
Operands FiniteWith(const Expr& expr) {
  return expr.op == Op::kAdd || expr.op == Op::kSub || expr.op == Op::kMulAdd
             ? expr.operands
             : NonzeroWith(expr);
}

// Adds `root` to `known`, with all that follows from it.
void Spread(const Formulas& formulas, ExprId root, ExprSet& known,
            Operands (*follow)(const Expr&)) {
  for (std::vector<ExprId> open = {root}; !open.empty();) {
    const ExprId id = open.back();
    open.pop_back();
    if (!IsFloat(formulas[id].type) || !known.insert(id).second) continue;
    for (const ExprId x : follow(formulas[id])) open.push_back(x);
  }
}

}  // namespace

Risk::Risk(Formulas& formulas) : f_(formulas) {
  const std::vector<ExprId>& results = f_.results();
  size_t user = 0;
  for (const ExprId id : f_.exprs().PostOrder(results)) {
    while (first_users_.contains(results[user])) ++user;
    first_users_[id] = user;
  }
}

size_t Risk::ResultToBlame(ExprId id, int depth) const {
  if (f_.Constant(id) || depth < 0) return 0;
  if (const auto found = first_users_.find(id); found != first_users_.end()) {
    return found->second;
  }
  size_t result = 0;
  for (const ExprId x : f_[id].operands) {
    result = std::max(result, ResultToBlame(x, depth - 1));
  }
  return result;
}

void Risk::Learn(const Expr& condition) {
  if (!IsOrdering(condition.op)) return;
  for (const ExprId x : condition.operands) {
    Spread(f_, x, numbers_, NumbersWith);
  }
  const ExprId left = condition.operands[0];
  if (condition.op == Op::kGt) Spread(f_, left, nonzero_, NonzeroWith);
  if (condition.op == Op::kLe && f_[left].op == Op::kAbs) LearnFinite(left);
}

void Risk::LearnFinite(ExprId id) {
  Spread(f_, id, numbers_, NumbersWith);
  Spread(f_, id, finite_, FiniteWith);
}

// x - c is not zero where x != c.
bool Risk::ShowsNonzero(ExprId id) {
  if (nonzero_.contains(id)) return true;
  const auto terms = f_.Summands(id);
  for (int i = 0; terms && i < 2; ++i) {
    const Summand x = (*terms)[i];
    const Summand shift = (*terms)[1 - i];
    const std::optional<double> c = f_.Constant(shift.id);
    if (!c) continue;
    const ExprId root =
        f_.Real(x.negative == shift.negative ? -*c : *c, f_[id].type);
    if (conditions_.contains(f_.Make(Op::kNe, {x.id, root}))) return true;
  }
  return conditions_.contains(f_.Make(Op::kNe, {id, f_.Real(0, f_[id].type)}));
}

void Risk::Require(ExprId condition) {
  if (!conditions_.insert(condition).second) return;
  Learn(f_[condition]);
  const auto [all, is_new] = TestsFor(condition).conditions.emplace(
      ResultToBlame(condition, kDepthOfTests), condition);
  if (!is_new) all->second = f_.Make(Op::kAnd, {all->second, condition});
}

void Risk::RequireModerate(ExprId id) {
  LearnFinite(id);
  TestsFor(id).moderate.push_back(f_.Cast(DataType::kFloat64, id));
}

double Risk::RequireFinite(ExprId id) {
  LearnFinite(id);
  Tests& tests = TestsFor(id);
  if (f_[id].type == DataType::kFloat64) {
    tests.large.push_back(id);
    return kLarge;
  }
  // Float32 has no room for squares, and a plain sum keeps an Inf or a NaN too.
  tests.narrow = tests.narrow ? f_.Make(Op::kAdd, {*tests.narrow, id}) : id;
  return kLargestFloat32;
}

void Risk::RequireFiniteResult(ExprId id) {
  if (ShowsFinite(id)) return;
  LearnFinite(id);
  TestsFor(id).results.push_back(id);
}

// Sums start at 1, as subnormal ones would be slow.
ExprId Risk::Sum() { return Plus(Plus(f_.Real(1), invariant_), varying_); }

Risk::Tests& Risk::TestsFor(ExprId id) {
  return f_.IsInvariant(id) ? invariant_ : varying_;
}

// A sum of squares bounds each value for one operation, and keeps a NaN.
ExprId Risk::PlusSquares(ExprId sum, const std::vector<ExprId>& values) {
  for (const ExprId x : values) sum = f_.Make(Op::kMulAdd, {x, x, sum});
  return sum;
}

// In this order, little is left to do once the last result is there.
ExprId Risk::Plus(ExprId risk, const Tests& tests) {
  for (const auto& [result, conditions] : tests.conditions) {
    risk =
        f_.Make(Op::kSelect, {conditions, risk, f_.Real(RiskBlaming(result))});
  }
  if (!tests.moderate.empty()) {
    risk = f_.Make(Op::kMulAdd,
                   {PlusSquares(f_.Real(1), tests.moderate),
                    f_.Real(kRiskLimit / (kModerate * kModerate)), risk});
  }
  if (tests.narrow) {
    risk = PlusSquares(risk, {f_.Cast(DataType::kFloat64, *tests.narrow)});
  }
  risk = PlusSquares(risk, tests.large);
  std::optional<ExprId> sum;
  for (auto id = tests.results.rbegin(); id != tests.results.rend(); ++id) {
    sum = sum ? f_.Make(Op::kAdd, {*sum, *id}) : *id;
  }
  return sum ? PlusSquares(risk, {*sum}) : risk;
}

}  // namespace mechfuse
