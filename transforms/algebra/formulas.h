// The float64 formulas of one tasklet on their way through guarded algebra
// (docs/math-modes.md), with what the rewrites so far have assumed.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_FORMULAS_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_FORMULAS_H_

#include <array>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/expr.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

struct Assumptions {
  struct Bound {
    ExprId value;
    double bound;
  };

  std::vector<ExprId> conditions;  // The guard must test these,
  std::vector<Bound> limits;       // that these magnitudes are not exceeded,
  std::vector<ExprId> compared;    // and that these have their digits.
  std::vector<Bound> floors;       // These hold by construction.
  // Factors that have cancelled, or met a zero, would have made a NaN unless
  std::vector<ExprId> finite;    // these are finite,
  std::vector<ExprId> divisors;  // and these are not zero.
};

// An operand of a sum, without the negation or the minus of a constant.
struct Summand {
  ExprId id;
  bool negative;

  bool operator==(const Summand&) const = default;
  Summand operator-() const { return {id, !negative}; }
};

class Formulas {
 public:
  // Rewrites leave `exact` terms as they are. `invariant` ones are the same
  // throughout the map or loop, and cost nothing once they are hoisted.
  Formulas(ExprPool& exprs, std::vector<ExprId> results, ExprSet exact,
           ExprSet invariant);

  ExprPool& exprs() const { return exprs_; }
  const Expr& operator[](ExprId id) const { return exprs_[id]; }
  const std::vector<ExprId>& results() const { return results_; }
  std::vector<ExprId>& results() { return results_; }
  Assumptions& assumed() { return assumed_; }

  bool IsExact(ExprId id) const { return exact_.contains(id); }
  void MarkExact(ExprId id) { exact_.insert(id); }
  bool IsInvariant(ExprId id) const { return invariant_.contains(id); }
  std::optional<double> Constant(ExprId id) const;
  // The two terms of an addition or subtraction.
  std::optional<std::array<Summand, 2>> Summands(ExprId id);

  ExprId Real(double value, DataType type = DataType::kFloat64);
  ExprId Make(Op op, ExprList operands);
  ExprId Cast(DataType to, ExprId operand);

  // The results, and all that the assumptions mention.
  std::vector<ExprId> Roots() const;
  // What `roots` need, operands first, down to exact terms and no further.
  std::vector<ExprId> Order(absl::Span<const ExprId> roots) const;
  std::vector<ExprId> Order() const { return Order(Roots()); }

  // The arithmetic of Gaussian eliminations, down to the functions and inputs
  // that make their entries. One shows as a chain of reciprocals of sums, each
  // of which holds the one before.
  ExprSet LinearSystems() const;

  // As ExprPool::Rewrite, on all terms that are not exact. `rule` may add
  // assumptions about rebuilt terms.
  void Rewrite(ExprPool::Rule rule);
  void ReplaceRoots(absl::FunctionRef<ExprId(ExprId)> replacement);

 private:
  ExprId Classified(ExprId id);

  ExprPool& exprs_;
  std::vector<ExprId> results_;
  Assumptions assumed_;
  ExprSet exact_;
  ExprSet invariant_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_FORMULAS_H_
