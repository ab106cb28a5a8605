// Arithmetic on expressions that knows nothing of mechanisms: comparisons,
// constants, and derivatives.
#ifndef MECHFUSE_MECHANISMS_LOWERING_ALGEBRA_H_
#define MECHFUSE_MECHANISMS_LOWERING_ALGEBRA_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "mechfuse/graph/term.h"

namespace mechfuse::lowering {

inline Term Less(Term a, double b) { return Call(Op::kLt, a, a.Like(b)); }
inline Term AtMost(Term a, double b) { return Call(Op::kLe, a, a.Like(b)); }
inline Term Greater(Term a, double b) { return Call(Op::kGt, a, a.Like(b)); }
inline Term AtLeast(Term a, double b) { return Call(Op::kGe, a, a.Like(b)); }
inline Term Equal(Term a, double b) { return Call(Op::kEq, a, a.Like(b)); }
inline Term Unequal(Term a, double b) { return Call(Op::kNe, a, a.Like(b)); }
inline Term Not(Term a) { return Call(Op::kNot, a); }
inline Term And(Term a, Term b) { return Call(Op::kAnd, a, b); }
inline Term Or(Term a, Term b) { return Call(Op::kOr, a, b); }
inline Term Abs(Term a) { return Call(Op::kAbs, a); }

inline Term Select(Term condition, Term a, Term b) {
  return Call(Op::kSelect, condition, a, b);
}

inline Term Cast(DataType type, Term a) {
  return {a.pool(), a.pool().Cast(type, a.id())};
}

inline Term Truncate(Term x) {
  return Cast(DataType::kFloat64, Cast(DataType::kInt64, x));
}

// 1 if `condition` holds, and otherwise 0.
inline Term AsNumber(Term condition) {
  const Term zero(condition.pool(), condition.pool().Real(0));
  return Select(condition, zero.Like(1), zero);
}

// The value of a term that holds no load and no symbol; a boolean is 1 or 0.
std::optional<double> ConstantValue(Term term);

bool Loads(Term term, DataId data);

// A term, or nothing for a value that is zero whatever the data. A product with
// such a zero is dropped, where one with the number 0 would be computed. This
// keeps derivatives and matrices sparse.
using Sparse = std::optional<Term>;

Sparse Plus(Sparse a, Sparse b);
Sparse Minus(Sparse a, Sparse b);
Sparse Times(Sparse a, Sparse b);
Sparse Over(Sparse a, Term b);

// The derivative of `term`, given that of each container that it loads.
Sparse Derivative(Term term, absl::FunctionRef<Sparse(DataId)> of_data);

// The derivative by the loads of `variable`; all other loads are constants.
Sparse Derivative(Term term, DataId variable);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_ALGEBRA_H_
