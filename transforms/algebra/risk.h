// The tests of a guard, folded into one number at an operation or two each.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_RISK_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_RISK_H_

#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

class Risk {
 public:
  static constexpr double kModerate = 1e25;

  explicit Risk(Formulas& formulas);

  // In `a > b`, b must not be negative.
  void Require(ExprId condition);
  void RequireModerate(ExprId id);
  // Returns the bound on its magnitude.
  double RequireFinite(ExprId id);
  // For a result, which needs no bound. That costs an addition, or nothing.
  void RequireFiniteResult(ExprId id);

  // What follows from the tests so far, if they pass.
  bool ShowsNumber(ExprId id) const { return numbers_.contains(id); }
  bool ShowsFinite(ExprId id) const { return finite_.contains(id); }
  bool ShowsNonzero(ExprId id);

  // Below kRiskLimit (guard.h) only if all tests pass. Those of invariants
  // form one term, which can be hoisted. A condition that fails makes it the
  // RiskBlaming the first result that rests on the condition's terms.
  ExprId Sum();

 private:
  struct Tests {
    std::map<size_t, ExprId> conditions;  // By the result to blame.
    std::vector<ExprId> moderate;
    std::vector<ExprId> large;
    std::optional<ExprId> narrow;  // The sum of the float32 values.
    std::vector<ExprId> results;   // The last first.
  };

  size_t ResultToBlame(ExprId id, int depth) const;
  void Learn(const Expr& condition);
  void LearnFinite(ExprId id);
  Tests& TestsFor(ExprId id);
  ExprId PlusSquares(ExprId sum, const std::vector<ExprId>& values);
  ExprId Plus(ExprId risk, const Tests& tests);

  Formulas& f_;
  absl::flat_hash_map<ExprId, size_t> first_users_;  // Among the results.
  ExprSet conditions_;
  ExprSet numbers_;  // Not NaN.
  ExprSet finite_;
  ExprSet nonzero_;
  Tests invariant_;
  Tests varying_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_RISK_H_
