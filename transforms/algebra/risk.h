// The tests of a guard, folded into one number at an operation or two each.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_RISK_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_RISK_H_

#include <optional>
#include <vector>

#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

class Risk {
 public:
  static constexpr double kModerate = 1e25;

  explicit Risk(Formulas& formulas) : f_(formulas) {}

  // In `a > b`, b must not be negative.
  void Require(ExprId condition);
  void RequireModerate(ExprId id);
  // Returns the bound on its magnitude.
  double RequireFinite(ExprId id);

  // What follows from the tests so far, if they pass.
  bool ShowsNumber(ExprId id) const { return numbers_.contains(id); }
  bool ShowsFinite(ExprId id) const { return finite_.contains(id); }
  bool ShowsNonzero(ExprId id);

  // Below kRiskLimit (guard.h) only if all tests pass. Those of invariants
  // form one term, which can be hoisted.
  ExprId Sum();

 private:
  struct Tests {
    std::optional<ExprId> conditions;
    std::vector<ExprId> moderate;
    std::vector<ExprId> large;
    std::optional<ExprId> narrow;  // The sum of the float32 values.
  };

  void Learn(const Expr& condition);
  void LearnFinite(ExprId id);
  Tests& TestsFor(ExprId id);
  ExprId PlusSquares(ExprId sum, const std::vector<ExprId>& values);
  ExprId Plus(ExprId risk, const Tests& tests);

  Formulas& f_;
  ExprSet conditions_;
  ExprSet numbers_;  // Not NaN.
  ExprSet finite_;
  ExprSet nonzero_;
  Tests invariant_;
  Tests varying_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_RISK_H_
