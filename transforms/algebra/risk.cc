#include "mechfuse/transforms/algebra/risk.h"

#include <limits>

#include "mechfuse/transforms/analysis/fallback.h"

namespace mechfuse {
namespace {

constexpr double kLarge = 1e100;  // The root of kRiskLimit.

constexpr double kLargestFloat32 = std::numeric_limits<float>::max();

}  // namespace

void Risk::Require(ExprId condition) {
  if (!conditions_.insert(condition).second) return;
  std::optional<ExprId>& all = TestsFor(condition).conditions;
  all = all ? f_.Make(Op::kAnd, {*all, condition}) : condition;
}

void Risk::RequireModerate(ExprId id) {
  TestsFor(id).moderate.push_back(f_.Cast(DataType::kFloat64, id));
}

double Risk::RequireFinite(ExprId id) {
  Tests& tests = TestsFor(id);
  if (f_[id].type == DataType::kFloat64) {
    tests.large.push_back(id);
    return kLarge;
  }
  // Float32 has no room for squares, and a plain sum keeps an Inf or a NaN too.
  tests.narrow = tests.narrow ? f_.Make(Op::kAdd, {*tests.narrow, id}) : id;
  return kLargestFloat32;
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

ExprId Risk::Plus(ExprId risk, const Tests& tests) {
  if (!tests.moderate.empty()) {
    risk = f_.Make(Op::kMulAdd,
                   {PlusSquares(f_.Real(1), tests.moderate),
                    f_.Real(kRiskLimit / (kModerate * kModerate)), risk});
  }
  if (tests.narrow) {
    risk = PlusSquares(risk, {f_.Cast(DataType::kFloat64, *tests.narrow)});
  }
  risk = PlusSquares(risk, tests.large);
  if (!tests.conditions) return risk;
  return f_.Make(Op::kSelect, {*tests.conditions, risk, f_.Real(kRiskLimit)});
}

}  // namespace mechfuse
